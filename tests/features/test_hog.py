import zipfile

import numpy as np
import pytest
from drawn_signs import batch, textures, warp
from PIL import Image

from elmsign.arrays import Picture
from elmsign.datasets import open_dataset
from elmsign.features import fit_extractor
from elmsign.features.crops import crop_whole
from elmsign.features.hog import HOGS
from elmsign.fit.fitting import regress


def plain_hog(image, cell, bins, signed):
    """Pixel by pixel, in float64."""
    roots = np.pad(16 * np.sqrt(image.astype(float)), [(0, 0), (1, 1), (1, 1)], "edge")
    votes = np.zeros((40, 40, bins))
    for y, x in np.ndindex(40, 40):
        across = roots[:, y + 1, x + 2] - roots[:, y + 1, x]
        down = roots[:, y + 2, x + 1] - roots[:, y, x + 1]
        dx, dy = max(zip(across, down, strict=True), key=lambda pair: np.hypot(*pair))
        lower, rest = divmod(np.arctan2(dy, dx) / (np.pi * (1 + signed)) * bins - 0.5, 1)
        votes[y, x, int(lower) % bins] += (1 - rest) * np.hypot(dx, dy)
        votes[y, x, int(lower + 1) % bins] += rest * np.hypot(dx, dy)
    y, x = np.mgrid[: 2 * cell, : 2 * cell] + 0.5
    window = np.exp(-((y - cell) ** 2 + (x - cell) ** 2) / (2 * (cell / 2) ** 2))
    blocks = []
    for row, column in np.ndindex(40 // cell - 1, 40 // cell - 1):
        inside = votes[row * cell : (row + 2) * cell, column * cell : (column + 2) * cell]
        block = []
        for i, j in np.ndindex(2, 2):
            share = (1 - abs(y / cell - i - 0.5)).clip(0) * (1 - abs(x / cell - j - 0.5)).clip(0)
            block.extend(np.einsum("yx,yxb->b", share * window, inside))
        clipped = np.minimum(block / (np.linalg.norm(block) + 1), 0.2)
        blocks.extend(clipped / (np.linalg.norm(clipped) + 1e-3))
    return np.array(blocks)


@pytest.mark.parametrize(
    ("name", "layout", "width"),
    [("hog1", (5, 8, False), 1568), ("hog2", (5, 8, True), 1568), ("hog3", (4, 9, False), 2916)],
)
def test_hog_follows_its_definition(name, layout, width):
    crops = crop_whole(textures(2), warp().repeat(2, 0), 40)
    found = HOGS[name](crops)
    assert found.shape == (2, width)
    np.testing.assert_allclose(found[1], plain_hog(crops[1], *layout), atol=1e-4)


def test_hog_takes_the_whole_picture_whatever_its_box():
    boxed = textures(1)[0]
    X = fit_extractor("hog1", "", batch(), 0, regress)(batch(boxed, Picture(boxed.pixels)))
    np.testing.assert_array_equal(X[0], X[1])


@pytest.mark.real_data
def test_hog_agrees_with_the_recomputed_files(real_data_dir):
    if open_dataset("gtsrb-hog", data_dir=real_data_dir).origin == "official":
        pytest.skip("the official files come from another program")
    names = [f"{label:05d}/00001_{label % 29:05d}" for label in range(0, 43, 3)]
    with zipfile.ZipFile(real_data_dir / "GTSRB_Final_Training_Images.zip") as archive:
        files = [archive.open(f"GTSRB/Final_Training/Images/{name}.ppm") for name in names]
        pictures = batch(*(Picture(np.asarray(Image.open(file))) for file in files))
    with zipfile.ZipFile(real_data_dir / "GTSRB_Final_Training_HOG.zip") as archive:
        for number in 1, 2, 3:
            folder = f"GTSRB/Final_Training/HOG/HOG_0{number}"
            stored = [np.loadtxt(archive.open(f"{folder}/{name}.txt")) for name in names]
            found = fit_extractor(f"hog{number}", "", pictures, 0, regress)(pictures)
            assert np.abs(found - stored).mean() < 1e-3
