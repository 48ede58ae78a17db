"""A row's place in time, from a column of dates or numbers."""

import re
import warnings
from collections.abc import Sequence

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.numerals import MISSING
from elmsign.datasets.own.columns import FIX, Column
from elmsign.datasets.tables import examples
from elmsign.progress import log

DATE = re.compile(
    r"\d{1,4}([-/.]) ?\d\d?\1 ?\d+(\b|T).*|\d\d? \d\d? \d{4}\b.*"  # 2024-01-02 and 2.1.2024
    r"|\d{4}[-/]\d\d?|\d\d?/\d{4}|\d{4}-?Q[1-4]"  # a month or a quarter
    r"|(\d\d?:\d\d|\d{8}T\d\d).*"  # a time, and 20240102T1200
    r"|\d\d?\.?[ -][^\W\d]{3,}\.?[ -]\d\d+.*"  # 2 Jan 2024
    r"|(?i:(\w+,? )?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*\.? .*\b\d{4}\b.*)"
)
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d),?(.*)")


def dates(words: Sequence[str]) -> list[Array]:
    """The words as times, with NaT for others: one reading, or two if day and month may swap."""
    found = [_DAY_AND_MONTH.fullmatch(word) for word in words]
    pairs = [(int(f[1]), int(f[3])) for f in found if f]
    day_first = all(second <= 12 for _, second in pairs)
    month_first = all(first <= 12 for first, _ in pairs) and any(a != b for a, b in pairs)
    readings = []
    # pandas would choose for each date alone, so the whole column's choice is spelled out.
    for day, month in [(1, 3)] * (day_first or not month_first) + [(3, 1)] * month_first:
        each = zip(found, words, strict=True)
        spelled = [_year_first(date, day, month) if date else word for date, word in each]
        # One format for all is a hundred times as fast as one for each.
        if np.isnat(times := _parsed(spelled, None))[[*map(bool, words)]].any():
            times = _parsed(spelled, "mixed")
        readings.append(times)
    return readings


def _parsed(words: list[str], spelling: str | None) -> Array:
    import pandas as pd

    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(words, format=spelling, utc=True, errors="coerce")
    return np.asarray(times.tz_localize(None).as_unit("us"))


def _year_first(date: re.Match[str], day: int, month: int) -> str:
    """Two digits are a year from 1969 to 2068, as in POSIX."""
    year = date[4] if len(date[4]) == 4 else ("19" if date[4] >= "69" else "20") + date[4]
    return f"{year}-{date[month]:0>2}-{date[day]:0>2}{date[5]}" if int(date[month]) <= 12 else ""


def order_of(column: Column, needed: Array) -> Array:
    """Numbers, or datetime64. Each of the `needed` rows must have one."""
    column.refuse(column.among(MISSING) & needed, f"the row has no place in the order. {FIX}")
    odd = column.odd_words
    if 2 * len(odd) <= len(column.words or ()) and not any(map(DATE.fullmatch, odd)):
        return column.numeric().values.astype(np.float64)
    words, codes = column.spelled()
    times, *other = dates(words)
    if (wrong := np.isnat(times)[codes] & needed).any():
        cell = examples([words[codes[wrong.argmax()]]])
        column.refuse(wrong, f"{cell} is no date like the others. Write each as 2024-01-31.")
    if other:
        position = int(np.argmax((times != other[0])[codes] & needed))
        doubt = f"{words[codes[position]]!r} may have its day or its month first"
        if not np.array_equal(np.argsort(times), np.argsort(other[0])):
            raise column.error(position, f"{doubt}, and no date shows which. Write 2024-01-31.")
        log.warning(str(column.error(position, f"{doubt}. The order is the same either way.")))
        # Such dates are the first days of months more often than the first days of each January.
        times = max(times, other[0], key=lambda t: np.ptp(t[codes[needed]]))
    return np.asarray(times[codes])
