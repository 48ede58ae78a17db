"""A sweep's `grid` and `repeats`, unfolded into validated cells."""

import itertools
import math
import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

from pydantic import TypeAdapter, ValidationError

from elmsign.config.loading import ConfigSource, checked, read_settings, typed
from elmsign.config.schema import Config
from elmsign.errors import ElmsignError, UsageError
from elmsign.fit import rules
from elmsign.fit.settings import Count
from elmsign.progress import log
from elmsign.task import row_task

MOST_CELLS = 100_000
_EXAMPLE = "such as `grid: {method: [elm, gelm], hidden: [500, 1000]}`"

Axes: TypeAlias = dict[str, list[Any]]
Point: TypeAlias = tuple[str, ...]
"""The value of each of a grid's keys, as text. It is empty where the key does not apply."""


@dataclass(frozen=True)
class Cell:
    """One point of the grid in one repeat: a row of results.csv."""

    point: Point
    config: Config


@dataclass(frozen=True)
class Grid:
    keys: tuple[str, ...]
    """In the order written, without `seed`, whose values count as repeats."""
    cells: tuple[Cell, ...]


def as_word(value: Any) -> str:
    """A config value as a user would write it."""
    if value == ():
        return "none"
    if isinstance(value, tuple):
        return ",".join(":".join(map(str, v)) if isinstance(v, tuple) else str(v) for v in value)
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def describe(keys: Iterable[str], point: Point) -> str:
    return ", ".join(f"{key}={value}" for key, value in zip(keys, point, strict=True) if value)


@contextmanager
def in_cell(keys: Iterable[str], point: Point) -> Iterator[None]:
    """Say which cell an error is about."""
    try:
        yield
    except ElmsignError as error:
        name = describe(keys, point)
        raise type(error)(f"In the cell {name}: {error}" if name else str(error)) from None


def load_grid(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> Grid:
    """Every cell, checked as far as that is possible without the data."""
    named = [os.fspath(source)] if isinstance(source, str | os.PathLike) else []
    where = " with ".join(named + ["--set"] * bool(overrides)) or "config"
    base = read_settings(source, overrides or {})
    if "grid" not in base and "repeats" not in base:
        raise UsageError(
            f"{where} has neither `grid` nor `repeats`, so there is nothing to sweep. "
            f"Add a grid, {_EXAMPLE}, or use elmsign train."
        )
    parts = _parts(base.pop("grid"), where) if "grid" in base else [{}]
    repeats = _repeats(base.pop("repeats", 1), where)
    keys = tuple(dict.fromkeys(key for part in parts for key in part if key != "seed"))
    for key in read_settings(None, overrides or {}):
        if any(key in part for part in parts):
            parts = _pinned(parts, key, base[key], where)
    count = repeats * sum(math.prod(map(len, part.values())) for part in parts)
    if count > MOST_CELLS:
        raise UsageError(
            f"{where} makes {count:,} cells, and a sweep holds up to {MOST_CELLS:,}. "
            "Lower `repeats`, or shorten the grid's lists."
        )
    cells: dict[tuple[Point, int], Cell] = {}
    for part in parts:
        for values in itertools.product(*part.values()):
            first = _cell(keys, part, typed(base | dict(zip(part, values, strict=True)), where))
            for seed in range(first.config.seed, first.config.seed + repeats):
                cell = Cell(first.point, first.config.changed(seed=seed))
                cells.setdefault((cell.point, seed), cell)
    return Grid(keys, tuple(cells.values()))


def _cell(keys: tuple[str, ...], listed: Axes, config: Config) -> Cell:
    foreign = rules.foreign_keys(config)
    point = tuple(
        "" if key in foreign and key not in listed else as_word(getattr(config, key))
        for key in keys
    )
    with in_cell(keys, point):
        if config.online:
            raise UsageError(
                "A sweep keeps no models, so it cannot learn online. "
                "Remove `keep_statistics` and `continue_from`."
            )
        if not row_task(config):
            raise UsageError("A sweep fits no detectors. Run elmsign train for each setting.")
        return Cell(point, checked(rules.without_foreign_keys(config)))


def _repeats(value: Any, where: str) -> int:
    try:
        return int(TypeAdapter(Count).validate_python(value))
    except ValidationError:
        shown = reprlib.repr(value)
        raise UsageError(
            f"{where}: `repeats` is {shown}, but it must be a whole number from 1."
        ) from None


def _parts(grid: Any, where: str) -> list[Axes]:
    """Each map of the grid, with a list for every key."""
    if not grid or (isinstance(grid, list) and not any(grid)):
        raise UsageError(f"{where}: `grid` is empty. Give it keys with lists, {_EXAMPLE}.")
    if not isinstance(grid, list) or not all(isinstance(part, Mapping) for part in grid):
        raise UsageError(
            f"{where}: `grid` must map keys to lists, {_EXAMPLE}, or be a list of such maps."
        )
    parts = [{key: _listed(values) for key, values in part.items()} for part in grid]
    for key, values in (axis for part in parts for axis in part.items()):
        if key in ("grid", "repeats"):
            raise UsageError(f"{where}: `{key}` cannot stand inside `grid`. Move it to the top.")
        if not values:
            raise UsageError(f"{where}: the grid's list for `{key}` is empty. Give it values.")
    return parts


def _listed(values: Any) -> list[Any]:
    if hasattr(values, "tolist"):
        values = values.tolist()
    if isinstance(values, list | tuple | range):
        return list(values[: MOST_CELLS + 1])
    return [] if values == "" else [values]


def _pinned(parts: list[Axes], key: str, value: Any, where: str) -> list[Axes]:
    """The grid with one value for `key`. If some maps list that value, the others drop out."""

    def read(written: Any) -> Any:
        return getattr(typed({key: written}, where), key)

    wanted = read(value)
    kept = [part for part in parts if key not in part or wanted in map(read, part[key])]
    if any(key in part for part in kept) and len(kept) < len(parts):
        log.info("Leaving out the parts of the grid that lack %s=%s.", key, as_word(wanted))
        parts = kept
    return [part | {key: [value]} if key in part else part for part in parts]
