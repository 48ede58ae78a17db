"""GTSDB's rule: which boxes hit a sign, and the average precision that follows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import coo_array

from elmsign.arrays import Array
from elmsign.datasets.classes import Classes
from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.scenes import Scene
from elmsign.detection.boxes import edges, jaccard
from elmsign.detection.detector import Found

OVERLAP = 0.6
SWAPS = 999
MAIN = {
    "prohibitory": (0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 15, 16),
    "danger": (11, *range(18, 32)),
    "mandatory": tuple(range(33, 41)),
}
HIT, REPEAT, FALSE_ALARM = "hit", "repeat", "false alarm"


def _is_gtsrb(classes: Classes) -> bool:
    return classes.names[: len(GTSRB)] == GTSRB.names


def category_of(class_id: int) -> str:
    return next((name for name, ids in MAIN.items() if class_id in ids), "other")


def categories(classes: Classes) -> Array:
    """Each class's category: GTSDB's for GTSRB's classes, and otherwise the class itself."""
    if not _is_gtsrb(classes):
        return np.array(classes.names, object)
    return np.array(list(map(category_of, classes.ids)), object)


class Match(NamedTuple):
    outcomes: Array
    """For each box: HIT, REPEAT or FALSE_ALARM."""
    boxes: Array
    """For each sign: the position of its hit, or -1."""


def match(scene: Scene, found: Found, kinds: Array) -> Match:
    """A box goes to the sign of its kind that it overlaps most. The likeliest one is the hit."""
    overlaps = jaccard(edges(found.corners), edges(scene.boxes))
    overlaps *= kinds[found.labels][:, None] == kinds[scene.labels]
    outcomes, hits = np.full(len(overlaps), FALSE_ALARM, object), np.full(len(scene.labels), -1)
    order = np.argsort(-found.probabilities, kind="stable")
    for box in order[overlaps[order].max(1, initial=0) > OVERLAP]:
        sign = overlaps[box].argmax()
        outcomes[box] = REPEAT if hits[sign] >= 0 else HIT
        hits[sign] = hits[sign] if hits[sign] >= 0 else box
    return Match(outcomes, hits)


class Curve(NamedTuple):
    """One point for each distinct probability, so that the order of tied boxes cannot matter."""

    probability: Array
    precision: Array
    recall: Array

    @property
    def area(self) -> float:
        return min(float(np.diff(self.recall, prepend=0) @ self.precision), 1.0)


def curve(probabilities: Array, hits: Array, signs: int) -> Curve:
    steps, at = np.unique(-probabilities, return_inverse=True)
    right, given = (np.bincount(at, weights, len(steps)).cumsum() for weights in (hits, None))
    return Curve(-steps, right / given, right / signs)


def _counts(units: Array, levels: Array, chosen: Array, size: int) -> coo_array:
    """How many of the chosen boxes each unit has at each of `size` levels."""
    shape = units.max(initial=0) + 1, size
    return coo_array((np.ones(chosen.sum()), (units[chosen], levels[chosen])), shape)


def swap_test(
    signs: Mapping[str, int],
    kinds: Array,
    units: Array,
    probabilities: Array,
    outcomes: Array,
    second: Array,
) -> float:
    """The two-sided p of a change in `map`, if two detectors' boxes could as well be swapped.

    The arrays list the boxes of both, with those of the `second` marked. The boxes of a unit, such
    as a scene, are swapped together. `signs` counts those of each category in the mean.
    """
    swaps = np.random.default_rng(0).random((1 + SWAPS, units.max(initial=0) + 1)) < 0.5
    swaps[0], changes = False, np.zeros(1 + SWAPS)
    for name, count in signs.items():
        own = (kinds == name) & (outcomes != REPEAT)
        hits = own & (outcomes == HIT)
        # The area only grows at a hit, so the other boxes are counted at the next one below them.
        levels = np.unique(-probabilities[hits])
        at = np.searchsorted(levels, -probabilities)
        tables = [
            [_counts(units, at, boxes & side, len(levels) + 1) for side in (~second, second)]
            for boxes in (hits, own)
        ]
        for sign, taken in (1, swaps), (-1, ~swaps):
            right, given = ((taken @ a + ~taken @ b).cumsum(1) for a, b in tables)
            changes += sign * (np.diff(right, prepend=0) * right / given.clip(1)).sum(1) / count
    return float(np.mean(abs(changes) >= abs(changes[0]) - 1e-12))


@dataclass(frozen=True, eq=False)
class BoxScores:
    scenes: Sequence[Scene]
    found: Sequence[Found]
    classes: Classes

    @cached_property
    def matches(self) -> list[Match]:
        kinds = categories(self.classes)
        return [match(*pair, kinds) for pair in zip(self.scenes, self.found, strict=True)]

    @cached_property
    def signs(self) -> dict[str, int]:
        """How many signs each category has."""
        kinds = categories(self.classes)
        true = np.concatenate([kinds[scene.labels] for scene in self.scenes]).tolist()
        names = [*MAIN, "other"] if _is_gtsrb(self.classes) else kinds
        return {name: true.count(name) for name in names}

    @cached_property
    def curves(self) -> dict[str, Curve]:
        """For the categories that have signs."""
        labels = np.concatenate([found.labels for found in self.found])
        probabilities = np.concatenate([found.probabilities for found in self.found])
        outcomes = np.concatenate([m.outcomes for m in self.matches])
        kinds = categories(self.classes)[labels]
        kinds[outcomes == REPEAT] = None
        return {
            name: curve(probabilities[kinds == name], outcomes[kinds == name] == HIT, signs)
            for name, signs in self.signs.items()
            if signs
        }

    @property
    def averaged(self) -> list[str]:
        """The categories that count in the mean."""
        return [name for name in self.curves if name in MAIN or not _is_gtsrb(self.classes)]

    @property
    def mean_average_precision(self) -> float | None:
        areas = [self.curves[name].area for name in self.averaged]
        return float(np.mean(areas)) if areas else None

    def count(self, outcome: str) -> int:
        return sum(int((m.outcomes == outcome).sum()) for m in self.matches)

    def above(self, probability: float) -> Self:
        return replace(self, found=[found.above(probability) for found in self.found])

    @cached_property
    def named(self) -> list[bool]:
        """For each sign that has a box of any class: whether the likeliest one is right."""
        right, alike = [], np.zeros(len(self.classes))
        for scene, found in zip(self.scenes, self.found, strict=True):
            boxes = match(scene, found, alike).boxes
            right += (found.labels[boxes[boxes >= 0]] == scene.labels[boxes >= 0]).tolist()
        return right

    @property
    def named_right(self) -> float | None:
        return float(np.mean(self.named)) if self.named else None
