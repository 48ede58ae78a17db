"""Infer a schema from typed columns: which are inputs, which of those are words, and why not."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.labels import class_name, spelled_alike
from elmsign.datasets.numerals import MISSING
from elmsign.datasets.own.columns import INPUT_FIX, Column
from elmsign.datasets.own.giveaways import COUNTER, FEWEST_ROWS, RECODING, Findings
from elmsign.datasets.own.order import DATE
from elmsign.datasets.rows import Reading, Schema, one_hot_names
from elmsign.datasets.tables import examples
from elmsign.errors import DataError

MAX_CATEGORIES = 100
"""Words in a column, for `categories: auto`."""
ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|no|nr|index|idx|row)\.?|#)|.*[a-z](Id|ID|No)")
WORDS, DATES, UNITS = "holds words", "holds dates", "looks like a number with a unit"
EMPTY = "is empty"
_OVERRULE = "`input_columns` or `giveaways: keep` overrules that."
_REMEDIES = {
    COUNTER: _OVERRULE,
    RECODING: _OVERRULE,
    WORDS: "`categories: auto` makes inputs of words.",
    DATES: "`order_column` makes them the rows' order.",
    UNITS: "Remove the unit to learn from the number.",
    EMPTY: "",
}
_UNIT = re.compile(r"([^\w\s+-]{0,2}) ?[-+]?\d[\d.,]* ?(?!(?:st|nd|rd|th)$)([^\d+-]{0,8})")
_NUMBERS, _CATEGORIES = "numbers", "categories"


def infer_schema(
    schema: Schema,
    columns: Sequence[Column],
    categories: Collection[Column],
    index: Array,
    reading: Reading,
    judge: Callable[[Sequence[Column], Array], Findings] | None = None,
) -> tuple[Schema, list[str]]:
    """`schema` with inputs from among the columns, and what is doubtful about them.

    Only the rows with this `index` decide. The `categories` are known to be such.
    """
    counts = {c: _word_counts(c, index) for c in columns if c.words or c in categories}
    kinds = {c: _kind(c, counts.get(c), c in categories, index, reading) for c in columns}
    inputs = {c: _typed(c, kind) for c, kind in kinds.items() if kind in (_NUMBERS, _CATEGORIES)}
    notes = []
    if judge and inputs:
        findings = judge(list(inputs.values()), index)
        for column, typed in list(inputs.items()) if reading.guesses else ():
            reason = findings.giveaways.get(typed) or _named_counter(typed, index)
            if reason == RECODING or (reason and column not in categories):
                kinds[column] = reason
                del inputs[column]
        notes += _doubts(findings, inputs.values(), reading)
    left_out = (*schema.left_out, *((c.name, kinds[c]) for c in columns if c not in inputs))
    if not inputs:
        raise DataError(
            f"{reading.dataset} has no column of numbers to learn from. "
            f"{' '.join(explained(left_out))} `input_columns` names the inputs."
        )
    words = {}
    for column in (c for c in inputs if kinds[c] == _CATEGORIES):
        words[column.name] = tuple(sorted(set(map(class_name, counts[column]))))
        notes += _odd_categories(column.name, words[column.name], counts[column])
    names = one_hot_names([column.name for column in inputs], words)
    if len(set(names)) < len(names) and len({c.name for c in inputs}) == len(inputs):
        raise DataError(f"{reading.dataset} has a column named as a category, with =. Rename it.")
    return replace(schema, columns=names, categories=words, left_out=left_out), notes


def _word_counts(column: Column, index: Array) -> Counter[str]:
    words, codes = column.spelled()
    counts = Counter[str]()
    for word, count in zip(words, np.bincount(codes[index]).tolist(), strict=False):
        if count and word.lower() not in MISSING:
            counts[word] += count
    return counts


def _kind(
    column: Column, counts: Counter[str] | None, category: bool, index: Array, reading: Reading
) -> str:
    """Numbers, categories, or why the column is no input."""
    if counts is None:
        empty = np.isnan(column.values[index[0]]) and np.isnan(column.values[index]).all()
        return EMPTY if empty else _NUMBERS
    if category or not counts:
        return _CATEGORIES if counts else EMPTY
    total, odd = counts.total(), {w: n for w, n in counts.items() if w in column.odd_words}
    dated = 2 * sum(count for word, count in odd.items() if DATE.fullmatch(word)) > total
    mostly = 2 * sum(odd.values()) > total
    few = len(counts) <= min(MAX_CATEGORIES, max(10, len(index) // 2))
    # Values such as 2, 4 and `more` are categories if the words recur, unlike slips.
    wordy = mostly or sum(odd.values()) >= max(2, total / 20)
    if few and wordy and not dated and (reading.categories == "auto" or reading.input_columns):
        return _CATEGORIES
    if dated and reading.input_columns:
        raise column.error(index[0], "a date is no input. Add columns such as its year and month.")
    if mostly and not reading.input_columns:
        return DATES if dated else UNITS if _has_unit(counts) else WORDS
    return _NUMBERS


def _typed(column: Column, kind: str) -> Column:
    """A slip among numbers stops here."""
    if kind == _NUMBERS:
        return column.numeric(INPUT_FIX)
    words, codes = column.spelled()
    return column.holding(codes, words)


def _has_unit(words: Collection[str]) -> bool:
    """Whether most of several words are numbers with one sign or word, as $5 or 2000 kg."""
    units = Counter(f.groups() for f in map(_UNIT.fullmatch, words) if f and any(f.groups()))
    return max(units.values(), default=0) > max(2, len(words) / 2)


def _named_counter(column: Column, index: Array) -> str | None:
    """A column such as PassengerId is no measurement, if it never repeats."""
    if len(index) < FEWEST_ROWS or not ID_NAME.fullmatch(column.name):
        return None
    x = column.values[index].astype(np.float64)
    return COUNTER if not (x % 1).any() and len(np.unique(x)) == len(x) else None


def explained(left_out: Sequence[tuple[str, str]]) -> list[str]:
    names = defaultdict(list)
    for name, reason in left_out:
        names[reason].append(name)
    return [
        f"{'Each of ' * (len(some) > 1)}{examples(some, 20)} {reason}, so it is no input. "
        f"{_REMEDIES[reason]}".strip()
        for reason, some in names.items()
    ]


def _doubts(findings: Findings, inputs: Collection[Column], reading: Reading) -> list[str]:
    notes, kept = [], set(inputs)
    if reading.guesses and (names := [c.name for c in findings.decisive if c in kept]):
        notes.append(
            f"The answer follows from one column alone: {examples(names)}. If such a column is an "
            "id, a batch, a time or made from the answer, name it in `ignore_columns`."
        )
    for code in sorted(set(findings.spikes.values()))[:3]:
        names = [name for name, value in findings.spikes.items() if value == code]
        notes.append(
            f"{code:.10g} recurs in {examples(names)}, apart from the other values. If it means "
            f"unknown, set `missing_values: [{code:.10g}]`."
        )
    return notes


def _odd_categories(name: str, words: Sequence[str], cells: Collection[str]) -> list[str]:
    notes = []
    if pair := next(spelled_alike(words), None):
        notes.append(
            f"{name!r} has the categories {examples(pair)}. Spell them alike if they are one."
        )
    if _has_unit(cells):
        notes.append(
            f"{name!r} {UNITS}, such as {examples(words[:1])}, and each value counts as a "
            f"category. {_REMEDIES[UNITS]}"
        )
    return notes
