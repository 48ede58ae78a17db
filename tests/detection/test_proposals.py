import numpy as np
import pytest
from drawn_scenes import draw_scene
from PIL import Image

from elmsign.detection import cells, proposals
from elmsign.detection.boxes import jaccard, moved, moves_to, nested, suppress
from elmsign.detection.detector import cut_out
from elmsign.detection.proposals import WIDTH, Proposer, pyramid, windows_of
from elmsign.features.jitter import no_warps


def plain_answers(plane, directions):
    padded = np.pad(plane, 1, "edge")
    dx, dy = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    angles = 2 * np.pi * np.arange(directions)[:, None, None] / directions
    return np.hypot(dx, dy) * np.maximum(np.cos(np.arctan2(dy, dx) - angles) - 0.3, 0)


@pytest.mark.parametrize(("height", "width", "side"), [(150, 171, 4.3), (41, 20, 6.8)])
def test_cells_agree_with_a_plain_version(height, width, side):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))
    h, w = height // 2, width // 2
    even = image.crop((0, 0, 2 * w, 2 * h))
    r, g, b = np.log(np.moveaxis(np.asarray(even.reduce(2), float), 2, 0) + 6)
    grey = plain_answers(np.log(np.asarray(even.convert("L"), float) + 6), 8)
    colour = np.concatenate([plain_answers(r - g, 4), plain_answers(b - (r + g) / 2, 4)])
    found = cells.octave(image).cells(side)

    def shares(count, places):
        centres = (np.arange(count)[:, None] - 0.5) * side
        return np.maximum(1 - abs(2 * np.arange(places) + 1 - centres) / side, 0) * 2 / side

    down, across = shares(len(found), h), shares(found.shape[2], w)
    assert np.allclose(down.sum(0), 2 / side) and np.allclose(across.sum(0), 2 / side)
    parts = []
    for answers, floor in (grey.reshape(8, h, 2, w, 2).mean((2, 4)), 0.16), (colour, 0.08):
        pooled = down @ answers @ across.T
        parts.append(pooled / np.sqrt((pooled**2).sum(0) + (floor / side) ** 2))
    np.testing.assert_allclose(found, np.concatenate(parts).swapaxes(0, 1), atol=1e-5)


def test_the_scan_is_each_windows_product_with_the_templates():
    rng, scene = np.random.default_rng(0), pyramid(draw_scene(0).read())
    proposer = Proposer(*(rng.normal(size=s).astype(np.float32) for s in ((WIDTH, 3), 3)))
    places = scene.random_places(300, rng)
    plain = (scene.windows(places).astype(float) @ proposer.beta + proposer.bias).max(1)
    scores = [proposer.scores(level) for level in scene.levels]
    np.testing.assert_allclose([scores[k][y, x] for k, x, y in places], plain, atol=1e-4)


def test_a_cropped_sign_gives_the_window_that_the_scan_sees():
    scene = draw_scene(1)
    levels, near = pyramid(scene.read()), []
    for k, level in enumerate(levels.levels):
        near += [(k, x, y) for y in range(len(level) - 5) for x in range(level.shape[2] - 5)]
    places = np.array(near)[jaccard(levels.boxes(np.array(near)), scene.boxes + 0.0).argmax(0)]
    cropped = windows_of(cut_out(scene.read(), levels.boxes(places), 1), no_warps(3))
    for a, b in zip(cropped, levels.windows(places), strict=True):
        assert np.corrcoef(a, b)[0, 1] > 0.93


def test_every_size_from_the_smallest_sign_to_the_whole_picture_has_a_level():
    signs = pyramid(np.zeros((333, 517, 3), np.uint8)).sides * proposals.SIGN
    assert signs[0] < 19 and signs[-1] > 333 / 1.27 and (signs[1:] / signs[:-1] < 1.27).all()


def test_boxes():
    boxes = np.array([[0.0, 0, 10, 10], [2, 2, 6, 6], [5, 0, 15, 20], [30, 30, 31, 31]])
    np.testing.assert_allclose(jaccard(boxes[:1], boxes), [[1, 0.16, 0.2, 0]])
    np.testing.assert_allclose(moved(boxes, moves_to(boxes[::-1], boxes)), boxes[::-1], atol=1e-12)
    assert suppress(nested(boxes) > 0.5, np.array([3, 2, 1, 4])).tolist() == [3, 0, 2]
