"""A result's part of the report, as its task lays it out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from elmsign.scoring.compare import Lines
from elmsign.scoring.results import Result


@dataclass(frozen=True)
class Section:
    result: Result
    template: str
    """It extends result.html."""
    plots: dict[str, Any]
    """Figures by name, for the page and for --thesis."""
    tables: dict[str, Lines]
    """The same for tables, each with its header first."""
    details: Any = None
    """Whatever else the template reads."""
    printed: Callable[[], dict[str, Any]] = field(default=dict)
    """Draws the figures that only --thesis needs."""

    @property
    def name(self) -> str:
        return self.result.name
