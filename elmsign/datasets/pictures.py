"""Find image files, and decode each to upright RGB bytes."""

import importlib
import io
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from elmsign.arrays import Array, Picture
from elmsign.datasets.extras import library
from elmsign.datasets.tables import clean
from elmsign.errors import DataError
from elmsign.files import reading
from elmsign.progress import log

MAX_PIXELS = 500_000_000
MAX_BYTES = 2 * 2**30
MAX_SIDE = 512
"""Larger images are shrunk to this. No feature looks at finer detail."""

_ENDINGS = "ppm pgm pbm pnm png jpg jpeg jpe jfif mpo webp tif tiff bmp heic heif"
SUFFIXES = frozenset(f".{ending}" for ending in _ENDINGS.split())
_OTHER_IMAGES = frozenset({".avif", ".dng", ".gif"})
# Pillow's plugins, by a file's first bytes.
_PLUGINS = {
    rb"\xff\xd8": "Jpeg",
    rb"\x89PNG": "Png",
    rb"RIFF....WEBP": "WebP",
    rb"P[1-6]": "Ppm",
    rb"II[*+]\0|MM\0[*+]": "Tiff",
    rb"BM": "Bmp",
}
_HEIC = rb"....ftyp(he[iv][cxms]|m[is]f1)"
_STRIP_PIXELS, _HUGE_PIXELS = 2**22, 2**26
_STRAY = frozenset({"thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir"})
_FORMATS = "PPM, PNG, JPEG, WebP, TIFF, BMP or HEIC"
_FIX = "Copy it again, or save it as PNG or JPEG."
# Grey, because a sign's own rim may be white or black.
_BACKGROUND = (128, 128, 128, 255)


def _open(stream: IO[bytes], name: str) -> ImageFile.ImageFile:
    """Read the header alone.

    `Image.open` refuses a large phone's photos, unless its limit is lifted for the whole process.
    """
    start = stream.read(12)
    stream.seek(0)
    plugin = next((p for magic, p in _PLUGINS.items() if re.match(magic, start, re.DOTALL)), None)
    if plugin:
        kind = getattr(importlib.import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")
    elif re.match(_HEIC, start, re.DOTALL):
        kind = library("pillow_heif", "heic", name).HeifImageFile
    else:
        raise DataError(f"{name} {f'is not a {_FORMATS} image' if start else 'is empty'}. {_FIX}")
    file: ImageFile.ImageFile = kind(stream)
    if file.width * file.height > MAX_PIXELS:
        raise DataError(
            f"{name} has {file.width:,} × {file.height:,} pixels, and the limit is "
            f"{MAX_PIXELS // 10**6} megapixels. Crop it to the sign."
        )
    if file.mode == "F" or (file.mode, plugin) == ("I", "Tiff"):
        raise DataError(f"{name} has signed or 32-bit pixels, of no fixed range. Save it as PNG.")
    return file


def _without_crlf(content: bytes, file: ImageFile.ImageFile) -> bytes:
    """A binary PPM as it was before a copy in text mode, which would shift its colours."""
    start = file.tile[0][2]
    if content[:2] not in (b"P5", b"P6") or content[start - 1 : start + 1] != b"\r\n":
        return content
    depth = 1 + (int(content[:start].split()[-1]) > 255)
    size, rest = file.width * file.height * len(file.getbands()) * depth, content[start + 1 :]
    for pixels in (content[start:], rest, rest.replace(b"\r\n", b"\n")):
        if len(pixels) == size:
            return content[:start] + pixels
    raise ValueError("its line ends were converted to CRLF")


def _reduced(image: Image.Image) -> Image.Image:
    """A huge image at a few times MAX_SIDE, made by strips so that it is never copied whole."""
    factor = max(image.size) // (4 * MAX_SIDE)
    step = factor * max(1, _STRIP_PIXELS // image.width // factor)
    small = Image.new("RGBA", (-(-image.width // factor), -(-image.height // factor)))
    for top in range(0, image.height, step):
        strip = _eight_bits(image.crop((0, top, image.width, min(top + step, image.height))))
        small.paste(strip.convert("RGBA").reduce(factor), (0, top // factor))
    return small


def _eight_bits(image: Image.Image) -> Image.Image:
    if not image.mode.startswith("I"):
        return image.convert("RGBA") if image.has_transparency_data else image
    # Pillow's own conversion would clip everything above 255 to white.
    values = np.asarray(image)
    grey = Image.fromarray(np.rint(np.arange(2**16) / 257).astype(np.uint8)[values])
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def _decode(content: bytes, name: str, shrink: bool) -> Array:
    file = _open(io.BytesIO(content), name)
    if file.format == "PNG":
        _open(io.BytesIO(content), name).verify()  # decoding skips the checksums of the pixels
    if file.format == "PPM" and (mended := _without_crlf(content, file)) is not content:
        file = _open(io.BytesIO(mended), name)
    if shrink and max(file.size) > MAX_SIDE:
        file.draft(None, (MAX_SIDE, MAX_SIDE))  # JPEG can decode at an eighth of its size
    if file.format != "PPM":  # which has no orientation, and is often tiny
        ImageOps.exif_transpose(file, in_place=True)
    huge = shrink and file.width * file.height > _HUGE_PIXELS
    image = _reduced(file) if huge else _eight_bits(file)
    if image.mode in ("P", "1"):
        image = image.convert("RGB")
    if shrink:
        image.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.LANCZOS)
    if image.has_transparency_data:
        behind = Image.new("RGBA", image.size, _BACKGROUND)
        image = Image.alpha_composite(behind, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def decode_picture(content: bytes, name: str, shrink: bool = True) -> Array:
    """The (height, width, 3) bytes of an image file's content. `name` is for messages."""
    with reading(Path(name), _FIX):
        try:
            return _decode(content, name, shrink)
        except MemoryError:
            raise DataError(
                f"{name} has too many pixels for the free memory, at 4 bytes each. "
                "Crop or shrink it, or save it as JPEG."
            ) from None


def _content(path: Path) -> bytes:
    with reading(path, "Check the path."):
        if path.stat().st_size > MAX_BYTES:
            raise DataError(f"{path} is past the limit of {MAX_BYTES >> 30} GiB an image. Crop it.")
        return path.read_bytes()


def read_picture(path: Path) -> Picture:
    return Picture(decode_picture(_content(path), str(path)))


def read_scene(path: Path) -> Array:
    """An upright image at its full size."""
    return decode_picture(_content(path), str(path), shrink=False)


def picture_size(path: Path) -> tuple[int, int]:
    """The width and height of the upright image, by its header."""
    with reading(path, _FIX), path.open("rb") as stream:
        file = _open(stream, str(path))
        exif = Image.Image.getexif(file)  # PNG's own method would decode the pixels
        stored = (exif[256], exif[257]) if file.format == "TIFF" else file.size
        return stored[::-1] if exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8) else stored


def picture_exif(path: Path) -> Image.Exif:
    with reading(path, _FIX), path.open("rb") as stream:
        exif = Image.Image.getexif(_open(stream, str(path)))
        for tags in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
            exif.get_ifd(tags)  # a TIFF's are read from the open file
        return exif


def is_stray(name: str) -> bool:
    """Whether a file or folder is one that systems leave behind, such as .DS_Store."""
    return name.startswith(".") or name.lower() in _STRAY


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds, without strays, in the same order on every system."""
    with reading(folder, "Check the path."), os.scandir(folder) as found:
        return sorted((e for e in found if not is_stray(e.name)), key=lambda e: e.name)


def subfolders(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in entries(folder) if entry.is_dir()]


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # a link to a folder that holds it
        return
    for entry in entries(folder):
        if entry.is_dir():
            yield from _walk(folder / entry.name, above | {real})
        else:
            yield folder / entry.name


def files_under(folder: Path) -> list[Path]:
    """The files in a folder and its subfolders, sorted."""
    return list(_walk(folder, frozenset()))


def pictures_under(folder: Path, suffixes: frozenset[str] = SUFFIXES) -> list[Path]:
    """The images among them."""
    files, skipped = files_under(folder), (_OTHER_IMAGES | SUFFIXES) - suffixes
    if others := [file for file in files if file.suffix.lower() in skipped]:
        log.warning(
            f"Skipped {len(others):,} of the images in {folder}, such as {others[0].name}. "
            "Save them as PNG or JPEG."
        )
    return [file for file in files if file.suffix.lower() in suffixes]


def relative_names(folder: Path, paths: Sequence[Path]) -> list[str]:
    return [clean(path.relative_to(folder).as_posix()) for path in paths]


def find_pictures(paths: Sequence[Path]) -> list[Path]:
    """Files as given, even missing ones, so that reading names them, and each folder's images."""
    found = []
    for path in paths:
        inside = pictures_under(path) if path.is_dir() else [path]
        if not inside:
            raise DataError(f"{path} holds no {_FORMATS} images. Name a folder that does.")
        found += inside
    return found
