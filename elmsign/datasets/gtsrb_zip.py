"""A GTSRB zip, read in place: its members by number, and the HOG vectors in them."""

import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from elmsign.arrays import Array
from elmsign.errors import DataError
from elmsign.files import reading

FIX = "Delete the archive, and download a sound copy."
_BYTES_A_NUMBER = 64
_NUMBER_BYTES = b"0123456789.+-eE \t\r\n"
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
        """The members whose paths end in `pattern`, in the order of the numbers that it captures."""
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

    def vectors(self, members: Sequence[zipfile.ZipInfo], width: int) -> Array:
        """Members with one number a line, as a float32 matrix."""
        texts = [self._numbers(member, width) for member in members]
        # One parser call for many members is twice as fast, and runs without the GIL.
        values = _parse(b"\n".join(texts))
        if values is None:
            bad = next(m for m, text in zip(members, texts, strict=True) if _parse(text) is None)
            raise self.error(bad, "is not numeric: it has a value that is not a finite number")
        return values.reshape(len(members), width)

    def _numbers(self, member: zipfile.ZipInfo, width: int) -> bytes:
        content = self.read(member, _BYTES_A_NUMBER * width).removeprefix(b"\xef\xbb\xbf")
        # With one number a line, a comma can only be a decimal one.
        content = content.replace(b",", b".").replace(b"E", b"e")
        # pandas stops at a NUL, takes words such as True, and can overflow on an exponent.
        if content.translate(None, _NUMBER_BYTES) or _HUGE_EXPONENT.search(content):
            raise self.error(member, "is not numeric: it should have one number a line")
        numbers = content.split()
        if len(numbers) != width:
            length = "short" if len(numbers) < width else "long"
            raise self.error(member, f"is too {length}: {len(numbers):,} numbers, not {width:,}")
        return b"\n".join(numbers)


def _parse(text: bytes) -> Array | None:
    import pandas as pd

    try:
        column = pd.read_csv(io.BytesIO(text), header=None, dtype=np.float64, na_filter=False)
    except ValueError:
        return None
    values: Array = column.to_numpy()
    return values.astype("<f4") if np.abs(values).max() <= np.finfo(np.float32).max else None
