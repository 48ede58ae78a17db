"""ImageNet-C's 15 kinds of corruption, and loose and shifted boxes. They are for tests alone.

The strengths follow Tiny ImageNet-C (Hendrycks and Dietterich, 2019), which is made for 64 pixels.
A corruption takes a batch (n, 3, 64, 64) of values from 0 to 1, a random generator and a strength.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from PIL import Image
from scipy import fft

from elmsign.arrays import Array, Picture
from elmsign.features.crops import sign_box

SIDE, PAD = 64, 8
SEVERITIES = range(1, 6)
Random: TypeAlias = np.random.Generator
_PIXELS = np.arange(SIDE, dtype=np.float32)
_MIDDLE = (SIDE - 1) / 2
_OFFSETS = np.mgrid[-PAD : PAD + 1, -PAD : PAD + 1].astype(np.float32)


def _normal(rng: Random, *shape: int) -> Array:
    return rng.standard_normal(shape, np.float32)


def _shares(weights: Array) -> Array:
    return (weights / weights.sum(-1, keepdims=True)).astype(np.float32)


def _smooth(x: Array, sigma: float) -> Array:
    bell = _shares(np.exp(-0.5 * (((_PIXELS[:, None] - _PIXELS) / sigma) ** 2).clip(max=60)))
    return bell @ x @ bell.T


def _sampler(places: Array) -> Array:
    """(..., 64, 64): linear interpolation at these places. The edge repeats."""
    return _shares((1 - abs(places.clip(0, SIDE - 1)[..., None] - _PIXELS)).clip(min=0))


def _zoomed(x: Array, factor: float) -> Array:
    sampler = _sampler(_MIDDLE + (_PIXELS - _MIDDLE) / factor)
    return sampler @ x @ sampler.T


def _convolved(x: Array, kernels: Array) -> Array:
    padded = np.pad(x, [(0, 0), (0, 0), (PAD, PAD), (PAD, PAD)], "edge")
    shape, kernels = padded.shape[2:], kernels / kernels.sum((-2, -1), keepdims=True)
    spectrum = fft.rfft2(padded) * fft.rfft2(kernels.astype(np.float32), shape)
    return fft.irfft2(spectrum, shape)[..., 2 * PAD :, 2 * PAD :]


def _streaked(x: Array, degrees: Array, sigma: float) -> Array:
    """Each picture smeared to one side, along its own angle."""
    turn, (down, across) = np.radians(degrees).astype(np.float32)[:, None, None, None], _OFFSETS
    along, aside = (
        across * np.cos(turn) + down * np.sin(turn),
        down * np.cos(turn) - across * np.sin(turn),
    )
    return _convolved(x, np.exp(-0.5 * (along / sigma) ** 2) * (along > -0.5) * (abs(aside) <= 0.5))


def _picked(x: Array, rows: Array, columns: Array) -> Array:
    at = rows.clip(0, SIDE - 1) * SIDE + columns.clip(0, SIDE - 1)
    starts = SIDE**2 * np.arange(x.size // SIDE**2).reshape(len(x), -1, 1, 1)
    return x.take(starts + at)


def _clouds(rng: Random, n: int, decay: float) -> Array:
    """(n, 1, 64, 64) from 0 to 1. Details of half the size are `decay` times as faint."""
    frequency = np.hypot(fft.fftfreq(SIDE)[:, None], fft.rfftfreq(SIDE)).clip(min=1 / SIDE)
    fading = (frequency ** -(1 + np.log2(decay))).astype(np.float32)
    clouds = fft.irfft2(fft.rfft2(_normal(rng, n, 1, SIDE, SIDE)) * fading)
    return _stretched(clouds)


def _plasma(rng: Random, n: int, decay: float) -> Array:
    """The same by diamonds and squares. As in the original, noise fades by `decay` squared."""
    corners, reach = np.zeros((n, 1, 1, 1), np.float32), 1.0

    def between(one: Array, axis: int, other: Array, other_axis: int) -> Array:
        around = one + np.roll(one, -1, axis) + other + np.roll(other, 1, other_axis)
        return around / 4 + rng.uniform(-reach, reach, one.shape)

    while (side := corners.shape[-1]) < SIDE:
        right = np.roll(corners, -1, 3)
        middles = between(corners, 2, np.roll(right, -1, 2), 2)
        finer = np.empty((n, 1, 2 * side, 2 * side), np.float32)
        finer[..., ::2, ::2], finer[..., 1::2, 1::2] = corners, middles
        finer[..., ::2, 1::2] = between(corners, 3, middles, 2)
        finer[..., 1::2, ::2] = between(corners, 2, middles, 3)
        corners, reach = finer, reach / decay**2
    return _stretched(corners)


def _stretched(x: Array) -> Array:
    return (x - x.min((2, 3), keepdims=True)) / np.ptp(x, (2, 3), keepdims=True)


def _by_pillow(x: Array, change: Callable[[Image.Image], Image.Image]) -> Array:
    return _values([change(Image.fromarray(pixels)) for pixels in _bytes(x)])


def _gaussian_noise(x: Array, rng: Random, sigma: float) -> Array:
    return x + sigma * _normal(rng, *x.shape)


def _shot_noise(x: Array, rng: Random, photons: int) -> Array:
    return rng.poisson(x * photons) / photons


def _impulse_noise(x: Array, rng: Random, share: float) -> Array:
    luck = rng.random(x.shape, np.float32)
    return np.where(luck < share, luck < share / 2, x)


def _defocus_blur(x: Array, rng: Random, radius: float) -> Array:
    return _convolved(x, (radius + 0.5 - np.hypot(*_OFFSETS)).clip(0, 1))


def _glass_blur(x: Array, rng: Random, sigma: float, reach: int, rounds: int) -> Array:
    x = _smooth(x, sigma)
    for _ in range(rounds):
        down, across = rng.integers(-reach, reach + 1, (2, len(x), 1, SIDE, SIDE))
        x = _picked(x, np.arange(SIDE)[:, None] + down, np.arange(SIDE) + across)
    return _smooth(x, sigma)


def _motion_blur(x: Array, rng: Random, sigma: float) -> Array:
    return _streaked(x, rng.uniform(-45, 45, len(x)), sigma)


def _zoom_blur(x: Array, rng: Random, most: float) -> Array:
    return sum((_zoomed(x, factor) for factor in np.linspace(1, most, 7)[1:]), x) / 7


def _snow(x: Array, rng: Random, *strength: float) -> Array:
    mean, sigma, size, least, fall, kept = strength
    flakes = _zoomed(mean + sigma * _normal(rng, len(x), 1, SIDE, SIDE), size)
    flakes = _streaked((flakes * (flakes >= least)).clip(0, 1), rng.uniform(45, 135, len(x)), fall)
    pale = np.maximum(x, 1.5 * x.mean(1, keepdims=True) + 0.5)
    return kept * x + (1 - kept) * pale + flakes + flakes[..., ::-1, ::-1]


def _frost(x: Array, rng: Random, kept: float, ice: float) -> Array:
    """ImageNet-C overlays photographs of frost. Here, the ridges of rough noise stand in."""
    veins = (1 - abs(2 * _clouds(rng, len(x), 1.2) - 1)) ** 6
    tint = np.array([0.85, 0.95, 1], np.float32)[:, None, None]
    return kept * x + ice * tint * (0.3 + 0.35 * veins + 0.35 * _clouds(rng, len(x), 2))


def _fog(x: Array, rng: Random, depth: float, decay: float) -> Array:
    peak = x.max((1, 2, 3), keepdims=True)
    return (x + depth * _plasma(rng, len(x), decay)) * (peak / (peak + depth))


def _brightness(x: Array, rng: Random, more: float) -> Array:
    value = x.max(1, keepdims=True) + 1e-6
    return (x + 1e-6) * ((value + more).clip(max=1) / value)


def _contrast(x: Array, rng: Random, kept: float) -> Array:
    return kept * x + (1 - kept) * x.mean((2, 3), keepdims=True)


def _elastic(x: Array, rng: Random, length: float, sigma: float, skew: float) -> Array:
    """A random affine map that moves points by up to `skew`, and a smooth random flow."""
    grid = np.array(np.meshgrid(_PIXELS, _PIXELS, indexing="ij"))
    affine = rng.uniform(-skew, skew, (3, len(x), 2, 1, 1)).astype(np.float32) * SIDE / 2
    moves = affine[0] + sum(affine[1 + k] * (grid[k] - _MIDDLE) for k in (0, 1)) / (SIDE / 3)
    flow = _smooth(2 * rng.random((len(x), 2, SIDE, SIDE), np.float32) - 1, sigma * SIDE)
    share, whole = np.modf((grid + moves + length * SIDE * flow).clip(0, SIDE - 1))
    (row, column), (down, across) = np.split(whole.astype(int), 2, 1), np.split(share, 2, 1)
    upper, lower = (
        (1 - across) * _picked(x, r, column) + across * _picked(x, r, column + 1)
        for r in (row, row + 1)
    )
    return (1 - down) * upper + down * lower


def _pixelate(x: Array, rng: Random, share: float) -> Array:
    small, box = (int(share * SIDE),) * 2, Image.Resampling.BOX
    return _by_pillow(x, lambda image: image.resize(small, box).resize(image.size, box))


def _jpeg(x: Array, rng: Random, quality: int) -> Array:
    def saved(image: Image.Image) -> Image.Image:
        image.save(stream := io.BytesIO(), "JPEG", quality=quality)
        return Image.open(stream, formats=["JPEG"])

    return _by_pillow(x, saved)


def _loose_box(x: Array, rng: Random, margin: float) -> Array:
    return _zoomed(x, 1 / (1 + 2 * margin))


def _shifted_box(x: Array, rng: Random, share: float) -> Array:
    turn = rng.uniform(0, 2 * np.pi, (len(x), 1, 1))
    down, across = (_sampler(_PIXELS + share * SIDE * f(turn)) for f in (np.sin, np.cos))
    return down @ x @ across.swapaxes(2, 3)


@dataclass(frozen=True)
class Corruption:
    change: Callable[..., Array]
    strengths: tuple[Any, ...]
    like_jitter: bool = False
    """Whether training's jitter resembles it, so that it is no unseen test."""

    def __call__(self, pictures: Array, severity: int, rng: Random) -> Array:
        """Corrupted copies of pictures from `squares`."""
        strength = self.strengths[severity - 1]
        x = _values([picture.pixels for picture in pictures])
        x = self.change(x, rng, *(strength if isinstance(strength, tuple) else (strength,)))
        return np.array([Picture(new, p.box) for new, p in zip(_bytes(x), pictures, strict=True)])


_GLASS = (0.1, 1, 1), (0.5, 1, 1), (0.6, 1, 2), (0.7, 2, 1), (0.9, 2, 2)
_SNOW = (
    (0.1, 0.2, 1, 0.6, 3, 0.8),
    (0.1, 0.2, 1, 0.5, 4, 0.8),
    (0.15, 0.3, 1.75, 0.55, 4, 0.7),
    (0.25, 0.3, 2.25, 0.6, 6, 0.65),
    (0.3, 0.3, 1.25, 0.65, 12, 0.6),
)
_ELASTIC = (0, 1, 0.08), (0.05, 0.3, 0.06), (0.1, 0.08, 0.06), (0.1, 0.03, 0.03), (0.16, 0.03, 0.02)
CORRUPTIONS = {
    "gaussian_noise": Corruption(_gaussian_noise, (0.04, 0.08, 0.12, 0.15, 0.18)),
    "shot_noise": Corruption(_shot_noise, (250, 100, 50, 30, 15)),
    "impulse_noise": Corruption(_impulse_noise, (0.01, 0.02, 0.05, 0.08, 0.14)),
    "defocus_blur": Corruption(_defocus_blur, (0.75, 1, 1.5, 2.5, 3), True),
    "glass_blur": Corruption(_glass_blur, _GLASS),
    "motion_blur": Corruption(_motion_blur, (1, 1.5, 2, 2.5, 3), True),
    "zoom_blur": Corruption(_zoom_blur, (1.05, 1.1, 1.15, 1.2, 1.25), True),
    "snow": Corruption(_snow, _SNOW),
    "frost": Corruption(_frost, ((1, 0.3), (0.9, 0.4), (0.8, 0.45), (0.75, 0.5), (0.7, 0.55))),
    "fog": Corruption(_fog, ((0.4, 3), (0.7, 3), (1, 2.5), (1.5, 2), (2, 1.75))),
    "brightness": Corruption(_brightness, (0.1, 0.2, 0.3, 0.4, 0.5), True),
    "contrast": Corruption(_contrast, (0.4, 0.3, 0.2, 0.1, 0.05), True),
    "elastic_transform": Corruption(_elastic, _ELASTIC, True),
    "pixelate": Corruption(_pixelate, (0.9, 0.8, 0.7, 0.6, 0.5)),
    "jpeg_compression": Corruption(_jpeg, (65, 58, 50, 40, 25)),
    "loose_box": Corruption(_loose_box, (0.1, 0.2, 0.3, 0.4, 0.5), True),
    "shifted_box": Corruption(_shifted_box, (0.05, 0.1, 0.15, 0.2, 0.25), True),
}


def squares(pictures: Array) -> Array:
    """The pictures at 64×64 pixels, each with its box."""

    def square(picture: Picture) -> Picture:
        image = Image.fromarray(picture.pixels)
        x1, y1, x2, y2 = map(round, SIDE * np.divide(sign_box(picture), image.size * 2))
        pixels = np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BICUBIC))
        return Picture(pixels, (x1, y1, max(x1, x2 - 1), max(y1, y2 - 1)))

    return np.array([square(picture) for picture in pictures])


def _values(images: list[Any]) -> Array:
    return np.ascontiguousarray(np.array(images).transpose(0, 3, 1, 2)) / np.float32(255)


def _bytes(x: Array) -> Array:
    return np.stack([*(255 * x.clip(0, 1) + 0.5).astype(np.uint8).swapaxes(0, 1)], axis=-1)
