"""`eval` for boxes: score a detector's run or another detector's file, and write the results."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
from elmsign.progress import listed as listed_names
from elmsign.progress import log
from elmsign.runs import folder as runs
from elmsign.runs.detect import open_detector, open_namer
from elmsign.runs.detector import split_scenes
from elmsign.runs.seen import Seen, digest_of
from elmsign.scoring.boxes import FALSE_ALARM, HIT, BoxScores, Curve
from elmsign.scoring.evaluate import Evaluation
from elmsign.scoring.gates import METRICS_VERSION, Gates
from elmsign.scoring.plots import COLOURS, new_figure, shortened, styled
from elmsign.scoring.result_files import write_results

LEAST_PROBABILITY = 1e-4
MISSES, CURVES, PLOT = "misses.csv", "precision_recall.csv", "precision_recall.png"
PUBLISHED = {
    "the 2013 competition's best in each category": (1.0, 0.9991, 1.0),
    "its Viola-Jones baseline": (0.9081, 0.4626, 0.4487),
}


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


def score_run(
    run: runs.Run,
    other: str | None,
    data_dir: Path,
    folder: Path,
    gates: Gates,
    named_by: runs.Run | None,
) -> Evaluation:
    detector, namer = open_detector(run), open_namer(named_by) if named_by else None
    tested = _tested(run, other, data_dir)
    source, said = tested.source, (namer or detector).classes
    if (said.among(source.classes) < 0).all():
        raise DataError(
            f"{(named_by or run).folder} knows none of the classes of {source.name}, such as "
            f"{source.classes.names[0]!r}. Give both the same class names."
        )
    classes, notes = source.classes.joined(said), [source.note]
    positions = said.among(classes)
    trained = Seen.load(run.folder / runs.ROWS, run.record["seen_fingerprint"])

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
        "model_fingerprint": run.record["model_fingerprint"],
        "origin": origin_of(detector.origin, (namer or detector).origin, source.origin),
        "note": "; ".join(filter(None, notes)),
        "seen_rows": sum(seen),
    }
    return _finish(folder, tested, BoxScores(tested.scenes, found, classes), gates, about)


def score_file(
    file: Path, run: runs.Run | None, other: str | None, data_dir: Path, folder: Path, gates: Gates
) -> Evaluation:
    gates.check_task("detection")
    tested = _tested(run, other, data_dir)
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
    return _finish(folder, tested, scores, gates, about)


def _finish(
    folder: Path, tested: Tested, every: BoxScores, gates: Gates, about: dict[str, Any]
) -> Evaluation:
    scenes, classes = tested.scenes, every.classes
    sure = BoxScores(scenes, [boxes.above(DEFAULT_PROBABILITY) for boxes in every.found], classes)
    areas = {category: curve.area for category, curve in every.curves.items()}
    truth = [(scene.name, scene.boxes.tolist(), scene.labels.tolist()) for scene in scenes]
    metrics = {
        "format_version": METRICS_VERSION,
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
        "official_data": about["origin"] == "official",
        "engine": None,
        "published": PUBLISHED if (tested.location, tested.on) == ("gtsdb", "test") else {},
        "test_fingerprint": hashlib.sha256(ascii(truth).encode()).hexdigest(),
    }
    metrics["gates"] = gates.judge(metrics, {})
    listed: list[Sequence[Any]] = [(*COLUMNS, "outcome")]
    missed: list[Sequence[Any]] = [COLUMNS[:-1]]
    for k, scene in enumerate(scenes):
        rows = as_rows(scene.name, every.found[k], classes)
        listed += [(*r.values(), o) for r, o in zip(rows, every.matches[k].outcomes, strict=True)]
        lost = Found(scene.boxes, scene.labels, sure.matches[k].boxes < 0).above(True)
        missed += [list(row.values())[:-1] for row in as_rows(scene.name, lost, classes)]
    points = [(k, *point) for k, c in every.curves.items() for point in np.transpose(c).tolist()]
    curves = [("category", *Curve._fields), *points]
    with runs.locked(folder, wait=True):
        write_results(folder, metrics, {runs.PREDICTIONS: listed, MISSES: missed, CURVES: curves})
        _plot(folder / PLOT, every, tested.source.name + marks(about["origin"], about["note"]))
    return Evaluation(folder, metrics, every)


def summary(m: dict[str, Any]) -> dict[str, list[str]]:
    """The metrics as a few titled lines."""

    def share(value: float | None) -> str:
        return "none" if value is None else f"{value:.2%}"

    scenes = f"{m['test_scenes']:,} scenes of {m['dataset']}{marks(m['origin'], m['note'])}"
    return {
        "Data": [f"{m['test_rows']:,} signs in {scenes}"],
        "mAP": [f"{share(m['map'])}, the mean of {listed_names(m['map_of']) or 'nothing'}"],
        "AP": [
            f"{share(value):>7}  {name}, {m['signs'][name]:,} signs"
            for name, value in m["average_precision"].items()
            if value is not None
        ],
        "Published": [f"{np.mean(values):7.2%}  {name}" for name, values in m["published"].items()],
        f"From {m['min_probability']}": [
            f"recall {share(m['recall'])}: {m['found']:,} of {m['test_rows']:,} signs",
            f"false alarms: {m['false_alarms']:,}, or {m['false_alarms_per_scene']:.3f} a scene",
            f"named right: {share(m['named_right'])} of the found signs",
        ],
    }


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
