"""GTSDB's rule: which boxes hit a sign, and the average precision that follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.classes import Classes
from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.scenes import Scene
from elmsign.detection.boxes import edges, jaccard
from elmsign.detection.detector import Found

OVERLAP = 0.6
MAIN = {
    "prohibitory": (0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 15, 16),
    "danger": (11, *range(18, 32)),
    "mandatory": tuple(range(33, 41)),
}
HIT, REPEAT, FALSE_ALARM = "hit", "repeat", "false alarm"


def _is_gtsrb(classes: Classes) -> bool:
    return classes.names[: len(GTSRB)] == GTSRB.names


def categories(classes: Classes) -> Array:
    """Each class's category: GTSDB's for GTSRB's classes, and otherwise the class itself."""
    if not _is_gtsrb(classes):
        return np.array(classes.names, object)
    of = {i: name for name, ids in MAIN.items() for i in ids}
    return np.array([of.get(i, "other") for i in classes.ids], object)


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
    for box in np.argsort(-found.probabilities, kind="stable"):
        if overlaps[box].max(initial=0) > OVERLAP:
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
        _, labels, probabilities = map(np.concatenate, zip(*self.found, strict=True))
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

    @property
    def named_right(self) -> float | None:
        """Of the signs that have a box of any class, the share whose likeliest one is right."""
        right, alike = [], np.zeros(len(self.classes))
        for scene, found in zip(self.scenes, self.found, strict=True):
            boxes = match(scene, found, alike).boxes
            right += (found.labels[boxes[boxes >= 0]] == scene.labels[boxes >= 0]).tolist()
        return float(np.mean(right)) if right else None
