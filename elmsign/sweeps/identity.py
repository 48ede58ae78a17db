"""What makes two sweeps the same one. Stored sweeps are found by it, so it may never drift."""

import dis
import hashlib
import inspect
import json
from collections.abc import Callable
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from elmsign.config.grid import as_word
from elmsign.config.schema import DEFAULTS, KEYS, MACHINE_KEYS
from elmsign.elm.hidden import nodes_named
from elmsign.elm.methods import METHODS
from elmsign.sweeps.plan import Study

# These always count, in this order. Any other key counts only away from its default, so that a
# new key leaves the identity of stored sweeps alone.
_FIRST_KEYS = (
    *("dataset", "test_dataset", "label_column", "group_column", "test_fraction", "subset"),
    *("per_class", "fold", "features", "banks", "augment", "mirror", "views", "scale", "method"),
    *("hidden", "activation", "weight_scale", "C", "eta", "graph_weight", "ridge", "gamma"),
    *("weighting", "precision", "solver", "seed", "keep_statistics", "continue_from", "forget"),
)
_METHOD_FIELDS = ("penalty", "keys", "needs_inputs", "layer")
Describe = Callable[[FunctionType], list[Any]]


def by_source(function: FunctionType) -> list[Any]:
    """A user's function: its text, its defaults, and what it reads from outside."""
    try:
        text = inspect.getsource(function)
    except OSError:  # typed at a prompt, which keeps no text
        return by_bytecode(function)
    outside = inspect.getclosurevars(function)
    read = _lasting(
        function, [v for _, v in sorted({**outside.globals, **outside.nonlocals}.items())]
    )
    return [text, function.__defaults__, function.__kwdefaults__, read]


def by_bytecode(function: FunctionType) -> list[Any]:
    """How elmsign 0.1 told functions apart. Its sweeps can be recognized in no other way."""
    steps, known = dis.get_instructions(function), function.__globals__
    read = [known.get(step.argval) for step in steps if step.opname == "LOAD_GLOBAL"]
    read = _lasting(function, read + [cell.cell_contents for cell in function.__closure__ or ()])
    return [function.__code__, function.__defaults__, function.__kwdefaults__, read]


def _lasting(function: FunctionType, values: list[Any]) -> list[Any]:
    """The constants, and the helpers from the function's own module."""
    return [
        value
        for value in values
        if not isinstance(value, list | dict)  # these change as a program runs
        and (not isinstance(value, FunctionType) or value.__module__ == function.__module__)
    ]


def identity(study: Study, describe: Describe = by_source) -> dict[str, Any]:
    """All that decides the results. Keys about the machine count only where the grid has them."""
    grid = study.grid

    def counts(key: str) -> bool:
        used = any(getattr(cell.config, key) != getattr(DEFAULTS, key) for cell in grid.cells)
        return key in grid.keys if key in MACHINE_KEYS else used and key not in _FIRST_KEYS

    keys = [*_FIRST_KEYS, *filter(counts, (*sorted({*KEYS} - {*MACHINE_KEYS}), *MACHINE_KEYS))]
    table = [[as_word(getattr(cell.config, key)) for key in keys] for cell in grid.cells]
    settings = {key: list(dict.fromkeys(row[k] for row in table)) for k, key in enumerate(keys)}
    code = {
        f"method {name}": {field: getattr(METHODS[name], field) for field in _METHOD_FIELDS}
        for name in settings["method"]
    }
    code |= {f"activation {name}": {"g": nodes_named(name).g} for name in settings["activation"]}
    return {
        "settings": settings,
        "code": {name: digest(_plain(parts, describe)) for name, parts in code.items()},
        "cells": digest([grid.keys, [cell.point for cell in grid.cells], table]),
        "data_checksums": study.checksums,
    }


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _plain(thing: Any, describe: Describe, depth: int = 12) -> Any:
    """JSON values that change when a user edits the thing. Built-in functions count by name."""
    inner = partial(_plain, describe=describe, depth=depth - 1)
    if not depth:
        return None
    if isinstance(thing, FunctionType) and not str(thing.__module__).startswith("elmsign."):
        return inner(describe(thing))
    if isinstance(thing, CodeType):
        return inner([thing.co_code.hex(), thing.co_names, thing.co_consts])
    if isinstance(thing, partial):
        return inner([thing.func, thing.args, thing.keywords])
    if isinstance(thing, dict | list | tuple):
        return [inner(part) for part in (thing.items() if isinstance(thing, dict) else thing)]
    if isinstance(thing, np.ndarray):
        return hashlib.sha256(thing.tobytes()).hexdigest()
    if isinstance(thing, str | int | float | np.generic | None):
        return str(thing)
    return getattr(thing, "__name__", type(thing).__name__)
