"""A generated data set for demos and tests. Its results say nothing about traffic signs."""

import hashlib

import numpy as np

from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Dataset, Rows, Schema

CLASSES, WIDTH, TRACKS, FRAMES, TEST_ROWS = 10, 12, 60, 6, 1000
_CLUSTERS, _TRACK_SPREAD, _FRAME_SPREAD = 4, 0.55, 0.25


def open_synthetic() -> Dataset:
    """Clusters of tracks, and tracks of near copies, like the frames of one sign."""
    # Unlike Generator, RandomState promises the same numbers in every NumPy release.
    random = np.random.RandomState(0)
    half = random.standard_normal((CLASSES, _CLUSTERS // 2, WIDTH))
    # Every class is symmetric about the origin, so no linear rule separates them.
    centres = np.concatenate([half, -half], axis=1)

    def draw(tracks: int, frames: int) -> np.ndarray:
        """(classes, tracks, frames, width)"""
        signs = centres[:, np.arange(tracks) % _CLUSTERS]
        signs = signs + _TRACK_SPREAD * random.standard_normal(signs.shape)
        noise = _FRAME_SPREAD * random.standard_normal((CLASSES, tracks, frames, WIDTH))
        return (signs[:, :, None] + noise).astype("<f4").reshape(-1, WIDTH)

    values, test_values = draw(TRACKS, FRAMES), draw(TEST_ROWS // CLASSES, 1)
    index = np.arange(len(values))
    labels, tracks, frames = np.unravel_index(index, (CLASSES, TRACKS, FRAMES))
    names = [f"{c:05}_{t:05}_{f:05}" for c, t, f in np.ndindex(CLASSES, TRACKS, FRAMES)]
    classes = Classes(tuple(range(CLASSES)), tuple(f"class {number}" for number in range(CLASSES)))
    schema = Schema("table", classes, tuple(f"x{number}" for number in range(WIDTH)))
    train = Rows(schema, values, index, np.array(names), labels, labels * TRACKS + tracks, frames)

    def test() -> Rows:
        numbers = np.arange(TEST_ROWS)
        names = np.array([f"{number:05}" for number in range(TEST_ROWS)])
        return Rows(schema, test_values, numbers, names, numbers // (TEST_ROWS // CLASSES), numbers)

    digest = hashlib.sha256(values.tobytes() + test_values.tobytes()).hexdigest()
    return Dataset("synthetic", "synthetic", train, test, {"synthetic": digest})
