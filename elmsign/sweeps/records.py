"""What a sweep stores. Its tables, its plots and its page all derive from these."""

from collections.abc import Mapping, Sequence

from elmsign.config.grid import Design, Point, Written
from elmsign.datasets.rows import Origin
from elmsign.records import Stored

FORMAT_VERSION = 2


class Outcome(Stored):
    """What one fit gave: its figures, or an error. Each has a file in fits/."""

    train_rows: int | None = None
    test_rows: int | None = None
    parameters: Mapping[str, str] = {}
    figures: Mapping[str, float | None] = {}
    fit_seconds: float | None = None
    pass_fits: int | None = None
    """How many fits shared the pass over the data."""
    threads: int | None = None
    classes: Sequence[tuple[int, int, int, int]] = ()
    """For each class, its id, its training rows, its test rows, and how many were right."""
    error: str = ""
    layer: str = ""
    """The kind of an ELM's nodes."""

    def value(self, key: str) -> float | None:
        return self.fit_seconds if key == "fit_seconds" else self.figures.get(key)


Outcomes = dict[int, Outcome]
"""By cell."""


class About(Stored):
    """A split of a data set, as the tables name it."""

    dataset: str
    name: str
    task: str
    origin: Origin
    marks: str
    seen_rows: int
    fixed_test: bool
    """Whether every seed is scored on the same rows."""
    suspicion: str = ""
    """Why the split flatters, if its check says so."""


class Place(Stored):
    """Where a cell stands in the sweep."""

    point: Point
    seed: int
    fold: str
    data: int
    """Its position in `Record.data`."""


class Identity(Stored):
    """All that decides the results."""

    settings: dict[str, list[str]]
    code: dict[str, str]
    cells: str
    data_checksums: dict[str, dict[str, str]]


class Header(Identity):
    """What every format of sweep.json holds."""

    format_version: int
    grid_keys: tuple[str, ...]
    cell_count: int
    origins: dict[str, Origin]
    cpu: str
    blas: str
    versions: dict[str, str]
    defaults: Mapping[str, str] = {}
    """Of an earlier release that began the sweep, where they are not today's."""


class Record(Header):
    """sweep.json."""

    shared: dict[str, Written]
    grid: list[dict[str, list[Written]]]
    design: Design = Design()
    data: list[About]
    places: list[Place]
    """By cell."""

    @property
    def size(self) -> str:
        return f"{self.cell_count:,} cell{'s' * (self.cell_count > 1)}"

    def about(self, number: int) -> About:
        return self.data[self.places[number].data]
