"""Find the columns of labels, groups, weights and order, in one file or in two."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from elmsign.datasets.own.answers import KEYS, Roles, answer_type
from elmsign.datasets.own.columns import Column, Sheet
from elmsign.datasets.own.headers import find_columns, position
from elmsign.datasets.rows import Reading
from elmsign.datasets.tables import key
from elmsign.errors import DataError, UsageError


def keyed_columns(sheet: Sheet, reading: Reading, by_position: bool = True) -> dict[str, int]:
    """The columns of groups, weights and order, as far as this sheet has them."""
    found, keys = {}, set(map(key, sheet.names))
    trained = reading.like.header if reading.like and reading.for_test else ()
    for role in KEYS:
        name = getattr(reading, role) or ""
        at = None if key(name) in keys else position(name)
        if at and abs(at) <= len(trained):  # a test file may have another layout
            name, at = trained[find_columns([name], trained, sheet.path)[0]], None
        if name and (key(name) in keys or (by_position and at and abs(at) <= len(sheet.names))):
            found[role] = find_columns([name], sheet.names, sheet.path)[0]
    return found


def read_roles(
    sheet: Sheet,
    labels: Sequence[int],
    keyed: dict[str, int],
    reading: Reading,
    spelled: Sequence[int] = (),
    used: Sequence[int] = (),
) -> tuple[list[Column], Roles]:
    """All columns of a sheet, and those with a role. See `Sheet.columns` for the last two."""
    # Rows may be grouped by their date, or be put in order by their target.
    apart = [*labels, *(k for role, k in keyed.items() if role != "order_column")]
    if len(set(apart)) < len(apart):
        raise UsageError(f"In {sheet.path}, the label, group and weight columns must all differ.")
    groups = [k for role, k in keyed.items() if role == "group_column"]
    spelled = [*spelled, *groups, *answer_type(reading).spelled(labels)]
    columns = sheet.columns(spelled, [*used, *labels, *keyed.values()])
    named = {} if sheet.weights is None or reading.for_test else {"weight_column": sheet.weights}
    named |= {role: columns[k] for role, k in keyed.items()}
    others = [column for k, column in enumerate(columns) if k not in apart]
    return columns, Roles([columns[k] for k in labels], named, others)


def joined(ours: Roles, theirs: Roles, path: Path, count: int) -> Roles:
    """Labels go by their order, so a column of both files, such as an id, must agree."""
    labels = theirs.labels[0]
    if len(labels) != count:
        raise DataError(
            f"{labels.path} has {len(labels):,} labels, and {path} has {count:,} rows. "
            "It must have one for each."
        )
    named = {key(c.name): c for c in ours.others if not c.name.startswith("column ")}
    for column in [c for c in theirs.others if key(c.name) in named][:1]:
        one, other = named[key(column.name)].texts().tolist(), column.texts().tolist()
        if one != other and sorted(one) == sorted(other):
            raise DataError(
                f"{labels.path} and {path} have their rows in different orders, by the "
                f"column {column.name!r}. Sort them alike."
            )
    keyed = {**ours.keyed, **theirs.keyed}
    return replace(theirs, keyed=keyed, others=[*theirs.others, *ours.others])
