"""A zip like GTSRB's, read in place: its members by number, and the images and vectors in them."""

import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from PIL.PpmImagePlugin import PpmImageFile

from elmsign.arrays import Array
from elmsign.datasets.store import FIX
from elmsign.errors import DataError
from elmsign.files import reading

_MAX_IMAGE_BYTES = 2**22
_BYTES_A_NUMBER = 64
_NOT_NUMERIC = "is not numeric: it should have one finite number a line"
# With one number a line, a comma can only be a decimal one. Any other byte becomes a "?".
_SPELLINGS = dict(zip(b"0123456789+-.,eE \t\r\n", b"0123456789+-..ee\n\n\n\n", strict=True))
_PLAIN = bytes(_SPELLINGS.get(byte, ord("?")) for byte in range(256))
_HUGE_EXPONENT = re.compile(rb"e[+-]?\d{4}")


class Zip:
    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, FIX):
            try:
                self._zip = zipfile.ZipFile(path)
            except zipfile.BadZipFile:
                raise ValueError("it is truncated, or not a zip file") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._zip.close()

    def error(self, member: zipfile.ZipInfo | None, cause: str) -> DataError:
        return DataError(f"{self.path}: {member.filename + ' ' if member else ''}{cause}. {FIX}")

    def find(self, pattern: str) -> dict[tuple[int, ...], zipfile.ZipInfo]:
        """The members whose paths end in `pattern`, sorted by the numbers that it captures."""
        ending = re.compile(rf"(?:^|/){pattern}$", re.IGNORECASE | re.ASCII)
        found = {}
        for member in self._zip.infolist():
            if match := ending.search(member.filename.replace("\\", "/")):
                key = tuple(map(int, match.groups()))
                if key in found:
                    raise self.error(member, "is in the archive twice")
                found[key] = member
        return dict(sorted(found.items()))

    def read(self, member: zipfile.ZipInfo, limit: int) -> bytes:
        if member.file_size > limit:
            sizes = f"{member.file_size:,} bytes, and the limit is {limit:,}"
            raise self.error(member, f"is oversized: it has {sizes}")
        # For other methods, zipfile cannot bound the memory that a member unpacks to.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise self.error(member, "is packed with another method than deflate")
        try:
            with self._zip.open(member) as stream:
                return stream.read(member.file_size + 1)
        except Exception as error:  # zipfile and zlib share no narrower base class
            raise self.error(member, f"is damaged ({str(error)[:200] or 'cut short'})") from None

    def ppm_size(self, member: zipfile.ZipInfo) -> tuple[int, int]:
        """An image's width and height, by its header."""
        with reading(self.path / member.filename, FIX), self._zip.open(member) as stream:
            width, height = PpmImageFile(stream).size
            if 3 * width * height > min(member.file_size, _MAX_IMAGE_BYTES):
                raise ValueError(f"it is cut short, or oversized with {width}×{height} pixels")
            return width, height

    def ppm(self, member: zipfile.ZipInfo, size: tuple[int, int]) -> bytes:
        """The RGB bytes of an image of that width and height."""
        content = self.read(member, _MAX_IMAGE_BYTES)
        try:
            image = PpmImageFile(io.BytesIO(content))
            # The header alone has been read so far, so a false size costs no memory.
            # Pillow would ignore surplus bytes, which mean that the pixels have shifted.
            if (image.mode, image.size) == ("RGB", size) and content.endswith(
                raw := image.tobytes()
            ):
                return raw
        except (SyntaxError, ValueError, OSError):  # Pillow's errors for a bad file
            raise self.error(member, "is cut short, or not a PPM image") from None
        raise self.error(member, f"is not {size[0]}×{size[1]} RGB bytes, as its annotation says")

    def vectors(self, members: Sequence[zipfile.ZipInfo], width: int) -> Array:
        """Members with one number a line, as a float32 matrix."""
        limit = _BYTES_A_NUMBER * width
        texts = [self.read(member, limit).removeprefix(b"\xef\xbb\xbf") for member in members]
        # Few large calls instead of many small ones, since NumPy and pandas release the GIL.
        values = _parse(texts, width)
        if isinstance(values, str):
            for member, text in zip(members, texts, strict=True):
                if isinstance(fault := _parse([text], width), str):
                    raise self.error(member, fault)
            raise self.error(members[0], f"or a neighbour {values}")
        return values


def _parse(texts: Sequence[bytes], width: int) -> Array | str:
    """A row for each text, or else what is wrong with one of them."""
    import pandas as pd

    text = b"\n".join([b"", *texts, b""]).translate(_PLAIN)
    # pandas stops at a NUL, takes words such as True, and can overflow on an exponent.
    if b"?" in text or _HUGE_EXPONENT.search(text):
        return _NOT_NUMERIC
    gaps = np.frombuffer(text, np.uint8) == ord("\n")
    starts = np.flatnonzero(gaps[:-1] & ~gaps[1:])
    ends = np.cumsum([0, *(len(part) + 1 for part in texts)])
    for count in np.diff(np.searchsorted(starts, ends)):
        if count != width:
            length = "short" if count < width else "long"
            return f"is too {length}: {count:,} numbers, not {width:,}"
    try:
        column = pd.read_csv(io.BytesIO(text), header=None, dtype=np.float64, na_filter=False)
    except ValueError:
        return _NOT_NUMERIC
    values: Array = column.to_numpy().reshape(len(texts), width)
    return values.astype("<f4") if np.abs(values).max() <= np.finfo("f4").max else _NOT_NUMERIC
