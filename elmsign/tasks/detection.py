"""Boxes: every figure is derived from the signs of some scenes and the boxes found in them."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from elmsign.arrays import Array
from elmsign.config.schema import Config
from elmsign.datasets.catalog import BUILT_IN
from elmsign.detection.detector import DEFAULT_PROBABILITY
from elmsign.errors import UsageError
from elmsign.pages.detection import boxes_section
from elmsign.pages.section import Section
from elmsign.progress import listed
from elmsign.runs import folder as runs
from elmsign.runs.detector import prepare_scenes
from elmsign.runs.job import Job, Order
from elmsign.scoring import coco, detection
from elmsign.scoring.boxes import FALSE_ALARM, HIT, MAIN, BoxScores, category_of, swap_test
from elmsign.scoring.compare import Difference
from elmsign.scoring.detection import Answered, Listed
from elmsign.scoring.records import Evaluation, Figure, Metrics, percent
from elmsign.scoring.request import Request
from elmsign.scoring.results import Predictions, Result
from elmsign.task import Task


class BoxMetrics(Metrics):
    shown: ClassVar = (
        Figure("map", "mean average precision"),
        Figure("map50", "COCO's map50"),
        Figure("map50_95", "COCO's map50_95"),
        Figure("recall", "recall"),
        Figure("recall_any_class", "recall, any class"),
        Figure("false_alarms_per_scene", "false alarms a scene", "{:.3f}".format, False),
        Figure("named_right", "found signs named right"),
    )

    map: float | None
    map_of: list[str]
    average_precision: dict[str, float | None]
    signs: dict[str, int]
    min_probability: float
    recall: float
    found: int
    false_alarms: int
    false_alarms_per_scene: float
    named_right: float | None
    test_scenes: int
    location: str
    published: Mapping[str, tuple[float, ...]]
    map50: float | None = None
    map50_95: float | None = None
    recall_any_class: float | None = None
    unpaired_classes: Sequence[str] = ()
    """Those of the scenes that the detector cannot name."""


def _evaluation(request: Request, answered: Answered) -> Evaluation:
    tested, scores, sure = answered.tested, answered.scores, answered.sure
    areas = {category: curve.area for category, curve in scores.curves.items()}
    by_overlap = coco.mean_average_precisions(scores.scenes, scores.found)
    truth = [(scene.name, scene.boxes.tolist(), scene.labels.tolist()) for scene in scores.scenes]
    anyhow = answered.every.above(DEFAULT_PROBABILITY)
    entry = BUILT_IN.get(tested.location) if tested.on == "test" else None
    values = {
        "task": "detection",
        "map": scores.mean_average_precision,
        "map_of": scores.averaged,
        "map50": by_overlap[0],
        "map50_95": by_overlap.mean(),
        "average_precision": {category: areas.get(category) for category in scores.signs},
        "signs": scores.signs,
        "min_probability": DEFAULT_PROBABILITY,
        "recall": sure.count(HIT) / tested.signs,
        "recall_any_class": len(anyhow.named) / tested.signs,
        "found": sure.count(HIT),
        "false_alarms": sure.count(FALSE_ALARM),
        "false_alarms_per_scene": sure.count(FALSE_ALARM) / len(tested.scenes),
        "named_right": anyhow.named_right,
        "unpaired_classes": answered.pairing.lone_signs if answered.seen_rows is not None else [],
        "test_rows": tested.signs,
        "test_scenes": len(tested.scenes),
        "test_groups": len(set(tested.groups)),
        "dataset": tested.source.name,
        "location": tested.location,
        "scored_on": tested.on,
        "run": str(answered.run),
        "model_fingerprint": answered.fingerprint,
        "origin": answered.origin,
        "note": answered.note,
        "seen_rows": answered.seen_rows,
        "engine": None,
        "published": entry.published if entry else {},
        "test_fingerprint": hashlib.sha256(ascii(truth).encode()).hexdigest(),
    }
    return request.finish(BoxMetrics, values, scores, answered.files())


class BoxDifference(Difference):
    map_change: float
    scene_p: float

    @property
    def gain(self) -> float:
        return self.map_change

    @property
    def change(self) -> str:
        return f"{100 * self.map_change:+.2f} points of map"

    @property
    def row_test(self) -> tuple[str, float]:
        return "the swap test's", self.scene_p


def _difference(first: Result, other: Result) -> BoxDifference:
    m, boxes = first.metrics, [*first.scores, *other.scores]
    by_id = list(m.signs) == [*MAIN, "other"]
    kinds = np.array([category_of(box.class_id) if by_id else box.name for box in boxes], object)
    columns = (
        np.array([box.probability for box in boxes], float),
        np.array([box.outcome for box in boxes], object),
        np.arange(len(boxes)) >= len(first.scores),
    )

    def p(unit: Callable[[Listed], str]) -> float:
        units = np.unique(list(map(unit, boxes)), return_inverse=True)[1]
        return swap_test({name: m.signs[name] for name in m.map_of}, kinds, units, *columns)

    grouped = 0 < m.test_groups == other.metrics.test_groups < m.test_scenes
    return BoxDifference(
        map_change=(other.metrics.map or 0) - (m.map or 0),
        scene_p=p(lambda box: box.file),
        group_p=p(lambda box: box.group) if grouped else None,
    )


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
        return _evaluation(request, detection.search_scenes(request))

    def recognizes(self, file: Path, request: Request) -> bool:
        gated = set(self.gates) & set(request.gates.given)
        return bool(gated) or detection.is_about_boxes(file, str(request.other))

    def score_file(self, file: Path, request: Request) -> Evaluation:
        return _evaluation(request, detection.read_answers(file, request))

    def summary(self, m: BoxMetrics, scores: BoxScores) -> dict[str, list[str]]:
        return {
            "Data": [f"{m.test_rows:,} signs in {m.test_scenes:,} scenes of {m.dataset}{m.mark}"],
            "mAP": [f"{percent(m.map)}, the mean of {listed(m.map_of) or 'nothing'}"],
            "COCO": [f"map50 {percent(m.map50)}, map50_95 {percent(m.map50_95)}"],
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
                f"recall with a box of any class: {percent(m.recall_any_class)}",
                f"false alarms: {m.false_alarms:,}, or {m.false_alarms_per_scene:.3f} a scene",
                f"named right: {percent(m.named_right)} of the found signs",
            ],
        }

    def read(self, folder: Path, metrics: BoxMetrics) -> Predictions:
        """What counts as one row in a comparison is a group of scenes."""
        more = "probability", "outcome", *["group"] * bool(metrics.test_groups)
        boxes = detection.read_listed(folder / runs.PREDICTIONS, *more)
        found = sum(b.outcome == HIT and b.probability >= metrics.min_probability for b in boxes)
        groups = np.arange(metrics.test_groups or 1)
        known = groups if metrics.test_groups else None
        return Predictions(groups.astype(str), boxes, known, {"found": found})

    def against(self, first: Result, other: Result, groups: Array | None) -> Difference:
        return _difference(first, other)

    def section(self, result: Result, data_dir: Path, budget: int) -> Section:
        return boxes_section(result, data_dir)


TASK = Detection()
