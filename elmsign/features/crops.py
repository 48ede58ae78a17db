"""Pictures of any size to squares of one size: (n, 3, side, side) float32, from 0 to 255."""

from typing import Any

import numpy as np
from PIL import Image

from elmsign.arrays import Array, Picture
from elmsign.engines import fields as kernel
from elmsign.features.damage import damage
from elmsign.features.jitter import Warp

BORDER_SHARE, LEAST_BORDER, MOST_BORDER_SHARE = 0.088, 5.5, 0.25
"""GTSRB's border: a tenth of the sign, at least 5 pixels, and a pixel less on the far sides."""
LONGEST_STEP = 1.25
"""Past this many pixels a sample, some would be skipped, so the picture is shrunk first."""


def sign_box(picture: Picture) -> tuple[float, float, float, float]:
    """The sign's left, top, right and bottom edge. Pixel i spans i to i + 1."""
    if picture.box is not None:
        x1, y1, x2, y2 = picture.box
        return x1, y1, x2 + 1, y2 + 1
    height, width = picture.pixels.shape[:2]
    x, y = (
        min(max(LEAST_BORDER, BORDER_SHARE * n), MOST_BORDER_SHARE * n) for n in (width, height)
    )
    return x, y, width - x + 1, height - y + 1


def unframed(pictures: Array) -> Array:
    """The pictures, each with all of it for a box."""
    sizes = (picture.pixels.shape for picture in pictures)
    boxed = (
        Picture(p.pixels, (0, 0, w - 1, h - 1))
        for p, (h, w, _) in zip(pictures, sizes, strict=True)
    )
    return np.fromiter(boxed, object, len(pictures))


def pixels_and_boxes(pictures: Array) -> tuple[list[Array], Array]:
    boxes = np.array([sign_box(picture) for picture in pictures], float).reshape(-1, 4)
    return [picture.pixels for picture in pictures], boxes


def shrunk(picture: Picture, large: int) -> Picture:
    """A picture with a side past `large`, at a whole fraction of its size: half that or less."""
    if (side := max(picture.pixels.shape[:2])) <= large or picture.box is not None:
        return picture
    return Picture(np.asarray(Image.fromarray(picture.pixels).reduce(-(-2 * side // large))))


def crop_whole(pictures: Array, warps: Array, side: int) -> Array:
    """Whole pictures, by plain bilinear sampling without anti-aliasing."""
    images = [picture.pixels for picture in pictures]
    windows = np.array([(0, 0, image.shape[1], image.shape[0]) for image in images], float)
    return _sample(images, windows, warps, side)


def crop_signs(
    pictures: Array, warps: Array, side: int, margin: float, *, damaged: bool = False
) -> Array:
    """Each sign's box, with `margin` times its length added on every side.

    A warp moves the crop. Only if it is to be `damaged` does it change the values too.
    """
    images, windows = pixels_and_boxes(pictures)
    if kernel.runs():
        return kernel.crops(images, windows, warps, kernel.Cropping(side, damaged, margin))
    lengths = windows[:, 2:] - windows[:, :2]
    windows += margin * np.c_[-lengths, lengths]
    steps = np.maximum((1 + 2 * margin) * lengths / side, 1)
    for i, (image, step) in enumerate(zip(images, steps.tolist(), strict=True)):
        if max(step) > LONGEST_STEP:
            height, width = image.shape[:2]
            size = max(round(width / step[0]), 1), max(round(height / step[1]), 1)
            # Across, then down: Pillow would choose the order, which changes the rounding.
            narrow = Image.fromarray(image).resize((size[0], height), Image.Resampling.BICUBIC)
            images[i] = np.asarray(narrow.resize(size, Image.Resampling.BICUBIC))
            windows[i] *= (size[0] / width, size[1] / height) * 2
    crops = _sample(images, windows, warps, side)
    return damage(crops, warps) if damaged else crops


def warped(warp: Any, across: Array, down: Array) -> tuple[Any, Any]:
    """Where each warp takes a grid from, in shares of the window. `warp` is indexed by `Warp`."""
    u = across * (1 - 2 * warp[Warp.MIRROR]) * np.exp(warp[Warp.SCALE] + warp[Warp.ASPECT])
    v = down * np.exp(warp[Warp.SCALE] - warp[Warp.ASPECT])
    cos, sin = np.cos(warp[Warp.TURN]), np.sin(warp[Warp.TURN])
    x = (cos * u + warp[Warp.SHIFT_X]) + (warp[Warp.SHEAR] - sin) * v
    return x, (sin * u + warp[Warp.SHIFT_Y]) + cos * v


def _sample(images: list[Array], windows: Array, warps: Array, side: int) -> Array:
    """Bilinear samples on a warped grid over each window. The edge repeats beyond an image."""
    grid = ((np.arange(side) + 0.5) / side - 0.5).astype(np.float32)
    x, y = warped(warps.T[:, :, None, None], grid, grid[:, None])
    left, top, right, bottom = windows.T.astype(np.float32)[:, :, None, None]
    x, y = (right - left) * x + (left + right - 1) / 2, (bottom - top) * y + (top + bottom - 1) / 2

    shapes = np.array([image.shape[:2] for image in images], np.int32)
    height, width = shapes.T[:, :, None, None]
    column, x = _split(x, width)
    row, y = _split(y, height)
    sizes = height * width
    at = row * width + column + (sizes.cumsum(0) - sizes)
    # Reading a pixel as one 32-bit word fetches its three channels at once.
    flat = np.concatenate([*(image.ravel() for image in images), np.zeros(1, np.uint8)])
    words = np.ndarray(len(flat) // 3, "<i4", flat, strides=(3,)).copy()
    # Past an image's last row or column a sample has no weight, so any value there will do.
    corners = [words.take(at + step, mode="clip") for step in (0, 1, width, width + 1)]
    out = np.empty((len(images), 3, side, side), np.float32)
    for channel in range(3):
        a, b, c, d = ((word >> 8 * channel & 255).astype(np.float32) for word in corners)
        out[:, channel] = _between(_between(a, b, x), _between(c, d, x), y)
    return out


def _split(position: Array, length: Array) -> tuple[Array, Array]:
    """Whole and fractional parts of positions, held inside the image."""
    np.clip(position, 0, (length - 1).astype(np.float32), out=position)
    whole = np.floor(position)
    return whole.astype(np.int32), position - whole


def _between(a: Array, b: Array, share: Array) -> Array:
    """a + share · (b − a), in the memory of b."""
    b -= a
    b *= share
    b += a
    return b
