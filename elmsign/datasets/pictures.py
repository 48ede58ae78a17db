"""Find image files, and decode each to upright RGB bytes."""

import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import (
    Image,
    ImageFile,
    ImageOps,
    JpegImagePlugin,
    PngImagePlugin,
    PpmImagePlugin,
    WebPImagePlugin,
)

from elmsign.arrays import Array, Picture
from elmsign.errors import DataError
from elmsign.files import reading
from elmsign.progress import log

MAX_PIXELS = 500_000_000
MAX_BYTES = 2 * 2**30
MAX_SIDE = 512
"""Larger images are shrunk to this. No feature looks at finer detail."""

SUFFIXES = frozenset(
    {".ppm", ".pgm", ".pbm", ".pnm", ".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".webp"}
)
_OTHER_IMAGES = frozenset({".avif", ".bmp", ".dng", ".gif", ".heic", ".heif", ".tif", ".tiff"})
_STRAY = frozenset({"thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir"})
_FORMATS = "PPM, PNG, JPEG or WebP"
_FIX = f"Copy it again, or save it as {_FORMATS}."
# Grey, because a sign's own rim may be white or black.
_BACKGROUND = (128, 128, 128, 255)


def _open(content: bytes, name: str) -> ImageFile.ImageFile:
    """Read the header alone.

    `Image.open` refuses a large phone's photos, unless its limit is lifted for the whole process.
    """
    stream = io.BytesIO(content)
    if content.startswith(b"\xff\xd8"):
        return JpegImagePlugin.JpegImageFile(stream)
    if content.startswith(b"\x89PNG"):
        return PngImagePlugin.PngImageFile(stream)
    if content[:4] == b"RIFF" and content[8:12] == b"WEBP":
        return WebPImagePlugin.WebPImageFile(stream)
    if content[:2] in (b"P1", b"P2", b"P3", b"P4", b"P5", b"P6"):
        return PpmImagePlugin.PpmImageFile(stream)
    cause = f"is not a {_FORMATS} image" if content else "is empty"
    raise DataError(f"{name} {cause}. {_FIX}")


def _eight_bits(image: Image.Image) -> Image.Image:
    if not image.mode.startswith("I"):
        return image.convert("RGBA") if image.has_transparency_data else image
    # Pillow's own conversion would clip everything above 255 to white.
    values = np.asarray(image)
    grey = Image.fromarray(np.rint(np.arange(2**16) / 257).astype(np.uint8)[values])
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def decode_picture(content: bytes, name: str) -> Array:
    """The (height, width, 3) bytes of an image file's content. `name` is for messages."""
    with reading(Path(name), _FIX):
        file = _open(content, name)
        if file.width * file.height > MAX_PIXELS:
            raise DataError(
                f"{name} has {file.width:,} × {file.height:,} pixels, and the limit is "
                f"{MAX_PIXELS // 10**6} megapixels. Crop it to the sign."
            )
        if file.format == "PNG":
            _open(content, name).verify()  # decoding skips the checksums of the pixels
        if max(file.size) > MAX_SIDE:
            file.draft(None, (MAX_SIDE, MAX_SIDE))  # JPEG can decode at an eighth of its size
        ImageOps.exif_transpose(file, in_place=True)
        image = _eight_bits(file)
        if image.mode in ("P", "1"):
            image = image.convert("RGB")
        image.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.LANCZOS)
        if image.has_transparency_data:
            behind = Image.new("RGBA", image.size, _BACKGROUND)
            image = Image.alpha_composite(behind, image.convert("RGBA"))
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def read_picture(path: Path) -> Picture:
    with reading(path, "Check the path."):
        if path.stat().st_size > MAX_BYTES:
            raise DataError(f"{path} is past the limit of {MAX_BYTES >> 30} GiB an image. Crop it.")
        content = path.read_bytes()
    return Picture(decode_picture(content, str(path)))


def is_stray(name: str) -> bool:
    """Whether a file or folder is one that systems leave behind, such as .DS_Store."""
    return name.startswith(".") or name.lower() in _STRAY


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds, without strays, in the same order on every system."""
    with reading(folder, "Check the path."), os.scandir(folder) as found:
        return sorted((e for e in found if not is_stray(e.name)), key=lambda e: e.name)


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # a link to a folder that holds it
        return
    for entry in entries(folder):
        if entry.is_dir():
            yield from _walk(folder / entry.name, above | {real})
        else:
            yield folder / entry.name


def pictures_under(folder: Path) -> list[Path]:
    """The images in a folder and its subfolders, sorted."""
    files = list(_walk(folder, frozenset()))
    if others := [file for file in files if file.suffix.lower() in _OTHER_IMAGES]:
        log.warning(
            f"Skipped {len(others):,} of the images in {folder}, such as {others[0].name}. "
            f"Save them as {_FORMATS}."
        )
    return [file for file in files if file.suffix.lower() in SUFFIXES]


def find_pictures(paths: Sequence[Path]) -> list[Path]:
    """Files as given, even missing ones, so that reading names them, and each folder's images."""
    found = []
    for path in paths:
        inside = pictures_under(path) if path.is_dir() else [path]
        if not inside:
            raise DataError(f"{path} holds no {_FORMATS} images. Name a folder that does.")
        found += inside
    return found
