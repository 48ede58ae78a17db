"""Read back what `eval` wrote, and check that its files still agree with each other."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.tables import find_names, read_table
from elmsign.elm.hidden import ACTIVATIONS
from elmsign.elm.methods import METHODS
from elmsign.errors import DataError, UsageError
from elmsign.files import PathLike, as_text, read_json, reading
from elmsign.fit.rules import unread_keys
from elmsign.progress import log
from elmsign.runs import folder as runs
from elmsign.runs.record import Record
from elmsign.scoring.evaluate import evaluate
from elmsign.scoring.plots import shortened
from elmsign.scoring.records import METRICS_VERSION, Metrics
from elmsign.task import NAMES, Task, task_named

FIX = "Run elmsign eval again, which writes the results anew."


class Predictions(NamedTuple):
    files: Array
    """The name of each row, in the order of the scores."""
    scores: Any
    groups: Array | None
    figures: dict[str, Any]
    """The fields of the metrics that follow from the scores."""


@dataclass(frozen=True)
class Result:
    name: str
    folder: Path
    metrics: Any
    """The task's own kind of `Metrics`."""
    scores: Any
    files: Array
    run: runs.Run | None
    """None for another model's predictions, and when the run has since gone."""
    groups: Array | None = None

    @property
    def task(self) -> Task:
        return task_named(self.metrics.task)

    @property
    def training(self) -> Record | None:
        return self.run.record if self.run else None

    @property
    def title(self) -> str:
        """For figures and tables that stand alone."""
        m, suspect = self.metrics, ", on a suspect split" * bool(self.metrics.suspect_split)
        return f"{shortened(self.name, 40)} on {shortened(m.dataset, 40)}{m.mark}{suspect}"

    @property
    def settings(self) -> dict[str, Any] | None:
        """The run's config, without the keys that its method and its layer do not read."""
        if not self.run:
            return None
        config, unread = self.run.config, []
        if config.method in METHODS and config.activation in (*ACTIVATIONS, "auto"):
            unread = unread_keys(config)
        return {k: v for k, v in self.run.record.config.items() if k not in unread}

    def order(self) -> Array:
        """Each row's number or date, for rows that have an order."""
        path = self.folder / runs.PREDICTIONS
        cells = np.array([cell.replace(",", ".") for (cell,) in csv_rows(path, ["order"], FIX)])
        with reading(path, FIX):
            return cells.astype("datetime64" if re.match(r"\d+-", cells[0]) else float)


def short_names(folders: Sequence[Path]) -> list[str]:
    """The last part of each path, or the whole path where two would be alike."""
    lasts = [Path(os.path.abspath(folder)).name for folder in folders]  # noqa: PTH100
    counts = Counter(lasts)
    return [n if counts[n] == 1 else str(f) for n, f in zip(lasts, folders, strict=True)]


def open_results(
    given: Sequence[PathLike], data_dir: PathLike | None = None, runs_dir: PathLike | None = None
) -> list[Result]:
    """The results in runs, or in folders that eval wrote. A run that has none is evaluated."""
    folders = [runs.locate(folder, runs_dir) for folder in given]
    pending = [folder for folder in folders if not (folder / runs.METRICS).is_file()]
    for folder in pending:
        if (folder / runs.SWEEP_RECORD).exists():
            raise UsageError(f"{folder} is a sweep, not a run. Open it with elmsign report.")
        if (folder / runs.PREDICTIONS).exists() and not (folder / runs.RECORD).exists():
            raise DataError(f"{folder / runs.METRICS} is missing. {FIX}")
        runs.open_run(folder)
    for folder in dict.fromkeys(pending):
        log.info("%s has no results yet, so it is evaluated first.", folder)
        evaluate(folder, data_dir=data_dir)
    return [_read(*pair) for pair in zip(short_names(folders), folders, strict=True)]


def _read(name: str, folder: Path) -> Result:
    path = folder / runs.METRICS
    content = read_json(path, METRICS_VERSION, FIX)
    if (task_name := content.get("task", NAMES[0])) not in NAMES:
        raise DataError(f"{path} is damaged (it names the task {task_name!r}). {FIX}")
    task = task_named(task_name)
    metrics = task.metrics.checked(content, path, FIX)
    files, scores, groups, figures = task.read(folder, metrics)
    _check_agreement(folder, metrics, figures)
    metrics = metrics.model_copy(update=figures)
    return Result(name, folder, metrics, scores, files, _run_of(folder, metrics), groups)


def csv_rows(path: Path, columns: Sequence[str], fix: str) -> Iterator[list[str]]:
    """Some columns of a CSV file of ours, which a spreadsheet may have saved again."""
    if not path.is_file():
        raise DataError(f"{path} is missing. {fix}")
    try:
        table = read_table(path)
        number, header = table.sample[0]
        positions = find_names(columns, header, path)
        for row in table.rows(number, len(header)):
            yield [unguarded(row.cells[position]) for position in positions]
    except DataError as error:
        raise DataError(f"{str(error).rpartition('. ')[0]}. {fix}") from None


def unguarded(cell: str) -> str:
    """Text without the apostrophe that kept a spreadsheet from running it."""
    return cell[1:] if cell and as_text(cell[1:]) == cell else cell


def read_rows(folder: Path, m: Metrics, wanted: list[str]) -> tuple[Array, Array, Array | None]:
    """From predictions.csv: the rows' names, the text of the `wanted` columns, and the groups."""
    path, columns = folder / runs.PREDICTIONS, ["file", *wanted, *["group"] * bool(m.test_groups)]
    cells = np.array(list(csv_rows(path, columns, FIX)), object).reshape(-1, len(columns))
    for name, count in Counter(cells[:, 0]).most_common(1):
        if count > 1:
            raise DataError(f"{path} lists row {name!r} twice. {FIX}")
    _check_agreement(folder, m, {"test_rows": len(cells)})
    groups = np.unique(cells[:, -1].astype(str), return_inverse=True)[1] if m.test_groups else None
    return cells[:, 0].astype(str), cells[:, 1 : 1 + len(wanted)], groups


def _check_agreement(folder: Path, metrics: Metrics, derived: dict[str, Any]) -> None:
    for key, value in derived.items():
        if isinstance(value, int | float) and not math.isclose(
            value, getattr(metrics, key), rel_tol=1e-7
        ):
            raise DataError(
                f"{folder / runs.METRICS} has {key} = {getattr(metrics, key):.10g}, but "
                f"{runs.PREDICTIONS} gives {value:.10g}, so one of them has been changed. {FIX}"
            )


def _run_of(folder: Path, metrics: Metrics) -> runs.Run | None:
    """The run that was scored: this folder, the one around it, or the one that eval named."""
    if (folder / runs.RECORD).exists():
        run = runs.open_run(folder)
        if run.fingerprint != metrics.model_fingerprint:
            raise DataError(f"{folder / runs.METRICS} is about another model than this run. {FIX}")
        return run
    for candidate in (folder.resolve().parent, Path(metrics.run)):
        try:
            run = runs.open_run(candidate)
        except (DataError, OSError):
            continue
        if run.fingerprint == metrics.model_fingerprint:
            return run
    return None
