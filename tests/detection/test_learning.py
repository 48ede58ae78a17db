import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from drawn_scenes import CLASSES, draw_scene, few_nodes
from PIL import Image

from elmsign.datasets.scenes import Scene
from elmsign.detection import examples
from elmsign.detection.boxes import edges, jaccard
from elmsign.detection.learning import Material, learn
from elmsign.detection.regressions import Contest
from elmsign.detection.stored import load_detector, save_detector
from elmsign.machine import using_threads
from elmsign.scoring.boxes import FALSE_ALARM, HIT, BoxScores

FROZEN = Path(__file__).with_name("frozen")


def learned(scenes, seed=0, threads=None):
    with few_nodes(), using_threads(threads):
        return learn(Material(scenes, CLASSES, "synthetic"), 0.01, seed).detector


@pytest.fixture(scope="module")
def detector():
    return learned([draw_scene(seed) for seed in range(16)])


def test_it_finds_and_names_new_signs_and_little_else(detector):
    scenes = [draw_scene(100 + k, k % 4) for k in range(20)]
    scores = BoxScores(scenes, [detector(scene.read(), 0.5) for scene in scenes], CLASSES)
    assert scores.count(HIT) >= 29 and scores.count(FALSE_ALARM) <= 2


def test_the_boxes_of_a_phones_photo_are_in_its_full_size(detector):
    scene, photo = draw_scene(200), np.full((3000, 4000, 3), 100, np.uint8)
    photo[1700:2852, 1900:3948] = Image.fromarray(scene.read()).resize((2048, 1152))
    true, found = 8 * edges(scene.boxes) + [1900, 1700] * 2, detector(photo, 0.5)
    overlaps = jaccard(true, edges(found.corners))
    assert overlaps.max(1).min() > 0.7
    assert found.labels[overlaps.argmax(1)].tolist() == scene.labels.tolist()


@pytest.mark.parametrize("shape", [(1, 1), (18, 900), (19, 19), (20, 21), (900, 22), (37, 39)])
def test_boxes_stay_inside_pictures_of_any_shape(detector, shape):
    for pixels in np.random.default_rng(0).integers(0, 256, (*shape, 3)), np.zeros((*shape, 3)):
        corners = detector(pixels.astype(np.uint8), 0).corners
        assert (corners >= 0).all() and (corners[:, 2:] < shape[::-1]).all()
        assert (corners[:, 2:] >= corners[:, :2]).all()
    assert len(detector(np.zeros((*shape, 3), np.uint8), 0.5).labels) == 0


def test_the_seed_decides_and_the_threads_do_not():
    scenes = [draw_scene(seed) for seed in range(3)]
    prints = [save_detector(learned(scenes, *how), Path("d")) for how in ((0, 1), (0, 3), (1, 1))]
    assert prints[0] == prints[1] != prints[2]


def test_one_sign_beside_a_scene_too_small_to_search_is_enough_to_train():
    empty = replace(draw_scene(0, 0), read=lambda: np.zeros((5, 5, 3), np.uint8))
    scene = draw_scene(1, 1)
    found = learned([empty, scene])(scene.read(), 0.5)
    assert jaccard(edges(found.corners[:1]), edges(scene.boxes)) > 0.6


def test_rounds_give_the_ridge_regression_on_all_rows():
    rng, contest = np.random.default_rng(0), Contest(24, 2)
    H, labels = rng.integers(0, 64, (300, 24)) / 63, rng.integers(0, 3, 300)
    contest.add(H[labels < 2], labels[labels < 2])
    contest.shares(0.5)
    contest.add(H[labels == 2])
    X, T = H - H.mean(0), np.eye(3)[labels]
    shares = X @ np.linalg.solve(X.T @ X + 2 * np.eye(24), X.T @ T) + T.mean(0)
    np.testing.assert_allclose(contest.shares(0.5)(H), shares, atol=1e-4)


def test_a_stored_detector_of_version_1_gives_the_boxes_that_it_gave():
    then = json.loads((FROZEN / "1.json").read_text())
    found = load_detector(FROZEN / "1.npz", then["fingerprint"])(draw_scene(300).read(), 0.5)
    assert found.labels.tolist() == then["labels"]
    np.testing.assert_allclose(found.corners, then["corners"], atol=1)
    np.testing.assert_allclose(found.probabilities, then["probabilities"], atol=0.01)


def test_the_signs_that_are_kept_of_many_fit_a_bound_and_rare_ones_all_stay(monkeypatch):
    monkeypatch.setattr(examples, "FEW_SIGNS", 10)
    monkeypatch.setattr(examples, "MOST_SIGNS", 70)
    pixels, boxes = np.zeros((400, 400, 3), np.uint8), np.tile([140, 140, 259, 259], (100, 1))
    signs = examples.gather([Scene("a", boxes, np.arange(100) // 95, lambda: pixels)], 1)
    assert np.bincount(signs.labels).tolist() == [65, 5]
    assert sum(picture.pixels.nbytes for picture in signs.pictures) < 10 * (2.6 * 128) ** 2 * 3


def test_scenes_with_small_signs_are_enlarged():
    def halved(scene):
        pixels = np.asarray(Image.fromarray(scene.read()).reduce(2))
        return replace(scene, boxes=scene.boxes // 2, read=lambda: pixels)

    detector, scene = learned([halved(draw_scene(k)) for k in range(6)]), halved(draw_scene(106))
    assert detector.zoom > 1 and (scene.boxes[:, 2] - scene.boxes[:, 0]).min() < 14
    assert (
        jaccard(edges(scene.boxes), edges(detector(scene.read(), 0.5).corners)).max(1).min() > 0.6
    )
