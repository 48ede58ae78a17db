"""Recover which pictures are frames of one track, as GTSRB's test set does not say.

Frames of a track share their light and background, and differ in size, blur and framing. Near
neighbours are mostly frames of one track, so their differences show which directions to ignore.
Each class is then cut into clusters of equal size. No model's answer is used.
"""

import numpy as np
from PIL import Image

from elmsign.arrays import Array

FRAMES = 30
ROUNDS, DIRECTIONS, DAMPING = 3, 25, 0.01
NEIGHBOURS = (3, 8)
_QUANTILES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)


def looks(pictures: Array) -> Array:
    """(n, 218): a tiny copy of each picture, with its exposure, contrast and colours."""
    small = [
        Image.fromarray(p.pixels).resize((16, 16), Image.Resampling.BILINEAR) for p in pictures
    ]
    logs, n = np.log(np.array(small, np.float32) + 4), len(pictures)
    means = logs.mean((1, 2))
    centred, light = logs - means[:, None, None], means.mean(1, keepdims=True)
    contrast = centred.reshape(n, -1).std(1, keepdims=True) + 1e-3
    tiny = centred.reshape(n, 8, 2, 8, 2, 3).mean((2, 4)).reshape(n, -1) / contrast
    opposed = logs.reshape(n, -1, 3) @ np.array([[1 / 6] * 3, [3, -3, 0], [0, -3, 3]]).T
    ranks = (255 * np.array(_QUANTILES)).astype(int)
    spread = np.sort(opposed, axis=1)[:, ranks].reshape(n, -1)
    parts = [part / part.shape[1] ** 0.5 for part in (tiny, spread)]
    return np.hstack([*parts, 0.3 * light, 6 * (means - light), 0.5 * np.log(contrast)])


def recover_tracks(X: Array, labels: Array) -> Array:
    """A track number for each row of `looks`. Each class must consist of whole tracks."""
    from scipy.linalg import eigh

    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    classes = [X[rows] - X[rows].mean(0) for rows in members]
    total, mapping = sum(x.T @ x for x in classes), np.eye(X.shape[1])
    for _ in range(ROUNDS):
        within = np.zeros((X.shape[1], X.shape[1]))
        for x in classes:
            order = np.argsort(_squared_distances(x @ mapping), axis=1)
            for steps in (x - x[order[:, min(k, len(x) - 1)]] for k in NEIGHBOURS):
                within += steps.T @ steps
        within += (DAMPING * within.diagonal().mean() + 1e-9) * np.eye(len(within))
        mapping = eigh(total, within)[1][:, -DIRECTIONS:]
    tracks, taken = np.empty(len(X), int), 0
    for rows, x in zip(members, classes, strict=True):
        count = max(round(len(rows) / FRAMES), 1)
        tracks[rows] = taken + (_equal_clusters(x @ mapping, count) if count > 1 else 0)
        taken += count
    return tracks


def _squared_distances(x: Array) -> Array:
    lengths = np.vecdot(x, x)
    return (lengths[:, None] + lengths - 2 * x @ x.T).clip(min=0)


def _equal_clusters(x: Array, count: int) -> Array:
    """Spectral clusters, which follow a track as it grows, made equal by an assignment."""
    from scipy.cluster.hierarchy import cut_tree, ward
    from scipy.linalg import eigh
    from scipy.optimize import linear_sum_assignment

    distances, n = _squared_distances(x), len(x)
    reach = np.sqrt(np.sort(distances, axis=1)[:, NEIGHBOURS[0]]) + 1e-9
    ties = np.exp(-(3 * distances / np.outer(reach, reach)).clip(max=60)) * (1 - np.eye(n))
    scale = ties.sum(1) ** -0.5
    places = eigh(ties * np.outer(scale, scale), subset_by_index=(n - count, n - 1))[1]
    places /= np.linalg.norm(places, axis=1, keepdims=True) + 1e-12
    clusters, size = cut_tree(ward(places), count)[:, 0], -(-n // count)
    for _ in range(2):
        centres = np.array([places[clusters == k].mean(0) for k in np.unique(clusters)])
        clusters = linear_sum_assignment(-(places @ centres.T).repeat(size, axis=1))[1] // size
    return clusters
