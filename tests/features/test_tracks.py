import numpy as np
from PIL import Image
from scipy.stats.contingency import crosstab

from elmsign.arrays import Picture
from elmsign.features.tracks import FRAMES, looks, recover_tracks


def test_shuffled_frames_find_their_tracks():
    rng, pictures = np.random.default_rng(0), []
    for _ in range(12):
        scene = Image.fromarray(rng.integers(30, 200, (6, 6, 3), np.uint8)).resize((60, 60))
        for frame in range(FRAMES):
            x, y = rng.uniform(0, 6, 2)
            seen = np.asarray(scene.resize((25 + 2 * frame,) * 2, box=(x, y, x + 54, y + 54)))
            pictures.append(Picture((seen * rng.uniform(0.7, 1.2)).clip(0, 255).astype(np.uint8)))
    order = rng.permutation(len(pictures))
    true, labels = order // FRAMES, np.digitize(order // FRAMES, [1, 5])
    table = crosstab(recover_tracks(looks(np.array(pictures)[order]), labels), true).count
    assert table.shape == (12, 12) and table.max(axis=1).sum() > 0.95 * len(order)


def test_blank_pictures_are_still_dealt_out():
    blank = np.array([Picture(np.zeros((20, 20, 3), np.uint8))] * 61)
    assert set(recover_tracks(looks(blank), np.zeros(61, int))) == {0, 1}
