"""A grid checked against its data and this machine, and gathered into shared passes."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

from elmsign.config.baselines import Rival
from elmsign.config.grid import Cell, Grid, in_cell
from elmsign.config.loading import for_data
from elmsign.config.schema import DEFAULTS, KEYS, ROW_KEYS, Config
from elmsign.datasets.rows import Reading, marks, with_outside
from elmsign.fit import rules
from elmsign.fit.plan import Plan, plan_fit
from elmsign.model.pretrained import open_backbone
from elmsign.runs.data import Data, Shelf, open_data
from elmsign.runs.record import split_warning
from elmsign.runs.split_check import check_split
from elmsign.sweeps import rivals
from elmsign.sweeps.records import About

_READING_KEYS = [field.name for field in fields(Reading) if field.name in KEYS]
_SPLIT_KEYS = sorted({*ROW_KEYS, *_READING_KEYS, "seed", "drawings"})
"""Cells that agree in these share their rows, and what is said about those."""


@dataclass(frozen=True)
class Job:
    """One pass over the data, and the fits that are solved from it."""

    shelf: Shelf
    """Holds the data sets of this job alone."""
    config: Config
    plans: tuple[Plan, ...]
    cells: tuple[tuple[int, ...], ...]
    """For each plan, the cells that it answers: several, where they differ in ignored keys."""
    whole: bool
    """Whether the folds divide all rows, with no test share set aside."""
    rival: Rival | None = None
    """If there is one, it is fitted in place of an ELM, on the inputs of the one plan."""

    @property
    def work(self) -> float:
        """Roughly the multiplications of the pass and one solve."""
        p = self.plans[0]
        if self.rival:
            return rivals.WORK_A_VALUE * p.rows * p.inputs
        side = p.rows if p.dual else p.width
        return len(p.settings.banks) * (p.rows * p.width * (p.inputs + side / 2) + side**3 / 6)

    def memory(self) -> int:
        return max(plan.memory() for plan in self.plans)

    def without(self, done: set[int]) -> "Job":
        left = [k for k, cells in enumerate(self.cells) if not done.issuperset(cells)]
        plans, cells = (self.plans[k] for k in left), (self.cells[k] for k in left)
        return replace(self, plans=tuple(plans), cells=tuple(cells))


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
    whole, suspicions = bool(grid.design.cross_validation), dict[object, str]()
    for numbers in by_split.values():
        first = grid.cells[numbers[0]]
        with in_cell(grid.keys, first.point):
            data = open_data(first.config, shelf, whole=whole)
            # Another seed or fold draws the same kind of split, so one check does for all.
            kind = tuple(getattr(first.config, k) for k in _SPLIT_KEYS if k not in ("seed", "fold"))
            if kind not in suspicions:
                suspicions[kind] = split_warning(check_split(data))
            study.sources.update(dict.fromkeys(numbers, _about(data, shelf, suspicions[kind])))
            if backbone := first.config.backbone:
                study.checksums[backbone] = {"weights": open_backbone(backbone).checksum}
        study.checksums.setdefault(first.config.dataset, {}).update(data.checksums)
        passes: dict[tuple[object, Rival | None], dict[Plan, list[int]]] = {}
        for number in numbers:
            cell = grid.cells[number]
            with in_cell(grid.keys, cell.point):
                plan = _plan(cell, data)
                if local or cell.config.memory:
                    plan.check_machine()
            passes.setdefault((plan.pass_key, cell.rival), {}).setdefault(plan, []).append(number)
        own = shelves.setdefault(tuple(data.sources), Shelf(data_dir, data.sources))
        for (_, rival), plans in passes.items():
            cells = tuple(map(tuple, plans.values()))
            config = grid.cells[cells[0][0]].config
            study.jobs.append(Job(own, config, tuple(plans), cells, whole, rival))
    return study


def _plan(cell: Cell, data: Data) -> Plan:
    if cell.rival:
        return rivals.plan_inputs(cell.rival, cell.config, data.train)
    c = for_data(cell.config, data.train.schema.kind)
    # Cells that differ only in what their layer does not read give the same fit.
    c = c.changed(**{key: getattr(DEFAULTS, key) for key in rules.unread_keys(c)})
    return plan_fit(data.train, c, calibrate=False)


def _about(data: Data, shelf: Shelf, suspicion: str) -> About:
    c, rows = data.config, data.scored().for_model(data.train.schema, data.train.inputs)
    given = c.test_dataset or data.dataset.test or c.order_column
    return About(
        dataset=c.dataset,
        name=data.dataset.name,
        task=c.task,
        origin=data.origin,
        marks=marks(data.origin, with_outside(data.dataset.note, vars(c))),
        seen_rows=data.seen.count(shelf.digests(rows)) or 0,
        fixed_test=bool(given) and not (c.fold or c.per_class),
        suspicion=suspicion,
    )
