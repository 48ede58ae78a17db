"""`eval`: score a run, or another model's predictions."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.config.loading import dataset_name
from elmsign.config.schema import Config
from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.rows import Origin, Rows, origin_of
from elmsign.errors import DataError, UsageError
from elmsign.files import PathLike
from elmsign.machine import threads, using_threads
from elmsign.model import Model
from elmsign.progress import log
from elmsign.runs import folder as runs
from elmsign.runs.data import Scored, Shelf, open_other, reopen_data, seen_by
from elmsign.runs.fingerprints import fingerprints
from elmsign.scoring import published
from elmsign.scoring.gates import METRICS_VERSION, Gates
from elmsign.scoring.groups import Groups, groups_of
from elmsign.scoring.metrics import Scores, Table
from elmsign.scoring.regression import Errors
from elmsign.scoring.result_files import check_out, write_results

NO_GATES = Gates()


@dataclass(frozen=True)
class Evaluation:
    folder: Path
    metrics: dict[str, Any]
    """The content of metrics.json."""
    scores: Any
    """What the figures were derived from: `Scores` for a classification."""
    robustness: Any = None

    @property
    def passed(self) -> bool:
        return all(gate["passed"] for gate in self.metrics["gates"])


def scored_rows(
    run: runs.Run, model: Model, data_dir: Path | Shelf, other: str | None = None
) -> Scored:
    """The run's own test rows or fold, or those of another data set."""
    shelf = data_dir if isinstance(data_dir, Shelf) else Shelf(data_dir)
    if other:
        return open_other(run.config, shelf, other, model.schema)
    return reopen_data(run, model, shelf).scored()


def evaluate(
    run: PathLike | None = None,
    *,
    data: PathLike | None = None,
    out: PathLike | None = None,
    data_dir: PathLike | None = None,
    runs_dir: PathLike | None = None,
    gates: Gates = NO_GATES,
    robustness: int = 0,
    classifier: PathLike | None = None,
) -> Evaluation:
    """Score a run on its test rows, or on `data`. The default run is the last from here.

    `robustness` is how many of the pictures are scored under corruptions too.
    """
    opened, shelf = runs.open_run(run, runs_dir), Shelf(runs.data_folder(data_dir))
    gates.check_task(opened.config.task)
    other = None if data is None else dataset_name(data, "--data")
    folder = Path(out) if out else opened.folder / _subfolder(other, classifier)
    if out and (other or classifier or folder.resolve() != opened.folder.resolve()):
        check_out(folder)
    if classifier or opened.config.task == "detection":
        from elmsign.scoring.detection import score_run

        if robustness:
            raise UsageError("--robustness is for classifiers of pictures. Remove it.")
        namer = runs.open_run(classifier, runs_dir) if classifier else None
        return score_run(opened, other, runs.data_folder(data_dir), folder, gates, namer)
    model = opened.model()
    scored = scored_rows(opened, model, shelf, other)
    rows = scored.for_model(model.schema, model.inputs)
    about = _about(scored, model.origin, opened.config)
    baseline = gates.baseline_for(about, folder, opened.folder)
    trained, digests = seen_by(opened, model, shelf), shelf.digests(rows)
    seen = trained.count(digests)
    gates.check_seen(seen, len(rows))
    if seen and (seen == len(rows) or np.isin(trained.all, digests).all()):
        log.warning("%s is the run's training data, so the result is no test.", scored.dataset.name)
        about["note"] = "includes the training rows"
    with using_threads(min(opened.config.threads or threads(), threads())):
        stressed = None
        if robustness:
            from elmsign.scoring.robustness import measure

            stressed = measure(model, rows, robustness)
        scores, columns, more = _score(model, rows)
        groups = groups_of(scored.dataset, scored.rows, shelf.data_dir)
    about |= more | {
        "run": str(opened.folder),
        "engine": opened.record.get("engine"),
        "model_fingerprint": opened.record["model_fingerprint"],
        "seen_rows": seen,
    }
    with runs.locked(folder, wait=True):
        if runs.open_run(opened.folder).record["model_fingerprint"] != about["model_fingerprint"]:
            raise DataError(f"{opened.folder} was trained anew meanwhile. Run eval again.")
        result = _finish(folder, scored, groups, scores, columns, about, gates, baseline)
        if stressed:
            stressed.write(folder, about)
    return replace(result, robustness=stressed)


def _score(model: Model, rows: Rows) -> tuple[Scores | Errors, dict[str, Array], dict[str, float]]:
    """The scores, further columns for predictions.csv, and further figures."""
    if rows.targets is not None:
        return (
            Errors(rows.targets, model.outputs(rows.read, len(rows)), model.schema.targets),
            {},
            {},
        )
    tops = []
    for Y in model.batches(rows.read, len(rows)):  # the outputs of all rows may not fit the memory
        chances = model.probabilities(Y)
        tops.append([Y.argmax(axis=1), *(Z.max(axis=1) for Z in (Y, chances) if Z is not None)])
    predicted, *best = map(np.concatenate, zip(*tops, strict=True))
    scores, columns = (
        Scores(rows.labels, predicted, model.classes),
        dict(zip(("score", "probability"), best, strict=False)),
    )
    return (
        scores,
        columns,
        {"calibration_error": scores.calibration_error(best[1])} if best[1:] else {},
    )


def evaluate_predictions(
    file: Path,
    *,
    out: Path,
    dataset: str | None,
    run: PathLike | None = None,
    label_column: str | None = None,
    data_dir: PathLike | None = None,
    runs_dir: PathLike | None = None,
    gates: Gates = NO_GATES,
) -> Evaluation:
    """Score another model's output, on a data set's test rows or on those of a run."""
    from elmsign.datasets.predictions import match_predictions
    from elmsign.scoring.detection import is_about_boxes, score_file

    check_out(out)
    if file.resolve().parent == out.resolve() and file.name in runs.EVAL_FILES:
        raise UsageError(f"The results would overwrite {file}. Choose another --out.")
    if dataset is not None:
        name = dataset_name(dataset, "--dataset")
        if gates.min_map is not None or is_about_boxes(file, name):
            return score_file(file, None, name, runs.data_folder(data_dir), out, gates)
        config = Config(dataset=name, label_column=label_column)
        scored = open_other(config, Shelf(runs.data_folder(data_dir)), name)
        scored = replace(scored, on="test") if scored.dataset.test else scored
    else:
        opened = runs.open_run(run, runs_dir)
        if opened.config.task == "detection":
            return score_file(file, opened, None, runs.data_folder(data_dir), out, gates)
        scored = scored_rows(opened, opened.model(), runs.data_folder(data_dir))
    if scored.rows.targets is not None:
        raise UsageError("--predictions scores classes and boxes, and this data is a regression's.")
    gates.check_task("classification")
    about = _about(scored, scored.dataset.origin, None)
    baseline = gates.baseline_for(about, out)
    predicted = match_predictions(file, scored.rows, scored.dataset)
    scores = Scores(scored.rows.labels, predicted, scored.rows.schema.classes)
    about |= {
        "run": str(file),
        "engine": None,
        "model_fingerprint": hashlib.sha256(predicted.astype("<i8").tobytes()).hexdigest(),
        "seen_rows": None,
    }
    groups = groups_of(scored.dataset, scored.rows, runs.data_folder(data_dir))
    with runs.locked(out, wait=True):
        columns = {"score": np.full(len(predicted), None)}
        return _finish(out, scored, groups, scores, columns, about, gates, baseline)


def _subfolder(dataset: str | None, classifier: PathLike | None = None) -> str:
    if classifier:
        return _subfolder(f"{dataset or ''}/named by {Path(classifier).resolve().name}")
    if dataset is None:
        return ""
    label = runs.label(dataset)
    return f"{runs.EVAL_PREFIX}{label}-{hashlib.sha256(bytes(Path(dataset))).hexdigest()[:6]}"


def _about(scored: Scored, trained_on: Origin, config: Config | None) -> dict[str, Any]:
    dataset, rows, origin = (
        scored.dataset,
        scored.rows,
        origin_of(trained_on, scored.dataset.origin),
    )
    whole_test = _is_gtsrb_test(scored) and len(rows) == published.TEST_ROWS
    return {
        "test_rows": len(rows),
        "task": "regression" if rows.schema.targets else "classification",
        "dataset": dataset.name,
        "scored_on": scored.on,
        "origin": origin,
        "official_data": origin == "official",
        "note": dataset.note,
        "independent_rows": rows.schema.classes != GTSRB
        and len(np.unique(rows.groups)) == len(rows),
        "published": published.comparable(config) if whole_test else {},
        **fingerprints(rows),
    }


def _is_gtsrb_test(scored: Scored) -> bool:
    return scored.rows.schema.classes == GTSRB and str(scored.rows.names[0]).isdecimal()


def _finish(
    folder: Path,
    scored: Scored,
    groups: Groups,
    scores: Scores | Errors,
    columns: dict[str, Array],
    about: dict[str, Any],
    gates: Gates,
    baseline: dict[str, Any],
) -> Evaluation:
    metrics = {"format_version": METRICS_VERSION, **scores.figures(), **about}
    metrics |= groups.metrics(scores)
    metrics["gates"] = gates.judge(metrics, baseline)
    listed = {"file": scored.rows.names, **scores.columns(), **columns, **groups.column}
    lines = zip(*(column.tolist() for column in listed.values()), strict=True)
    files: dict[str, Table | str] = {runs.PREDICTIONS: [list(listed), *lines], **scores.tables()}
    if _is_gtsrb_test(scored):
        pairs = zip(listed["file"], listed["predicted"], strict=True)
        files[runs.COMPETITION] = "".join(f"{name}.ppm; {c}\n" for name, c in pairs)
    write_results(folder, metrics, files)
    return Evaluation(folder, metrics, scores)
