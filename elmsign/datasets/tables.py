"""Rows of text from a delimited file, as people and spreadsheets save one."""

import csv
import difflib
import io
import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile, islice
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
    """Rows of text, read on demand, whose layout is known from the first ones."""

    path: Path
    read: Callable[[], Iterator[Row]]
    """The rows that are not empty."""
    sample: tuple[Row, ...]
    separator: str = ""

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
        for number, cells in dropwhile(lambda row: row.number <= after, self.read()):
            if any(map(clean, cells[width:])):
                raise DataError(
                    f"{self.path}, row {number}: {len(cells)} cells, where the table has "
                    f"{width} columns. Put quotes around a cell that holds {self.separator!r}."
                )
            yield Row(number, cells[:width] + [""] * (width - len(cells)))


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _lines(stream: IO[bytes], path: Path) -> Iterator[str]:
    if (start := stream.read(4)) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{path} is a workbook or an archive, not a text table. {_FIX}")
    stream.seek(0)
    with io.TextIOWrapper(stream, json.detect_encoding(start), newline="") as text:
        while line := text.readline(MAX_LINE):
            if len(line) == MAX_LINE:
                raise DataError(f"{path} has a row past the limit of {MAX_LINE >> 20} MiB. {_FIX}")
            # Strict quoting catches a quote that never closes, and must not trip on padding.
            yield _PADDED_CELL.sub(r"\1", line) if '" ' in line else line


def _parse(path: Path, content: bytes | None, separator: str, strict: bool) -> Iterator[Row]:
    number = 0
    with reading(path, _FIX), path.open("rb") if content is None else io.BytesIO(content) as stream:
        lines = _lines(stream, path)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            for number, cells in enumerate(reader, 1):
                is_note = cells and cells[0].startswith(("```", "sep=")) and not any(cells[1:])
                if any(map(clean, cells)) and not is_note:
                    yield Row(number, cells)
        except UnicodeError:
            raise DataError(f"{path} is not in the UTF-8 encoding. {_FIX}") from None
        except csv.Error as error:
            if strict:
                raise DataError(
                    f"{path}, row {number + 1}: a quotation mark is out of place, or a cell is "
                    f"too long ({error}). Correct the row."
                ) from None


def read_table(path: Path, content: bytes | None = None) -> Table:
    """A file, or its `content`, by the separator that gives the most rows the same width."""
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name a CSV file.")
    if path.exists() and path.stat().st_size > MAX_BYTES:
        raise DataError(f"{path} is past the limit of {MAX_BYTES >> 30} GiB a table. Split it.")
    samples = {s: tuple(islice(_parse(path, content, s, False), _SAMPLE_ROWS)) for s in _SEPARATORS}
    widths = Counter((s, len(r.cells)) for s in samples for r in samples[s] if len(r.cells) > 1)
    for (separator, _), _ in widths.most_common(1):
        read = partial(_parse, path, content, separator, True)
        return Table(path, read, samples[separator], separator)
    raise DataError(
        f"{path} {'has only one column' if samples[','] else 'has no rows'}. "
        "It needs columns, separated by commas, semicolons or tabs."
    )
