"""`eval`: score a run, or another model's predictions."""

import hashlib
from pathlib import Path

from elmsign.config.loading import as_file, dataset_name
from elmsign.errors import UsageError
from elmsign.files import PathLike
from elmsign.runs import folder as runs
from elmsign.scoring.gates import Gates
from elmsign.scoring.records import Evaluation
from elmsign.scoring.request import Request
from elmsign.scoring.result_files import check_out
from elmsign.task import NAMES, task_named

NO_GATES = Gates()


def evaluate(
    run: PathLike | None = None,
    *,
    data: object = None,
    out: PathLike | None = None,
    data_dir: PathLike | None = None,
    runs_dir: PathLike | None = None,
    gates: Gates = NO_GATES,
    robustness: int = 0,
    classifier: PathLike | None = None,
    class_map: PathLike | None = None,
    allow_new_classes: bool = False,
) -> Evaluation:
    """Score a run on its test rows, or on `data`. The default run is the last from here.

    `data` is a data set's name, a path, a data frame or `(X, y)`. `robustness` is how many of the
    pictures are scored under corruptions too. The result has `metrics`, which is the content of
    metrics.json, its `folder`, and whether it `passed` the gates.
    """
    opened = runs.open_run(run, runs_dir)
    gates.check_task(task := task_named(opened.task))
    data = as_file(data, runs.data_folder(data_dir))
    other = None if data is None else dataset_name(data, "--data")
    folder = Path(out) if out else opened.folder / _subfolder(other, classifier)
    if out and (other or classifier or folder.resolve() != opened.folder.resolve()):
        check_out(folder)
    gates.check_baseline(folder, opened.folder)
    request = Request(
        folder,
        runs.data_folder(data_dir),
        gates,
        opened,
        other,
        robustness,
        classifier=runs.open_run(classifier, runs_dir) if classifier else None,
        class_map=Path(class_map) if class_map else None,
        allow_new_classes=allow_new_classes,
    )
    return task.score_run(request)


def evaluate_predictions(
    file: PathLike,
    *,
    out: PathLike,
    dataset: str | None,
    run: PathLike | None = None,
    label_column: str | None = None,
    data_dir: PathLike | None = None,
    runs_dir: PathLike | None = None,
    gates: Gates = NO_GATES,
    class_map: PathLike | None = None,
) -> Evaluation:
    """Score another model's output, on a data set's test rows or on those of a run."""
    file, out = Path(file), Path(out)
    check_out(out)
    if file.resolve().parent == out.resolve() and file.name in runs.EVAL_FILES:
        raise UsageError(f"The results would overwrite {file}. Choose another --out.")
    request = Request(
        out,
        runs.data_folder(data_dir),
        gates,
        runs.open_run(run, runs_dir) if dataset is None else None,
        None if dataset is None else dataset_name(dataset, "--dataset"),
        label_column=label_column,
        class_map=Path(class_map) if class_map else None,
    )
    if request.run:
        task = task_named(request.run.task)
    else:
        task = next(t for t in map(task_named, reversed(NAMES)) if t.recognizes(file, request))
    gates.check_task(task)
    gates.check_baseline(out)
    return task.score_file(file, request)


def _subfolder(dataset: str | None, classifier: PathLike | None = None) -> str:
    if classifier:
        return _subfolder(f"{dataset or ''}/named by {Path(classifier).resolve().name}")
    if dataset is None:
        return ""
    label = runs.label(dataset)
    return f"{runs.EVAL_PREFIX}{label}-{hashlib.sha256(bytes(Path(dataset))).hexdigest()[:6]}"
