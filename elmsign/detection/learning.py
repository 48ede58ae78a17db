"""Three ridge regressions. Two of them take their own mistakes as more rows, in rounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from elmsign.arrays import Array, Picture
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Origin
from elmsign.datasets.scenes import Scene
from elmsign.detection import boxes as geometry
from elmsign.detection.boxes import jaccard
from elmsign.detection.detector import (
    ALIGNER_VIEW,
    PROPOSALS,
    Detector,
    Finder,
    best_boxes,
    cut_out,
)
from elmsign.detection.examples import Signs, draw, each_scene, gather, jitter, kept, stretches
from elmsign.detection.proposals import WIDTH, WINDOW, Proposer, pyramid, windows_of
from elmsign.elm.hidden import no_layer
from elmsign.elm.methods import METHODS, Parameters
from elmsign.elm.readout import Readout
from elmsign.elm.search import temperature
from elmsign.elm.solvers import primal
from elmsign.elm.statistics import Statistics
from elmsign.engines.choice import Engine
from elmsign.engines.integer_products import TOP
from elmsign.features.banks import Bank
from elmsign.features.crops import crop_signs
from elmsign.features.extractor import CROP_MARGIN, CROP_SIDE, Extractor
from elmsign.features.fields import Fields
from elmsign.features.jitter import Warp, no_warps
from elmsign.machine import in_parallel
from elmsign.model.member import Encoder, Member

COPIES, MOST_COPIES = 100, 24_000
"""Jittered rows for each sign, and for each ELM at most."""
ROWS_AT_ONCE, SAMPLE = 2048, 1000
BACKGROUND = 0.4
"""A box that overlaps no sign by this much is background."""

SHAPES, PROPOSER_C = 8, 0.05
MINED_SCENES, MINED_WINDOWS, RANDOM_WINDOWS = (6, 16, 32), 300, 1500
_HALF_CELL = 0.5 / (WINDOW + 2)
_BETWEEN_WINDOWS = {Warp.SCALE: 0.12, Warp.SHIFT_X: _HALF_CELL, Warp.SHIFT_Y: _HALF_CELL}
_POSE = {Warp.TURN: 0.1, Warp.ASPECT: 0.04, Warp.SHEAR: 0.04}

ALIGNER_BANKS = (Bank((Fields(4, filters=96, grid=5, threshold=0.25),), 24, zoom=1, colour=True),)
ALIGNER_C, ALIGNER_REACH = 0.03, (0.22, 0.22, 0.33, 0.1)

_COLOUR_EDGES, _GREY_EDGES = (Fields(5, n, 16, 0.3, rounds=5, floor=0.08) for n in (32, 24))
VERIFIER_BANKS = (
    Bank((Fields(5, filters=48, grid=5, threshold=0.6),), 24, zoom=1, colour=True),
    Bank((_COLOUR_EDGES, Fields(4, 192, 4, 1, components=48, focus=2)), 32, zoom=1, colour=True),
    Bank((_GREY_EDGES, Fields(4, 384, 3, 1, components=48, focus=5, span=0.8)), 32, zoom=0.68),
)
"""The colours, the shape and the pictogram."""
VERIFIER_C, ROUNDS, NEGATIVES, GROUP_CREDIT = 0.01, 4, 16_000, 0.4
HARD_LEAD, HARD_COPIES = -0.4, 6
"""Background that the verifier so far scores above this lead comes again, jittered."""
_ALIGNED = {Warp.SCALE: 0.12, Warp.SHIFT_X: 0.05, Warp.SHIFT_Y: 0.05}
USUAL_TEMPERATURE = 0.1


def learn(
    scenes: Sequence[Scene], classes: Classes, origin: Origin, C: float, seed: int
) -> Detector:
    """`C` is the verifier's. At least one of the scenes has a sign."""
    signs, streams = gather(scenes, classes), np.random.default_rng(seed).spawn(3)
    finder = Finder(learn_proposer(scenes, signs, streams[0]), learn_aligner(signs, streams[1]))
    return Detector(finder, *learn_verifier(scenes, signs, finder, C, streams[2]), classes, origin)


class Contest:
    """Statistics of classes and of the background, over features from 0 to 1 or their levels."""

    def __init__(self, width: int, classes: int) -> None:
        self.background = classes
        self.statistics = Statistics(no_layer(width, (0, 1)), classes + 1, Engine("int8"), False)
        self._waiting: list[tuple[Array, Array]] = []

    def add(self, H: Array, labels: Array | None = None) -> None:
        """Rows without labels are background. They wait until a product is worth its while."""
        self._waiting.append((H, np.full(len(H), self.background) if labels is None else labels))
        if sum(len(H) for H, _ in self._waiting) >= ROWS_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        if self._waiting:
            self.statistics.add(*map(np.concatenate, zip(*self._waiting, strict=True)))
        self._waiting.clear()

    def solve(self, C: float, credit: Array | None = None) -> Readout:
        """Outputs that say how far each class leads the background, from about −1 to 1.

        Class k counts the share `credit[j, k]` of the output for class j. By default, just its own.
        """
        self._flush()
        both = primal(self.statistics, METHODS["elm"], Parameters(C))
        own = np.eye(self.background) if credit is None else credit
        mix = np.vstack([own, -np.ones(self.background)]) / 2
        return Readout(*((w @ mix).astype(np.float32) for w in (both.beta, both.bias + 1)))


def _credit(classes: Classes) -> Array:
    """A sign that is hard to read divides its output among its group, yet it is a sign."""
    credit = np.eye(len(classes))
    for ids in classes.groups.values():
        members = np.isin(classes.ids, ids)
        credit += GROUP_CREDIT * np.outer(members, members) * (credit == 0)
    return credit


def _copies(signs: Signs) -> int:
    return min(COPIES * len(signs.labels), MOST_COPIES)


def _chunks(rows: int) -> list[slice]:
    return [slice(start, start + ROWS_AT_ONCE) for start in range(0, rows, ROWS_AT_ONCE)]


def _overlap(boxes: Array, signs: Array) -> Array:
    return jaccard(boxes, signs).max(1, initial=0)


def _extractor(banks: Sequence[Bank], sample: Array, rng: np.random.Generator) -> Extractor:
    crops = crop_signs(sample, no_warps(len(sample)), CROP_SIDE, CROP_MARGIN)
    return Extractor("fields", tuple(bank.fit(crops, rng) for bank in banks))


def _member(extractor: Extractor, readout: Readout) -> Member:
    return Member(Encoder(extractor), no_layer(extractor.width), readout)


def _windows(pictures: Array, warps: Array) -> Array:
    return np.vstack(in_parallel(lambda p: windows_of(pictures[p], warps[p]), len(pictures), 64))


def _shapes(H: Array, labels: Array, rng: np.random.Generator) -> Array:
    """Each sign's group of look-alikes. A class is split only where there are few classes."""
    means = {label: H[labels == label].mean(0) for label in set(labels.tolist())}
    points = 0.2 * H + 0.8 * np.array([means[label] for label in labels.tolist()])
    sample = points[draw(labels, 400, rng)]
    groups = fcluster(linkage(sample, "ward"), SHAPES, "maxclust")
    centres = np.array([sample[groups == group].mean(0) for group in np.unique(groups)])
    nearest = (points @ centres.T - np.vecdot(centres, centres) / 2).argmax(1)
    return np.unique(nearest, return_inverse=True)[1]


def learn_proposer(scenes: Sequence[Scene], signs: Signs, rng: np.random.Generator) -> Proposer:
    """The first round's background is random, and each later one's is what was proposed."""
    pictures = signs.seen_in(geometry.squares(signs.boxes))
    shapes = _shapes(_windows(pictures, no_warps(len(pictures))), signs.labels, rng)
    contest = Contest(WIDTH, shapes.max() + 1)
    which = draw(shapes, _copies(signs) // 2, rng)
    warps = jitter(len(which), _BETWEEN_WINDOWS | _POSE, 0, rng)
    signs.mirror(which, warps, rng)
    contest.add(_windows(pictures[which], warps), shapes[which])
    proposer, seed = None, rng.integers(2**63)

    def background(scene: Scene, pixels: Array, boxes: Array) -> Array:
        levels, own = pyramid(pixels), np.random.default_rng([seed, *scene.name.encode()])
        if not levels.levels:
            return np.empty((0, WIDTH), np.float32)
        if proposer:
            places = proposer(levels, MINED_WINDOWS)
        else:
            places = levels.random_places(RANDOM_WINDOWS, own)
        return levels.windows(places[_overlap(levels.boxes(places), boxes) < BACKGROUND - 0.1])

    for count in MINED_SCENES:
        chosen = [scenes[i] for i in rng.permutation(len(scenes))[:count]]
        for H in each_scene("proposer", chosen, background):
            contest.add(H)
        proposer = Proposer(**vars(contest.solve(PROPOSER_C)))
    assert proposer
    return proposer


def learn_aligner(signs: Signs, rng: np.random.Generator) -> Member:
    """From a square that lies near a sign, to the move that gives the sign's box."""
    which = draw(signs.labels, _copies(signs), rng)
    errors = rng.triangular(-1, 0, 1, (len(which), 4)) * ALIGNER_REACH
    errors[:, 3] += errors[:, 2]
    true = signs.boxes[which]
    # Proposals are square. In its second turn, the aligner meets boxes of the sign's own shape.
    starts = np.where(rng.random((len(which), 1)) < 0.5, geometry.squares(true), true)
    boxes = geometry.moved(starts, errors)
    pictures = signs.seen_in(geometry.moved(boxes, ALIGNER_VIEW), which)
    warps, T = jitter(len(which), {}, 0.5, rng), geometry.moves_to(true, boxes)
    signs.mirror(which, warps, rng)
    T[:, 0] *= 1 - 2 * warps[:, Warp.MIRROR]
    extractor = _extractor(ALIGNER_BANKS, pictures[:SAMPLE], rng)
    statistics = Statistics(no_layer(extractor.width), 4, Engine("float32"), False, regression=True)
    for part in _chunks(len(which)):
        statistics.add(extractor(pictures[part], warps[part]), T[part])
    return _member(extractor, primal(statistics, METHODS["elm"], Parameters(ALIGNER_C)))


@dataclass(frozen=True, eq=False)
class _Lesson:
    """What one scene teaches the verifier."""

    background: Array
    hard: list[Picture]
    leads: Array
    """Of the boxes that the verifier so far would give, which has not seen the scene."""
    right: Array


def learn_verifier(
    scenes: Sequence[Scene], signs: Signs, finder: Finder, C: float, rng: np.random.Generator
) -> tuple[Member, float]:
    """Each round tries the verifier on new scenes, then adds their rows.

    Those trials are on held-out scenes, so the later ones also give the temperature.
    """
    which = draw(signs.labels, _copies(signs), rng)
    warps = jitter(len(which), _ALIGNED | _POSE, 1, rng)
    labels = signs.mirror(which, warps, rng)
    extractor = _extractor(VERIFIER_BANKS, signs.pictures[which[:SAMPLE]], rng)
    contest, readout = Contest(extractor.width, len(signs.classes)), None
    proposals = int(np.clip(NEGATIVES / len(scenes), PROPOSALS, 4 * PROPOSALS))

    def lesson(_: Scene, pixels: Array, true: Array) -> _Lesson:
        boxes = finder(pixels, proposals)
        H, overlap = extractor.levels(cut_out(pixels, boxes), None, TOP), _overlap(boxes, true)
        leads = readout(H / np.float32(TOP)) if readout else np.full((len(H), 1), -1.0)
        best, lead, wrong = best_boxes(boxes, leads), leads.max(1), overlap < BACKGROUND
        hard = best[(wrong & (lead > HARD_LEAD))[best]]
        return _Lesson(H[wrong], kept(pixels, boxes[hard]), lead[best], ~wrong[best])

    rounds, trials = stretches(len(scenes)) % ROUNDS, []
    for number in np.unique(rounds).tolist():
        these, hard = list(compress(scenes, rounds == number)), []
        counts = readout is not None and 2 * number >= ROUNDS
        for taught in each_scene(f"verifier, round {number + 1}", these, lesson):
            contest.add(taught.background)
            hard += taught.hard * HARD_COPIES
            trials += [np.column_stack([taught.leads, taught.right])] * counts
        again, moves = np.array(hard, object), jitter(len(hard), _ALIGNED | _POSE, 1, rng)
        for part in _chunks(len(again)):
            contest.add(extractor.levels(again[part], moves[part], TOP))
        rows = np.flatnonzero(rounds[signs.scenes[which]] == number)
        for some in (rows[part] for part in _chunks(len(rows))):
            H = extractor.levels(signs.pictures[which[some]], warps[some], TOP)
            contest.add(H, labels[some])
        if len(rows) or readout:  # Until there are signs, there is nothing to try.
            readout = contest.solve(C, _credit(signs.classes))
    assert readout
    leads, right = np.vstack([np.empty((0, 2)), *trials]).T
    Y = np.column_stack([np.zeros_like(leads), leads])
    tau = temperature(Y, right.astype(int)) if right.any() else USUAL_TEMPERATURE
    return _member(extractor, readout), tau
