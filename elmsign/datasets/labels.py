"""From users' labels, which are numbers or words, to classes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.classes import Classes
from elmsign.datasets.numerals import MISSING, either_number, is_number, whole_number
from elmsign.datasets.tables import clean, examples, key
from elmsign.errors import DataError
from elmsign.progress import log

MAX_CLASSES = 10_000

LABEL_NAMES = ("label", "labels", "class", "classid", "classname", "target", "category", "species")
"""What a label column is called, by `key`, when `label_column` does not say."""
_SUMMARIES = ("total", "totals", "grandtotal", "sum", "mean", "average")
_MAY_BE_CLASSES = ("?", "null", "na")


def class_name(label: str) -> str:
    """One spelling for each class, so that 7, 007 and 7.0 are the same one."""
    text = clean(label)
    whole = whole_number(text)
    return text if whole is None else str(whole)


def merge_numbers(labels: Sequence[str], known: Sequence[str], path: Path) -> list[str]:
    """Labels with one spelling for each number, such as 0.5 and 0.50: that in `known`, if any."""
    names = {label: class_name(label) for label in set(labels)}
    kept, spelled = set(known), dict[object, str]()
    for name in [*known, *sorted(names.values(), key=lambda name: (len(name), name))]:
        spelled.setdefault(_value(name), name)
    merged = {k: name if name in kept else spelled[_value(name)] for k, name in names.items()}
    # The test file of UCI's adult ends each label with a period.
    merged |= {
        k: name[:-1]
        for k, name in names.items()
        if name not in kept and name.removesuffix(".") in kept
    }
    for label in sorted(k for k in names if merged[k] != names[k] and merged[k] not in kept)[:1]:
        log.warning(f"{path}: labels such as {label} and {merged[label]} are one class.")
    return [merged[label] for label in labels]


def _value(name: str) -> object:
    whole = whole_number(name)
    # A float would merge long ids that differ in their last digits.
    fraction = either_number(name) if len(name) < 17 or not name.isdecimal() else None
    return next(value for value in (whole, fraction, name) if value is not None)


def find_classes(labels: Iterable[str], path: Path) -> Classes:
    """Whole numbers are their own ids. Words are numbered from 0, in sorted order."""
    names = sorted({class_name(label) for label in set(labels)} - {""})
    if len(names) > MAX_CLASSES:
        fix = ", or set `task: regression` to predict a quantity" * all(map(is_number, names))
        raise DataError(
            f"{path} has {len(names):,} classes, past the limit of 10,000. Check that "
            f"label_column names the classes{fix}."
        )
    ids = [whole for name in names if (whole := whole_number(name)) is not None]
    if len(ids) == len(names):
        return Classes(tuple(sorted(ids)), tuple(map(str, sorted(ids))))
    return Classes(tuple(range(len(names))), tuple(names))


def check_discrete(labels: Sequence[str], classes: Classes, path: Path) -> None:
    """Refuse labels that look like a quantity: many numbers, of which many occur only once."""
    if len(classes) <= 20 or not all(map(is_number, classes.names)):
        return
    whole = classes.names == tuple(map(str, classes.ids))
    # Class numbers count up with hardly a gap.
    if whole and classes.ids[-1] - classes.ids[0] < 1.1 * len(classes):
        return
    once = sum(count == 1 for count in Counter(labels).values())
    if 10 * once >= len(classes) or (not whole and len(classes) > len(labels) / 4):
        raise DataError(
            f"The labels in {path} look like measurements: {len(classes):,} different numbers, "
            f"such as {examples(classes.names[:3])}. Set `task: regression` to predict them. "
            "If they are classes, name them with `class_names`."
        )


def plain(word: str) -> str:
    """A word without its case, its spacing and a final period."""
    # In a set of handwritten letters, a and A are two classes. So are 1_12 and 11_2.
    if len(word) < 2 or is_number(word):
        return word
    return key(re.sub(r"(?<=\d)[\s_]+(?=\d)", "/", word)).rstrip(".")


def spelled_alike(words: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Pairs that differ only in case, spacing or a final period."""
    first: dict[str, str] = {}
    for word in words:
        if (other := first.setdefault(plain(word), word)) != word:
            yield other, word


def checked_labels(
    cells: Sequence[str], rows: Sequence[int], path: Path, column: str, unlabelled: bool
) -> list[str]:
    """Labels, with "" for none. Slips of the hand are refused, as they would become classes."""
    labels = [clean(cell) for cell in cells]
    if unlabelled:
        labels = ["" if label.lower() in MISSING else label for label in labels]
    first = dict(zip(reversed(labels), reversed(rows), strict=True))
    if unlabelled:
        first.pop("", None)
    words = [label for label in first if whole_number(label) is None]
    odd_one = len(words) == 1 and len(first) > 2
    for label in sorted(first, key=first.__getitem__):
        if label.lower() in MISSING:
            among_numbers = odd_one and label not in ("na", "Na")
            if among_numbers or label.lower() not in _MAY_BE_CLASSES:
                raise DataError(
                    f"{path}, row {first[label]}, column {column!r}: the label is missing. "
                    f"Fill it in, or name {label!r} in `missing_values` to leave such rows out."
                )
            log.warning(f"{path}: {label!r} counts as a class, unless `missing_values` names it.")
    for one, other in spelled_alike(sorted(first, key=first.__getitem__)):
        raise DataError(
            f"{path} has the label {examples([one])} in row {first[one]}, and "
            f"{examples([other])} in row {first[other]}. Spell them alike if they are one "
            "class, or else rename one."
        )
    if odd_one and labels.count(words[0]) == 1:
        raise DataError(
            f"{path} has the label {examples(words)} in row {first[words[0]]}, where all others "
            "are whole numbers. Correct it, or remove the row."
        )
    if key(labels[-1]).rstrip(":") in _SUMMARIES and labels.count(labels[-1]) == 1:
        raise DataError(f"{path}, row {rows[-1]}: {labels[-1]!r} is a row of totals. Remove it.")
    if not first:
        raise DataError(f"{path} has no labels in column {column!r}. Check label_column.")
    return labels


def first_seen(items: Iterable[object]) -> Array:
    """An integer for each item, shared by equal ones."""
    seen: dict[object, int] = {}
    return np.array([seen.setdefault(item, len(seen)) for item in items], np.intp)
