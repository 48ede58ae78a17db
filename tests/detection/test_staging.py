from dataclasses import replace

import numpy as np
import pytest
from drawn_scenes import draw_scene
from PIL import Image

from elmsign.arrays import Picture
from elmsign.datasets.gtsrb import GTSRB
from elmsign.detection import cutouts
from elmsign.detection.boxes import edges, jaccard, sides, slants
from elmsign.detection.staging import LEAST_WIDTH, NO_SIGN, Crops, near_misses, staged
from elmsign.features import drawings


@pytest.mark.parametrize(
    ("family", "turn", "outline"),
    [
        ("ring", 0, 0),
        ("triangle", 0, 1),
        ("triangle", 180, 2),
        ("blue square", 45, 3),
        ("blue square", 0, 4),
    ],
)
def test_the_outline_of_a_class_is_found_from_five_crops(family, turn, outline):
    rng, pictures = np.random.default_rng(0), []
    for _ in range(5):
        sign = drawings.nameless(family, rng).rotate(turn, expand=True).resize((48, 48))
        ground = Image.fromarray(rng.integers(60, 160, (6, 6, 3), np.uint8)).resize((60, 60))
        ground.paste(sign, (6, 6), sign)
        pictures.append(Picture(np.asarray(ground), (6, 6, 53, 53)))
    assert cutouts.outline_of(np.array(pictures)) == outline


def test_staged_signs_come_in_many_shapes_and_their_boxes_fit():
    red = Crops("", None, 200, lambda _: [Image.new("RGBA", (56, 56), "red")])
    signs = staged([red], [draw_scene(0, 0)], 7, np.random.default_rng(0))
    assert set(signs.labels) == {7} and sides(signs.boxes).min() >= LEAST_WIDTH
    assert 0.1 < (slants(signs.boxes) < np.log(0.7)).mean() < 0.4
    inside, outside = [], []
    for picture, (x1, y1, x2, y2) in zip(signs.pictures, signs.boxes, strict=True):
        redness = picture.pixels @ [1, -0.5, -0.5]
        inside.append(redness[y1:y2, x1:x2].mean())
        outside.append(redness[y1:y2, [x1 - 2, x2 + 1]].mean())
    assert np.mean(inside) > 70 and abs(np.mean(outside)) < 12


def test_drawn_limits_follow_gtsrbs_classes():
    classes, crops = cutouts.with_drawn(GTSRB)
    assert classes.ids == tuple(range(50)) and classes.names[:43] == GTSRB.names
    limits = [f"speed limit {n}" for n in (10, 40, 90, 110, 130)]
    assert classes.names[43:] == (*limits, "no parking", "no stopping")
    german = {0, 1, 2, 3, 4, 5, 7, 8, 13, 14, 15, 17}
    assert {c.label for c in crops} == {*german, *range(43, 50), None, NO_SIGN}
    for one in crops:
        few = replace(one, count=20)
        assert len(staged([few], [draw_scene(0, 0)], 50, np.random.default_rng(0)).labels) == 20


def test_near_misses_lie_beside_staged_signs_only():
    rng, red = np.random.default_rng(0), Image.new("RGBA", (56, 56), "red")
    signs = staged([Crops("", 0, 100, lambda _: [red])], [draw_scene(0, 0)], 1, rng)
    true = {id(p.pixels): box for p, box in zip(signs.pictures, signs.boxes, strict=True)}
    misses = near_misses(signs, rng)
    overlaps = [jaccard(true[id(p.pixels)][None], edges(np.array(p.box))) for p in misses]
    assert len(misses) > 100 and np.min(overlaps) > 0 and np.max(overlaps) < 0.3
    assert not len(near_misses(replace(signs, scenes=np.zeros(100, int)), rng))
