"""Score a run's held-out fold as it is and degraded, since plain held-out tracks saturate.

The degradations are not the ones that jitter trains on.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.ndimage import shift, zoom
from scipy.special import expit

from elmsign.arrays import Array, Picture
from elmsign.features.crops import sign_box
from elmsign.runs import folder as runs
from elmsign.scoring.evaluate import scored_rows

Random = np.random.Generator


def repainted(picture: Picture, values: Array) -> Picture:
    return Picture(np.rint(values).clip(0, 255).astype(np.uint8), picture.box)


def around_a_point(picture: Picture, rng: Random) -> Array:
    """(2, height, width): each pixel's offset from a random point, in shares of the sides."""
    height, width, _ = picture.pixels.shape
    places = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    return places - rng.uniform(0.2, 0.8, (2, 1, 1))


def loose_box(picture: Picture, rng: Random) -> Picture:
    box = np.reshape(sign_box(picture), (2, 2))
    lengths = box[1] - box[0]
    box = box + lengths * (rng.uniform(-0.1, 0.1, 2) + rng.uniform(-0.05, 0.14) * np.c_[[-1, 1]])
    left, top, right, bottom = np.rint(box).astype(int).ravel().tolist()
    return Picture(picture.pixels, (left, top, right - 1, bottom - 1))


def motion(picture: Picture, rng: Random) -> Picture:
    path = np.linspace(-1, 1, 7)[:, None] * rng.uniform(-0.07, 0.07, 3) * (1, 1, 0)
    values = picture.pixels.astype(float)
    frames = [shift(values, step * values.shape, order=1, mode="nearest") for step in path]
    return repainted(picture, np.mean(frames, axis=0))


def occlusion(picture: Picture, rng: Random) -> Picture:
    within = np.abs(around_a_point(picture, rng)) < rng.uniform(0.05, 0.14, (2, 1, 1))
    hidden = within[0] & within[1]
    elsewhere = np.roll(picture.pixels, np.array(hidden.shape) // 2, (0, 1))
    return repainted(picture, np.where(hidden[..., None], elsewhere, picture.pixels))


def glare(picture: Picture, rng: Random) -> Picture:
    glow = rng.uniform(50, 200) * np.exp(-(around_a_point(picture, rng) ** 2).sum(0) / 0.04)
    gain = rng.uniform(80, 220) / picture.pixels.mean()
    return repainted(picture, gain * picture.pixels + glow[..., None])


def coarse(picture: Picture, rng: Random) -> Picture:
    scale = np.r_[18 / np.array(picture.pixels.shape[:2]), 1]
    small = zoom(picture.pixels.astype(float), scale, order=1)
    small += rng.normal(0, 0.04 * small.mean(), small.shape)
    return repainted(picture, zoom(small, 1 / scale, order=1))


CHANGES: dict[str, Callable[[Picture, Random], Picture]] = {
    "as it is": lambda picture, _: picture,
    "no box": lambda picture, _: Picture(picture.pixels),
    "loose box": loose_box,
    "motion blur": motion,
    "occlusion": occlusion,
    "glare": glare,
    "coarse, noisy": coarse,
}


def margins(outputs: Array, labels: Array) -> Array:
    """The true class's output minus the best other one."""
    is_true = labels[:, None] == np.arange(outputs.shape[1])
    return outputs[is_true] - np.where(is_true, -np.inf, outputs).max(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a run on gtsrb-images with `fold` set")
    parser.add_argument("--every", type=int, default=1, help="score every N-th held-out image")
    parser.add_argument("--data-dir", type=Path, default=Path("data"))
    options = parser.parse_args()
    run = runs.open_run(options.run)
    model = run.model()
    if not run.config.fold or model.kind != "images":
        parser.error("train the run on images, with --set fold=K/N: the test set chooses nothing")
    rows = scored_rows(run, model, options.data_dir).rows.take(slice(None, None, options.every))
    pictures = rows.read()

    print("images,rows,errors,soft_errors,accuracy")
    for name, change in CHANGES.items():
        rng = np.random.default_rng(0)
        found = margins(model.decision_function([change(p, rng) for p in pictures]), rows.labels)
        # A narrow win counts as part of an error, which makes the count less noisy.
        soft = expit(-found / (0.07 * abs(np.median(found)))).sum()
        print(f'"{name}",{len(rows)},{(found <= 0).sum()},{soft:.1f},{(found > 0).mean():.4f}')


if __name__ == "__main__":
    main()
