"""The run folder: who may write to it, when it is finished, and which run came last."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elmsign import files
from elmsign.config.loading import stored_config
from elmsign.config.schema import Config
from elmsign.errors import DataError, UsageError
from elmsign.files import PARTIAL_SUFFIX, PathLike, read_json, reading, write_text
from elmsign.model import Model
from elmsign.model.stored import load_model
from elmsign.progress import log
from elmsign.runs import checkpoints

FORMAT_VERSION = 1
CONFIG, MODEL, STATISTICS = "config.yaml", "model.npz", "statistics.npz"
RECORD = "train.json"
"""Written last: a run is finished exactly when it has this file."""
SWEEP_RECORD = "sweep.json"
METRICS, PREDICTIONS, COMPETITION = "metrics.json", "predictions.csv", "competition.csv"
REPORT = "report.html"
EVAL_FILES = (
    METRICS,
    PREDICTIONS,
    COMPETITION,
    "per_class_accuracy.csv",
    "group_accuracy.csv",
    "confusion_matrix.csv",
    "confusion_matrix_normalized.csv",
    REPORT,
)
EVAL_PREFIX = "eval-"
LOCK = ".lock"
LAST_RUN = Path(".elmsign-last-run")
_STRAY = (LOCK, LAST_RUN.name, ".DS_Store", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    config: Config
    record: dict[str, Any]
    """The content of train.json."""

    def model(self) -> Model:
        return load_model(self.folder / MODEL, self.record["model_fingerprint"])


def data_folder(given: PathLike | None) -> Path:
    return Path(given or os.environ.get("ELMSIGN_DATA_DIR") or "data")


def runs_folder(given: PathLike | None) -> Path:
    return Path(given or os.environ.get("ELMSIGN_RUNS_DIR") or "runs")


def locate(folder: PathLike | None, runs_dir: PathLike | None = None) -> Path:
    """A folder by its path or its name in `runs_dir`. By default, the last run from here."""
    path = _last_run() if folder is None else Path(folder)
    return named if not path.exists() and (named := runs_folder(runs_dir) / path).is_dir() else path


def open_run(folder: PathLike | None = None, runs_dir: PathLike | None = None) -> Run:
    path = locate(folder, runs_dir)
    if not (path / RECORD).is_file():
        if (path / checkpoints.FOLDER).is_dir():
            raise DataError(
                f"The run {path} is unfinished. Wait for it, or repeat its elmsign train "
                "command with --resume."
            )
        cause = f"it has no {RECORD}" if path.exists() else "it does not exist"
        raise DataError(f"{path} is not a run: {cause}. Give the folder that train printed.")
    fix = "Train the run again, with --overwrite."
    record = read_json(path / RECORD, FORMAT_VERSION, fix)
    with reading(path / RECORD, fix):
        for key in {"model_fingerprint", "data_checksums", "train_rows"} - record.keys():
            raise KeyError(key)
        return Run(path, stored_config(record["config"], RECORD), record)


def _last_run() -> Path:
    if not LAST_RUN.is_file():
        raise DataError(
            "No run has been trained from this folder. Name a run, or train one first: "
            "elmsign train --config half.yaml"
        )
    with reading(LAST_RUN, "Name the run."):
        return Path(LAST_RUN.read_text(encoding="utf-8").removesuffix("\n"))


def load(run: PathLike | None = None) -> Model:
    """The model of a run. By default, that of the last one trained from this directory."""
    return open_run(run).model()


def remember(folder: Path) -> None:
    """Make this the default run of the working directory."""
    try:
        write_text(LAST_RUN, f"{folder}\n")
    except OSError as error:
        log.warning("Cannot write %s (%s), so name the run to eval.", LAST_RUN, error.strerror)


def label(dataset: str) -> str:
    """A data set's name or path, as part of a folder's name."""
    return re.sub(r"\W+", "-", Path(dataset).stem)[:40]


def new_folder(runs_dir: Path, name: str) -> Path:
    """A path that no other job picks, on this machine or another."""
    return runs_dir / f"{time.strftime('%Y%m%d-%H%M%S')}-{name}-{secrets.token_hex(3)}"


@contextmanager
def locked(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Be the folder's only writer, and clear what a killed one left. A kill frees the lock."""

    def busy() -> None:
        if not wait:
            raise UsageError(f"{folder} is in use by another job. Choose another --out.") from None
        log.info("Waiting for another job that writes to %s.", folder)

    with files.locked(folder / LOCK, busy):
        for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
            leftover.unlink()
        yield


def contents(folder: Path) -> list[Path]:
    """What the folder holds, apart from locks, leftovers and file managers' notes."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Give --out a folder.")
    entries = sorted(folder.iterdir()) if folder.exists() else []
    return [e for e in entries if e.name not in _STRAY and not e.name.endswith(PARTIAL_SUFFIX)]


def _is_result(entry: Path) -> bool:
    if entry.name.startswith(EVAL_PREFIX) and entry.is_dir():
        return all(file.name in EVAL_FILES for file in contents(entry))
    return entry.name in (RECORD, CONFIG, MODEL, STATISTICS, *EVAL_FILES)


def check_target(folder: Path, may_be_finished: bool) -> None:
    """Refuse a folder in which training would overwrite something of value."""
    entries, saved = contents(folder), checkpoints.Checkpoints(folder)
    started = saved.folder.is_dir() and (saved.job.exists() or not contents(saved.folder))
    finished = (folder / RECORD).exists()
    for entry in entries:
        ours = started if entry == saved.folder else (started or finished) and _is_result(entry)
        if not ours:
            raise UsageError(
                f"{folder} holds other files, such as {entry.name}. Give --out an empty folder."
            )
    if finished and not may_be_finished:
        raise UsageError(
            f"{folder} holds a finished run. Add --overwrite, or choose another --out."
        )


def remove_results(folder: Path) -> None:
    """Remove a run's files, the mark that it is finished first."""
    (folder / RECORD).unlink(missing_ok=True)
    for entry in filter(_is_result, contents(folder)):
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def unfinished_run(runs_dir: Path, config: Config) -> Path | None:
    """The newest unfinished run with this config that no job is working on."""
    for job in sorted(runs_dir.glob(f"*/{checkpoints.FOLDER}/job.json"), reverse=True):
        folder = job.parents[1]
        try:
            stored = stored_config(checkpoints.Checkpoints(folder).read_job()["config"], job)
            if not (folder / RECORD).exists() and not config.differences(stored):
                with locked(folder):
                    return folder
        except (DataError, UsageError, OSError):
            continue
    return None
