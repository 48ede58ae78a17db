"""A sheet as a data set: the columns that may be inputs, and its rows by a schema."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.labels import LABEL_NAMES
from elmsign.datasets.numerals import MISSING
from elmsign.datasets.own.answers import Answers, Roles, answers_of
from elmsign.datasets.own.clues import find_clues
from elmsign.datasets.own.columns import Column, Sheet
from elmsign.datasets.own.giveaways import COUNTER
from elmsign.datasets.own.headers import find_columns, name_columns
from elmsign.datasets.own.inference import EMPTY, ID_NAME, explained, infer_schema
from elmsign.datasets.own.inputs import apply_schema
from elmsign.datasets.own.picture_arrays import PictureArray
from elmsign.datasets.own.roles import joined, keyed_columns, read_roles
from elmsign.datasets.rows import Dataset, Reading, Rows, Schema, Source
from elmsign.datasets.tables import find_names, key
from elmsign.errors import DataError, UsageError
from elmsign.progress import log

Outside: TypeAlias = Callable[[Sequence[int]], Roles]
"""Reads labels that lie elsewhere, given how many rows there may be."""

_ROW_IDS = ("id", "unnamed:0", "indexlevel0")
_TOTALS = re.compile("(grand)?totals?:?")


@dataclass(frozen=True)
class Examples:
    """A table in memory, before it is settled which of its columns are inputs."""

    reading: Reading
    roles: Roles
    schema: Schema
    """What the columns' names settle."""
    candidates: Sequence[Column] = ()
    """The columns that may be inputs."""
    categories: Sequence[Column] = ()
    plain: bool = True
    """Whether the inputs go without names, as long as all columns are inputs."""
    ids: Column | None = None
    pictures: PictureArray | None = None
    """In place of columns."""

    def __len__(self) -> int:
        return len(self.pictures or self.candidates[0])

    def inferred(self, index: Array, answers: Answers | None = None) -> tuple[Schema, list[str]]:
        """The inputs by the rows with this `index`, and what to say. A model's are settled."""
        reading, judge = self.reading, answers.judge if answers else None
        if like := reading.named:
            return replace(like, missing_values=reading.codes), []
        unnamed = replace(self.schema, header=())
        if self.plain and not (judge and self.candidates):
            return unnamed, []
        schema, notes = infer_schema(
            self.schema, self.candidates, set(self.categories), index, reading, judge
        )
        if self.plain and all(reason == EMPTY for _, reason in schema.left_out):
            return unnamed, notes
        for name in sorted(set(schema.sources) - set(schema.header)):
            raise DataError(f"{reading.dataset}, {name}: the column has no name. Give it one.")
        return schema, explained(schema.left_out) + notes

    def inputs(self, schema: Schema) -> Source:
        return self.pictures or apply_schema(self.candidates, schema)


def _candidates(sheet: Sheet, reading: Reading, taken: set[int]) -> tuple[list[int], list[int]]:
    """The columns that may be inputs by their names, and those that are called row numbers."""
    names, path = sheet.names, sheet.path
    if reading.named:
        return find_names(reading.named.sources, names, path), []
    ignored = set(find_columns(reading.ignore_columns or (), names, path))
    if reading.input_columns:
        wanted = dict.fromkeys(find_columns(reading.input_columns, names, path))
        return [k for k in wanted if k not in ignored], []
    found = [k for k in range(len(names)) if k not in taken and k not in ignored]
    ids = [k for k in found if reading.guesses and _numbers_rows(sheet, k)]
    return [k for k in found if k not in ids], ids


def _numbers_rows(sheet: Sheet, k: int) -> bool:
    name = sheet.names[k]
    return key(name) in _ROW_IDS or name in sheet.ids or (k == 0 and not name)


def _id_column(sheet: Sheet, inputs: set[int], like: Schema) -> list[int]:
    """The first column that names the rows, if there is one that is no input."""
    counters = [name for name, reason in like.left_out if reason == COUNTER]
    return [
        k
        for k, name in enumerate(sheet.names)
        if k not in inputs and name not in like.answers and key(name) not in LABEL_NAMES
        if _numbers_rows(sheet, k) or ID_NAME.fullmatch(name) or name in counters
    ][:1]


def read_examples(
    sheet: Sheet, reading: Reading, outside: Outside | None = None, labelled: bool = True
) -> Examples:
    """The labels are columns of the sheet, unless they come from `outside` or are not needed."""
    inside = labelled and not outside
    sheet, labels = name_columns(sheet, reading, inside)
    names, path, like = sheet.names, sheet.path, reading.named
    keyed = keyed_columns(sheet, reading, by_position=inside)
    inputs, counters = _candidates(sheet, reading, {*labels, *keyed.values()})
    barred = [*labels, *(k for role, k in keyed.items() if inside and role != "order_column")]
    if not set(barred).isdisjoint(inputs):
        raise UsageError(f"In {path}, the label, group, weight and input columns must all differ.")
    named = reading.categories if isinstance(reading.categories, tuple) else sheet.categories
    worded = find_columns(tuple(like.categories) if like else named, names, path)
    ids = [] if labelled else _id_column(sheet, set(inputs), reading.like or Schema("table"))
    columns, roles = read_roles(sheet, labels * inside, keyed, reading, worded + ids, inputs)
    _check_totals(columns)
    if outside:
        roles = joined(roles, outside([count := len(columns[0])]), path, count)
    # A separator at the end of each row makes a column without a name or a value.
    filled = [k for k in inputs if names[k] or not columns[k].among(MISSING).all()]
    candidates = {k: columns[k].without(reading.codes) for k in filled}
    if not candidates:
        raise DataError(f"{path} has no column of numbers to learn from. Add one.")
    schema = Schema(
        "table",
        header=tuple(names),
        label=names[labels[0]] if inside and len(labels) == 1 else "",
        left_out=tuple((columns[k].name, COUNTER) for k in counters),
        missing_values=reading.codes,
    )
    return Examples(
        reading,
        roles,
        schema,
        list(candidates.values()),
        [candidates[k] for k in worded if k in candidates],
        sheet.plain and len(inputs) == len(names) and not reading.by_column,
        columns[ids[0]] if ids else None,
    )


def _check_totals(columns: Sequence[Column]) -> None:
    for column in columns:
        last = column.words[column.values[-1]] if column.words else None
        if last and _TOTALS.fullmatch(key(last)) and column.among([last]).sum() == 1:
            row = column.rows[-1]
            raise DataError(f"{column.path}, row {row}: it is a row of totals. Remove it.")
        if last or (last is None and not np.isnan(column.values[-1])):
            return


def as_dataset(
    train: Examples, test: Callable[[Reading], Examples] | None, about: Callable[..., Dataset]
) -> Dataset:
    """`test` reads the data's own test set, and `about` knows its name and checksums."""
    reading, answers = train.reading, answers_of(train.roles, train.reading)
    answered = answers.schema(train.schema.kind, reading)
    made: dict[Schema, Dataset] = {}
    said: set[str] = set()

    def inferred(index: Array, judged: Answers | None = answers) -> Dataset:
        schema, notes = train.inferred(index, judged)
        label = schema.label if schema.header and schema.label not in answered.targets else ""
        schema = replace(schema, classes=answered.classes, targets=answered.targets, label=label)
        for note in notes if judged or reading.like else ():
            if note not in said:
                said.add(note)
                log.warning(f"{reading.dataset}: {note}")
        if schema not in made:
            rows = answers.rows(schema, train.inputs(schema))
            made[schema] = about(
                train=rows,
                test=test and partial(_test_rows, test, reading, rows),
                clues=partial(find_clues, train.roles, set(schema.sources)),
                inferred=None if reading.like else inferred,
                dropped_rows=len(answers) - len(rows),
            )
        return made[schema]

    # Until the rows are split, no label may decide anything.
    return inferred(np.arange(len(answers)), None)


def _test_rows(test: Callable[[Reading], Examples], reading: Reading, train: Rows) -> Rows:
    schema = train.schema
    how = replace(reading, like=schema, weight_column=None, for_test=True)
    examples = test(how)
    answers = answers_of(examples.roles, how)
    if reading.new_classes == "errors":
        schema = replace(
            schema, classes=schema.classes.joined(answers.schema(schema.kind, how).classes)
        )
    rows = answers.rows(schema, examples.inputs(schema))
    if rows.inputs != train.inputs:
        raise DataError(
            f"{reading.dataset}: the training rows have {train.inputs} columns, and the test rows "
            f"{rows.inputs}. They must have the same."
        )
    return rows
