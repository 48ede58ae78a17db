"""What the three ELMs learn from: the labelled signs, jittered, and the scenes around them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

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

KEPT_SIDE = 64
"""A sign of twice this many pixels or more is kept at a fraction of its size."""
CONTEXT = 0.8
"""How much of the scene is kept on each side of a sign, as a share of it."""
MOST_NEIGHBOURS = 25

T = TypeVar("T")


def stretches(scenes: int) -> Array:
    """Each scene's stretch of neighbours, which may show one sign and so are never split."""
    return np.arange(scenes) // np.clip(scenes // MOST_NEIGHBOURS, 1, MOST_NEIGHBOURS)


def each_scene(
    label: str, scenes: Sequence[Scene], work: Callable[[Scene, Array, Array], T]
) -> Iterator[T]:
    """The `work` on each scene, given its pixels and its signs' boxes at the working size."""

    def one(scene: Scene) -> T:
        pixels, factors = working_size(scene.read())
        return work(scene, pixels, edges(scene.boxes) * factors)

    return side_by_side(label, scenes, one)


def side_by_side(label: str, scenes: Sequence[Scene], work: Callable[[Scene], T]) -> Iterator[T]:
    """A scene for each thread, with only a few results held at a time."""

    def batch(some: Sequence[Scene]) -> list[T]:
        return in_parallel(lambda one: work(some[one.start]), len(some), 1)

    step = 8 * threads()
    with bar(label, len(scenes), "scenes", delay=1) as progress:
        for start in range(0, len(scenes), step):
            yield from (results := batch(scenes[start : start + step]))
            progress.update(len(results))


def kept(pixels: Array, boxes: Array) -> list[Picture]:
    """Small copies of these parts of a scene, which let the scene go."""
    pictures = []
    for part, side in zip(cut_out(pixels, boxes, CONTEXT), sides(boxes).max(1), strict=True):
        factor = max(int(side) // KEPT_SIDE, 1)
        small = np.asarray(Image.fromarray(part.pixels).reduce(factor))
        pictures.append(boxed(small, np.array(sign_box(part)) / factor))
    return pictures


def boxed(pixels: Array, box: Array) -> Picture:
    return Picture(pixels, tuple((box - [0, 0, 1, 1]).tolist()))


@dataclass(frozen=True, eq=False)
class Signs:
    pictures: Array
    labels: Array
    scenes: Array
    """The position of each one's scene."""
    classes: Classes

    @property
    def boxes(self) -> Array:
        return np.array([sign_box(picture) for picture in self.pictures])

    def seen_in(self, boxes: Array, which: Array | slice = slice(None)) -> Array:
        """Some of the pictures, with other boxes."""
        pairs = zip(self.pictures[which], boxes, strict=True)
        return np.array([boxed(picture.pixels, box) for picture, box in pairs], object)

    def mirror(self, which: Array, warps: Array, rng: np.random.Generator) -> Array:
        """Mirror half of the rows whose mirror image is a class too, and return the labels."""
        labels = self.labels[which]
        twins = self.classes.mirrored[labels]
        warps[:, Warp.MIRROR] = (twins >= 0) & (rng.random(len(which)) < 0.5)
        return np.where(warps[:, Warp.MIRROR], twins, labels)


def gather(scenes: Sequence[Scene], classes: Classes) -> Signs:
    signed = [scene for scene in scenes if len(scene.labels)]
    parts = each_scene("reading", signed, lambda _, pixels, boxes: kept(pixels, boxes))
    return Signs(
        np.array([picture for part in parts for picture in part], object),
        np.concatenate([scene.labels for scene in scenes]),
        np.repeat(np.arange(len(scenes)), [len(scene.labels) for scene in scenes]),
        classes,
    )


def draw(kinds: Array, count: int, rng: np.random.Generator) -> Array:
    """Random positions. A kind that is four times as common is drawn twice as often."""
    chances = np.bincount(kinds)[kinds] ** -0.5
    return rng.choice(len(kinds), count, p=chances / chances.sum())


def jitter(count: int, reach: dict[Warp, float], damaged: float, rng: np.random.Generator) -> Array:
    """Random warps, of which the share `damaged` also change the crop's values."""
    warps = no_warps(count)
    warps[: int(damaged * count)] = draw_damage(int(damaged * count), rng)
    for column, most in reach.items():
        warps[:, column] = rng.uniform(-most, most, count)
    return warps
