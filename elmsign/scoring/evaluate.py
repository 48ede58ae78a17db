"""`eval`: score a run, or another model's predictions, and write the result files."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.config.loading import dataset_name
from elmsign.config.schema import Config
from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.rows import Origin, origin_of
from elmsign.errors import DataError, UsageError
from elmsign.files import PathLike, write_csv, write_json, write_text
from elmsign.machine import threads, using_threads
from elmsign.model import Model
from elmsign.progress import log
from elmsign.runs import checkpoints
from elmsign.runs import folder as runs
from elmsign.runs.data import Scored, Shelf, open_data, open_other
from elmsign.runs.fingerprints import fingerprints
from elmsign.scoring import published
from elmsign.scoring.gates import METRICS_VERSION, Gates
from elmsign.scoring.metrics import Scores, Table, wilson_interval

NO_GATES = Gates()


@dataclass(frozen=True)
class Evaluation:
    folder: Path
    metrics: dict[str, Any]
    """The content of metrics.json."""
    scores: Scores

    @property
    def passed(self) -> bool:
        return all(gate["passed"] for gate in self.metrics["gates"])


def scored_rows(run: runs.Run, model: Model, data_dir: Path, other: str | None = None) -> Scored:
    """The run's own test rows or fold, or those of another data set."""
    config, shelf = run.config, Shelf(data_dir)
    if other:
        return open_other(config, shelf, other, model.schema)
    data = open_data(config, shelf, model.schema)
    if data.checksums != run.record["data_checksums"]:
        raise DataError(
            f"The data of {config.dataset} has changed since {run.folder} was trained. "
            "Restore it, train again, or score the new data with --data."
        )
    return data.scored()


def evaluate(
    run: PathLike | None = None,
    *,
    data: PathLike | None = None,
    out: PathLike | None = None,
    data_dir: PathLike | None = None,
    runs_dir: PathLike | None = None,
    gates: Gates = NO_GATES,
) -> Evaluation:
    """Score a run on its test rows, or on `data`. The default run is the last from here."""
    opened = runs.open_run(run, runs_dir)
    other = None if data is None else dataset_name(data, "--data")
    folder = Path(out) if out else opened.folder / _subfolder(other)
    if out and (other or folder.resolve() != opened.folder.resolve()):
        _check_out(folder)
    model = opened.model()
    scored = scored_rows(opened, model, runs.data_folder(data_dir), other)
    rows = scored.for_model(model.schema, model.inputs)
    about = _about(scored, model.origin, opened.config)
    baseline = gates.baseline_accuracy(about, folder, opened.folder)
    if (other or opened.config.test_dataset) and _is_training_data(scored, opened):
        log.warning("%s is the run's training data, so the result is no test.", scored.dataset.name)
        about["note"] = "includes the training rows"
    with using_threads(min(opened.config.threads or threads(), threads())):
        outputs = model.outputs(rows.read, len(rows))
    scores = Scores(rows.labels, outputs.argmax(axis=1), model.classes)
    columns = {"score": outputs.max(axis=1)}
    if (probabilities := model.probabilities(outputs)) is not None:
        columns["probability"] = probabilities.max(axis=1)
        about["calibration_error"] = scores.calibration_error(columns["probability"])
    about |= {
        "run": str(opened.folder),
        "engine": opened.record.get("engine"),
        "model_fingerprint": opened.record["model_fingerprint"],
        "gates": gates.judge(scores, baseline),
    }
    with runs.locked(folder, wait=True):
        if runs.open_run(opened.folder).record["model_fingerprint"] != about["model_fingerprint"]:
            raise DataError(f"{opened.folder} was trained anew meanwhile. Run eval again.")
        return _write(folder, scored, scores, columns, about)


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

    _check_out(out)
    if file.resolve().parent == out.resolve() and file.name in runs.EVAL_FILES:
        raise UsageError(f"The results would overwrite {file}. Choose another --out.")
    if dataset is not None:
        name = dataset_name(dataset, "--dataset")
        config = Config(dataset=name, label_column=label_column)
        scored = open_other(config, Shelf(runs.data_folder(data_dir)), name)
        scored = replace(scored, on="test") if scored.dataset.test else scored
    else:
        opened = runs.open_run(run, runs_dir)
        scored = scored_rows(opened, opened.model(), runs.data_folder(data_dir))
    found, about = scored.dataset, _about(scored, scored.dataset.origin, None)
    baseline = gates.baseline_accuracy(about, out)
    predicted = match_predictions(file, scored.rows, found)
    scores = Scores(scored.rows.labels, predicted, found.schema.classes)
    about |= {
        "run": str(file),
        "engine": None,
        "model_fingerprint": hashlib.sha256(predicted.astype("<i8").tobytes()).hexdigest(),
        "gates": gates.judge(scores, baseline),
    }
    with runs.locked(out, wait=True):
        return _write(out, scored, scores, {"score": np.full(len(predicted), None)}, about)


def _is_training_data(scored: Scored, run: runs.Run) -> bool:
    """Whether a data set that is scored whole is the one that the run was trained on."""
    trained = {v for k, v in run.record["data_checksums"].items() if not k.startswith("test: ")}
    return scored.rows is scored.dataset.train and trained == {*scored.dataset.checksums.values()}


def _subfolder(dataset: str | None) -> str:
    if dataset is None:
        return ""
    label = runs.label(dataset)
    return f"{runs.EVAL_PREFIX}{label}-{hashlib.sha256(bytes(Path(dataset))).hexdigest()[:6]}"


def _check_out(folder: Path) -> None:
    if any(entry.name in (runs.RECORD, checkpoints.FOLDER) for entry in runs.contents(folder)):
        raise UsageError(f"{folder} holds a run, with results of its own. Choose another --out.")
    for name, mark in (runs.METRICS, b"test_fingerprint"), (runs.PREDICTIONS, b"true,predicted"):
        if (path := folder / name).exists() and mark not in path.read_bytes():
            raise UsageError(f"{path} is not a result of elmsign eval. Choose another --out.")


def _about(scored: Scored, trained_on: Origin, config: Config | None) -> dict[str, Any]:
    dataset, origin = scored.dataset, origin_of(trained_on, scored.dataset.origin)
    whole_test = _is_gtsrb_test(scored) and len(scored.rows) == published.TEST_ROWS
    return {
        "dataset": dataset.name,
        "scored_on": scored.on,
        "origin": origin,
        "official_data": origin == "official",
        "note": dataset.note,
        "independent_rows": dataset.schema.classes != GTSRB
        and len(np.unique(scored.rows.groups)) == len(scored.rows),
        "published": published.comparable(config) if whole_test else {},
        **fingerprints(scored.rows),
    }


def _is_gtsrb_test(scored: Scored) -> bool:
    return scored.rows.schema.classes == GTSRB and str(scored.rows.names[0]).isdecimal()


def _write(
    folder: Path, scored: Scored, scores: Scores, columns: dict[str, Array], about: dict[str, Any]
) -> Evaluation:
    ids, names, correct = np.array(scores.class_ids), scored.rows.names, int(scores.correct.sum())
    metrics = {
        "format_version": METRICS_VERSION,
        "accuracy": scores.accuracy,
        "accuracy_interval": wilson_interval(correct, len(names)),
        "balanced_accuracy": scores.balanced_accuracy,
        "macro_f1": scores.macro_f1,
        "correct": correct,
        "test_rows": len(names),
        **about,
    }
    listed = {
        "file": names,
        "true": ids[scores.true],
        "predicted": ids[scores.predicted],
        **columns,
    }
    lines = zip(*(column.tolist() for column in listed.values()), strict=True)
    tables: dict[str, Table] = {runs.PREDICTIONS: [list(listed), *lines], **scores.tables()}

    # metrics.json vouches for the other files, so it never stands beside those of another result.
    path = folder / runs.METRICS
    earlier = path.read_bytes() if path.exists() else b""
    if not all(about[f"{of}_fingerprint"].encode() in earlier for of in ("model", "test")):
        for name in runs.EVAL_FILES if earlier else ():
            if name != runs.REPORT:
                (folder / name).unlink(missing_ok=True)
    for name, table in tables.items():
        write_csv(folder / name, table)
    if _is_gtsrb_test(scored):
        pairs = zip(names, listed["predicted"], strict=True)
        write_text(folder / runs.COMPETITION, "".join(f"{n}.ppm; {c}\n" for n, c in pairs))
    write_json(path, metrics)
    return Evaluation(folder, metrics, scores)
