"""A trained detector: the way from a scene's pixels to its boxes."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from PIL import Image
from scipy.special import expit

from elmsign.arrays import Array, Picture
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Origin
from elmsign.detection.boxes import edges, jaccard, moved, nested, sides, suppress
from elmsign.detection.proposals import Templates, propose, pyramid, their_windows
from elmsign.features.jitter import no_warps
from elmsign.machine import in_parallel
from elmsign.model import Model
from elmsign.model.member import Member

MAX_PIXELS = 2048**2
"""A larger scene is shrunk to this before it is searched."""
PROPOSALS, FEWER, LARGE = 48, 3, 500_000
"""For each megapixel, and at least. In a large scene, each later window gives a third as many."""
ALIGNER_VIEW = np.array([[0, 0, 0.1, 0.1]])
"""The aligner looks at a box that has grown by this move, since the sign may stick out."""
ALIGNMENTS = 2
SAME_SIGN, INSIDE = 0.4, 0.5
DEFAULT_PROBABILITY = 0.5
BOXES_AT_ONCE = 24


@dataclass(frozen=True, eq=False)
class Found:
    """The boxes of one scene."""

    corners: Array
    """(n, 4): x1, y1, x2 and y2, from 0 and inclusive, in the picture's full size."""
    labels: Array
    """Positions among the classes. An unknown sign has the nearest one."""
    probabilities: Array
    known: Array = field(default_factory=lambda: np.array(True))
    """Whether each sign is of one of the classes. All are, where nothing can tell."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "known", np.broadcast_to(self.known, len(self.labels)))

    def only(self, which: Array) -> Self:
        return type(self)(**{name: column[which] for name, column in vars(self).items()})

    def above(self, probability: float) -> Self:
        return self.only(self.probabilities >= probability)


def working_size(pixels: Array, zoom: float = 1) -> tuple[Array, Array]:
    """The scene as it is searched, and the factors that take a box there."""
    height, width = pixels.shape[:2]
    if (factor := min(zoom, math.sqrt(MAX_PIXELS / (height * width)))) == 1:
        return pixels, np.ones(4)
    size = math.ceil(width * factor), math.ceil(height * factor)
    how = Image.Resampling.BILINEAR if factor < 1 else Image.Resampling.BICUBIC
    resized = Image.fromarray(pixels).resize(size, how, reducing_gap=2)
    return np.asarray(resized), np.array([size[0] / width, size[1] / height] * 2)


def cut_out(pixels: Array, boxes: Array, margin: float = 0.3) -> Array:
    """A Picture of each box, with `margin` times its longer side around it. Nothing is copied."""
    reach, size = margin * sides(boxes).max(1, keepdims=True) + 2, np.array(pixels.shape[1::-1])
    starts = (boxes[:, :2] - reach).clip(0, size - 1).astype(int)
    ends = (boxes[:, 2:] + reach).clip(starts + 1, size).astype(int)
    inside = (boxes - np.hstack([starts, starts + 1])).tolist()
    parts = [pixels[y1:y2, x1:x2] for x1, y1, x2, y2 in np.hstack([starts, ends]).tolist()]
    return np.array([Picture(p, tuple(box)) for p, box in zip(parts, inside, strict=True)], object)


def outputs(member: Member, pixels: Array, boxes: Array) -> Array:
    """What an ELM says about each box of a scene."""

    def some(part: slice) -> Array:
        return member.outputs(cut_out(pixels, boxes[part]), no_warps(1))

    nothing = np.empty((0, len(member.readout.bias)))
    return np.vstack([nothing, *in_parallel(some, len(boxes), BOXES_AT_ONCE)])


@dataclass(frozen=True, eq=False)
class Finder:
    """The two stages that give tight boxes around whatever looks like a sign."""

    templates: tuple[Templates, ...]
    aligner: Member

    def __call__(self, pixels: Array, at_least: int = PROPOSALS) -> Array:
        area = pixels.shape[0] * pixels.shape[1]
        count = max(at_least, PROPOSALS * (area // 10**6))
        windows = their_windows(self.templates)
        scene, places = pyramid(pixels, windows), list[Array]()
        for window in windows:
            own = [templates for templates in self.templates if templates.window == window]
            places.append(propose(scene, own, count // FEWER if places and area > LARGE else count))
        boxes = scene.boxes(np.vstack(places))
        for _ in range(ALIGNMENTS):
            moves = outputs(self.aligner, pixels, moved(boxes, ALIGNER_VIEW))
            boxes = moved(boxes, moves.clip(-0.5, 0.5))
        return boxes


def best_boxes(boxes: Array, leads: Array) -> Array:
    """The position of the best box of each sign, best first.

    Only a likely sign also rules out its own parts, and the larger boxes around it.
    """
    lead = leads.max(1)
    clashes = (jaccard(boxes, boxes) > SAME_SIGN) | ((nested(boxes) > INSIDE) & (lead[:, None] > 0))
    return suppress(clashes, lead)


@dataclass(frozen=True, eq=False)
class Verifier:
    member: Member
    """Its outputs are shares: one for each class, one for any other sign, and the background's."""
    credit: Array
    """(outputs, classes): from the shares to how far each class leads the background."""
    temperature: float
    bar: float
    """A sign is known from this share of its own class on."""


@dataclass(frozen=True, eq=False)
class Detector:
    finder: Finder
    verifier: Verifier
    classes: Classes
    origin: Origin
    zoom: float = 1
    """How much scenes are enlarged, since the signs that it learned were small."""
    sources: tuple[str, ...] = ()
    """The sets of cropped signs that it learned from, besides scenes."""

    def __call__(self, pixels: Array, least: float, namer: Model | None = None) -> Found:
        """The boxes from the probability `least` on, best first. A `namer` gives other labels."""
        (working, factors), verifier = working_size(pixels, self.zoom), self.verifier
        boxes = self.finder(working)
        shares = outputs(verifier.member, working, boxes)
        leads = shares @ verifier.credit
        labels = leads.argmax(1)
        whole = np.rint(boxes / factors).clip(0, pixels.shape[1::-1] * 2).astype(np.int64)
        probabilities = expit(leads.max(1) / verifier.temperature).round(6)
        known = shares[np.arange(len(labels)), labels] >= verifier.bar
        kept = best_boxes(boxes, leads)
        kept = kept[(sides(whole[kept]) > 0).all(1)]
        found = Found(whole - [0, 0, 1, 1], labels, probabilities, known).only(kept).above(least)
        if namer is None:
            return found
        signs = cut_out(working, edges(found.corners) * factors)
        named = namer.outputs(signs.__getitem__, len(signs))
        return Found(found.corners, named.argmax(1), found.probabilities)
