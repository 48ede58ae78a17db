from fractions import Fraction

import numpy as np
import pytest

from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.scenes import Scene
from elmsign.detection.detector import Found
from elmsign.scoring.boxes import FALSE_ALARM, HIT, REPEAT, BoxScores

CATEGORIES = {
    "prohibitory": {0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 15, 16},
    "danger": {11, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31},
    "mandatory": {33, 34, 35, 36, 37, 38, 39, 40},
    "other": {6, 12, 13, 14, 17, 32, 41, 42},
}


def scores_of(signs, boxes):
    """For each scene, signs as (x1, y1, x2, y2, class), and boxes with a probability too."""
    true = [np.reshape(some, (-1, 5)).astype(int) for some in signs]
    given = [np.reshape(some, (-1, 6)) for some in boxes]
    return BoxScores(
        [Scene("", t[:, :4], t[:, 4], None) for t in true],
        [Found(g[:, :4], g[:, 4].astype(int), g[:, 5]) for g in given],
        GTSRB,
    )


def overlap(*boxes):
    a, b = ({(x, y) for x in range(c[0], c[2] + 1) for y in range(c[1], c[3] + 1)} for c in boxes)
    return Fraction(len(a & b), len(a | b))


def plain_area(signs, boxes, ids):
    """Counts pixels, and the signs and false alarms at every threshold, in exact fractions."""
    total, claims = sum(sign[4] in ids for some in signs for sign in some), []
    for scene, some in enumerate(boxes):
        for box in (box for box in some if box[4] in ids):
            near = [(overlap(box, s), -k) for k, s in enumerate(signs[scene]) if s[4] in ids]
            most, sign = max(near, default=(0, 0))
            claims.append((box[5], (scene, sign) if most > Fraction(3, 5) else None))
    area = before = 0
    for threshold in sorted({p for p, _ in claims}, reverse=True):
        made = [sign for p, sign in claims if p >= threshold]
        found = len(set(made) - {None})
        if found > before:
            area += Fraction(found - before, total) * Fraction(found, found + made.count(None))
        before = found
    return float(area) if total else None


@pytest.mark.parametrize("seed", range(40))
def test_the_scorer_agrees_with_a_plain_one_on_ties_and_repeated_hits(seed):
    rng, signs, boxes = np.random.default_rng(seed), [], []

    def box():
        x, y, width, height = rng.integers([0, 0, 4, 4], [8, 8, 9, 9]).tolist()
        return [x, y, x + width, y + height, int(rng.integers(43))]

    for _ in range(6):
        signs.append(true := [box() for _ in range(rng.integers(5))])
        given = [box() for _ in range(rng.integers(4))]
        for sign in true:
            for _ in range(rng.integers(4)):
                label = sign[4] if rng.random() < 0.7 else int(rng.integers(43))
                given.append([*(sign[:4] + rng.integers(-1, 2, 4)).tolist(), label])
        boxes.append([[*given[k], rng.integers(1, 6) / 5] for k in rng.permutation(len(given))])
    scores = scores_of(signs, boxes)
    plain = {name: plain_area(signs, boxes, ids) for name, ids in CATEGORIES.items()}
    plain = {name: area for name, area in plain.items() if area is not None}
    assert {name: curve.area for name, curve in scores.curves.items()} == pytest.approx(plain)
    main = [area for name, area in plain.items() if name != "other"]
    assert scores.mean_average_precision == pytest.approx(np.mean(main))


def test_a_worked_example():
    signs = [[0, 0, 9, 9, 1], [20, 0, 29, 9, 2], [40, 0, 49, 9, 33]]
    boxes = [
        [0, 0, 9, 5, 1, 0.9],  # an overlap of exactly 0.6
        [0, 0, 9, 6, 4, 0.8],  # the right category under the wrong name
        [0, 0, 9, 9, 1, 0.7],
        [20, 0, 29, 9, 2, 0.6],
        [40, 0, 49, 9, 18, 0.5],  # the wrong category
    ]
    scores = scores_of([signs], [boxes])
    assert scores.matches[0].outcomes.tolist() == [FALSE_ALARM, HIT, REPEAT, HIT, FALSE_ALARM]
    assert scores.curves["prohibitory"].area == pytest.approx((1 / 2 + 2 / 3) / 2)
    assert scores.mean_average_precision == pytest.approx(7 / 24)
    assert scores.named_right == pytest.approx(1 / 3)
