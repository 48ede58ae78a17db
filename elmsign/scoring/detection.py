"""`eval` for boxes: score a detector's run or another detector's file, and write the results."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.own.scene_folders import find_scenes
from elmsign.datasets.rows import marks, origin_of
from elmsign.datasets.scenes import Scene, Scenes, open_scenes
from elmsign.detection.detector import DEFAULT_PROBABILITY, Found
from elmsign.detection.examples import side_by_side
from elmsign.detection.predictions import COLUMNS, as_rows, lists_boxes, read_boxes
from elmsign.errors import DataError
from elmsign.files import replacing
from elmsign.progress import log
from elmsign.runs import folder as runs
from elmsign.runs.detect import open_detector, open_namer
from elmsign.runs.detector import split_scenes
from elmsign.runs.seen import Seen, digest_of
from elmsign.scoring.boxes import FALSE_ALARM, HIT, BoxScores, Curve
from elmsign.scoring.plots import COLOURS, new_figure, shortened, styled
from elmsign.scoring.records import Evaluation, Figure, Metrics
from elmsign.scoring.request import Request
from elmsign.scoring.result_files import Content

LEAST_PROBABILITY = 1e-4
MISSES, CURVES, PLOT = "misses.csv", "precision_recall.csv", "precision_recall.png"
PUBLISHED = {
    "the 2013 competition's best in each category": (1.0, 0.9991, 1.0),
    "its Viola-Jones baseline": (0.9081, 0.4626, 0.4487),
}


class BoxMetrics(Metrics):
    shown: ClassVar = (
        Figure("map", "mean average precision"),
        Figure("recall", "recall"),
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
    published: dict[str, tuple[float, ...]]


@dataclass(frozen=True, eq=False)
class Tested:
    """The scenes that are scored."""

    source: Scenes
    scenes: Sequence[Scene]
    location: str
    """What `open_scenes` finds them by."""
    on: str

    def __post_init__(self) -> None:
        if not self.signs:
            raise DataError(
                f"The scenes to score of {self.source.name} have no labelled sign. "
                "Name others with --data."
            )

    @property
    def signs(self) -> int:
        return sum(len(scene.labels) for scene in self.scenes)


def _tested(run: runs.Run | None, other: str | None, data_dir: Path) -> Tested:
    """Another data set's test scenes or else all of it, or those that a run held out."""
    if other is not None:
        source = open_scenes(other, data_dir, run.config.class_names if run else None)
        return Tested(source, source.test or source.train, other, "test" if source.test else other)
    assert run
    c, split = run.config, split_scenes(run.config, data_dir)
    run.check_data(split.checksums)
    location = c.dataset if split.scored_source is split.source else str(c.test_dataset)
    return Tested(split.scored_source, split.scored, location, split.scored_on)


def is_about_boxes(file: Path, dataset: str) -> bool:
    """Whether another model's output for this data set is a detector's."""
    if dataset == "gtsdb" or not Path(dataset).is_dir():
        return dataset == "gtsdb"
    return lists_boxes(file) and find_scenes(Path(dataset)) is not None


def score_run(request: Request) -> Evaluation:
    run, named_by, gates = request.run, request.classifier, request.gates
    assert run
    detector, namer = open_detector(run), open_namer(named_by) if named_by else None
    tested = _tested(run, request.other, request.data_dir)
    source, said = tested.source, (namer or detector).classes
    if (said.among(source.classes) < 0).all():
        raise DataError(
            f"{(named_by or run).folder} knows none of the classes of {source.name}, such as "
            f"{source.classes.names[0]!r}. Give both the same class names."
        )
    classes, notes = source.classes.joined(said), [source.note]
    positions = said.among(classes)
    trained = Seen.load(run.folder / runs.ROWS, str(run.record.seen_fingerprint))

    def search(scene: Scene) -> tuple[Found, int]:
        found = detector(pixels := scene.read(), LEAST_PROBABILITY, namer)
        known = trained.count(np.array([digest_of(pixels)], np.uint64))
        return found._replace(labels=positions[found.labels]), len(scene.labels) if known else 0

    found, seen = zip(*side_by_side("searching", tested.scenes, search), strict=True)
    gates.check_seen(sum(seen), tested.signs)
    notes += ["includes training scenes"] * any(seen)
    if named_by:
        notes.append(f"named by {named_by.folder.name}")
        if said.names == source.classes.names == GTSRB.names:
            notes.append("the sets overlap: many of GTSDB's test signs are GTSRB's training signs")
    about = {
        "run": str(run.folder),
        "model_fingerprint": run.fingerprint,
        "origin": origin_of(detector.origin, (namer or detector).origin, source.origin),
        "note": "; ".join(filter(None, notes)),
        "seen_rows": sum(seen),
    }
    return _finish(request, tested, BoxScores(tested.scenes, found, classes), about)


def score_file(file: Path, request: Request) -> Evaluation:
    tested = _tested(request.run, request.other, request.data_dir)
    source, scored = tested.source, set(tested.scenes)
    rest = [scene for scene in (*source.train, *source.test) if scene not in scored]
    found = read_boxes(file, [scene.name for scene in (*rest, *tested.scenes)], source.classes)
    if others := sum(len(boxes.labels) for boxes in found[: len(rest)]):
        log.info("%s has %d boxes in scenes that are not scored. They are left out.", file, others)
    about = {
        "run": str(file),
        "model_fingerprint": hashlib.sha256(file.read_bytes()).hexdigest(),
        "origin": source.origin,
        "note": source.note,
        "seen_rows": None,
    }
    scores = BoxScores(tested.scenes, found[len(rest) :], source.classes)
    return _finish(request, tested, scores, about)


def _finish(
    request: Request, tested: Tested, every: BoxScores, about: dict[str, Any]
) -> Evaluation:
    scenes, classes = tested.scenes, every.classes
    sure = BoxScores(scenes, [boxes.above(DEFAULT_PROBABILITY) for boxes in every.found], classes)
    areas = {category: curve.area for category, curve in every.curves.items()}
    truth = [(scene.name, scene.boxes.tolist(), scene.labels.tolist()) for scene in scenes]
    metrics = {
        "task": "detection",
        "map": every.mean_average_precision,
        "map_of": every.averaged,
        "average_precision": {category: areas.get(category) for category in every.signs},
        "signs": every.signs,
        "min_probability": DEFAULT_PROBABILITY,
        "recall": sure.count(HIT) / tested.signs,
        "found": sure.count(HIT),
        "false_alarms": sure.count(FALSE_ALARM),
        "false_alarms_per_scene": sure.count(FALSE_ALARM) / len(scenes),
        "named_right": sure.named_right,
        "test_rows": tested.signs,
        "test_scenes": len(scenes),
        "dataset": tested.source.name,
        "location": tested.location,
        "scored_on": tested.on,
        **about,
        "engine": None,
        "published": PUBLISHED if (tested.location, tested.on) == ("gtsdb", "test") else {},
        "test_fingerprint": hashlib.sha256(ascii(truth).encode()).hexdigest(),
    }
    listed: list[Sequence[Any]] = [(*COLUMNS, "outcome")]
    missed: list[Sequence[Any]] = [COLUMNS[:-1]]
    for k, scene in enumerate(scenes):
        rows = as_rows(scene.name, every.found[k], classes)
        listed += [(*r.values(), o) for r, o in zip(rows, every.matches[k].outcomes, strict=True)]
        lost = Found(scene.boxes, scene.labels, sure.matches[k].boxes < 0).above(True)
        missed += [list(row.values())[:-1] for row in as_rows(scene.name, lost, classes)]
    points = [(k, *point) for k, c in every.curves.items() for point in np.transpose(c).tolist()]
    curves = [("category", *Curve._fields), *points]
    title = tested.source.name + marks(about["origin"], about["note"])
    files: dict[str, Content] = {runs.PREDICTIONS: listed, MISSES: missed, CURVES: curves}
    files[PLOT] = lambda path: _plot(path, every, title)
    return request.finish(BoxMetrics, metrics, every, files)


def _plot(path: Path, scores: BoxScores, title: str) -> None:
    """The curves of the commonest categories."""
    commonest = sorted(scores.curves, key=lambda name: -scores.signs[name])
    with styled(), replacing(path) as scratch:
        axes = (figure := new_figure(5.2, 3.6)).subplots()
        for name, colour in zip(commonest, COLOURS, strict=False):
            _, precision, recall = curve = scores.curves[name]
            label = f"{curve.area:.1%} {shortened(name, 30)}"
            axes.step([0, *recall], [precision[:1].sum(), *precision], color=colour, label=label)
        axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
        axes.set_title(shortened(title, 150).replace("; ", ";\n"), fontsize=8)
        axes.legend(loc="lower left", title="average precision", alignment="left")
        figure.savefig(scratch, format="png")
