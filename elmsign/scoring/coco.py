"""COCO's rule for average precision, which most published figures of detectors follow."""

from collections.abc import Sequence

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.scenes import Scene
from elmsign.detection.boxes import edges, jaccard
from elmsign.detection.detector import Found

OVERLAPS, RECALLS = np.linspace(0.5, 0.95, 10), np.linspace(0, 1, 101)
MOST_BOXES = 100
"""Of one class in one scene."""


def _ranked(found: Found) -> Found:
    found = found.only(np.argsort(-found.probabilities, kind="stable"))
    counted = np.ones(len(found.labels), bool)
    for label in np.flatnonzero(np.bincount(found.labels) > MOST_BOXES):
        counted[np.flatnonzero(found.labels == label)[MOST_BOXES:]] = False
    return found.only(counted)


def _hits(scene: Scene, found: Found) -> Array:
    """(boxes, OVERLAPS). Each box takes the free sign of its class that it overlaps most."""
    overlaps = jaccard(edges(found.corners), edges(scene.boxes))
    overlaps *= found.labels[:, None] == scene.labels
    hits = np.zeros((len(overlaps), len(OVERLAPS)), bool)
    free = np.ones((len(OVERLAPS), len(scene.labels)), bool)
    for box in np.flatnonzero(overlaps.max(1, initial=0) >= OVERLAPS[0]):
        offers = overlaps[box] * free
        hits[box] = offers.max(1) >= OVERLAPS
        # Of equal signs, COCO takes the last.
        free[hits[box], -1 - offers[hits[box], ::-1].argmax(1)] = False
    return hits


def _area(hits: Array, signs: int) -> float:
    """The mean over RECALLS of the best precision at that recall or a higher one."""
    right = hits.cumsum()
    precision = np.append(right / np.arange(1, len(hits) + 1), 0)
    best = np.maximum.accumulate(precision[::-1])[::-1]
    return float(best[np.searchsorted(right / signs, RECALLS)].mean())


def mean_average_precisions(scenes: Sequence[Scene], found: Sequence[Found]) -> Array:
    """One for each of OVERLAPS: the mean over the classes that have signs."""
    ranked = list(map(_ranked, found))
    order = np.argsort(-np.concatenate([boxes.probabilities for boxes in ranked]), kind="stable")
    labels = np.concatenate([boxes.labels for boxes in ranked])[order]
    hits = np.vstack(list(map(_hits, scenes, ranked)))[order]
    signs = np.bincount(np.concatenate([scene.labels for scene in scenes]))
    areas = [[_area(at, signs[c]) for at in hits[labels == c].T] for c in np.flatnonzero(signs)]
    return np.asarray(np.mean(areas, axis=0))
