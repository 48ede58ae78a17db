"""Traffic-sign recognition with an extreme learning machine, whole and in one file.

    python examples/minimal.py FOLDER

FOLDER holds GTSRB_Final_Training_Images.zip, GTSRB_Final_Test_Images.zip and
GTSRB_Final_Test_GT.zip. The last line printed is the test accuracy in %.

Two fixed layers of receptive fields turn each picture into a row of H. The only weights that
see a label are beta, and they come from one solve: beta = (HᵀH + I/C)⁻¹ HᵀT.
"""

import csv
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import numpy as np
import scipy.linalg
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray as Array
from PIL import Image, ImageFilter

Sign = tuple[Image.Image, tuple[int, int, int, int]]  # a picture, and the box of its sign
Layer = Callable[[Array], Array]

CLASSES = 43
SIDE = 32  # the side of a crop, in pixels
ZOOM = 0.89  # the share of the sign's box that a crop shows
FRAME_STEP = 3  # the 30 frames of one sign are near copies, so every third will do
PATCHES = 20_000  # how many patches a layer's filters are made from
CHUNK = 512  # how many rows of H exist at a time
C = 0.3  # the larger, the weaker the penalty on beta

rng = np.random.default_rng(0)


def read_signs(images_zip: Path, labels_zip: Path, frame_step: int = 1) -> tuple[list[Sign], Array]:
    """Each listed picture in grey with its sign's box, and their labels."""
    signs, labels = [], []
    with zipfile.ZipFile(images_zip) as images, zipfile.ZipFile(labels_zip) as sheets:
        for sheet in sorted(name for name in sheets.namelist() if name.endswith(".csv")):
            # A training sheet lies beside its pictures, and the test sheet in a zip of its own.
            beside = images_zip == labels_zip
            folder = PurePosixPath(sheet).parent if beside else "GTSRB/Final_Test/Images"
            rows = csv.DictReader(sheets.read(sheet).decode().splitlines(), delimiter=";")
            for row in list(rows)[::frame_step]:
                with images.open(f"{folder}/{row['Filename']}") as file:
                    picture = Image.open(file).convert("L")
                x1, y1, x2, y2 = (int(row[f"Roi.{edge}"]) for edge in ("X1", "Y1", "X2", "Y2"))
                signs.append((picture, (x1, y1, x2 + 1, y2 + 1)))
                labels.append(int(row["ClassId"]))
    return signs, np.array(labels)


def crop(sign: Sign, jitter: bool = False) -> Array:
    """The middle of a sign, as (SIDE, SIDE, 1) values that no longer depend on the light."""
    picture, (left, top, right, bottom) = sign
    size = np.array([right - left, bottom - top], float)
    centre = np.array([left + right, top + bottom]) / 2
    if jitter:  # the same sign, as another photo might have shown it
        picture = picture.rotate(rng.uniform(-10, 10), Image.Resampling.BILINEAR)
        blur = max(0, rng.uniform(-0.03, 0.04))
        picture = picture.filter(ImageFilter.GaussianBlur(blur * (right - left)))
        centre += size * rng.uniform(-0.07, 0.07, 2)
        size *= rng.uniform(0.88, 1.12) * rng.uniform(0.94, 1.06, 2)
    corners = np.array([centre - ZOOM * size / 2, centre + ZOOM * size / 2]).clip(0, picture.size)
    square = picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC, tuple(corners.flat))
    # In a logarithm, brighter light is a constant added, which the mean then takes away.
    values = np.log(4 + np.asarray(square, np.float32))
    return ((values - values.mean()) / (values.std() + 1e-3))[..., None]


def patches_of(maps: Array, patch: int) -> Array:
    """Every small square of each map, at equal contrast: (maps, rows, columns, values)."""
    windows = sliding_window_view(maps, (patch, patch), axis=(1, 2))
    patches = windows.reshape(*windows.shape[:3], -1)
    patches = patches - patches.mean(-1, keepdims=True)
    variance = np.vecdot(patches, patches) / patches.shape[-1]
    return patches / np.sqrt(variance + 1e-3)[..., None]


def unit(rows: Array) -> Array:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


def draw_filters(patches: Array, count: int, rounds: int) -> tuple[Array, Array]:
    """W and b of `count` nodes, each of which answers to one kind of training patch."""
    patches = patches.reshape(-1, patches.shape[-1])
    patches = patches[rng.integers(len(patches), size=PATCHES)]
    mean = patches.mean(0)
    # Whitening weighs the 48 strongest directions alike, so that fine detail counts too.
    strengths, directions = np.linalg.eigh(np.cov(patches.T))
    whitening = (directions / np.sqrt(strengths + 1))[:, -48:]
    white = (patches - mean) @ whitening
    filters = unit(white[:count])
    for _ in range(rounds):  # k-means moves each filter to the patches that it suits best
        responses = white @ filters.T
        responses *= responses == responses.max(1, keepdims=True)
        filters = unit(filters + responses.T @ white)
    W = whitening @ filters.T / (white @ filters.T).std()
    return W.astype(np.float32), (-mean @ W).astype(np.float32)


def pooling(side: int, grid: int) -> Array:
    """(grid, side) Gaussian weights that average the places along one axis into cells."""
    places = (np.arange(side) + 0.5) * grid / side
    distance = np.abs(places - (np.arange(grid)[:, None] + 0.5))
    weights = np.exp(-2.5 * distance**2) * (distance < 2.5)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def make_layer(
    sample: Array, patch: int, filters: int, grid: int, threshold: float, floor: float, rounds: int
) -> Layer:
    """A function from maps to smaller, deeper maps. It is drawn from `sample`, without labels."""
    W, b = draw_filters(patches_of(sample, patch), filters, rounds)
    pool = pooling(sample.shape[1] - patch + 1, grid)
    pool = np.kron(pool, pool)  # both axes at once

    def one_map(patches: Array) -> Array:
        responses = np.maximum(patches.reshape(-1, len(W)) @ W + (b - threshold), 0)  # g(XW + b)
        cells = np.sqrt(pool @ responses**2)
        cells /= np.linalg.norm(cells, axis=1, keepdims=True) + floor * filters**0.5
        return cells.reshape(grid, grid, filters)

    return lambda maps: np.array([one_map(patches) for patches in patches_of(maps, patch)])


def make_hidden_layer(sample: Array) -> Layer:
    """A function from crops to rows of H: first edges, then shapes that are made of edges."""
    edges = make_layer(sample, patch=5, filters=16, grid=12, threshold=0.3, floor=0.08, rounds=5)
    shapes = make_layer(
        edges(sample), patch=3, filters=1024, grid=2, threshold=1, floor=0.01, rounds=0
    )

    def hidden(crops: Array) -> Array:
        H = shapes(edges(crops)).reshape(len(crops), -1)
        return np.minimum(10 * H, 1)  # no single node may outshout the others

    return hidden


def fit(hidden: Layer, crops: Array, labels: Array) -> tuple[Array, Array]:
    """beta and the outputs' bias. HᵀH and HᵀT add up by chunks, so H is never held whole."""
    T = np.where(labels[:, None] == np.arange(CLASSES), 1.0, -1.0)
    # Without their mean, the rows' sums stay exact enough in float32.
    mean = hidden(crops[rng.integers(len(crops), size=CHUNK)]).mean(0)
    HtH, HtT = 0.0, 0.0
    for start in range(0, len(crops), CHUNK):
        H = hidden(crops[start : start + CHUNK]) - mean
        H = np.column_stack([H, np.ones(len(H), np.float32)])  # a node for the bias
        HtH += H.T @ H
        HtT += H.T @ T[start : start + CHUNK]
    solution = scipy.linalg.solve(HtH + np.eye(len(HtH)) / C, HtT, assume_a="pos")
    beta, bias = solution[:-1], solution[-1]
    return beta, bias - mean @ beta


def train(signs: list[Sign], labels: Array) -> Callable[[list[Sign]], Array]:
    """A function from signs to their classes."""
    # As many jittered rows as plain ones. Rare classes get the same share as common ones.
    chances = 1 / np.bincount(labels)[labels]
    again = rng.choice(len(signs), len(signs), p=chances / chances.sum())
    crops = np.array([crop(sign) for sign in signs] + [crop(signs[i], jitter=True) for i in again])
    hidden = make_hidden_layer(crops[rng.integers(len(signs), size=CHUNK)])
    beta, bias = fit(hidden, crops, np.concatenate([labels, labels[again]]))

    def predict(signs: list[Sign]) -> Array:
        chunks = (signs[start : start + CHUNK] for start in range(0, len(signs), CHUNK))
        outputs = [hidden(np.array([crop(s) for s in chunk])) @ beta + bias for chunk in chunks]
        return np.vstack(outputs).argmax(1)

    return predict


def main(folder: Path) -> None:
    parts = ("Training_Images", "Test_Images", "Test_GT")
    training, test, answers = zips = [folder / f"GTSRB_Final_{part}.zip" for part in parts]
    if missing := [path.name for path in zips if not path.is_file()]:
        sys.exit(f"{folder} lacks {', '.join(missing)}.")
    signs, labels = read_signs(training, training, FRAME_STEP)
    print(f"Training on {len(signs):,} pictures and as many jittered copies.", flush=True)
    predict = train(signs, labels)
    signs, labels = read_signs(test, answers)
    print(f"Accuracy on {len(signs):,} test pictures, in %:")
    print(f"{100 * np.mean(predict(signs) == labels):.2f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: python minimal.py FOLDER, where FOLDER holds GTSRB's three zips.")
    main(Path(sys.argv[1]))
