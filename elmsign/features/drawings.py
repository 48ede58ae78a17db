"""Signs that the program draws, each a little different: RGBA images, cut tight.

The digits and letters come from the typefaces that matplotlib ships, which are outside data.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from string import ascii_letters, digits
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from elmsign.arrays import Picture
from elmsign.features.crops import sign_box

Random: TypeAlias = np.random.Generator
Colour: TypeAlias = tuple[int, int, int]

SIDE = 128
"""Signs are drawn at this size, and then halved, which smooths their edges."""
RED, BLUE, WHITE, BLACK = (200, 25, 35), (15, 75, 170), (240, 240, 240), (20, 20, 20)
TYPEFACES = (
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSansMono",
    "DejaVuSansMono-Bold",
    "cmss10",
    "cmtt10",
    "STIXGeneralBol",
)
_STROKES = 5


@cache
def _glyph(character: str, typeface: str, stroke: int) -> Image.Image:
    """The mask of one character, cut tight."""
    from matplotlib import get_data_path

    # The monospaced faces mark their zero, which no sign does.
    character = "O" if character == "0" and "Mono" in typeface else character
    font = ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", f"{typeface}.ttf"), 96)
    mask = Image.new("L", (SIDE, SIDE))
    ImageDraw.Draw(mask).text((16, 8), character, 255, font, stroke_width=stroke)
    return mask.crop(mask.getbbox())


def _write(
    sign: Image.Image, text: str, size: tuple[float, float], ink: Colour, rng: Random
) -> None:
    """Stretch the text to `size`, in shares of the sign, and put it in the middle."""
    typeface = TYPEFACES[rng.integers(len(TYPEFACES))]
    stroke = 0 if "Bold" in typeface else int(rng.integers(1, _STROKES))
    glyphs, gap = [_glyph(c, typeface, stroke) for c in text], rng.uniform(5, 14)
    stretch = size[0] * SIDE / (sum(glyph.width + gap for glyph in glyphs) - gap)
    left, top = (1 - np.array(size)) * SIDE / 2
    for glyph in glyphs:
        mask = glyph.resize((max(1, round(glyph.width * stretch)), round(size[1] * SIDE)))
        sign.paste(ink, (round(left), round(top)), mask)
        left += (glyph.width + gap) * stretch


def _plate(shape: str, rim: Colour, ground: Colour, inner: float) -> Image.Image:
    """A blank sign, whose ground takes the share `inner` of its width."""
    sign = Image.new("RGBA", (SIDE, SIDE), (*rim, 0))
    pen = ImageDraw.Draw(sign)
    for colour, share in [(rim, 1), (ground, inner)]:
        near, far = (1 - share) * SIDE / 2, (1 + share) * SIDE / 2 - 1
        if shape == "triangle":
            pen.regular_polygon((SIDE / 2, SIDE * 0.62, share * SIDE / 3**0.5), 3, fill=colour)
        elif shape == "octagon":
            pen.regular_polygon((SIDE / 2, SIDE / 2, share * SIDE * 0.54), 8, fill=colour)
        elif shape == "square":
            pen.rounded_rectangle((near, near, far, far), SIDE / 16, colour)
        else:
            pen.ellipse((near, near, far, far), colour)
    return sign


def _ring(rng: Random) -> Image.Image:
    return _plate("disc", RED, WHITE, rng.uniform(0.7, 0.82))


def _finished(sign: Image.Image) -> Image.Image:
    return sign.crop(sign.getbbox()).reduce(2)


def speed_limit(number: int, rng: Random) -> Image.Image:
    sign, text = _ring(rng), str(number)
    width = (0.24, 0.5, 0.62)[min(len(text), 3) - 1] * rng.uniform(0.88, 1.1)
    height = (0.37 if number < 100 else 0.34) * rng.uniform(0.88, 1.15)
    _write(sign, text, (width, height), BLACK, rng)
    return _finished(sign)


def repainted(picture: Picture, sign: Image.Image, rng: Random) -> Picture:
    """The picture with a drawn sign in place of its own, in the same light and a little soft."""
    left, top, right, bottom = map(round, sign_box(picture))
    inside = picture.pixels[top:bottom, left:right]
    height, width = inside.shape[:2]
    middle = inside[height // 4 : height - height // 4, width // 4 : width - width // 4]
    dark, light = np.quantile(middle, [0.02, 0.9], axis=(0, 1))
    soft = sign.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.3))).resize((width, height))
    colours, cover = np.split(np.asarray(soft) / 255, [3], axis=2)
    pixels = picture.pixels.copy()
    pixels[top:bottom, left:right] = inside + cover * (dark + colours * (light - dark) - inside)
    return Picture(pixels, picture.box)


def _scribble(sign: Image.Image, ink: Colour, reach: float, down: float, rng: Random) -> None:
    """A pictogram of strokes and blobs, within `reach` of a point `down` from the top."""
    pen = ImageDraw.Draw(sign)
    for _ in range(rng.integers(2, 6)):
        points = SIDE * (
            rng.uniform(-reach, reach, (rng.integers(2, 5), 2)) + np.array([0.5, down])
        )
        if len(points) > 2 and rng.random() < 0.5:
            pen.polygon(points.ravel().tolist(), ink)
        else:
            pen.line(points.ravel().tolist(), ink, int(rng.integers(4, 13)), "curve")


def _marked(sign: Image.Image, ink: Colour, rng: Random) -> Image.Image:
    if rng.random() < 0.3:
        letters = "".join(rng.choice(list("ACEFHKLMNPRTUVWXY"), rng.integers(1, 4)))
        _write(sign, letters, (min(0.28 * len(letters), 0.6), rng.uniform(0.3, 0.45)), ink, rng)
    else:
        _scribble(sign, ink, 0.26, 0.5, rng)
    return sign


def _slashed(rng: Random) -> Image.Image:
    sign, (near, far) = _marked(_ring(rng), BLACK, rng), (0.2 * SIDE, 0.8 * SIDE)
    ImageDraw.Draw(sign).line((near, near, far, far), RED, int(rng.integers(8, 15)))
    return sign


def _warning(rng: Random) -> Image.Image:
    sign = _plate("triangle", RED, WHITE, rng.uniform(0.62, 0.76))
    _scribble(sign, BLACK, 0.14, 0.61, rng)
    return sign


FAMILIES: dict[str, Callable[[Random], Image.Image]] = {
    "ring": lambda rng: _marked(_ring(rng), BLACK, rng),
    "slashed ring": _slashed,
    "triangle": _warning,
    "blue disc": lambda rng: _marked(_plate("disc", WHITE, BLUE, 0.96), WHITE, rng),
    "blue square": lambda rng: _marked(_plate("square", WHITE, BLUE, 0.95), WHITE, rng),
}


def nameless(family: str, rng: Random) -> Image.Image:
    """A sign of one of the `FAMILIES`, whose pictogram means nothing."""
    return _finished(FAMILIES[family](rng))


def _no_entry(rng: Random) -> Image.Image:
    sign = _plate("disc", WHITE, _red(rng), rng.choice([0.95, 1]))
    half = np.array([rng.uniform(0.33, 0.46), rng.uniform(0.07, 0.13)]) * SIDE
    ImageDraw.Draw(sign).rectangle((*(SIDE / 2 - half), *(SIDE / 2 + half)), WHITE)
    return sign


def _barred(bars: int, rng: Random) -> Image.Image:
    red, near, far = _red(rng), 0.2 * SIDE, 0.8 * SIDE
    sign, width = _plate("disc", red, BLUE, rng.uniform(0.68, 0.84)), int(rng.integers(8, 17))
    for ends in [(near, near, far, far), (near, far, far, near)][:bars]:
        ImageDraw.Draw(sign).line(ends, red, width)
    return sign


def _stop(rng: Random) -> Image.Image:
    sign = _plate("octagon", WHITE, _red(rng), rng.uniform(0.9, 0.97))
    _write(sign, "STOP", (rng.uniform(0.7, 0.84), rng.uniform(0.3, 0.42)), WHITE, rng)
    return sign


def _red(rng: Random) -> Colour:
    """From crimson to the orange that the sun leaves of it."""
    return int(rng.integers(170, 240)), int(rng.integers(10, 90)), int(rng.integers(20, 60))


PLAIN_SIGNS: dict[str, Callable[[Random], Image.Image]] = {
    "no entry": _no_entry,
    "no parking": partial(_barred, 1),
    "no stopping": partial(_barred, 2),
    "no vehicles": _ring,
    "stop": _stop,
    "give way": lambda rng: _plate("triangle", _red(rng), WHITE, rng.uniform(0.5, 0.8)).rotate(180),
}
"""Those without a pictogram. Their proportions and their red differ between countries."""


def plain_sign(name: str, rng: Random) -> Image.Image:
    return _finished(PLAIN_SIGNS[name](rng))


def decoy(rng: Random) -> Image.Image:
    """No sign, but as crisp as one: a letter, or a shape such as a window, a wheel or a lamp."""

    def colour(saturation: float) -> Colour:
        red, green, blue = (255 * rng.random() * rng.normal(1, saturation, 3)).clip(0, 255)
        return int(red), int(green), int(blue)

    thing, kind = Image.new("RGBA", (SIDE, SIDE)), rng.integers(6)
    ink = [RED, BLUE, WHITE, BLACK, colour(0.4)][rng.integers(5)]
    if kind == 0:
        letters = rng.choice(list(ascii_letters + digits), rng.integers(1, 3))
        _write(thing, "".join(letters), (rng.uniform(0.6, 0.95), 0.95), ink, rng)
    elif kind == 1:
        thing.paste(colour(0.3), (0, 0, SIDE, SIDE))
        letters = rng.choice(list(ascii_letters), rng.integers(2, 5))
        _write(thing, "".join(letters), (1.1, rng.uniform(0.5, 0.9)), ink, rng)
    elif kind == 2:
        _scribble(thing, ink, 0.5, 0.5, rng)
    else:
        shape = ["disc", "square", "triangle"][rng.choice(3, p=[0.45, 0.4, 0.15])]
        thing = _plate(shape, colour(0.06), colour(0.06), rng.uniform(0.5, 1))
        if kind == 3:
            _scribble(thing, colour(0.06), 0.3, 0.5, rng)
    return _finished(thing)
