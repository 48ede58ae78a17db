"""What train.json holds, and a checkpoint's job.json."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import ConfigDict, JsonValue

from elmsign.config.loading import stored_config
from elmsign.config.schema import Config
from elmsign.datasets.rows import Origin
from elmsign.errors import DataError, UsageError
from elmsign.records import Stored


class SplitCheck(Stored):
    """A small model's score on the training rows, shuffled and with some of them kept apart."""

    by: str
    shuffled: float
    apart: float
    score: str
    """The name of what the two figures measure."""
    suspect: bool
    fix: str
    """The setting that would keep those rows apart, as KEY=VALUE."""


def split_warning(checks: Sequence[SplitCheck]) -> str:
    """What belongs beside every figure from a suspect split. The checks come worst first."""
    for check in (check for check in checks if check.suspect):
        return (
            "The split is suspect: the rows depend on each other, so the result is probably too "
            f"good. On the training rows, a small model's {check.score} is {check.shuffled:.3f} "
            f"when they are shuffled, and {check.apart:.3f} when they are kept apart by "
            f"{check.by}. Train with --set {check.fix}"
        )
    return ""


class Fitted(Stored):
    """What a job says about its fit. Beside `C` stand the first ELM's other parameters."""

    model_config = ConfigDict(extra="allow")

    train_rows: int
    train_scenes: int | None = None
    jittered_rows: int = 0
    earlier_rows: float = 0
    resumed_rows: int = 0
    C: float | str | None = None
    parameters: Sequence[dict[str, float | str]] = []
    validation: Sequence[list[dict[str, float | None]]] = []
    importance: Mapping[str, float] = {}
    """Each input column's share of what the outputs depend on, where the layer measured that."""
    temperature: float | None = None
    backbone_sha256: str | None = None
    hidden: int | None = None
    solver: str | None = None
    engine: str | None = None
    fit_seconds: float
    phase_seconds: Mapping[str, float] = {}
    origin: Origin
    suspect_split: bool | None = None
    split_checks: Sequence[SplitCheck] = []


class Started(Stored):
    """Which job this is."""

    format_version: int
    config: dict[str, JsonValue]
    """As in config.yaml. `stored_config` gives the typed form."""
    data_checksums: dict[str, str]

    def check_same(self, path: Path, config: Config, checksums: dict[str, str], fix: str) -> None:
        """Refuse to resume this job, which `path` records, with another config or other data."""
        if changed := config.differences(stored_config(self.config, path)):
            raise UsageError(
                f"{path} was written with another config: {', '.join(changed)} changed. "
                f"Restore the config to resume. Or: {fix}"
            )
        if self.data_checksums != checksums:
            raise DataError(f"The data has changed since {path} was written. {fix}")


class Record(Started, Fitted):
    peak_memory_mib: float
    official_data: bool
    model_fingerprint: str
    seen_fingerprint: str | None = None
    statistics_fingerprint: str | None = None
    cpu: str
    threads: int
    blas: str | None = None
    versions: dict[str, str]
