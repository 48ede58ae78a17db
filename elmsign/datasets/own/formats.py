"""The formats of users' files. A new one is a function here, and an entry in `FORMATS`."""

import io
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from elmsign.datasets import array_files, tables
from elmsign.datasets.array_files import Named
from elmsign.datasets.extras import library
from elmsign.datasets.own import frames, text_formats
from elmsign.datasets.own.columns import Column, Sheet, matrix_columns, sheet_of, word_column
from elmsign.datasets.pictures import SUFFIXES
from elmsign.datasets.rows import Schema
from elmsign.datasets.tables import Table, check_count, first_bytes, read_table, table_of
from elmsign.errors import DataError
from elmsign.files import reading
from elmsign.progress import log

Content: TypeAlias = Sheet | Table | Named
"""Typed columns, rows among which the header is still to be found, or arrays."""

MAX_WORKBOOK_BYTES = 2**30
_FIX = "Save it again."
_PICKLE = (
    "is a pickle, which is never loaded, because it can run code. If you trust it, load it in "
    "Python and save it with numpy.savez('data.npz', X=X, y=y) or DataFrame.to_csv."
)
_REFUSED = {
    **dict.fromkeys([".p", ".pkl", ".pickle", ".joblib", ".pt", ".pth"], _PICKLE),
    **dict.fromkeys([".zip", ".tgz", ".tar", ".7z", ".rar"], "is an archive. Unpack it first."),
    **dict.fromkeys([".json", ".jsonl", ".feather"], "is in another format. Save it as CSV."),
    **dict.fromkeys(SUFFIXES, "is one picture. Name a folder with a folder for each class."),
    **dict.fromkeys([".ods", ".numbers"], "is a workbook of another kind. Save it as CSV or xlsx."),
}


@dataclass(frozen=True)
class Format:
    read: Callable[[Path, Schema | None], Content]
    """It also gets the schema of a model that is to read the rows."""
    magic: bytes = b"(?!)"
    """A pattern for the file's first bytes."""
    suffix: str | None = None
    """For a file that has lost those bytes."""
    looks_like: Callable[[Path], bool] = lambda _: False
    """For text, which has none."""


def _first_sheet(path: Path, names: list[str]) -> None:
    if len(names) > 1:
        log.warning(f"{path} has {len(names)} sheets. Reading the first, {names[0]!r}.")


def _xlsx(path: Path, _: Schema | None) -> Table:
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
    return _without_empty_rows(path, rows)


def _xls(path: Path, _: Schema | None) -> Table:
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

    with reading(path, _FIX):
        return _without_empty_rows(path, [list(map(value, r)) for r in book.sheet_by_index(0)])


def _without_empty_rows(path: Path, rows: Sequence[Sequence[object]]) -> Table:
    filled = [(n, row) for n, row in enumerate(rows, 1) if any(v not in (None, "") for v in row)]
    return table_of(path, lambda: filled)


def _parquet(path: Path, _: Schema | None) -> Sheet:
    parquet = library("pyarrow.parquet", "parquet", path)
    with reading(path, _FIX), parquet.ParquetFile(path) as file:
        names, about = file.schema_arrow.names, file.metadata
        check_count(path, about.num_rows * len(names))
        sizes = (about.row_group(k).total_byte_size for k in range(about.num_row_groups))
        tables.check_bytes(path, sum(sizes), tables.MAX_BYTES)
        columns = file.read(use_threads=False).columns
        return sheet_of(path, names, [_arrow_column(path, column) for column in columns])


def _arrow_column(path: Path, column: Any) -> Column:
    if re.fullmatch(r"u?int\d+|(half)?float|double", str(column.type)):
        return matrix_columns(path, column.to_numpy()[:, None])[0]
    return word_column(path, column.to_pylist())


_ARRAYS = (
    Format(lambda path, _: array_files.read_npy(path), rb"\x93NUMPY"),
    Format(lambda path, _: array_files.read_hdf5(path), rb"(.{512})?\x89HDF"),
    Format(lambda path, _: array_files.read_mat(path), b"MATLAB 5", ".mat"),
    Format(lambda path, _: {"X": array_files.read_idx(path)}, rb"\0\0[\x08\t\x0b-\x0e][\x01-\x07]"),
    Format(lambda path, _: array_files.read_npz(path), rb"PK\x03\x04.{26}[^/]{1,200}\.npy", ".npz"),
)
FORMATS = (
    Format(lambda path, _: frames.read_frame(path), frames.MAGIC),
    *_ARRAYS,
    Format(_xlsx, rb"PK\x03\x04"),
    Format(_xls, rb"\xd0\xcf\x11\xe0"),
    Format(_parquet, b"PAR1"),
    Format(text_formats.read_arff, looks_like=text_formats.is_arff),
    Format(text_formats.read_libsvm, looks_like=text_formats.is_libsvm),
)
_DELIMITED = Format(lambda path, _: read_table(path))


def read_file(path: Path, like: Schema | None = None) -> Content:
    """By what the file holds, and whatever its name. Anything else is delimited text."""
    start, suffix = first_bytes(path), Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix
    if fault := _PICKLE if re.match(rb"\x80[\x02-\x05]", start) else _REFUSED.get(suffix):
        raise DataError(f"{path} {fault}")
    for entry in FORMATS:
        if re.match(entry.magic, start, re.DOTALL) or suffix == entry.suffix:
            return entry.read(path, like)
    tables.check_size(path)
    entry = next((entry for entry in FORMATS if entry.looks_like(path)), _DELIMITED)
    return entry.read(path, like)


def holds_arrays(path: Path) -> bool:
    return any(re.match(entry.magic, first_bytes(path), re.DOTALL) for entry in _ARRAYS)
