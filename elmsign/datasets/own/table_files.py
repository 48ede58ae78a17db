"""Tables in other formats than delimited text. Each is read as rows of text too.

A new format is a function here, and a line in `open_table`.
"""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from elmsign.datasets import tables
from elmsign.datasets.extras import library
from elmsign.datasets.numerals import is_number
from elmsign.datasets.rows import Schema
from elmsign.datasets.tables import Row, Table, check_count, first_bytes, read_table, text_lines
from elmsign.errors import DataError
from elmsign.files import reading
from elmsign.progress import log

MAX_WORKBOOK_BYTES = 2**30
_FIX = "Save it again."
_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))\s*(.*)""", re.I)
_LIBSVM_LINE = re.compile(r"\s*[^\s:]+(\s+qid:\d+)?(\s+\d{1,9}:[-+]?[\d.][\d.e+-]*)*\s*", re.I)


def table_of(
    path: Path,
    read: Callable[[], Iterable[tuple[int, Iterable[object]]]],
    names: Sequence[str] | None = None,
    label: str = "",
) -> Table:
    """A table from numbered rows of any values. Without `names`, a row may hold them."""

    def rows() -> Iterator[Row]:
        with reading(path, _FIX):
            for number, values in read():
                cells = ["" if value is None else str(value) for value in values]
                if names is not None or any(cells):
                    yield Row(number, cells)

    if not (sample := tuple(islice(rows(), tables.SAMPLE_ROWS))):
        raise DataError(f"{path} has no rows. Export it again.")
    return Table(path, rows, sample, "", names, label)


def _first_sheet(path: Path, names: list[str]) -> None:
    if len(names) > 1:
        log.warning(f"{path} has {len(names)} sheets. Reading the first, {names[0]!r}.")


def _xlsx(path: Path) -> Table:
    with reading(path, _FIX), zipfile.ZipFile(path) as archive:
        if not any(name.startswith("xl/") for name in archive.namelist()):
            raise DataError(f"{path} is an archive, not a workbook. Unpack it, or save it as CSV.")
        tables.check_bytes(path, sum(m.file_size for m in archive.infolist()), MAX_WORKBOOK_BYTES)
    rows, count = [], 0
    with reading(path, _FIX), path.open("rb") as stream:
        book = library("openpyxl", "excel", path).load_workbook(
            stream, read_only=True, data_only=True
        )
        _first_sheet(path, [sheet.title for sheet in book.worksheets])
        book.worksheets[0].reset_dimensions()  # some writers state too few rows
        for values in book.worksheets[0].values:
            # The rows are kept as objects, since parsing them is slow.
            check_count(path, count := count + 8 * (1 + len(values)))
            rows.append(values)
    return table_of(path, lambda: enumerate(rows, 1))


def _xls(path: Path) -> Table:
    xlrd = library("xlrd", "excel", path)
    with reading(path, _FIX), io.StringIO() as unheard:
        book = xlrd.open_workbook(path, logfile=unheard)
        _first_sheet(path, book.sheet_names())

    def value(cell: Any) -> object:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_NUMBER and cell.value.is_integer():
            return int(cell.value)
        return None if cell.ctype == xlrd.XL_CELL_ERROR else cell.value

    return table_of(path, lambda: enumerate((map(value, r) for r in book.sheet_by_index(0)), 1))


def _parquet(path: Path) -> Table:
    parquet = library("pyarrow.parquet", "parquet", path)
    with reading(path, _FIX), parquet.ParquetFile(path) as file:
        names, about = file.schema_arrow.names, file.metadata
        check_count(path, about.num_rows * len(names))
        sizes = (about.row_group(k).total_byte_size for k in range(about.num_row_groups))
        tables.check_bytes(path, sum(sizes), tables.MAX_BYTES)

    def rows() -> Iterator[Iterable[object]]:
        with parquet.ParquetFile(path) as file:
            for batch in file.iter_batches(1 + 2**16 // len(names), use_threads=False):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    return table_of(path, lambda: enumerate(rows(), 1), names)


def _statements(path: Path, comment: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text_lines(path), 1):
        if (text := line.strip()) and not text.startswith(comment):
            yield number, text


def _arff_cells(text: str) -> list[str]:
    text = re.sub(r"""\s%[^'",]*$""", "", text)  # a comment
    quote = next(iter(re.findall("['\"]", text)), "'")
    separator, lines = "," if "," in text else " ", [text.replace("\t", " ")]
    (cells,) = csv.reader(
        lines, delimiter=separator, quotechar=quote, escapechar="\\", skipinitialspace=True
    )
    return [cell.strip() for cell in cells]


def _arff(path: Path) -> Table:
    """SciPy's reader takes neither text attributes nor sparse rows, and liac-arff no dates."""
    names, blank, start = [], [], None
    for start, text in _statements(path, "%"):  # noqa: B007
        if found := _ATTRIBUTE.match(text):
            names.append(found[1] or found[2] or found[3] or "")
            # What a sparse row leaves out is 0, or an attribute's first word.
            blank.append(_arff_cells(found[4].strip("{} "))[0] if found[4][:1] == "{" else "0")
        elif text.lower().startswith("@data"):
            break
    if not names:
        raise DataError(f"{path} has no @attribute lines. {_FIX}")

    def rows() -> Iterator[tuple[int, Iterable[object]]]:
        for number, text in _statements(path, "%"):
            if number <= (start or 0):
                continue
            if text.startswith("{"):
                cells = blank.copy()
                for at, *cell in re.findall(r"""(\d+)\s+(?:'(.*?)'|"(.*?)"|([^,}\s]+))""", text):
                    cells[int(at) : int(at) + 1] = ["".join(cell)]
            else:
                cells = _arff_cells(text)
            if len(cells) != len(names):
                raise DataError(
                    f"{path}, row {number}: {len(cells)} values, for {len(names)} attributes. "
                    "Correct the row."
                )
            yield number, [None if cell == "?" else cell for cell in cells]

    return table_of(path, rows, names, label=names[-1])


def _libsvm(path: Path, like: Schema | None) -> Table:
    """scikit-learn's reader names no row in its errors, and loads all before a limit can hold."""

    def lines() -> Iterator[tuple[int, str, dict[int, str]]]:
        for number, text in _statements(path, "#"):
            label, *pairs = (text := text.partition("#")[0]).split()
            found = [pair.split(":") for pair in pairs if not pair.startswith("qid:")]
            if not _LIBSVM_LINE.fullmatch(text) or len(dict(found)) < len(found):
                raise DataError(
                    f"{path}, row {number}: it must read `label 1:0.5 3:2`. Correct it."
                )
            yield number, label, {int(index): value for index, value in found}

    count, first, last = 0, 1, 0
    for count, (_, _, values) in enumerate(lines(), 1):
        first, last = min([first, *values]), max([last, *values])
        check_count(path, count * last)
    # A file shows neither its last columns nor its first index where those are all zeros.
    like = like or Schema("table")
    known = [name for name in like.header or like.sources if name not in like.answers]
    first = 0 if known[:1] == ["column 0"] else first
    names = known + [f"column {k}" for k in range(first + len(known), last + 1)]
    span = range(first, first + len(names))

    def rows() -> Iterator[tuple[int, Iterable[object]]]:
        for number, label, values in lines():
            yield number, [label, *(values.get(k, "0") for k in span)]

    label = next(iter(like.answers), "label")
    return table_of(path, rows, [label, *names], label)


def open_table(path: Path, like: Schema | None = None) -> Table:
    """A table, by what the file holds and whatever its name."""
    start = first_bytes(path)
    for magic, read in {b"PK\x03\x04": _xlsx, b"\xd0\xcf\x11\xe0": _xls, b"PAR1": _parquet}.items():
        if start.startswith(magic):
            return read(path)
    tables.check_size(path)
    if next(_statements(path, "%"), (0, ""))[1].lower().startswith(("@relation", "@attribute")):
        return _arff(path)
    head = [text.partition("#")[0] for _, text in islice(_statements(path, "#"), 20)]
    # A row of zeros is its label alone.
    sparse = [text for text in head if _LIBSVM_LINE.fullmatch(text) and is_number(text.split()[0])]
    if 2 * len(sparse) > len(head) and any(":" in text for text in sparse):
        return _libsvm(path, like)
    return read_table(path)
