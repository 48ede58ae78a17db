"""Boxes as (n, 4) floats: the left, top, right and bottom edge. Pixel i spans i to i + 1."""

import numpy as np

from elmsign.arrays import Array


def edges(corners: Array) -> Array:
    """Boxes from the inclusive corners that files hold."""
    return np.reshape(corners, (-1, 4)) + np.array([0.0, 0, 1, 1])


def sides(boxes: Array) -> Array:
    return boxes[:, 2:] - boxes[:, :2]


def centres(boxes: Array) -> Array:
    return (boxes[:, 2:] + boxes[:, :2]) / 2


def around(centre: Array, side: Array) -> Array:
    return np.hstack([centre - side / 2, centre + side / 2])


def slants(boxes: Array) -> Array:
    """The logarithm of each box's width over its height."""
    return np.log(sides(boxes)) @ [1, -1]


def moved(boxes: Array, moves: Array) -> Array:
    """A move is a shift, as a share of the box's sides, and the logarithms of their growth."""
    side = sides(boxes)
    return around(centres(boxes) + moves[:, :2] * side, side * np.exp(moves[:, 2:]))


def moves_to(targets: Array, boxes: Array) -> Array:
    side = sides(boxes)
    return np.hstack([(centres(targets) - centres(boxes)) / side, np.log(sides(targets) / side)])


def shared(a: Array, b: Array) -> Array:
    """(len(a), len(b)) areas of intersection."""
    across, down = (
        np.minimum(a[:, None, k + 2], b[:, k + 2]) - np.maximum(a[:, None, k], b[:, k])
        for k in range(2)
    )
    return np.maximum(across, 0) * np.maximum(down, 0)


def jaccard(a: Array, b: Array) -> Array:
    """(len(a), len(b)) intersections over unions."""
    both = shared(a, b)
    return both / (sides(a).prod(1)[:, None] + sides(b).prod(1) - both)


def overlap(boxes: Array, others: Array) -> Array:
    """Each box's largest Jaccard overlap with one of the others."""
    return jaccard(boxes, others).max(1, initial=0)


def nested(boxes: Array) -> Array:
    """(n, n): how much of the smaller box of each pair lies in the other."""
    areas = sides(boxes).prod(1)
    return shared(boxes, boxes) / np.minimum(areas, areas[:, None])


def suppress(clashes: Array, scores: Array) -> Array:
    """The boxes, best first, that clash with no better one that is kept."""
    kept, gone = [], np.zeros(len(scores), bool)
    for box in np.argsort(-scores, kind="stable").tolist():
        if not gone[box]:
            kept.append(box)
            gone |= clashes[box]
    return np.array(kept, np.intp)
