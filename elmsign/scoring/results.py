"""Read back what `eval` wrote, and check that its files still agree with each other."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from elmsign.arrays import Array
from elmsign.datasets.gtsrb import recognized
from elmsign.datasets.rows import Origin, marks
from elmsign.datasets.tables import find_names, read_table
from elmsign.elm.hidden import ACTIVATIONS
from elmsign.elm.methods import METHODS
from elmsign.errors import DataError, UsageError
from elmsign.files import PathLike, as_text, read_json, reading
from elmsign.fit.rules import unread_keys
from elmsign.progress import log
from elmsign.runs import folder as runs
from elmsign.scoring.evaluate import evaluate
from elmsign.scoring.gates import METRICS_VERSION
from elmsign.scoring.metrics import Scores
from elmsign.scoring.regression import Errors

CLASSES = "per_class_accuracy.csv"
FIX = "Run elmsign eval again, which writes the results anew."


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, protected_namespaces=())


class Gate(Stored):
    gate: str
    weakest_class: str | None = None
    value: float | None
    limit: float
    passed: bool


class Metrics(Stored):
    """The keys of metrics.json that are read here."""

    task: Literal["classification", "regression"] = "classification"
    test_rows: Annotated[int, Field(ge=1)]
    dataset: str
    scored_on: str
    origin: Origin
    note: str
    independent_rows: bool
    published: dict[str, float]
    test_fingerprint: str
    pixel_fingerprint: str | None = None
    model_fingerprint: str
    run: str
    engine: str | None
    gates: list[Gate]
    seen_rows: int | None = None
    group_interval: tuple[float, float] | None = None
    test_groups: int = 0
    group_source: str = ""


class ClassMetrics(Metrics):
    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    correct: int


class RegressionMetrics(Metrics):
    rmse: float
    mae: float
    r2: float
    targets: Annotated[dict[str, Any], Field(min_length=1)]


class Training(Stored):
    """The keys of train.json that are read here."""

    train_rows: int
    hidden: int
    fit_seconds: float
    peak_memory_mib: float
    parameters: list[dict[str, float | str]]
    engine: str
    cpu: str
    threads: int
    validation: list[list[dict[str, float | None]]] = []


S = TypeVar("S", bound=Stored)


@dataclass(frozen=True)
class Result:
    name: str
    folder: Path
    metrics: Metrics
    scores: Any
    """`Scores`, or a regression's `Errors`."""
    files: Array
    """The `file` column of predictions.csv, in the order of the scores."""
    run: runs.Run | None
    """None for another model's predictions, and when the run has since gone."""
    training: Training | None
    groups: Array | None = None

    @cached_property
    def figures(self) -> dict[str, Any]:
        """Those of metrics.json, as the predictions give them."""
        return self.metrics.model_dump() | self.scores.figures()

    @property
    def mark(self) -> str:
        return marks(self.metrics.origin, self.metrics.note)

    @property
    def settings(self) -> dict[str, Any] | None:
        """The run's config, without the keys that its method and its layer do not read."""
        if not self.run:
            return None
        config, unread = self.run.config, []
        if config.method in METHODS and config.activation in ACTIVATIONS:
            unread = unread_keys(config)
        return {k: v for k, v in self.run.record["config"].items() if k not in unread}

    @property
    def right(self) -> Array:
        return self.scores.true == self.scores.predicted


def validated(model: type[S], content: Any, path: Path, fix: str) -> S:
    try:
        return model.model_validate(content)
    except ValidationError as failure:
        error = failure.errors()[0]
        cause = f"{'.'.join(map(str, error['loc']))}: {error['msg'].lower()}"
        raise DataError(f"{path} is damaged ({cause}). {fix}") from None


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
    if content.get("task") == "detection":
        raise UsageError(f"{folder} holds a detector's boxes. Open it with elmsign report.")
    kind = RegressionMetrics if content.get("task") == "regression" else ClassMetrics
    metrics = validated(kind, content, path, FIX)
    files, scores, groups = _read_predictions(folder, metrics)
    _check_agreement(folder, metrics, scores)
    run, training = _run_of(folder, metrics), None
    if run:
        fix = "Train the run again, with --overwrite."
        training = validated(Training, run.record, run.folder / runs.RECORD, fix)
    return Result(name, folder, metrics, scores, files, run, training, groups)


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


def _read_predictions(folder: Path, m: Metrics) -> tuple[Array, Scores | Errors, Array | None]:
    path, targets = folder / runs.PREDICTIONS, tuple(getattr(m, "targets", ()))
    empty = np.empty((0, len(targets)))
    sides = [*Errors(empty, empty, targets).columns()] if targets else ["true", "predicted"]
    columns = ["file", *sides, *["group"] * bool(m.group_interval)]
    cells = np.array(list(csv_rows(path, columns, FIX)), object).reshape(-1, len(columns))
    files, pairs = cells[:, 0].astype(str), cells[:, 1 : 1 + len(sides)]
    if len(set(files)) < len(files):
        raise DataError(
            f"{path} lists row {Counter(cells[:, 0]).most_common(1)[0][0]!r} twice. {FIX}"
        )
    groups = (
        np.unique(cells[:, -1].astype(str), return_inverse=True)[1] if m.group_interval else None
    )
    if not targets:
        return files, _classes(folder, cells[:, :3].tolist()), groups
    with reading(path, FIX):  # a spreadsheet may have saved decimal commas
        values = np.array([float(v.replace(",", ".")) for v in pairs.flat]).reshape(pairs.shape)
    return files, Errors(values[:, ::2], values[:, 1::2], targets), groups


def _classes(folder: Path, lines: list[list[str]]) -> Scores:
    with reading(folder / CLASSES, FIX):
        named = {int(i): name for i, name in csv_rows(folder / CLASSES, ["class_id", "name"], FIX)}
    ids, pairs = tuple(sorted(named)), []
    positions = {str(number): position for position, number in enumerate(ids)}
    for file, *classes in lines:
        for unknown in set(classes) - positions.keys():
            raise DataError(
                f"{folder / runs.PREDICTIONS} gives row {file[:60]!r} the class {unknown[:60]!r}, "
                f"which {CLASSES} does not list. {FIX}"
            )
        pairs.append([positions[number] for number in classes])
    true, predicted = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return Scores(true, predicted, recognized(ids, tuple(named[i] for i in ids)))


def _check_agreement(folder: Path, metrics: Metrics, scores: Scores | Errors) -> None:
    derived = {"test_rows": len(scores.true)} | (scores.figures() if len(scores.true) else {})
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
        if run.record["model_fingerprint"] != metrics.model_fingerprint:
            raise DataError(f"{folder / runs.METRICS} is about another model than this run. {FIX}")
        return run
    for candidate in (folder.resolve().parent, Path(metrics.run)):
        try:
            run = runs.open_run(candidate)
        except (DataError, OSError):
            continue
        if run.record["model_fingerprint"] == metrics.model_fingerprint:
            return run
    return None
