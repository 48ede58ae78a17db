"""A fit's progress as a bar."""

from collections.abc import Callable
from typing import Any

from elmsign.arrays import Arrays
from elmsign.fit.observer import Observer
from elmsign.progress import bar


class Progress(Observer):
    _bar: Any = None

    def summed(self, member: int, rows: int, total: int, state: Callable[[], Arrays]) -> None:
        if self._bar is None:
            self._bar = bar("training", total, initial=rows, delay=1)
        self._bar.update(rows - self._bar.n)
        if rows == total:
            self._bar.close()
            self._bar = None
