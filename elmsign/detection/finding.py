"""How the first two stages learn: the templates, and the aligner."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from elmsign.arrays import Array, Arrays
from elmsign.datasets.classes import Classes
from elmsign.datasets.scenes import Scene
from elmsign.detection import boxes as geometry
from elmsign.detection.cells import CHANNELS
from elmsign.detection.detector import ALIGNER_VIEW
from elmsign.detection.examples import (
    MOST_COPIES,
    POSE,
    Signs,
    at_working_size,
    jitter,
    mirror,
    side_by_side,
)
from elmsign.detection.proposals import WINDOWS, Templates, Window, propose, pyramid, windows_of
from elmsign.detection.regressions import Contest, chunks, fit_fields, member, ridge
from elmsign.elm.hidden import no_layer
from elmsign.elm.statistics import Statistics
from elmsign.engines.choice import Engine
from elmsign.features.banks import Bank
from elmsign.features.extractor import Extractor
from elmsign.features.fields import Fields
from elmsign.features.jitter import Warp, no_warps
from elmsign.machine import in_parallel
from elmsign.model.member import Member

GROUPS, PROPOSER_C = 8, 0.05
MINED_SCENES, MINED_WINDOWS, RANDOM_WINDOWS = (6, 16, 32), 300, 1500
ELSEWHERE = 0.3
"""A window that overlaps no sign by this much is background."""
LEAST_SIGNS, LEAST_SHARE = 10, 0.04
"""So many of a class's signs, and such a share of them, get a window of their shape."""

ALIGNER_BANKS = (Bank((Fields(4, filters=96, grid=5, threshold=0.25),), 24, zoom=1, colour=True),)
ALIGNER_C, ALIGNER_REACH = 0.03, (0.22, 0.22, 0.33, 0.1)


def _nearest(slants: Array, windows: Sequence[Window]) -> Array:
    return np.abs(slants[:, None] - [window.slant for window in windows]).argmin(1)


def choose_windows(signs: Signs) -> list[Window]:
    """The window of each class's usual shape, and those of its other common ones."""
    slants, wanted = geometry.slants(signs.boxes), np.zeros(len(WINDOWS), bool)
    for label in np.unique(signs.labels):
        own = slants[signs.labels == label]
        counts = np.bincount(_nearest(own, WINDOWS), minlength=len(WINDOWS))
        wanted |= counts >= max(LEAST_SIGNS, LEAST_SHARE * len(own))
        wanted[_nearest(np.median(own, keepdims=True), WINDOWS)] = True
    return [WINDOWS[k] for k in np.flatnonzero(wanted)]


def _windows(pictures: Array, warps: Array, window: Window) -> Array:
    def some(part: slice) -> Array:
        return windows_of(pictures[part], warps[part], window)

    return np.vstack(in_parallel(some, len(pictures), 64))


def _groups(H: Array, signs: Signs, rng: np.random.Generator) -> Array:
    """Each sign's group of look-alikes. A class is split only where there are few classes."""
    means = {label: H[signs.labels == label].mean(0) for label in set(signs.labels.tolist())}
    points = 0.2 * H + 0.8 * np.array([means[label] for label in signs.labels.tolist()])
    sample = points[signs.draw(signs.labels, 400, rng)]
    groups = fcluster(linkage(sample, "ward"), GROUPS, "maxclust")
    centres = np.array([sample[groups == group].mean(0) for group in np.unique(groups)])
    nearest = (points @ centres.T - np.vecdot(centres, centres) / 2).argmax(1)
    return np.unique(nearest, return_inverse=True)[1]


def _contest(
    signs: Signs, rows: int, window: Window, classes: Classes, rng: np.random.Generator
) -> Contest:
    """The signs' windows, each moved by up to half the way to the next window."""
    boxes = window.fitted(signs.boxes)
    longer = geometry.sides(boxes).max(1, keepdims=True)
    pictures = signs.seen_in(geometry.around(geometry.centres(boxes), longer))
    groups = _groups(_windows(pictures, no_warps(len(pictures)), window), signs, rng)
    contest, which = Contest(window.width, groups.max() + 1), signs.draw(groups, rows, rng)
    shift = 0.5 / (max(window) + 2)
    warps = jitter(
        rows, {Warp.SCALE: 0.12, Warp.SHIFT_X: shift, Warp.SHIFT_Y: shift} | POSE, 0, rng
    )
    mirror(signs.labels[which], classes, warps, rng)
    contest.add(_windows(pictures[which], warps, window), groups[which])
    return contest


def _templates(contest: Contest, window: Window) -> Templates:
    """Their outputs say how far each group leads the background."""
    beta, bias = (w[..., :-1] - w[..., -1:] for w in vars(contest.shares(PROPOSER_C)).values())
    return Templates(beta.reshape(window.high, CHANNELS, window.wide, -1), bias)


def learn_templates(
    scenes: Sequence[Scene], zoom: float, signs: Signs, classes: Classes, rng: np.random.Generator
) -> tuple[Templates, ...]:
    """The first round's background is random, and each later one's is what was proposed.

    The templates of the commonest shape come first.
    """
    windows = choose_windows(signs)
    nearest, contests = _nearest(geometry.slants(signs.boxes), windows), {}
    for k in np.argsort(-np.bincount(nearest), kind="stable")[: len(np.unique(nearest))]:
        own = signs.only(nearest == k)
        # With like numbers of rows, the scores of all windows can be compared.
        rows = round(np.sqrt(own.rows / signs.rows) * min(signs.rows, MOST_COPIES)) // 2
        contests[windows[k]] = _contest(own, rows, windows[k], classes, rng)
    templates: dict[Window, Templates] = {}
    seed = rng.integers(2**63)

    def background(scene: Scene) -> list[Array]:
        pixels, true = at_working_size(scene, zoom)
        levels, own = pyramid(pixels, windows), np.random.default_rng([seed, *scene.name.encode()])
        rows = []
        for window in contests:
            if templates:
                places = propose(levels, [templates[window]], MINED_WINDOWS)
            else:
                places = levels.random_places(window, RANDOM_WINDOWS, own)
            free = geometry.overlap(levels.boxes(places), true) < ELSEWHERE
            rows.append(levels.windows(places[free], window))
        return rows

    for count in MINED_SCENES:
        chosen = [scenes[i] for i in rng.permutation(len(scenes))[:count]]
        for parts in side_by_side("proposer", chosen, background):
            for contest, H in zip(contests.values(), parts, strict=True):
                contest.add(H)
        templates |= {window: _templates(contest, window) for window, contest in contests.items()}
    return tuple(templates.values())


def learn_aligner(
    signs: Signs,
    windows: Sequence[Window],
    classes: Classes,
    rng: np.random.Generator,
    earlier: tuple[Extractor, Arrays] | None = None,
) -> tuple[Member, Arrays]:
    """From a box that lies near a sign, to the move that gives the sign's box. Also its sums."""
    signs = signs.only(signs.draw(signs.labels, rows := min(signs.rows, MOST_COPIES), rng))
    errors = rng.triangular(-1, 0, 1, (rows, 4)) * ALIGNER_REACH
    errors[:, 3] += errors[:, 2]
    true = signs.boxes
    # A proposal has the shape of a window, though not always of the nearest one. In its second
    # turn, the aligner meets boxes of the sign's own shape.
    turns = rng.random(rows)
    nearest = _nearest(geometry.slants(true) + 2 * (turns - 0.25), windows)
    proposed = np.choose(nearest[:, None], [window.fitted(true) for window in windows])
    boxes = geometry.moved(np.where(turns[:, None] < 0.5, proposed, true), errors)
    pictures = signs.seen_in(geometry.moved(boxes, ALIGNER_VIEW))
    warps, T = jitter(rows, {}, 0.5, rng), geometry.moves_to(true, boxes)
    mirror(signs.labels, classes, warps, rng)
    T[:, 0] *= 1 - 2 * warps[:, Warp.MIRROR]
    extractor = earlier[0] if earlier else fit_fields(ALIGNER_BANKS, pictures, rng)
    statistics = Statistics(no_layer(extractor.width), 4, Engine("float32"), False, regression=True)
    if earlier:
        statistics.merge(earlier[1])
    for part in chunks(rows):
        statistics.add(extractor(pictures[part], warps[part]), T[part])
    return member(extractor, ridge(statistics, ALIGNER_C)), statistics.state()
