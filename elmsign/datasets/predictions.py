"""Another model's predictions, from the competition's result format or from CSV."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.labels import class_name
from elmsign.datasets.numerals import is_number, whole_number
from elmsign.datasets.pictures import SUFFIXES
from elmsign.datasets.rows import Dataset, Rows
from elmsign.datasets.tables import Row, clean, examples, key, read_table
from elmsign.errors import DataError
from elmsign.files import as_text

MAX_BYTES = 2**30

# Column names by `key`, the surest first.
_ID_NAMES = ("file", "filename", "path", "filepath", "image", "imageid", "img", "row", "id")
_PREDICTED = re.compile(r"y?(pred|predicted|predictions?|hat|guess)(class|classid|label|id|name)?")
_CLASS_NAMES = ("classid", "class", "label", "category")
_NO_RIVALS = re.compile(r"width|height|roi.*|name|rank|true.*|truth|actual|ytrue|known")
_SCORES = re.compile(r"score|prob.*|conf.*")
_SUFFIX = re.compile("(" + "|".join(map(re.escape, [*sorted(SUFFIXES), ".txt"])) + ")$")
_OF_PREDICT = ["row", "class_id", "name", "probability", "rank"]
_FIX = "Give it the header file,predicted."


def _text(cell: str) -> str:
    """A cell without the apostrophe that keeps a spreadsheet from running it."""
    text = cell.strip()
    return clean(text[1:] if as_text(text[1:]) == text else text)


def _columns(cells: list[str]) -> tuple[int | None, int | None]:
    """Where a header has the row's id and the predicted class."""
    names = [key(cell) for cell in cells]
    predicted = sorted(filter(_PREDICTED.fullmatch, names), key=len)
    wanted = _ID_NAMES, [*predicted, *_CLASS_NAMES]
    row, guess = (next((names.index(n) for n in some if n in names), None) for some in wanted)
    return row, guess


def _bare_columns(cells: list[str]) -> tuple[int, int] | None:
    """The same for a row of a file without a header, if only one cell can be the class."""
    filled = [i for i, cell in enumerate(cells) if cell]
    files = [i for i in filled if _SUFFIX.search(cells[i].lower())]
    name = (files or filled or [0])[0]
    rest = [i for i in filled if i != name]
    if len(rest) > 1 and files:  # a score or a remark beside the class
        rest = [i for i in rest if whole_number(cells[i]) is not None]
    return (name, rest[0]) if len(rest) == 1 else None


def _check_rivals(
    header: list[str], rows: list[Row], chosen: tuple[int, int], path: Path, known: Sequence[str]
) -> None:
    """Refuse to score a column called label, say, when it may hold the truth."""
    name = key(header[chosen[1]])
    classes = {key(_text(row.cells[chosen[1]])) for row in rows} | set(map(key, known))
    for column, other in enumerate(map(key, header)):
        if column in chosen or _NO_RIVALS.fullmatch(other) or (column == 0 and not other):
            continue
        # Predictions may be all wrong, spelled in another way, or a model's raw outputs.
        cells = [_text(row.cells[column]).strip("[]") for row in rows]
        alike = any(key(cell) in classes or is_number(cell) for cell in set(cells))
        if _SCORES.fullmatch(other):  # unless they are all classes, and so no scores
            alike = len(set(cells)) > 1 and all(key(class_name(cell)) in classes for cell in cells)
        rival = _PREDICTED.fullmatch(other) or not _PREDICTED.fullmatch(name)
        if other == name or (alike and rival and name != "predicted"):
            raise DataError(
                f"{path} has two columns that may hold the predictions: "
                f"{examples([header[chosen[1]], header[column]])}. Name only one `predicted`."
            )


def read_predictions(path: Path, classes: Sequence[str] = ()) -> list[tuple[str, str]]:
    """Each row's id and its predicted class, as text."""
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise DataError(f"{path} is past the limit of 1 GiB. Keep two columns: file,predicted.")
    table = read_table(path)
    first = table.first_full_row(lambda cells: None not in _columns(cells))
    name, predicted = _columns(first.cells)
    if name is not None and predicted is not None:
        rows = list(table.rows(first.number, len(first.cells)))
        for rank in (i for i, cell in enumerate(first.cells) if key(cell) == "rank"):
            rows = [row for row in rows if whole_number(row.cells[rank]) == 1]  # predict --top
        # After its own columns, `predict` repeats the ids of a table.
        header = first.cells[:5] if first.cells[:5] == _OF_PREDICT else first.cells
        _check_rivals(header, rows, (name, predicted), path, classes)
    elif name is None and predicted is None and (bare := _bare_columns(first.cells)):
        rows = list(table.rows(first.number - 1, len(first.cells)))
        name, predicted = bare
    else:
        raise DataError(
            f"{path} does not say which columns hold the rows and their predicted classes. "
            f"It starts with {examples(first.cells, 10)}. {_FIX}"
        )
    if not rows:
        raise DataError(f"{path} has no rows below its header. Export it again.")
    pairs = [(_text(row.cells[name]), _text(row.cells[predicted])) for row in rows]
    for row, pair in zip(rows, pairs, strict=True):
        if not all(pair):
            lacks = "predicted class" if pair[0] else "file name"
            raise DataError(f"{path}, row {row.number}: the {lacks} is missing. Fill it in.")
    return pairs


def _spellings(name: str) -> list[str]:
    """What a row may be called, from the most exact to its bare name without leading zeros."""
    parts = clean(name).replace("\\", "/").split("/")
    bare = [part.casefold() for part in parts]
    bare[-1] = class_name(_SUFFIX.sub("", bare[-1]))
    bare = [re.sub(r"(?<!\d)0+(?=\d)", "", part) for part in bare]
    if len(bare) > 1 and re.fullmatch(r"\d+/\d+_\d+", "/".join(bare[-2:])):
        bare[-1] = "_".join(bare[-2:])  # GTSRB keeps a training image's class in its folder's name
    tails = range(len(parts))
    return [s for i in tails for s in ("=" + "/".join(parts[i:]), "~" + "/".join(bare[i:]))]


def _row_positions(ids: list[str], names: list[str], path: Path) -> list[int]:
    known = defaultdict(list)
    for position, name in enumerate(names):
        for spelling in _spellings(name):
            known[spelling].append(position)
    exact = {name: [position] for position, name in enumerate(names)}
    matches = [
        exact.get(name) or next((known[s] for s in _spellings(name) if s in known), [])
        for name in ids
    ]
    pairs = list(zip(ids, matches, strict=True))
    counts = Counter(match[0] for match in matches if len(match) == 1)
    faults = {
        "are not in the test set": [name for name, match in pairs if not match],
        "fit several test rows, without their folders": [n for n, m in pairs if len(m) > 1],
        "are repeated": [names[position] for position, count in counts.items() if count > 1],
        "are missing": [name for position, name in enumerate(names) if position not in counts],
    }
    if found := [f"Rows that {what}: {examples(some)}." for what, some in faults.items() if some]:
        raise DataError(
            f"{path} must have one prediction for each of the {len(names):,} test rows, such as "
            f"{examples(names[:1])}. {' '.join(found)}"
        )
    return [match[0] for match in matches]


def _class_positions(classes: list[str], dataset: Dataset, path: Path) -> list[int]:
    ids = {class_id: position for position, class_id in enumerate(dataset.schema.classes.ids)}
    names = {name: position for position, name in enumerate(dataset.schema.classes.names)}
    counts = Counter(map(key, names))
    alike = {key(name): position for name, position in names.items() if counts[key(name)] == 1}
    given = dict.fromkeys(classes)
    by_id = {c: ids[n] for c in given if (n := whole_number(c)) is not None and n in ids}
    by_name = {
        c: p for c in given if (p := names.get(class_name(c), alike.get(key(c)))) is not None
    }
    if len(by_id) == len(by_name) == len(given) and by_id != by_name:
        raise DataError(
            f"In {path}, {examples(given)} may be class ids or class names, which differ in "
            f"{dataset.name}. Rename the classes that are numbers."
        )
    found = by_id if len(by_id) == len(given) else by_id | by_name
    if unknown := [text for text in given if text not in found]:
        raise DataError(
            f"{path} predicts classes that {dataset.name} does not have: {examples(unknown)}. "
            f"Use ids from {min(ids)} to {max(ids)}, or names such as {examples(list(names)[:3])}."
        )
    return [found[text] for text in classes]


def match_predictions(path: Path, rows: Rows, dataset: Dataset) -> Array:
    """The position of the predicted class for each of `rows`, in their order."""
    pairs = read_predictions(path, dataset.schema.classes.names)
    order = _row_positions([name for name, _ in pairs], rows.names.tolist(), path)
    predicted = np.empty(len(rows), np.intp)
    predicted[order] = _class_positions([text for _, text in pairs], dataset, path)
    return predicted
