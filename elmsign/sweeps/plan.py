"""A grid checked against its data and this machine, and gathered into shared passes."""

from dataclasses import dataclass, fields
from pathlib import Path

from elmsign.config.grid import Grid, in_cell
from elmsign.config.loading import for_data
from elmsign.config.schema import DEFAULTS, KEYS, ROW_KEYS, Config
from elmsign.datasets.rows import Origin, Reading, marks
from elmsign.fit import rules
from elmsign.fit.plan import Plan, plan_fit
from elmsign.runs.data import Shelf, open_data

_SPLIT_KEYS = sorted({*ROW_KEYS, "seed", *(f.name for f in fields(Reading) if f.name in KEYS)})


@dataclass(frozen=True)
class About:
    """A cell's data, as the tables name it."""

    name: str
    origin: Origin
    marks: str
    seen_rows: int


@dataclass(frozen=True)
class Job:
    """One pass over the data, and the fits that are solved from it."""

    shelf: Shelf
    """Holds the data sets of this job alone."""
    config: Config
    plans: tuple[Plan, ...]
    cells: tuple[tuple[int, ...], ...]
    """For each plan, the cells that it answers: several, where they differ in ignored keys."""

    @property
    def work(self) -> float:
        """Roughly the multiplications of the pass and one solve."""
        p = self.plans[0]
        side = p.rows if p.dual else p.width
        return len(p.settings.banks) * (p.rows * p.width * (p.inputs + side / 2) + side**3 / 6)

    def memory(self) -> int:
        return max(plan.memory() for plan in self.plans)

    def without(self, done: set[int]) -> "Job":
        left = [k for k, cells in enumerate(self.cells) if not done.issuperset(cells)]
        plans, cells = (self.plans[k] for k in left), (self.cells[k] for k in left)
        return Job(self.shelf, self.config, tuple(plans), tuple(cells))


@dataclass(frozen=True)
class Study:
    grid: Grid
    jobs: list[Job]
    """Repeat by repeat, so that an unfinished sweep has whole repeats."""
    sources: dict[int, About]
    """By cell."""
    checksums: dict[str, dict[str, str]]
    """By data set."""


def plan_study(grid: Grid, data_dir: Path, local: bool) -> Study:
    """Refuse any cell that cannot work. This machine's memory counts only for a `local` sweep."""
    by_split: dict[object, list[int]] = {}
    for number, cell in sorted(enumerate(grid.cells), key=lambda pair: pair[1].config.seed):
        by_split.setdefault(tuple(getattr(cell.config, k) for k in _SPLIT_KEYS), []).append(number)
    study, shelf, shelves = Study(grid, [], {}, {}), Shelf(data_dir), dict[object, Shelf]()
    for numbers in by_split.values():
        first = grid.cells[numbers[0]]
        with in_cell(grid.keys, first.point):
            data = open_data(first.config, shelf)
            rows = data.scored().for_model(data.train.schema, data.train.inputs)
        study.checksums.setdefault(first.config.dataset, {}).update(data.checksums)
        seen = data.seen.count(shelf.digests(rows)) or 0
        about = About(data.dataset.name, data.origin, marks(data.origin, data.dataset.note), seen)
        passes: dict[object, dict[Plan, list[int]]] = {}
        for number in numbers:
            cell, study.sources[number] = grid.cells[number], about
            with in_cell(grid.keys, cell.point):
                c = for_data(cell.config, data.train.schema.kind)
                # Cells that differ only in what their layer does not read give the same fit.
                c = c.changed(**{key: getattr(DEFAULTS, key) for key in rules.unread_keys(c)})
                plan = plan_fit(data.train, c, calibrate=False)
                if local or c.memory:
                    plan.check_machine()
            passes.setdefault(plan.pass_key, {}).setdefault(plan, []).append(number)
        own = shelves.setdefault(tuple(data.sources), Shelf(data_dir, data.sources))
        for plans in passes.values():
            cells = tuple(map(tuple, plans.values()))
            study.jobs.append(Job(own, grid.cells[cells[0][0]].config, tuple(plans), cells))
    return study
