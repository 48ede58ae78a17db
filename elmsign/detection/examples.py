"""What the three ELMs learn from: the labelled signs, jittered, and the scenes around them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from PIL import Image

from elmsign.arrays import Array, Picture
from elmsign.datasets.classes import Classes
from elmsign.datasets.scenes import Scene
from elmsign.detection.boxes import edges, sides
from elmsign.detection.detector import cut_out, working_size
from elmsign.features.crops import sign_box
from elmsign.features.jitter import Warp, draw_damage, no_warps
from elmsign.machine import in_parallel, threads
from elmsign.progress import bar

KEPT_SIDE, LEAST_KEPT_SIDE = 64, 24
"""A sign of twice this many pixels or more is kept at a fraction of its size. To bound the memory,
the first holds for up to FEW_SIGNS, and the second for MOST_SIGNS, which are all that are kept."""
FEW_SIGNS, MOST_SIGNS = 1000, 7000
CONTEXT = 0.8
"""How much of the scene is kept on each side of a sign, as a share of it."""
COPIES, MOST_COPIES = 100, 24_000
"""Jittered rows for each sign of the scenes, and for all of them at most."""
POSE = {Warp.TURN: 0.1, Warp.ASPECT: 0.04, Warp.SHEAR: 0.04}

T = TypeVar("T")


def at_working_size(scene: Scene, zoom: float) -> tuple[Array, Array]:
    """Its pixels and its signs' boxes."""
    pixels, factors = working_size(scene.read(), zoom)
    return pixels, edges(scene.boxes) * factors


def side_by_side(label: str, scenes: Sequence[Scene], work: Callable[[Scene], T]) -> Iterator[T]:
    """A scene for each thread, with only a few results held at a time."""

    def batch(some: Sequence[Scene]) -> list[T]:
        return in_parallel(lambda one: work(some[one.start]), len(some), 1)

    step = 8 * threads()
    with bar(label, len(scenes), "scenes", delay=1) as progress:
        for start in range(0, len(scenes), step):
            yield from (results := batch(scenes[start : start + step]))
            progress.update(len(results))


def kept(pixels: Array, boxes: Array, kept_side: int) -> list[Picture]:
    """Small copies of these parts of a scene, which let the scene go."""
    pictures = []
    for part, side in zip(cut_out(pixels, boxes, CONTEXT), sides(boxes).max(1), strict=True):
        factor = max(int(side) // kept_side, 1)
        small = np.asarray(Image.fromarray(part.pixels).reduce(factor))
        pictures.append(boxed(small, np.array(sign_box(part)) / factor))
    return pictures


def boxed(pixels: Array, box: Array) -> Picture:
    return Picture(pixels, tuple((box - [0, 0, 1, 1]).tolist()))


@dataclass(frozen=True, eq=False)
class Signs:
    pictures: Array
    labels: Array
    """Positions among the classes. One more stands for a sign of no class."""
    scenes: Array
    """The position of each one's scene, or -1 for one that was staged."""
    copies: Array
    """How many jittered rows each is worth."""

    def __add__(self, others: Self) -> Self:
        columns = zip(vars(self).values(), vars(others).values(), strict=True)
        return type(self)(*map(np.concatenate, columns))

    def only(self, which: Array) -> Self:
        return type(self)(*(column[which] for column in vars(self).values()))

    @property
    def rows(self) -> int:
        return round(self.copies.sum())

    @property
    def boxes(self) -> Array:
        return np.array([sign_box(picture) for picture in self.pictures])

    def seen_in(self, boxes: Array) -> Array:
        """The pictures, with other boxes."""
        pairs = zip(self.pictures, boxes, strict=True)
        return np.array([boxed(picture.pixels, box) for picture, box in pairs], object)

    def draw(self, kinds: Array, count: int, rng: np.random.Generator) -> Array:
        """Random positions. A kind that is four times as common is drawn twice as often."""
        chances = self.copies * np.bincount(kinds, self.copies)[kinds] ** -0.5
        return rng.choice(len(kinds), count, p=chances / chances.sum())


def gather(scenes: Sequence[Scene], zoom: float) -> Signs:
    """The signs of the scenes. Those with the label -1 are only there to be no background."""
    labels = np.concatenate([scene.labels for scene in scenes]).astype(int)
    counts = [len(scene.labels) for scene in scenes]
    owners = np.repeat(np.arange(len(scenes)), counts)
    wanted = _evenly(labels)
    side = int(KEPT_SIDE * min(np.sqrt(FEW_SIGNS / max(wanted.sum(), 1)), 1))
    masks = dict(zip(scenes, np.split(wanted, np.cumsum(counts)[:-1]), strict=True))

    def cut(scene: Scene) -> list[Picture]:
        pixels, boxes = at_working_size(scene, zoom)
        return kept(pixels, boxes[masks[scene]], max(side, LEAST_KEPT_SIDE))

    parts = side_by_side("reading", [scene for scene in scenes if masks[scene].any()], cut)
    pictures = np.array([picture for part in parts for picture in part], object)
    copies = min(COPIES, MOST_COPIES / max(len(pictures), 1))
    return Signs(pictures, labels[wanted], owners[wanted], np.full(len(pictures), copies))


def _evenly(labels: Array) -> Array:
    """Marks up to MOST_SIGNS. The commonest classes are thinned first, over all their scenes."""
    order, turns = np.random.default_rng(0).permutation(len(labels)), np.full(len(labels), np.inf)
    for label in np.unique(labels[labels >= 0]):
        members = order[labels[order] == label]
        turns[members] = np.arange(len(members))
    return (turns.argsort(kind="stable").argsort() < MOST_SIGNS) & (labels >= 0)


def mirror(labels: Array, classes: Classes, warps: Array, rng: np.random.Generator) -> Array:
    """Mirror half of the rows whose mirror image is a class too, and return the labels."""
    twins = np.append(classes.mirrored, len(classes))[labels]
    warps[:, Warp.MIRROR] = (twins >= 0) & (rng.random(len(labels)) < 0.5)
    return np.where(warps[:, Warp.MIRROR], twins, labels)


def jitter(count: int, reach: dict[Warp, float], damaged: float, rng: np.random.Generator) -> Array:
    """Random warps, of which the share `damaged` also change the crop's values."""
    warps = no_warps(count)
    warps[: int(damaged * count)] = draw_damage(int(damaged * count), rng)
    for column, most in reach.items():
        warps[:, column] = rng.uniform(-most, most, count)
    return warps
