"""The types that every layer of the package passes around."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = Mapping[str, Array]


@dataclass(frozen=True)
class Picture:
    """One cropped sign. A batch of them is a one-dimensional object array."""

    pixels: Array
    """(height, width, 3) RGB bytes."""
    box: tuple[int, int, int, int] | None = None
    """The sign's x1, y1, x2, y2, from 0 and inclusive, where the data set gives them."""


def prefixed(prefix: str, arrays: Arrays) -> dict[str, Array]:
    """Name the arrays so that they can share one flat file with others."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unprefixed(prefix: str, arrays: Arrays) -> dict[str, Array]:
    start = f"{prefix}."
    return {k.removeprefix(start): array for k, array in arrays.items() if k.startswith(start)}
