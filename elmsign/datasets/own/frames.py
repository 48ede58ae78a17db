"""Data frames as typed columns, and a file that keeps them, so that a run can name its data."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.array_files import read_npz
from elmsign.datasets.own.columns import Column, Sheet, matrix_columns, sheet_of, word_column
from elmsign.errors import DataError, UsageError
from elmsign.files import check_version, fingerprint, reading, replacing

FORMAT_VERSION = 1
MAGIC = rb"PK\x03\x04.{26}elmsign frame\.npy"
_ABOUT = "elmsign frame"


def frame_sheet(frame: Any, path: Path) -> Sheet:
    """The columns of a frame of pandas or polars, after its index if that has names or dates."""
    names = list(map(str, frame.columns))
    ids = {name: level for name, level in _index_levels(frame).items() if name not in names}
    series = [
        frame.iloc[:, k] if hasattr(frame, "iloc") else frame[label]
        for k, label in enumerate(frame.columns)
    ]
    worded = tuple(n for n, s in zip(names, series, strict=True) if str(s.dtype) == "category")
    columns = [_column(path, values) for values in (*ids.values(), *series)]
    undated = tuple(name for name, level in ids.items() if level.dtype.kind != "M")
    return replace(sheet_of(path, [*ids, *names], columns), ids=undated, categories=worded)


def _index_levels(frame: Any) -> dict[str, Any]:
    count = getattr(getattr(frame, "index", None), "nlevels", 0)
    levels = (frame.index.get_level_values(k).to_series() for k in range(count))
    return {str(s.name or "index"): s for s in levels if s.name or s.dtype.kind == "M"}


def _column(path: Path, series: Any) -> Column:
    if (values := np.asarray(series)).dtype.kind in "biuf":
        return matrix_columns(path, values[:, None])[0]
    if hasattr(series, "isna"):
        values = series.astype(object).where(series.notna(), None)
    return replace(word_column(path, values.tolist()), mark="")


def _frame_arrays(sheet: Sheet) -> dict[str, Array]:
    columns = sheet.columns()
    about = {key: getattr(sheet, key) for key in ("names", "labels", "categories", "ids")}
    about |= {"format_version": FORMAT_VERSION, "words": [column.words for column in columns]}
    described = np.frombuffer(json.dumps(about).encode(), np.uint8)
    return {_ABOUT: described, **{str(k): column.values for k, column in enumerate(columns)}}


def read_frame(path: Path) -> Sheet:
    arrays: Any = read_npz(path)
    with reading(path, "Pass the frame again."):
        about = json.loads(arrays[_ABOUT].tobytes())
        check_version(path, about["format_version"], FORMAT_VERSION)
        rows = range(1, len(arrays["0"]) + 1)
        columns = [
            Column(path, rows, arrays[str(k)][:, None], words=words and (*words,), mark="")
            for k, words in enumerate(about["words"])
        ]
        declared: Any = {key: tuple(about[key]) for key in ("labels", "categories", "ids")}
        return replace(sheet_of(path, about["names"], columns), **declared)


def _pair_arrays(X: Any, y: Any, path: Path) -> dict[str, Array]:
    import pandas as pd

    X = X.toarray() if hasattr(X, "toarray") else X
    if len(X) != len(y):
        raise ValueError(f"X has {len(X):,} rows, and y has {len(y):,}")
    if not hasattr(X, "columns") and np.asarray(X).dtype.kind in "biuf":
        labels = np.asarray(y)
        if labels.dtype == object:
            labels = np.where(pd.isna(labels), "", labels).astype(str)
        return {"X": np.asarray(X), "y": labels}
    inputs = frame_sheet(X if hasattr(X, "columns") else pd.DataFrame(X), path)
    answers = pd.DataFrame(y).reset_index(drop=True)
    names = [n if isinstance(n, str) else f"label {n}" for n in answers.columns]
    names = ["label"] if names == ["label 0"] else names
    if shared := sorted(set(names) & set(inputs.names)):
        raise ValueError(f"X and y both have a column {shared[0]!r}")
    columns = [*inputs.columns(), *frame_sheet(answers, path).columns()]
    both = replace(inputs, names=[*inputs.names, *names], read=lambda *_: columns)
    return _frame_arrays(replace(both, labels=tuple(names)))


def save_data(data: Any, folder: Path) -> Path:
    """Save a data frame or (X, y) in `folder`, under a name that only its content decides."""
    path = Path("The data")
    try:
        if hasattr(data, "columns"):
            arrays = _frame_arrays(frame_sheet(data, path))
        elif isinstance(data, tuple | list) and len(data) == 2:
            arrays = _pair_arrays(data[0], data[1], path)
        else:
            raise ValueError(f"it is of the type {type(data).__name__}")
    except (DataError, TypeError, ValueError) as error:
        raise UsageError(
            f"The data cannot be read: {str(error).rstrip('.')}. Give a data frame, or (X, y) with "
            "a label for each row."
        ) from None
    layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    digest = hashlib.sha256(f"{layout}{fingerprint(arrays)}".encode()).hexdigest()
    saved = Path(folder) / f"data-{digest[:16]}.npz"
    saved.parent.mkdir(parents=True, exist_ok=True)
    # The bytes are the same each time, so this also mends a damaged copy.
    with replacing(saved) as scratch, scratch.open("wb") as stream:
        np.savez(stream, **arrays)  # type: ignore[arg-type]
    return saved
