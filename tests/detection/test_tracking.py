from collections import Counter

import numpy as np
import pytest

from elmsign.detection.detector import Found
from elmsign.detection.tracking import Tracker

# Metres to the right, down and ahead, and the class: twins, two on one pole, and one further on.
SIGNS = np.array([(-4, -1, 45, 0), (4, -1, 45, 0), (4, -1.7, 45, 1), (4, -1, 75, 0)])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("rate", "speed"), [(30, 14), (5, 14), (10, 28)])
def test_each_sign_along_a_road_is_one_track_despite_gaps_and_wrong_names(rate, speed, seed):
    rng, tracker, pairs = np.random.default_rng(seed), Tracker(), Counter()
    for time in np.arange(0, 70 / speed, 1 / rate):
        scale = 1200 / (SIGNS[:, 2:3] - speed * time).clip(0.1)
        centres = SIGNS[:, :2] * scale + [640, 360] + rng.normal(0, 1, 2)
        halves = 0.3 * scale * rng.normal(1, 0.03, (4, 1))
        corners = np.rint(np.hstack([centres - halves, centres + halves - 1]))
        inside = (corners.min(1) >= 0) & (corners[:, 2] < 1280) & (halves[:, 0] > 8)
        shown = rng.permutation(np.flatnonzero(inside & (rng.random(4) < 0.9)))
        labels = np.where(rng.random(4) < 0.1, 5, SIGNS[:, 3]).astype(int)
        found = Found(corners, labels, np.ones(4)).only(shown)
        pairs.update(zip(shown, tracker(found, time, (720, 1280)), strict=True))
    usual = [pair for pair, _ in pairs.most_common(len(SIGNS))]
    assert len({track for _, track in pairs}) == len(SIGNS)
    assert len(dict(usual)) == len(set(dict(usual).values())) == len(SIGNS)
    # On one pole, a first and lone sighting may go to the other sign.
    assert pairs.total() - sum(map(pairs.get, usual)) <= 1
