"""What a fit tells those who time it, show its progress or save it."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from elmsign.arrays import Arrays


class Observer:
    """Keeps the time of each phase. Subclasses also show and save."""

    def __init__(self) -> None:
        self._seconds: dict[tuple[str, int | None], float] = defaultdict(float)
        self.resumed_rows = 0

    @contextmanager
    def phase(self, name: str, fit: int | None = None) -> Iterator[None]:
        """A step of the shared pass, or of just one of the fits that share it."""
        start = time.perf_counter()
        yield
        self._seconds[name, fit] += time.perf_counter() - start

    def seconds(self, fit: int = 0) -> tuple[float, dict[str, float]]:
        """The shared pass with this fit's own steps: in all, and by phase."""
        others = sum(s for (_, of), s in self._seconds.items() if of not in (None, fit))
        phases = {name: s for (name, of), s in self._seconds.items() if of in (None, fit)}
        return phases.pop("all") - others, {"choice": 0.0, "solve": 0.0} | phases

    def saved(self, member: int) -> Arrays:
        """The last `state` that an interrupted fit gave for this ELM."""
        return {}

    def summed(self, member: int, rows: int, total: int, state: Callable[[], Arrays]) -> None:
        """More rows are in the statistics."""

    def solved(self, member: int, state: Callable[[], Arrays]) -> None:
        """An ELM is done, and another follows."""
