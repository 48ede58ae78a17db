"""The run folder: who may write to it, when it is finished, and which run came last."""

import os
import re
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from elmsign import files
from elmsign.datasets.rows import with_outside
from elmsign.errors import DataError, UsageError
from elmsign.files import PARTIAL_SUFFIX, PathLike, read_json, reading, write_text
from elmsign.model import Model
from elmsign.model.stored import load_model
from elmsign.progress import log
from elmsign.task import NAMES

if TYPE_CHECKING:
    from elmsign.config.schema import Config
    from elmsign.runs.record import Record

FORMAT_VERSION = 3
ROWS, CHECKPOINT = "rows.npz", "checkpoint"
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
    *(f"robustness.{ending}" for ending in ("csv", "json", "png", "pdf")),
    "misses.csv",
    "precision_recall.csv",
    "precision_recall.png",
    REPORT,
)
EVAL_PREFIX = "eval-"
LOCK = ".lock"
LAST_RUN = Path(".elmsign-last-run")
_FIX = "Train the run again, with --overwrite."
_STRAY = (LOCK, LAST_RUN.name, ".DS_Store", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Run:
    """A finished run. Its typed records take longer to check than `predict` needs for a picture,
    so that is done on first use."""

    folder: Path
    task: str
    dataset: str
    outside: str
    """What the model has learned from besides its data set."""
    fingerprint: str
    """Of the model."""
    _content: object
    """Of train.json."""

    @cached_property
    def record(self) -> "Record":
        from elmsign.runs.record import Record

        return Record.checked(self._content, self.folder / RECORD, _FIX)

    @cached_property
    def config(self) -> "Config":
        from elmsign.config.loading import stored_config

        with reading(self.folder / RECORD, _FIX):
            return stored_config(self.record.config, RECORD)

    @property
    def is_detector(self) -> bool:
        return self.task == "detection"

    def check_data(self, checksums: dict[str, str]) -> None:
        if checksums != self.record.data_checksums:
            raise DataError(
                f"The data of {self.dataset} has changed since {self.folder} was trained. "
                "Restore it, train again, or score the new data with --data."
            )

    def model(self) -> Model:
        if self.is_detector:
            raise UsageError(f"{self.folder} is a detector, so use it with elmsign detect.")
        return load_model(self.folder / MODEL, self.fingerprint)


def data_folder(given: PathLike | None) -> Path:
    return Path(given or os.environ.get("ELMSIGN_DATA_DIR") or "data")


def runs_folder(given: PathLike | None) -> Path:
    return Path(given or os.environ.get("ELMSIGN_RUNS_DIR") or "runs")


def locate(folder: PathLike | None, runs_dir: PathLike | None = None) -> Path:
    """A folder by its path or its name in `runs_dir`. By default, the last run from here."""
    path = _last_run() if folder is None else Path(folder)
    return named if not path.exists() and (named := runs_folder(runs_dir) / path).is_dir() else path


def each_of(given: Iterable[PathLike | Iterable[PathLike]]) -> list[PathLike]:
    """The folders among a function's arguments, which may be lists of them."""
    return [f for one in given for f in ([one] if isinstance(one, str | os.PathLike) else one)]


def open_run(folder: PathLike | None = None, runs_dir: PathLike | None = None) -> Run:
    path = locate(folder, runs_dir)
    if not (path / RECORD).is_file():
        if (path / CHECKPOINT).is_dir():
            raise DataError(
                f"The run {path} is unfinished. Wait for it, or repeat its elmsign train "
                "command with --resume."
            )
        cause = f"it has no {RECORD}" if path.exists() else "it does not exist"
        raise DataError(f"{path} is not a run: {cause}. Give the folder that train printed.")
    content = read_json(path / RECORD, FORMAT_VERSION, _FIX)
    with reading(path / RECORD, _FIX):
        config, fingerprint = content["config"], content["model_fingerprint"]
        if (task := config.get("task", NAMES[0])) not in NAMES:
            raise ValueError(f"it names the task {task!r}")
        outside = with_outside("", config)
        return Run(path, task, str(config["dataset"]), outside, fingerprint, content)


def _last_run() -> Path:
    if not LAST_RUN.is_file():
        raise DataError(
            "No run has been trained from this folder. Name a run, or train one first: "
            "elmsign train --config half.yaml"
        )
    with reading(LAST_RUN, "Name the run."):
        text = LAST_RUN.read_text(encoding="utf-8")
    if text.startswith("\n"):
        raise DataError(
            "The last elmsign train from this folder failed, or is still at work. Train again, "
            f"or name a run, such as the one before it: {text.strip()}"
        )
    return Path(text.removesuffix("\n"))


def load(run: PathLike | None = None) -> Model:
    """The model of a run. By default, that of the last one trained from this directory."""
    return open_run(run).model()


def remember(folder: Path) -> None:
    """Make this the default run of the working directory."""
    try:
        write_text(LAST_RUN, f"{folder}\n")
    except (OSError, DataError) as error:
        cause = getattr(error, "strerror", "it is open or protected")
        log.warning("Cannot write %s (%s), so name the run to eval.", LAST_RUN, cause)


def withdraw_default() -> None:
    """A `train` has begun. Unless it ends well, the run before it must not pass for its result."""
    with suppress(OSError, ValueError, DataError):
        write_text(LAST_RUN, "\n" + LAST_RUN.read_text(encoding="utf-8").lstrip("\n"))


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
