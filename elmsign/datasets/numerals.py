"""Numbers as spreadsheets spell them, with a decimal point or a decimal comma."""

import math
import re
import unicodedata
from decimal import Decimal

_WHOLE = re.compile(r"[+-]?\d+(\.0*|,00?)?|[+-]?\d([.,]\d+)?[eE][+-]\d\d?", re.ASCII)
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(\d+|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+|(?=[{mark}]\d))"
        rf"([{mark}]\d*)?([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
MISSING = frozenset(
    {"", "?", "na", "<na>", "nan", "n/a", "null", "#n/a", "#ref!", "#value!", "#div/0!", "#num!"}
)
"""Cells without a value, in lower case."""
_FLAGS = {"true": 1.0, "false": 0.0}


def _plain(cell: str) -> str:
    """Without full-width digits, typographic minus signs and no-break spaces."""
    if not cell.isascii():
        # One character at a time, so that 10² does not become 102.
        cell = "".join(
            unicodedata.normalize("NFKC", c) if c.isspace() or "！" <= c <= "～" else c
            for c in cell.replace("−", "-")
        )
    return cell.strip()


def number(cell: str, mark: str) -> float | None:
    """The finite number in a cell whose decimal mark is `mark`, if it holds one."""
    text = _plain(cell)
    if not _SPELLINGS[mark].fullmatch(text):
        return _FLAGS.get(text.lower())
    value = float(re.sub(rf"[^\d{mark}eE+-]", "", text).replace(mark, "."))
    return value if math.isfinite(value) else None


def either_number(cell: str) -> float | None:
    """The same with a decimal point, or else with a decimal comma."""
    value = number(cell, ".")
    return number(cell, ",") if value is None else value


def shown_mark(cell: str) -> str:
    """The decimal mark of a number that has only one reading, or else nothing."""
    point, comma = number(cell, "."), number(cell, ",")
    return "" if (point is None) == (comma is None) else "." if comma is None else ","


def is_number(cell: str) -> bool:
    return either_number(cell) is not None


def whole_number(cell: str) -> int | None:
    """The integer in text such as 7, 007, 7.0 or 7.00E+00, if it holds one of 64 bits."""
    if cell.isdecimal() and len(cell) <= 18:
        return int(cell)
    text = _plain(cell)
    if not _WHOLE.fullmatch(text):
        return None
    value = Decimal(text.replace(",", "."))
    return int(value) if value.adjusted() < 18 and value == int(value) else None
