"""A grid checked against its data and this machine, and gathered into shared passes."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from elmsign.config import rules
from elmsign.config.grid import Grid, in_cell
from elmsign.config.schema import DEFAULTS, Config
from elmsign.datasets.rows import Dataset, Origin, Rows
from elmsign.fit.fitting import pass_key
from elmsign.fit.plan import Plan, plan_fit
from elmsign.runs.data import (
    Data,
    marks,
    open_data,
    open_test_data,
    origin_of,
    relabelled,
    split,
)

_READING_KEYS = ("dataset", "test_dataset", "features", "label_column", "group_column")
_SPLIT_KEYS = (*_READING_KEYS, "test_fraction", "subset", "per_class", "fold", "seed")
_LAYER_KEYS = ("hidden", "activation", "weight_scale")


@dataclass(frozen=True, eq=False)
class Sources:
    """The data that a config opens, before any split."""

    dataset: Dataset
    test_data: Dataset | None

    def split(self, config: Config) -> Data:
        return split(config, self.dataset, self.test_data)

    @property
    def origin(self) -> Origin:
        return origin_of(self.dataset.origin, (self.test_data or self.dataset).origin)

    @property
    def marks(self) -> str:
        return marks(self.origin, self.dataset.note)


@dataclass(frozen=True)
class Job:
    """One pass over the data, and the fits that are solved from it."""

    sources: Sources
    plans: tuple[Plan, ...]
    cells: tuple[tuple[int, ...], ...]
    """For each plan, the cells that it answers: several, where they differ in ignored keys."""

    @property
    def config(self) -> Config:
        return self.plans[0].config

    @property
    def work(self) -> float:
        """Roughly the multiplications of the pass and one solve."""
        p = self.plans[0]
        side = p.rows if p.dual else p.width
        return len(p.config.banks) * (p.rows * p.width * (p.inputs + side / 2) + side**3 / 6)

    def memory(self) -> int:
        return max(plan.memory() for plan in self.plans)

    def without(self, done: set[int]) -> "Job":
        left = [k for k, cells in enumerate(self.cells) if not done.issuperset(cells)]
        plans, cells = (self.plans[k] for k in left), (self.cells[k] for k in left)
        return Job(self.sources, tuple(plans), tuple(cells))


@dataclass(frozen=True)
class Study:
    grid: Grid
    jobs: list[Job]
    """Repeat by repeat, so that an unfinished sweep has whole repeats."""
    sources: dict[int, Sources]
    """By cell."""
    checksums: dict[str, dict[str, str]]
    """By data set."""


def scored_rows(data: Data) -> Rows:
    """The rows to score on, with labels that count the training classes."""
    other, rows = data.scored()
    return relabelled(rows, other, data.dataset.class_ids, data.dataset.class_names)


def _values(config: Config, keys: Iterable[str]) -> tuple[object, ...]:
    return tuple(getattr(config, key) for key in keys)


def _without_unread_keys(c: Config) -> Config:
    """Equal for configs that give the same fit."""
    unread = {"none": _LAYER_KEYS, "rbf": _LAYER_KEYS, "raf": ("activation",)}
    return c.changed(**{k: getattr(DEFAULTS, k) for k in unread.get(rules.activation(c), ())})


def plan_study(grid: Grid, data_dir: Path, local: bool) -> Study:
    """Refuse any cell that cannot work. This machine's memory counts only for a `local` sweep."""
    by_split: dict[object, list[int]] = {}
    for number, cell in sorted(enumerate(grid.cells), key=lambda pair: pair[1].config.seed):
        by_split.setdefault(_values(cell.config, _SPLIT_KEYS), []).append(number)
    study, opened = Study(grid, [], {}, {}), dict[object, Sources]()
    for numbers in by_split.values():
        first = grid.cells[numbers[0]]
        with in_cell(grid.keys, first.point):
            if (key := _values(first.config, _READING_KEYS)) not in opened:
                dataset = open_data(first.config, data_dir)
                resolved = rules.for_data(first.config, dataset.kind)
                opened[key] = Sources(dataset, open_test_data(resolved, dataset, data_dir))
            sources = opened[key]
            data = sources.split(first.config)
            scored_rows(data)
        study.checksums.setdefault(first.config.dataset, {}).update(data.checksums)
        passes: dict[object, dict[Plan, list[int]]] = {}
        for number in numbers:
            cell, study.sources[number] = grid.cells[number], sources
            with in_cell(grid.keys, cell.point):
                config = _without_unread_keys(rules.for_data(cell.config, data.dataset.kind))
                plan = plan_fit(config, data, calibrate=False)
                if local or config.memory:
                    plan.check_machine()
            passes.setdefault(pass_key(plan), {}).setdefault(plan, []).append(number)
        for plans in passes.values():
            study.jobs.append(Job(sources, tuple(plans), tuple(map(tuple, plans.values()))))
    return study
