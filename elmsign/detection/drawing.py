"""Copies of scenes with their boxes on them."""

import base64
import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from elmsign.arrays import Array
from elmsign.datasets.classes import Classes
from elmsign.datasets.own.scene_folders import DRAWN_MARK, is_drawn
from elmsign.datasets.video import Frame, is_video, writing
from elmsign.detection.boxes import shared
from elmsign.detection.detector import Found
from elmsign.errors import UsageError
from elmsign.files import replacing

COLOUR, UNKNOWN_COLOUR = "#39ff88", "#ffb339"


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Pillow's own font has only ASCII. Matplotlib ships this one, but is slow to import."""
    package = find_spec("matplotlib")
    assert package and package.origin
    path = Path(package.origin).with_name("mpl-data") / "fonts" / "ttf" / "DejaVuSans.ttf"
    return ImageFont.truetype(path, size)


def drawn(pixels: Array, found: Found, classes: Classes) -> Image.Image:
    """Each name stands beside its box, since signs often hang above one another."""
    image = Image.fromarray(pixels)
    pen, size = ImageDraw.Draw(image), max(max(image.size) // 70, 11)
    font, line, plates = _font(size), max(size // 8, 1), np.empty((0, 4))
    for k in reversed(range(len(found.labels))):
        x1, y1, x2, y2 = found.corners[k].tolist()
        name, colour = " ".join(classes.names[found.labels[k]][:60].split()), COLOUR
        if not found.known[k]:
            name, colour = "unknown sign", UNKNOWN_COLOUR
        pen.rectangle((x1 - line, y1 - line, x2 + line, y2 + line), outline=colour, width=line)
        text = f"{name} ({found.probabilities[k]:.0%})"
        width, gap = pen.textlength(text, font), 3 * line
        x = x2 + gap if x2 + gap + width < image.width else max(x1 - gap - width, 0)
        y = min(y1, image.height - size - line)
        plate = np.array([[x - line, y - line, x + width + line, y + size + line]])
        while shared(plate, plates).any() and y + 2 * (size + gap) < image.height:
            y, plate = y + line, plate + np.array([0, line, 0, line])
        plates = np.vstack([plates, plate])
        pen.rectangle(plate[0].tolist(), fill="black")
        pen.text((x, y - line), text, colour, font)
    return image


def save_image(path: Path, image: Image.Image, kind: str, **options: object) -> None:
    # Given a file, Pillow takes a short write for a whole one, as on a full disk.
    image.save(content := io.BytesIO(), kind, **options)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(content.getvalue())


def embedded(image: Image.Image, kind: str = "WEBP") -> str:
    """An address for a page, which holds the image itself."""
    image.save(content := io.BytesIO(), kind, quality=90, method=2)
    return f"data:image/{kind.lower()};base64,{base64.b64encode(content.getvalue()).decode()}"


@contextmanager
def drawing(path: Path, classes: Classes) -> Iterator[Callable[[Frame, Found], None]]:
    """Yields what draws a picture, or a video's next frame, into the copy at `path`."""
    with ExitStack() as stack:
        video = cache(lambda: stack.enter_context(writing(path, DRAWN_MARK)))

        def draw(frame: Frame, found: Found) -> None:
            image = drawn(frame.pixels, found, classes)
            if frame.seconds is None:
                save_image(path, image, "JPEG", quality=90, comment=DRAWN_MARK)
            else:
                video()(image, frame.seconds)

        yield draw


def copies_of(files: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Where each file's copy goes. Subfolders are kept, so that no two share a name.

    Only an earlier copy may be in its place, and only if that is not among the files itself.
    """
    places = [file.parent.resolve() / file.name for file in files]
    top = os.path.commonpath([place.parent for place in places])
    names = [place.relative_to(top) for place in places]
    endings = {name: ".mp4" if is_video(name) else ".jpg" for name in names}
    copies = [folder / name.with_suffix(endings[name]) for name in names]
    if len({str(copy).casefold() for copy in copies}) < len(copies):
        copies = [folder / f"{name}{endings[name]}" for name in names]
    if {copy.parent.resolve() for copy in copies} & {place.parent for place in places}:
        raise UsageError(f"{folder} holds the pictures themselves. Give --draw another folder.")
    inputs = {file.resolve() for file in files}
    for copy in filter(os.path.lexists, copies):
        if copy.resolve() in inputs or not (copy.is_file() and is_drawn(copy)):
            raise UsageError(
                f"{copy} would be lost: it is an input, or --draw did not write it. "
                "Move it, or give --draw another folder."
            )
    return dict(zip(files, copies, strict=True))
