"""A sweep's `grid`, `repeats` and `cross_validation`, unfolded into validated cells."""

import itertools
import math
import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from elmsign.config.baselines import BASELINES, Rival, as_method, is_named
from elmsign.config.loading import (
    SWEEP_KEYS,
    ConfigSource,
    as_file,
    checked,
    dataset_name,
    read_settings,
    typed,
    with_files,
)
from elmsign.config.schema import DEFAULTS, Config
from elmsign.errors import ElmsignError, UsageError
from elmsign.fit import rules
from elmsign.fit.settings import LAYER_KEYS, METHOD_KEYS, OPTIONAL, Count
from elmsign.progress import log
from elmsign.task import row_task

MOST_CELLS = 100_000
UNSET = "default"
"""The word for a key that is left to the data, where `none` is one of its values."""
_EXAMPLE = "such as `grid: {method: [elm, gelm], hidden: [500, 1000]}`"
_OF_ELMS = (
    *(*LAYER_KEYS, *METHOD_KEYS, "C", "layers", "layer_ridge", "validation", "precision"),
    *("solver", "device", "augment", "drawings", "mirror", "views"),
)
"""The keys that a rival ignores."""

Axes: TypeAlias = dict[str, list[Any]]
Point: TypeAlias = tuple[str, ...]
"""The value of each of a grid's keys, as text. It is empty where the key does not apply."""
Written: TypeAlias = str | list[str] | dict[str, str]
"""A value as a config file holds it."""


class Design(BaseModel):
    """The keys that only a sweep has, besides `grid`."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    repeats: Count = Field(default=1, description="a whole number from 1")
    cross_validation: Annotated[Annotated[int, Field(ge=2)] | None, OPTIONAL] = Field(
        default=None, description="a number of folds, from 2"
    )
    labels: dict[str, str] = Field(
        default={}, description="a map from words to their labels, such as {elm: Our ELM}"
    )
    published: dict[str, str] = Field(
        default={}, description="a map from methods to figures, such as {LDA: 95.68%}"
    )


@dataclass(frozen=True)
class Cell:
    """One point of the grid in one repeat and fold: a row of results.csv."""

    point: Point
    config: Config
    rival: Rival | None = None

    def value(self, key: str) -> Any:
        return self.rival.name if self.rival and key == "method" else getattr(self.config, key)


@dataclass(frozen=True)
class Grid:
    shared: dict[str, Any]
    parts: list[Axes]
    design: Design
    where: str
    """How messages name the config."""

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """In the order written, without `seed`, whose values count as repeats."""
        return tuple(dict.fromkeys(key for part in self.parts for key in part if key != "seed"))

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        count = self.design.cross_validation or 0
        folds = [{"fold": f"{k + 1}/{count}"} for k in range(count)] or [{}]
        cells: dict[object, Cell] = {}
        for part in self.parts:
            for values in itertools.product(*part.values()):
                first = self._cell(dict(zip(part, values, strict=True)))
                seeds = range(first.config.seed, first.config.seed + self.design.repeats)
                for seed, fold in itertools.product(seeds, folds):
                    cell = replace(first, config=first.config.changed(seed=seed, **fold))
                    known = cells.setdefault((cell.point, seed, cell.config.fold), cell)
                    if known.rival != cell.rival:
                        raise UsageError(
                            f"{self.where}: two methods are called {cell.value('method')}. "
                            'Give each its own name, as in ("my forest", estimator).'
                        )
        return tuple(cells.values())

    def with_defaults(self, defaults: Mapping[str, str]) -> "Grid":
        return replace(self, shared={**defaults, **self.shared}) if defaults else self

    def _cell(self, listed: dict[str, Any]) -> Cell:
        values = self.shared | listed
        rival = values.pop("method") if isinstance(values.get("method"), Rival) else None
        cell = Cell((), _typed(values, self.where), rival)
        config = cell.config
        ignored = _OF_ELMS if rival else rules.foreign_keys(config)
        point = tuple(
            "" if key in ignored and key not in listed else word_of(key, cell.value(key))
            for key in self.keys
        )
        with in_cell(self.keys, point):
            self._check(config)
            bare = checked(config.changed(**{key: getattr(DEFAULTS, key) for key in ignored}))
        # Left unset, a rival's scaling is not the ELM's.
        return Cell(point, bare.changed(scale=config.scale) if rival else bare, rival)

    def _check(self, config: Config) -> None:
        if config.online:
            raise UsageError(
                "A sweep keeps no models, so it cannot learn online. "
                "Remove `keep_statistics` and `continue_from`."
            )
        if not row_task(config):
            raise UsageError("A sweep fits no detectors. Run elmsign train for each setting.")
        for key in ("fold", "per_class", "test_dataset"):
            if self.design.cross_validation and getattr(config, key):
                raise UsageError(
                    f"`cross_validation` and `{key}` both choose the test rows. Remove one."
                )


def as_word(value: Any) -> str:
    """A config value as a user would write it."""
    if value == ():
        return "none"
    if isinstance(value, tuple):
        return ",".join(":".join(map(str, v)) if isinstance(v, tuple) else str(v) for v in value)
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def word_of(key: str, value: Any) -> str:
    """The same, but no word stands for two values of the key."""
    if value is None and OPTIONAL not in Config.model_fields[key].metadata:
        return UNSET
    return as_word(value)


def as_written(value: Any) -> Written:
    """A config value in the form that is read back as the same, whatever commas it holds."""
    if not isinstance(value, list | tuple):
        return as_word(value)
    if value and isinstance(value[0], list | tuple):
        return {str(number): name for number, name in value}
    return [as_word(item) for item in value]


def understood(key: str, given: Any, where: str = "config") -> Any:
    """One value, as the config reads it."""
    return given if isinstance(given, Rival) else getattr(_typed({key: given}, where), key)


def _typed(values: Mapping[str, Any], where: str) -> Config:
    try:
        return typed(values, where)
    except UsageError as error:
        if "`method` is" not in str(error):
            raise
        raise UsageError(f"{error} A sweep also takes {', '.join(BASELINES)}.") from None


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


def load_grid(
    source: ConfigSource, overrides: Mapping[str, Any] | None = None, data_dir: Path = Path("data")
) -> Grid:
    """Every cell, checked as far as that is possible without the data. Frames go to `data_dir`."""
    source, overrides = with_files(source, data_dir), with_files(overrides or {}, data_dir)
    named = [os.fspath(source)] if isinstance(source, str | os.PathLike) else []
    where = " with ".join(named + ["--set"] * bool(overrides)) or "config"
    shared = read_settings(source, overrides)
    if not shared.keys() & {"grid", "repeats", "cross_validation"}:
        raise UsageError(
            f"{where} has neither `grid` nor `repeats` nor `cross_validation`, so there is nothing "
            f"to sweep. Add a grid, {_EXAMPLE}, or use elmsign train."
        )
    parts = _parts(shared.pop("grid"), where) if "grid" in shared else [{}]
    design = _design({key: shared.pop(key) for key in SWEEP_KEYS if key in shared}, where)
    design = design.model_copy(update={"labels": _saved(parts, data_dir) | design.labels})
    if "method" in shared:
        shared["method"] = as_method(shared["method"])
    for key in read_settings(None, overrides):
        if any(key in part for part in parts):
            parts = _pinned(parts, key, shared[key], where)
    points = sum(math.prod(map(len, part.values())) for part in parts)
    if (count := points * design.repeats * (design.cross_validation or 1)) > MOST_CELLS:
        raise UsageError(
            f"{where} makes {count:,} cells, and a sweep holds up to {MOST_CELLS:,}. "
            "Lower `repeats`, or shorten the grid's lists."
        )
    grid = Grid(shared, parts, design, where)
    _ = grid.cells  # which checks them
    return grid


def _design(values: Mapping[str, Any], where: str) -> Design:
    try:
        return Design(**values)
    except ValidationError as failure:
        key = str(failure.errors()[0]["loc"][0])
        shown, expected = reprlib.repr(values[key]), Design.model_fields[key].description
        raise UsageError(f"{where}: `{key}` is {shown}, but it must be {expected}.") from None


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
        if key in SWEEP_KEYS:
            raise UsageError(f"{where}: `{key}` cannot stand inside `grid`. Move it to the top.")
        if not values:
            raise UsageError(f"{where}: the grid's list for `{key}` is empty. Give it values.")
    for part in (part for part in parts if "method" in part):
        part["method"] = [as_method(value) for value in part["method"]]
    return parts


def _saved(parts: list[Axes], data_dir: Path) -> dict[str, str]:
    """Turn each data set of the grid into a path, and return the labels of those with names."""
    labels: dict[str, str] = {}
    for axis in (part[key] for part in parts for key in ("dataset", "test_dataset") if key in part):
        for k, given in enumerate(axis):
            name, data = given if is_named(given) else (None, given)
            if not isinstance(data, str | None):
                axis[k] = dataset_name(as_file(data, data_dir), "grid")
            labels |= {Path(axis[k]).name: name} if name else {}
    return labels


def _listed(values: Any) -> list[Any]:
    if hasattr(values, "tolist"):
        values = values.tolist()
    if isinstance(values, list | tuple | range):
        return list(values[: MOST_CELLS + 1])
    return [] if isinstance(values, str) and not values else [values]


def _pinned(parts: list[Axes], key: str, value: Any, where: str) -> list[Axes]:
    """The grid with one value for `key`. If some maps list that value, the others drop out."""
    read = partial(understood, key, where=where)
    wanted = read(value)
    kept = [part for part in parts if key not in part or wanted in map(read, part[key])]
    if any(key in part for part in kept) and len(kept) < len(parts):
        log.info("Leaving out the parts of the grid that lack %s=%s.", key, as_word(wanted))
        parts = kept
    return [part | {key: [value]} if key in part else part for part in parts]
