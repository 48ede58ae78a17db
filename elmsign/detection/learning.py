"""Three ridge regressions. Two of them take their own mistakes as more rows, in rounds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from elmsign.arrays import Array, Arrays, Picture, prefixed, unprefixed
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Origin
from elmsign.datasets.scene_groups import stretches
from elmsign.datasets.scenes import Scene
from elmsign.detection.boxes import edges, overlap, sides
from elmsign.detection.detector import PROPOSALS, Detector, Finder, Verifier, best_boxes, cut_out
from elmsign.detection.examples import (
    KEPT_SIDE,
    POSE,
    Signs,
    at_working_size,
    gather,
    jitter,
    kept,
    mirror,
    side_by_side,
)
from elmsign.detection.finding import learn_aligner, learn_templates
from elmsign.detection.proposals import their_windows
from elmsign.detection.regressions import Contest, chunks, fit_fields, member
from elmsign.detection.staging import NO_SIGN, Crops, near_misses, staged
from elmsign.elm.readout import Readout
from elmsign.elm.search import temperature
from elmsign.engines.integer_products import TOP
from elmsign.features.banks import Bank
from elmsign.features.drawings import FAMILIES
from elmsign.features.extractor import Extractor
from elmsign.features.fields import Fields
from elmsign.features.jitter import Warp
from elmsign.model.member import Member

SMALLEST, SMALL_SHARE, ZOOMS = 16, 0.03, (1, 1.5, 2)
"""Scenes are enlarged until all but this share of their signs have so many pixels."""
BACKGROUND = 0.4
"""A box that overlaps no sign by this much is background."""
_COLOUR_EDGES, _GREY_EDGES = (Fields(5, n, 16, 0.3, rounds=5, floor=0.08) for n in (32, 24))
VERIFIER_BANKS = (
    Bank((Fields(5, filters=48, grid=5, threshold=0.6),), 24, zoom=1, colour=True),
    Bank((_COLOUR_EDGES, Fields(4, 192, 4, 1, components=48, focus=2)), 32, zoom=1, colour=True),
    Bank((_GREY_EDGES, Fields(4, 384, 3, 1, components=48, focus=5, span=0.8)), 32, zoom=0.68),
)
"""The colours, the shape and the pictogram."""
LIT_BANK = Bank(
    (Fields(3, 96, 4, 0.5, damping=0.3, flatness=0.05),), 16, 1, colour=True, whole=True
)
"""It sees the light as it is. That helps beyond signs from the front, as with traffic lights."""
VERIFIER_C, ROUNDS, NEGATIVES = 0.01, 4, 16_000
GROUP_CREDIT, SIGN_CREDIT, NAMELESS_CREDIT = 0.4, 0.15, 0.75
HARD_LEAD, HARD_COPIES, MOST_HARD = -0.4, 6, 600
"""Background that the verifier so far scores above this lead comes again, jittered."""
HARD_IN_A_SCENE, SEARCHED = 8, 320
"""Beside staged signs: the most such boxes of a scene, and the most scenes that are searched."""
UNLABELLED = 0.3
"""From this share of a class that the scenes have no labels for, a box is no background."""
_ALIGNED = {Warp.SCALE: 0.12, Warp.SHIFT_X: 0.05, Warp.SHIFT_Y: 0.05} | POSE
USUAL_TEMPERATURE, KNOWN = 0.1, 0.32


@dataclass(frozen=True, eq=False)
class Material:
    """What a detector learns from. There is at least one sign in it."""

    scenes: Sequence[Scene]
    classes: Classes
    origin: Origin
    groups: Array | None = None
    """Each scene's. Those of one group may show the same sign."""
    crops: Sequence[Crops] = ()


class Learned(NamedTuple):
    detector: Detector
    statistics: Arrays
    """The aligner's and the verifier's, from which learning can go on."""


def learn(material: Material, C: float, seed: int, earlier: Learned | None = None) -> Learned:
    """`C` is the verifier's. The classes of an `earlier` detector are the first of the material."""
    scenes, classes = material.scenes, material.classes
    streams = np.random.default_rng(seed).spawn(4)
    zoom = max(_zoom(scenes), earlier.detector.zoom if earlier else 1)
    signs = gather(scenes, zoom)
    if material.crops:
        signs = replace(signs, copies=signs.copies / 3)  # Most rows are staged ones.
        signs += staged(material.crops, scenes, len(classes), streams[3])
    decoys, signs = signs.pictures[signs.labels == NO_SIGN], signs.only(signs.labels != NO_SIGN)
    decoys = np.concatenate([decoys, near_misses(signs, streams[3])])
    templates = learn_templates(scenes, zoom, signs, classes, streams[0])
    aligned = verified = None
    sources = [crops.source for crops in material.crops if crops.source]
    if earlier:
        old, sums = earlier
        templates, sources = old.finder.templates + templates, [*old.sources, *sources]
        aligned = _fields(old.finder.aligner), unprefixed("aligner", sums)
        verified = old, unprefixed("verifier", sums)
    aligner, moves = learn_aligner(signs, their_windows(templates), classes, streams[1], aligned)
    finder = Finder(templates, aligner)
    verifier, contest = learn_verifier(
        material, zoom, signs, decoys, finder, C, streams[2], verified
    )
    del signs, decoys  # The copy of the statistics needs their room.
    detector = Detector(
        finder, verifier, classes, material.origin, zoom, (*dict.fromkeys(sources),)
    )
    state = prefixed("aligner", moves) | prefixed("verifier", contest.statistics.state())
    return Learned(detector, state)


def _fields(stage: Member) -> Extractor:
    assert stage.encoder.extractor
    return stage.encoder.extractor


def _zoom(scenes: Sequence[Scene]) -> float:
    sizes = np.sqrt(sides(edges(np.vstack([scene.boxes for scene in scenes]))).prod(1))
    enough = (z for z in ZOOMS if (z * sizes < SMALLEST).sum() <= SMALL_SHARE * len(sizes))
    return next(enough, ZOOMS[-1])


def _credit(classes: Classes, any_sign: bool) -> Array:
    """A sign that is hard to read divides its share among its group, yet it is a sign."""
    credit = np.full((len(classes) + 2, len(classes)), SIGN_CREDIT * any_sign, np.float32)
    for ids in classes.groups.values():
        members = np.flatnonzero(np.isin(classes.ids, ids))
        credit[np.ix_(members, members)] = max(GROUP_CREDIT, SIGN_CREDIT * any_sign)
    np.fill_diagonal(credit, 1)
    credit[-2], credit[-1] = NAMELESS_CREDIT, -1
    return credit


def _rounds(material: Material) -> Array:
    """Each scene's round. Staged signs get a short first one, to tell unlabelled signs by."""
    numbers = stretches(len(material.scenes))
    if material.groups is not None:
        _, firsts, groups = np.unique(material.groups, return_index=True, return_inverse=True)
        numbers = numbers[firsts][groups]
    return np.where((numbers == 0) & bool(material.crops), -1, numbers % ROUNDS)


class _Lesson(NamedTuple):
    """What one scene teaches the verifier."""

    background: Array
    hard: list[Picture]
    trials: Array
    """For the boxes that the verifier so far would give: the lead, and whether it is a sign."""


def learn_verifier(
    material: Material,
    zoom: float,
    signs: Signs,
    decoys: Array,
    finder: Finder,
    C: float,
    rng: np.random.Generator,
    earlier: tuple[Detector, Arrays] | None,
) -> tuple[Verifier, Contest]:
    """Each round tries the verifier on new scenes, then adds their rows.

    Those trials are on held-out scenes, so the later ones also give the temperature.
    """
    scenes, classes, rounds = material.scenes, material.classes, _rounds(material)
    # Scenes without a sign of a class may simply have left it unlabelled.
    labelled = np.concatenate([scene.labels for scene in scenes])
    foreign = ~np.isin(np.arange(len(classes)), labelled) & bool(material.crops or earlier)
    # The signs of no class are of every family, so they count as several classes.
    families = (signs.labels == len(classes)) * (np.arange(len(signs.labels)) % len(FAMILIES))
    signs = signs.only(signs.draw(signs.labels + families, signs.rows, rng))
    warps = jitter(len(signs.labels), _ALIGNED, 1, rng)
    labels = mirror(signs.labels, classes, warps, rng)
    signs_rounds = np.where(
        signs.scenes < 0, np.resize(np.unique(rounds), len(labels)), rounds[signs.scenes]
    )
    if earlier:
        extractor = _fields(earlier[0].verifier.member)
    else:
        several_shapes = len(their_windows(finder.templates)) > 1
        banks = (*VERIFIER_BANKS, LIT_BANK) if several_shapes else VERIFIER_BANKS
        extractor = fit_fields(banks, signs.pictures, rng)
    contest = Contest(extractor.width, len(classes) + 1)
    readout: Readout | None = None
    if earlier:
        contest.go_on_from(earlier[1], len(earlier[0].classes))
        readout = contest.shares(C)
    credit = _credit(classes, bool(contest.statistics.H.counts[-2] or len(classes) in labels))
    proposals = int(np.clip(NEGATIVES / len(scenes), PROPOSALS, 4 * PROPOSALS))
    # Staged signs are many and varied, so in the first rounds most background looks like one.
    most_hard = HARD_IN_A_SCENE if material.crops else None
    step = len(scenes) // SEARCHED + 1 if material.crops else 1

    def lesson(scene: Scene) -> _Lesson:
        pixels, true = at_working_size(scene, zoom)
        boxes = finder(pixels, proposals)
        H = extractor.levels(cut_out(pixels, boxes), None, TOP)
        signed = overlap(boxes, true) >= BACKGROUND
        if not readout:
            return _Lesson(H[~signed], [], np.empty((0, 2)))
        shares = readout(H / np.float32(TOP))
        strangers = boxes[(shares[:, :-2][:, foreign] >= UNLABELLED).any(1)]
        wrong, leads = ~signed & (overlap(boxes, strangers) < BACKGROUND), shares @ credit
        best, lead = best_boxes(boxes, leads), leads.max(1)
        hard = best[(wrong & (lead > HARD_LEAD))[best]][:most_hard]
        trials = np.column_stack([lead, signed])[best[(wrong | signed)[best]]]
        return _Lesson(H[wrong], kept(pixels, boxes[hard], KEPT_SIDE), trials)

    def add_background(pictures: Array) -> None:
        moves = jitter(len(pictures), _ALIGNED, 1, rng)
        for part in chunks(len(pictures)):
            contest.add(extractor.levels(pictures[part], moves[part], TOP))

    def add_again(hard: list[Picture]) -> None:
        add_background(np.repeat(np.array(hard, object), HARD_COPIES))
        hard.clear()

    add_background(decoys)
    trials, hard = [np.empty((0, 2))], list[Picture]()
    for count, number in enumerate(np.unique(rounds).tolist(), 1):
        these = list(compress(scenes, rounds == number))[::step]
        for taught in side_by_side(f"verifier, round {count}", these, lesson):
            contest.add(taught.background)
            hard += taught.hard
            trials += [taught.trials] * (2 * number >= ROUNDS)
            if len(hard) >= MOST_HARD:
                add_again(hard)
        add_again(hard)
        rows = np.flatnonzero(signs_rounds == number)
        for some in (rows[part] for part in chunks(len(rows))):
            contest.add(extractor.levels(signs.pictures[some], warps[some], TOP), labels[some])
        if len(rows) or readout:  # Until there are signs, there is nothing to try.
            readout = contest.shares(C)
    assert readout
    contest.flush()
    leads, right = np.vstack(trials).T
    tau = USUAL_TEMPERATURE
    if earlier:
        tau = earlier[0].verifier.temperature
    elif right.any():
        tau = temperature(np.column_stack([np.zeros_like(leads), leads]), right.astype(int))
    return Verifier(member(extractor, readout), credit, tau, KNOWN), contest
