"""Rows of text from a delimited file, as people and spreadsheets save one."""

import csv
import difflib
import importlib
import io
import json
import re
import statistics
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path
from typing import IO, NamedTuple, cast

from elmsign.datasets.numerals import is_number
from elmsign.errors import DataError
from elmsign.files import reading

MAX_BYTES = 4 * 2**30
MAX_VALUES = 500_000_000
MAX_LINE = 16 * 2**20

_SEPARATORS = "\t;|, "  # the comma loses ties, because it also marks decimals
_PADDED_CELL = re.compile(r'("(?:[^"]++|"")*+")(?: +(?=[,;|\t]|[\r\n]*$))?')
_LINED_UP = re.compile(r"[-+\d.]+ {2,}[-+\d.]+ ")
SAMPLE_ROWS = 200
_PACKERS = {rb"\x1f\x8b": "gzip", rb"BZh\d1AY&SY": "bz2", rb"\xfd7zXZ": "lzma"}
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


def lacking(name: str, names: Sequence[str], path: Path, what: str = "column") -> str:
    near = difflib.get_close_matches(name, names, n=1)
    fix = f"Did you mean {near[0]!r}?" if near else "Check the name."
    return f"{path} has no {what} {name!r}. It has {examples(names, 20)}. {fix}"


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
            raise DataError(lacking(name, names, path, what))
        positions += found
    # Of t and T, a file that has only one must not serve as both.
    first: dict[int, str] = {}
    for name, position in zip(wanted, positions, strict=True):
        if (other := first.setdefault(position, name)) != name:
            raise DataError(
                f"{path} has one {what} for both {other!r} and {name!r}. Add the other."
            )
    return positions


@dataclass(frozen=True)
class Table:
    """Rows of text, read on demand, whose layout is known from the first ones."""

    path: Path
    read: Callable[[], Iterator[Row]]
    """The rows that are not empty."""
    sample: tuple[Row, ...]
    separator: str = ""
    """Empty for a format that has types, and so has no decimal commas."""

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


def table_of(path: Path, read: Callable[[], Iterable[tuple[int, Iterable[object]]]]) -> Table:
    """A table from numbered rows of any values."""

    def rows() -> Iterator[Row]:
        with reading(path, "Save it again."):
            for number, values in read():
                yield Row(number, ["" if value is None else str(value) for value in values])

    if not (sample := tuple(islice(rows(), SAMPLE_ROWS))):
        raise DataError(f"{path} has no rows. Export it again.")
    return Table(path, rows, sample)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def opened(path: Path) -> IO[bytes]:
    """A file's bytes, which are unpacked if it is in the format of gzip, bzip2 or xz."""
    with path.open("rb") as stream:
        start = stream.read(10)
    for magic, module in _PACKERS.items():
        if re.match(magic, start, re.DOTALL):
            return cast(IO[bytes], importlib.import_module(module).open(path))
    return path.open("rb")


def text_lines(path: Path, content: bytes | None = None) -> Iterator[str]:
    """The lines of a file, or of its `content`."""
    with reading(path, _FIX), opened(path) if content is None else io.BytesIO(content) as stream:
        if (start := stream.read(4)) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            raise DataError(f"{path} is a workbook or an archive, not a text table. {_FIX}")
        stream.seek(0)
        try:
            with io.TextIOWrapper(stream, json.detect_encoding(start), newline="") as text:
                while line := text.readline(MAX_LINE):
                    if len(line) == MAX_LINE:
                        raise DataError(f"{path} has a row past the limit of 16 MiB. {_FIX}")
                    yield line
        except UnicodeError:
            raise DataError(f"{path} is not in the UTF-8 encoding. {_FIX}") from None


def first_bytes(path: Path) -> bytes:
    with reading(path, "Check the path, or copy the file again."), opened(path) as stream:
        return stream.read(1024)


def check_count(path: Path, values: int) -> None:
    if values > MAX_VALUES:
        raise DataError(f"{path} is past the limit of {MAX_VALUES:,} values. Split it.")


def check_bytes(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise DataError(f"{path} is past the limit of {limit >> 30} GiB, unpacked. Split it.")


def check_size(path: Path) -> None:
    """Refuse a file that is too large, once unpacked."""
    with reading(path, "Check the path."), opened(path) as stream:
        stream.seek(MAX_BYTES)
        check_bytes(path, MAX_BYTES + len(stream.read(1)), MAX_BYTES)


def _parse(path: Path, content: bytes | None, separator: str, strict: bool) -> Iterator[Row]:
    lines, number = text_lines(path, content), 0
    if separator == " ":  # any run of spaces and tabs; NumPy writes a # before the header
        lines = (line.strip().removeprefix("# ") for line in lines)
        lines = (line.replace("\t", " ").replace("\xa0", " ") for line in lines)
    else:  # strict quoting catches a quote that never closes, and must not trip on padding
        lines = (_PADDED_CELL.sub(r"\1", line) if '" ' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for number, cells in enumerate(reader, 1):
            is_note = cells and cells[0].startswith(("```", "sep=")) and not any(cells[1:])
            if any(map(clean, cells)) and not is_note:
                yield Row(number, cells)
    except csv.Error as error:
        if strict:
            raise DataError(
                f"{path}, row {number + 1}: a quotation mark is out of place, or a cell is too "
                f"long ({error}). Correct the row."
            ) from None


def _agreeing(sample: Sequence[Row]) -> int:
    """How many rows have the usual number of cells, if that is more than one."""
    return max(Counter(len(row.cells) for row in sample if len(row.cells) > 1).values(), default=0)


def _separator(samples: dict[str, tuple[Row, ...]]) -> str:
    """The one that gives the most rows the same width."""
    best, spaced = max(_SEPARATORS.rstrip(), key=lambda s: _agreeing(samples[s])), samples[" "]
    usual = statistics.mode([len(row.cells) for row in reversed(spaced)] or [0])
    if 10 * _agreeing(samples[best]) <= _agreeing(spaced):  # as if only a title had it
        return " " if usual > 1 else "\t"
    # Names and titles hold spaces too, so spaces count only where no other separator can.
    if any(
        re.search("[,;|]", c) and not is_number(c) for _, r in spaced if len(r) == usual for c in r
    ):
        return best
    tabbed = [row for row in samples["\t"] if len(row.cells) > 1]
    if tabbed and _agreeing(tabbed) == len(tabbed) >= len(spaced) / 2:
        # Numbers may be lined up by spaces, with a tab before a name.
        return " " if all(_LINED_UP.match(row.cells[0]) for row in tabbed[1:] or tabbed) else best
    return " " if _agreeing(spaced) > _agreeing(samples[best]) else best


def read_table(path: Path, content: bytes | None = None) -> Table:
    """A file, or its `content`."""
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name a CSV file.")
    if content is None:
        check_size(path)
    # Fewer rows of a very wide table tell as much.
    longest = max(map(len, islice(text_lines(path, content), 20)), default=0)
    count = min(SAMPLE_ROWS, 20 + 2**20 // (1 + longest))
    samples = {s: tuple(islice(_parse(path, content, s, False), count)) for s in _SEPARATORS}
    separator = _separator(samples)
    if not (sample := samples[separator]):
        raise DataError(f"{path} has no rows. Export it again.")
    return Table(path, partial(_parse, path, content, separator, True), sample, separator)
