"""What a long fit saves now and then, so that --resume can go on from there."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path

from elmsign.arrays import Arrays
from elmsign.config.loading import as_settings
from elmsign.config.schema import Config
from elmsign.files import PARTIAL_SUFFIX, read_arrays, read_json, write_arrays, write_json
from elmsign.runs.folder import CHECKPOINT
from elmsign.runs.progress import Progress
from elmsign.runs.record import Started

FORMAT_VERSION = 1
INTERVAL_SECONDS = 20.0
TIME_SHARE = 0.04
"""On a slow disk the interval grows, so that saving takes at most this share of the time."""
_FIX = "Train again without --resume."


class Checkpoints(Progress):
    """A folder inside an unfinished run: the job, and the latest state of each of its ELMs."""

    def __init__(self, run: Path) -> None:
        super().__init__()
        self.folder = run / CHECKPOINT
        self.job = self.folder / "job.json"
        self.due = time.monotonic() + INTERVAL_SECONDS

    def start(self, config: Config, checksums: dict[str, str], resume: bool) -> None:
        """Keep the saved states if they belong to this job and it resumes. Otherwise start over."""
        if resume and self.job.exists():
            self.read_job().check_same(self.job, config, checksums, _FIX)
            for leftover in self.folder.glob(f"*{PARTIAL_SUFFIX}"):
                leftover.unlink()
            return
        self.folder.mkdir(exist_ok=True)
        for file in self.folder.iterdir():
            file.unlink()
        job = Started(
            format_version=FORMAT_VERSION, config=as_settings(config), data_checksums=checksums
        )
        write_json(self.job, job.plain())

    def read_job(self) -> Started:
        return Started.checked(read_json(self.job, FORMAT_VERSION, _FIX), self.job, _FIX)

    def saved(self, member: int) -> Arrays:
        path = self.folder / f"{member}.npz"
        return read_arrays(path, FORMAT_VERSION, _FIX) if path.exists() else {}

    def save(self, member: int, arrays: Arrays) -> None:
        write_arrays(self.folder / f"{member}.npz", arrays, FORMAT_VERSION)

    def save_if_due(self, member: int, arrays: Callable[[], Arrays]) -> None:
        if (start := time.monotonic()) >= self.due:
            self.save(member, arrays())
            end = time.monotonic()
            self.due = end + max(INTERVAL_SECONDS, (end - start) / TIME_SHARE)

    def summed(self, member: int, rows: int, total: int, state: Callable[[], Arrays]) -> None:
        super().summed(member, rows, total, state)
        with self.phase("checkpoints"):
            self.save_if_due(member, state)

    def solved(self, member: int, state: Callable[[], Arrays]) -> None:
        self.save(member, state())

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
