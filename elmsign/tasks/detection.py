"""Boxes: every figure is derived from the signs of some scenes and the boxes found in them."""

from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.config.schema import Config
from elmsign.errors import UsageError
from elmsign.pages.detection import boxes_section
from elmsign.pages.section import Section
from elmsign.progress import listed
from elmsign.runs.detector import prepare_scenes
from elmsign.runs.job import Job, Order
from elmsign.scoring import detection
from elmsign.scoring.boxes import BoxScores
from elmsign.scoring.compare import Difference
from elmsign.scoring.detection import BoxMetrics
from elmsign.scoring.records import Evaluation, percent
from elmsign.scoring.request import Request
from elmsign.scoring.results import Predictions, Result
from elmsign.task import Task


class Detection(Task):
    name, metrics, gates = "detection", BoxMetrics, ("min_map", "min_map50")

    def checked(self, config: Config) -> Config:
        """A detector reads few of the keys, and `prepare` refuses the others."""
        return config

    def prepare(self, order: Order) -> Job:
        return prepare_scenes(order)

    def score_run(self, request: Request) -> Evaluation:
        if request.robustness:
            raise UsageError("--robustness is for classifiers of pictures. Remove it.")
        return detection.score_run(request)

    def recognizes(self, file: Path, request: Request) -> bool:
        gated = set(self.gates) & set(request.gates.given)
        return bool(gated) or detection.is_about_boxes(file, str(request.other))

    def score_file(self, file: Path, request: Request) -> Evaluation:
        return detection.score_file(file, request)

    def summary(self, m: BoxMetrics, scores: BoxScores) -> dict[str, list[str]]:
        return {
            "Data": [f"{m.test_rows:,} signs in {m.test_scenes:,} scenes of {m.dataset}{m.mark}"],
            "mAP": [f"{percent(m.map)}, the mean of {listed(m.map_of) or 'nothing'}"],
            "AP": [
                f"{value:7.2%}  {name}, {m.signs[name]:,} signs"
                for name, value in m.average_precision.items()
                if value is not None
            ],
            "Published": [
                f"{np.mean(values):7.2%}  {name}" for name, values in m.published.items()
            ],
            f"From {m.min_probability}": [
                f"recall {m.recall:.2%}: {m.found:,} of {m.test_rows:,} signs",
                f"false alarms: {m.false_alarms:,}, or {m.false_alarms_per_scene:.3f} a scene",
                f"named right: {percent(m.named_right)} of the found signs",
            ],
        }

    def read(self, folder: Path, metrics: BoxMetrics) -> Predictions:
        return Predictions(np.empty(0, str), None, None, {})

    def against(self, first: Result, other: Result, groups: Array | None) -> Difference:
        raise UsageError(f"{first.folder} holds a detector's boxes. Open it with elmsign report.")

    def section(self, result: Result, data_dir: Path, budget: int) -> Section:
        return boxes_section(result, data_dir)


TASK = Detection()
