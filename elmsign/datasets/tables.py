"""Rows of text from a delimited file, as people and spreadsheets save one."""

import csv
import difflib
import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from elmsign.errors import DataError
from elmsign.files import reading

MAX_BYTES = 4 * 2**30
MAX_LINE = 16 * 2**20

_SEPARATORS = "\t;|,"  # the comma loses ties, because it also marks decimals
_PADDED_CELL = re.compile(r'("(?:[^"]++|"")*+")(?: +(?=[,;|\t]|[\r\n]*$))?')
_SAMPLE_ROWS = 200
_FIX = "Save it again as CSV, in UTF-8."


class Row(NamedTuple):
    number: int
    """From 1, with titles and empty rows counted, as a spreadsheet shows it."""
    cells: list[str]


def clean(text: str) -> str:
    """Text without padding, and with one spelling for each accent."""
    return unicodedata.normalize("NFC", text.strip("\0\ufeff\u200b").strip())


def key(name: str) -> str:
    """What is left of a name without its letter case, spaces, underscores and inner hyphens."""
    folded = unicodedata.normalize("NFKC", clean(name)).casefold()
    return re.sub(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])", "", folded)


def examples(items: Iterable[object], most: int = 5) -> str:
    """A few users' names for a message: quoted, shortened, and with control codes escaped."""
    texts = [str(item) for item in items]
    shown = ", ".join(repr(text if len(text) <= 60 else text[:59] + "…") for text in texts[:most])
    return shown + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def find_names(
    wanted: Sequence[str], names: Sequence[str], path: Path, what: str = "column"
) -> list[int]:
    """The position of each of `wanted` among a file's names: as spelled, or else by `key`."""
    exact, alike = defaultdict(list), defaultdict(list)
    for position, name in enumerate(names):
        exact[name].append(position)
        alike[key(name)].append(position)
    positions = []
    for name in wanted:
        found = exact[name] or alike[key(name)]
        if len(found) > 1:
            raise DataError(f"{path} has {len(found)} {what}s named {name!r}. Rename all but one.")
        if not found:
            near = difflib.get_close_matches(name, names, n=1)
            fix = f"Did you mean {near[0]!r}?" if near else "Check the name."
            raise DataError(f"{path} has no {what} {name!r}. It has {examples(names, 20)}. {fix}")
        positions += found
    return positions


@dataclass(frozen=True)
class Table:
    """A file whose layout is known from its first rows. The rest is read on demand."""

    path: Path
    separator: str
    sample: tuple[Row, ...]
    """The first rows that are not empty."""

    def first_full_row(self, is_header: Callable[[list[str]], bool]) -> Row:
        """The header, if a row passes for one, or else the first row below any title."""
        usual = Counter(_filled(row) for row in reversed(self.sample)).most_common(1)[0][0]
        # A header may leave its first cell empty, above the row numbers.
        full = [row for row in self.sample if _filled(row) >= max(2, usual - 1)]
        wide = [row for row in self.sample if _filled(row) >= 2]
        headers = (row for row in full + wide if is_header([clean(cell) for cell in row.cells]))
        number, cells = next(headers, (full or self.sample)[0])
        return Row(number, [clean(cell) for cell in cells])

    def rows(self, after: int, width: int) -> Iterator[Row]:
        """The rows below row `after`, each with exactly `width` cells."""
        with _text(self.path) as stream:
            for number, cells in _parse(stream, self.separator, self.path, strict=True):
                if number <= after:
                    continue
                if any(map(clean, cells[width:])):
                    raise DataError(
                        f"{self.path}, row {number}: {len(cells)} cells, where the table has "
                        f"{width} columns. Put quotes around a cell that holds {self.separator!r}."
                    )
                yield Row(number, cells[:width] + [""] * (width - len(cells)))


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


@contextmanager
def _text(path: Path) -> Iterator[IO[str]]:
    with reading(path, _FIX):
        with path.open("rb") as stream:
            start = stream.read(4)
        if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            raise DataError(f"{path} is a workbook or an archive, not a text table. {_FIX}")
        try:
            with path.open(encoding=json.detect_encoding(start), newline="") as text:
                yield text
        except UnicodeError:
            raise DataError(f"{path} is not in the UTF-8 encoding. {_FIX}") from None


def _lines(stream: IO[str], path: Path) -> Iterator[str]:
    while line := stream.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise DataError(f"{path} has a row past the limit of {MAX_LINE >> 20} MiB. {_FIX}")
        # Strict quoting catches a quote that never closes, and must not trip on padding.
        yield _PADDED_CELL.sub(r"\1", line) if '" ' in line else line


def _parse(stream: IO[str], separator: str, path: Path, strict: bool) -> Iterator[Row]:
    reader = csv.reader(
        _lines(stream, path), delimiter=separator, skipinitialspace=True, strict=strict
    )
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            is_note = bool(cells) and cells[0].startswith(("```", "sep=")) and not any(cells[1:])
            if any(map(clean, cells)) and not is_note:
                yield Row(number, cells)
    except csv.Error as error:
        if strict:
            raise DataError(
                f"{path}, row {number + 1}: a quotation mark is out of place, or a cell is too "
                f"long ({error}). Correct the row."
            ) from None


def read_table(path: Path) -> Table:
    """Find the separator that gives the most rows the same number of cells."""
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name a CSV file.")
    if path.exists() and path.stat().st_size > MAX_BYTES:
        raise DataError(f"{path} is past the limit of {MAX_BYTES >> 30} GiB a table. Split it.")
    best, most = None, 0
    for separator in _SEPARATORS:
        with _text(path) as stream:
            sample = tuple(islice(_parse(stream, separator, path, strict=False), _SAMPLE_ROWS))
        widths = Counter(len(row.cells) for row in sample if len(row.cells) > 1)
        if (count := max(widths.values(), default=0)) > most:
            best, most = Table(path, separator, sample), count
    if best is None:
        raise DataError(
            f"{path} {'has only one column' if sample else 'has no rows'}. "
            "It needs columns, separated by commas, semicolons or tabs."
        )
    return best
