"""`eval` for boxes: get them from a run or another detector's file, and write their tables."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.classes import Classes
from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.own.scene_folders import find_scenes
from elmsign.datasets.rows import Origin, marks, origin_of
from elmsign.datasets.scene_groups import scene_groups
from elmsign.datasets.scenes import Scene, Scenes, holds_scenes, open_scenes
from elmsign.datasets.tables import examples
from elmsign.detection.detector import DEFAULT_PROBABILITY, Found
from elmsign.detection.examples import side_by_side
from elmsign.detection.predictions import COLUMNS, as_rows, lists_boxes, read_boxes
from elmsign.errors import DataError
from elmsign.files import reading, replacing
from elmsign.progress import log
from elmsign.runs import folder as runs
from elmsign.runs.detect import open_detector, open_namer
from elmsign.runs.scene_data import reopen_scenes
from elmsign.runs.seen import Seen, digest_of
from elmsign.scoring.boxes import BoxScores, Curve
from elmsign.scoring.class_pairs import Pairing, by_name_or_id, paired
from elmsign.scoring.plots import COLOURS, new_figure, shortened, styled
from elmsign.scoring.request import Request
from elmsign.scoring.result_files import Content
from elmsign.scoring.results import FIX, csv_rows

LEAST_PROBABILITY = 1e-4
MISSES, CURVES, PLOT = "misses.csv", "precision_recall.csv", "precision_recall.png"
_OVERLAP = "the sets overlap: many of GTSDB's test signs are GTSRB's training signs"
_PAIR_THEM = "Spell them alike, or pair them with --class-map."


@dataclass(frozen=True, eq=False)
class Tested:
    """The scenes that are scored."""

    source: Scenes
    scenes: Sequence[Scene]
    location: str
    """What `open_scenes` finds them by."""
    on: str
    groups: Array

    def __post_init__(self) -> None:
        if not self.signs:
            raise DataError(
                f"The scenes to score of {self.source.name} have no labelled sign. "
                "Name others with --data."
            )

    @property
    def signs(self) -> int:
        return sum(len(scene.labels) for scene in self.scenes)


@dataclass(frozen=True, eq=False)
class Answered:
    """Those scenes with a detector's boxes, and what is to be said of that detector."""

    tested: Tested
    found: Sequence[Found]
    pairing: Pairing
    run: Path
    fingerprint: str
    origin: Origin
    note: str
    seen_rows: int | None = None

    @cached_property
    def every(self) -> BoxScores:
        p = self.pairing
        scenes = [replace(scene, labels=p.of_signs[scene.labels]) for scene in self.tested.scenes]
        found = [replace(boxes, labels=p.of_boxes[boxes.labels]) for boxes in self.found]
        return BoxScores(scenes, found, p.classes)

    @cached_property
    def scores(self) -> BoxScores:
        """GTSDB has other signs than its 43 without a label, so a box on one is no false alarm."""
        if self.tested.source.classes.names != GTSRB.names:
            return self.every
        found = [boxes.only(boxes.labels < len(GTSRB)) for boxes in self.every.found]
        return replace(self.every, found=found)

    @cached_property
    def sure(self) -> BoxScores:
        return self.scores.above(DEFAULT_PROBABILITY)

    def files(self) -> dict[str, Content]:
        every, classes = self.scores, self.scores.classes
        listed: list[Sequence[Any]] = [(*COLUMNS, "outcome", "group")]
        missed: list[Sequence[Any]] = [COLUMNS[:-1]]
        for k, scene in enumerate(every.scenes):
            rows = zip(
                as_rows(scene.name, every.found[k], classes), every.matches[k].outcomes, strict=True
            )
            listed += [(*row.values(), outcome, self.tested.groups[k]) for row, outcome in rows]
            signs = Found(scene.boxes, scene.labels, np.ones(len(scene.labels)))
            lost = as_rows(scene.name, signs.only(self.sure.matches[k].boxes < 0), classes)
            missed += [list(row.values())[:-1] for row in lost]
        points = [(k, *at) for k, c in every.curves.items() for at in np.transpose(c).tolist()]
        title = self.tested.source.name + marks(self.origin, self.note)
        return {
            runs.PREDICTIONS: listed,
            MISSES: missed,
            CURVES: [("category", *Curve._fields), *points],
            PLOT: lambda path: _plot(path, every, title),
        }


def _tested(request: Request) -> Tested:
    """Another data set's test scenes or else all of it, or those that a run held out."""
    run, other = request.run, request.other
    if other is not None:
        source = open_scenes(other, request.data_dir, run.config.class_names if run else None)
        scenes, on = source.test or source.train, "test" if source.test else other
        return Tested(source, scenes, other, on, scene_groups(scenes))
    assert run
    c, split = run.config, reopen_scenes(run, request.data_dir)
    location = c.dataset if split.scored_source is split.source else str(c.test_dataset)
    groups = scene_groups(split.scored) if split.scored_groups is None else split.scored_groups
    return Tested(split.scored_source, split.scored, location, split.scored_on, groups)


def is_about_boxes(file: Path, dataset: str) -> bool:
    """Whether another model's output for this data set is a detector's."""
    if holds_scenes(dataset) or not Path(dataset).is_dir():
        return holds_scenes(dataset)
    return lists_boxes(file) and find_scenes(Path(dataset)) is not None


def _all_of(names: Sequence[str]) -> str:
    return examples(names, len(names))


def search_scenes(request: Request) -> Answered:
    run, named_by = request.run, request.classifier
    assert run
    detector, namer = open_detector(run), open_namer(named_by) if named_by else None
    source, said = (tested := _tested(request)).source, (namer or detector).classes
    pairing = paired(source.classes, said, request.class_map, said.among(source.classes))
    who, lone = (named_by or run).folder, _all_of(pairing.lone_signs)
    if len(pairing.lone_boxes) == len(said):
        raise DataError(
            f"{who} knows none of the classes of {source.name}: {lone}. It has "
            f"{_all_of(said.names)}. {_PAIR_THEM}"
        )
    if lone:
        log.warning(f"{who} cannot name these classes of {source.name}: {lone}. {_PAIR_THEM}")
    if pairing.lone_boxes:
        log.warning(f"{source.name} lacks these classes of {who}: {_all_of(pairing.lone_boxes)}.")
    trained = Seen.load(run.folder / runs.ROWS, str(run.record.seen_fingerprint))

    def search(scene: Scene) -> tuple[Found, int]:
        found = detector(pixels := scene.read(), LEAST_PROBABILITY, namer)
        known = trained.count(np.array([digest_of(pixels)], np.uint64))
        return found, len(scene.labels) if known else 0

    found, seen = zip(*side_by_side("searching", tested.scenes, search), strict=True)
    request.gates.check_seen(sum(seen), tested.signs)
    from_gtsrb = namer is not None and said.names == GTSRB.names
    from_gtsrb |= "gtsrb-images" in getattr(detector, "sources", ())
    notes = [
        source.note,
        "includes training scenes" * any(seen),
        f"named by {named_by.folder.name}" if named_by else "",
        _OVERLAP * (from_gtsrb and source.classes.names == GTSRB.names),
    ]
    origin = origin_of(detector.origin, (namer or detector).origin, source.origin)
    note = "; ".join(filter(None, notes))
    return Answered(tested, found, pairing, run.folder, run.fingerprint, origin, note, sum(seen))


def read_answers(file: Path, request: Request) -> Answered:
    source, scored = (tested := _tested(request)).source, set(tested.scenes)
    rest = [scene.name for scene in (*source.train, *source.test) if scene not in scored]
    found, rows = read_boxes(file, rest + [scene.name for scene in tested.scenes], source.folder)
    if others := sum(len(boxes.labels) for boxes in found[: len(rest)]):
        log.info("%s has %d boxes in scenes that are not scored. They are left out.", file, others)
    said = Classes(tuple(range(-len(rows), 0)), tuple(label.name for label in rows))
    by_id = np.array([by_name_or_id(source.classes, label.class_id) for label in rows], int)
    pairing = paired(source.classes, said, request.class_map, by_id)
    # With a map, the user has said which classes count.
    if pairing.lone_boxes and not request.class_map:
        first = next(row for label, row in rows.items() if label.name in pairing.lone_boxes)
        raise DataError(
            f"{file}, row {first}: the scenes have no class {_all_of(pairing.lone_boxes)}, but ids "
            f"from {min(source.classes.ids)} to {max(source.classes.ids)}, and names such as "
            f"{examples(source.classes.names, 3)}. {_PAIR_THEM}"
        )
    if lone := pairing.lone_boxes + pairing.lone_signs * bool(request.class_map):
        log.warning(f"These classes have no partner: {_all_of(lone)}.")
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    return Answered(tested, found[len(rest) :], pairing, file, digest, source.origin, source.note)


class Listed(NamedTuple):
    """A row of predictions.csv or of misses.csv."""

    file: str
    corners: Array
    class_id: int
    name: str
    probability: float = 1
    outcome: str = ""
    group: str = ""


def read_listed(path: Path, *more: str) -> list[Listed]:
    """With these `more` columns than a miss has."""

    def number(cell: str) -> float:
        return float(cell.replace(",", "."))

    def listed(cells: Sequence[str]) -> Listed:
        box = Listed(cells[0], np.array([*map(number, cells[1:5])]), int(cells[5]), cells[6])
        return Listed(*box[:4], number(cells[7]), *cells[8:]) if more else box

    with reading(path, FIX):
        return [listed(cells) for cells in csv_rows(path, [*COLUMNS[:-1], *more], FIX)]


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
