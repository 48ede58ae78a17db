import numpy as np
import pytest
from drawn_scenes import draw_scene
from PIL import Image

from elmsign.detection import cells
from elmsign.detection.boxes import (
    around,
    centres,
    jaccard,
    moved,
    moves_to,
    nested,
    sides,
    suppress,
)
from elmsign.detection.detector import cut_out
from elmsign.detection.proposals import SQUARE, WINDOWS, Templates, pyramid, windows_of
from elmsign.engines import native
from elmsign.features.jitter import no_warps
from elmsign.machine import using_threads


@pytest.fixture(params=native.available())
def path(request, monkeypatch):
    monkeypatch.setenv("ELMSIGN_KERNEL", request.param)


def plain_answers(plane, directions):
    padded = np.pad(plane, 1, "edge")
    dx, dy = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    angles = 2 * np.pi * np.arange(directions)[:, None, None] / directions
    return np.hypot(dx, dy) * np.maximum(np.cos(np.arctan2(dy, dx) - angles) - 0.3, 0)


@pytest.mark.parametrize(("height", "width", "side"), [(250, 171, 4.3), (41, 20, 6.8), (2, 3, 4)])
def test_cells_agree_with_a_plain_version(path, height, width, side):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))
    h, w = height // 2, width // 2
    even = image.crop((0, 0, 2 * w, 2 * h))
    r, g, b = np.log(np.moveaxis(np.asarray(even.reduce(2), float), 2, 0) + 6)
    grey = plain_answers(np.log(np.asarray(even.convert("L"), float) + 6), 8)
    colour = np.concatenate([plain_answers(r - g, 4), plain_answers(b - (r + g) / 2, 4)])
    with using_threads(3):
        (_, found), half = cells.octave(np.asarray(image), [5.4, side])
    assert np.array_equal(half, even.reduce(2))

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


@pytest.mark.parametrize(("window", "count"), [(SQUARE, 8), (WINDOWS[3], 3), (WINDOWS[-1], 5)])
def test_the_scan_is_each_windows_product_with_the_templates(path, window, count):
    rng, scene = np.random.default_rng(0), pyramid(draw_scene(0).read(), [window])
    beta, bias = (rng.normal(size=s).astype(np.float32) for s in ((window.width, count), count))
    templates = Templates(beta.reshape(window.high, -1, window.wide, count), bias)
    places = scene.random_places(window, 300, rng)
    plain = (scene.windows(places, window).astype(float) @ beta + bias).max(1)
    scores = [templates.scores(level) for level in scene.levels]
    np.testing.assert_allclose([scores[k][y, x] for k, x, y, *_ in places], plain, atol=1e-4)


@pytest.mark.parametrize("window", WINDOWS[:5])
def test_a_cropped_sign_gives_the_window_that_the_scan_sees(window):
    scene = draw_scene(1)
    levels = pyramid(scene.read())
    near = levels.random_places(window, 20_000, np.random.default_rng(0))
    places = near[jaccard(levels.boxes(near), scene.boxes + 0.0).argmax(0)]
    boxes = levels.boxes(places)
    squares = around(centres(boxes), sides(boxes).max(1, keepdims=True))
    cropped = windows_of(cut_out(scene.read(), squares, 1), no_warps(3), window)
    for a, b in zip(cropped, levels.windows(places, window), strict=True):
        assert np.corrcoef(a, b)[0, 1] > 0.9


def test_every_size_from_the_smallest_sign_to_the_whole_picture_has_a_level():
    signs = pyramid(np.zeros((333, 517, 3), np.uint8)).sides * SQUARE.sign[0]
    assert signs[0] < 19 and signs[-1] > 333 / 1.27 and (signs[1:] / signs[:-1] < 1.27).all()


def test_boxes():
    boxes = np.array([[0.0, 0, 10, 10], [2, 2, 6, 6], [5, 0, 15, 20], [30, 30, 31, 31]])
    np.testing.assert_allclose(jaccard(boxes[:1], boxes), [[1, 0.16, 0.2, 0]])
    np.testing.assert_allclose(moved(boxes, moves_to(boxes[::-1], boxes)), boxes[::-1], atol=1e-12)
    assert suppress(nested(boxes) > 0.5, np.array([3, 2, 1, 4])).tolist() == [3, 0, 2]
