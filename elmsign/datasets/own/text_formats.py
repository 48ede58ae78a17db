"""Weka's ARFF and LIBSVM's sparse rows."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from elmsign.datasets.labels import LABEL_NAMES
from elmsign.datasets.numerals import is_number
from elmsign.datasets.own.cells import text_sheet
from elmsign.datasets.own.columns import FIX, Sheet, matrix_columns, sheet_of, word_column
from elmsign.datasets.rows import Schema
from elmsign.datasets.tables import Row, check_count, key, table_of, text_lines
from elmsign.errors import DataError
from elmsign.files import reading

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"{_QUOTED}|(?<![^\s}}'\"])%.*|[{{}},]|[^\s{{}},]+")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_LIBSVM_LINE = re.compile(r"\s*[^\s:]+(\s+qid:\d+)?(\s+\d{1,9}:[-+]?[\d.][\d.e+-]*)*\s*", re.I)


def _statements(path: Path, comment: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text_lines(path), 1):
        if (text := line.strip()) and not text.startswith(comment):
            yield number, text


def _tokens(text: str) -> list[str]:
    """Words, quoted texts, braces and commas, up to a comment."""
    tokens = _TOKEN.findall(text)
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _unquoted(token: str) -> str:
    if not re.fullmatch(_QUOTED, token):
        return "" if token == "?" else token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])


def _cells(tokens: list[str]) -> list[list[str]]:
    """The words between commas."""
    cells: list[list[str]] = [[]]
    for token in tokens:
        if token == ",":
            cells.append([])
        else:
            cells[-1].append(_unquoted(token))
    return cells


def _arff_row(text: str, blank: list[str]) -> tuple[list[str], str]:
    """A row's values, and its weight or else nothing."""
    if "," in text and not re.search("""[%{'"]""", text):
        return ["" if (cell := part.strip()) == "?" else cell for part in text.split(",")], ""
    tokens, weight = _tokens(text), ""
    if len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}"):
        weight, tokens = tokens[-2], tokens[: -4 if tokens[-4] == "," else -3]
    if tokens[:1] == ["{"]:
        values = blank.copy()
        for at, *words in filter(None, _cells(tokens[1:-1])):
            values[int(at) : int(at) + 1] = [" ".join(words)]
        return values, weight
    cells = _cells(tokens)
    return [" ".join(words) for words in cells] if len(cells) > 1 else cells[0], weight


def is_arff(path: Path) -> bool:
    return next(_statements(path, "%"), (0, ""))[1].lower().startswith(("@relation", "@attribute"))


def read_arff(path: Path, _: Schema | None) -> Sheet:
    """SciPy's reader takes neither text attributes nor sparse rows, and liac-arff no dates."""
    names, blank, start = [], [], 0
    for start, text in _statements(path, "%"):  # noqa: B007
        word, name, *kind = *_tokens(text), ""
        if word.lower() == "@attribute":
            names.append(_unquoted(name))
            # What a sparse row leaves out is 0, or an attribute's first word.
            blank.append(" ".join(_cells(kind[1:-2])[0]) if kind[:1] == ["{"] else "0")
        elif word.lower() == "@data":
            break
    if not names:
        raise DataError(f"{path} has no @attribute lines. Save it again.")

    def data() -> Iterator[tuple[int, str]]:
        return (line for line in _statements(path, "%") if line[0] > start)

    def rows() -> Iterator[tuple[int, list[str]]]:
        for number, text in data():
            if len(cells := _arff_row(text, blank)[0]) != len(names):
                raise DataError(
                    f"{path}, row {number}: {len(cells)} values, for {len(names)} attributes. {FIX}"
                )
            yield number, cells

    usual = [name for name in names if key(name) in LABEL_NAMES]
    sheet = text_sheet(table_of(path, rows), Row(0, names))
    sheet = replace(sheet, labels=(usual[0] if len(usual) == 1 else names[-1],))
    with reading(path, "Save it again."):
        weights = {n: _arff_row(text, blank)[1] if "{" in text else "" for n, text in data()}
    if not any(weights.values()):
        return sheet
    column = word_column(path, (weight or "1" for weight in weights.values()), list(weights))
    return replace(sheet, weights=replace(column, name="{weight}"))


def is_libsvm(path: Path) -> bool:
    head = [text.partition("#")[0] for _, text in islice(_statements(path, "#"), 20)]
    # A row of zeros is its label alone.
    sparse = [
        text
        for text in head
        if _LIBSVM_LINE.fullmatch(text) and is_number(text.split()[0].split(",")[0])
    ]
    return 2 * len(sparse) > len(head) and any(":" in text for text in sparse)


def read_libsvm(path: Path, like: Schema | None) -> Sheet:
    """scikit-learn's reader names no row in its errors, and loads all before a limit can hold."""
    labels, sizes, indices, values, last = {}, [], array("q"), array("d"), 0
    for number, line in _statements(path, "#"):
        label, *pairs = (text := line.partition("#")[0]).split()
        found = [pair.split(":") for pair in pairs if not pair.startswith("qid:")]
        if "," in label:
            raise DataError(f"{path}, row {number}: it has several labels, {label!r}. Keep one.")
        try:
            cells = {int(index): float(value) for index, value in found}
            if not _LIBSVM_LINE.fullmatch(text) or len(cells) < len(found):
                raise ValueError
        except ValueError:
            raise DataError(
                f"{path}, row {number}: it must read `label 1:0.5 3:2`. {FIX}"
            ) from None
        labels[number], last = label, max([last, *cells])
        check_count(path, len(labels) * last)
        sizes.append(len(cells))
        indices.extend(cells)
        values.extend(cells.values())
    like = like or Schema("table")
    label = next(iter(like.answers), "label")
    known = [name for name in like.header or like.sources if name not in like.answers]
    # A file shows neither its last columns nor its first index where those are all zeros.
    first = 0 if 0 in indices or known[:1] == ["column 0"] else 1
    if like.header[:1] == like.answers and known[:1] in (["column 0"], ["column 1"]):
        known = [f"column {k}" for k in range(first, int(known[0][-1]) + len(known))]  # by index
    elif first and last < len(known):
        raise DataError(
            f"{path} has neither index 0 nor index {len(known)}, so its indices may count from 0 "
            f"or from 1. Add 0:0 or {len(known)}:0 to one row, whichever is a column."
        )
    names = known + [f"column {k}" for k in range(first + len(known), last + 1)]
    matrix = np.zeros((len(labels), len(names)))
    matrix[np.repeat(np.arange(len(labels)), sizes), np.asarray(indices) - first] = values
    columns = [word_column(path, labels.values()), *matrix_columns(path, matrix)]
    rows = list(labels)
    sheet = sheet_of(path, [label, *names], [replace(column, rows=rows) for column in columns])
    return replace(sheet, labels=(label,))
