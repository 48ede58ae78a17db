"""What `eval` was asked for, and the last step that every task's evaluation shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elmsign.errors import DataError
from elmsign.runs import folder as runs
from elmsign.scoring.gates import Gates
from elmsign.scoring.records import METRICS_VERSION, Evaluation, Metrics
from elmsign.scoring.result_files import Content, write_results


@dataclass(frozen=True)
class Request:
    folder: Path
    """For the results."""
    data_dir: Path
    gates: Gates
    run: runs.Run | None
    other: str | None
    """The data set to score on, in place of the run's own test rows."""
    robustness: int = 0
    classifier: runs.Run | None = None
    label_column: str | None = None
    class_map: Path | None = None
    allow_new_classes: bool = False

    def finish(
        self, kind: type[Metrics], values: dict[str, Any], scores: Any, files: Mapping[str, Content]
    ) -> Evaluation:
        """Judge the gates on a record of these values, and write it with the other files."""
        # The check of a split says nothing about other rows than those which it held out.
        trained = self.run.record if self.run and self.other is None else None
        metrics = kind(
            **values,
            format_version=METRICS_VERSION,
            official_data=values["origin"] == "official",
            suspect_split=trained.suspect_split if trained else None,
            split_checks=trained.split_checks if trained else [],
        )
        metrics = metrics.model_copy(update={"gates": self.gates.judge(metrics)})
        with runs.locked(self.folder, wait=True):
            if self.run and runs.open_run(self.run.folder).fingerprint != self.run.fingerprint:
                raise DataError(f"{self.run.folder} was trained anew meanwhile. Run eval again.")
            write_results(self.folder, metrics, files)
        return Evaluation(self.folder, metrics, scores)
