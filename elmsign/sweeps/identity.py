"""What makes two sweeps the same one. Stored sweeps are found by it, so it may never drift."""

import hashlib
import inspect
import json
from collections.abc import Callable
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from elmsign.config.grid import UNSET, Grid, as_word, word_of
from elmsign.config.schema import DEFAULTS, KEYS, MACHINE_KEYS
from elmsign.elm.hidden import DRAWS, nodes_named
from elmsign.migrations import sweeps as earlier
from elmsign.sweeps.records import FORMAT_VERSION, Identity

# These always count, in this order. Any other key counts only away from its default, so that a
# new key leaves the identity of stored sweeps alone.
_FIRST_KEYS = (
    *("dataset", "test_dataset", "label_column", "group_column", "test_fraction", "subset"),
    *("per_class", "fold", "features", "banks", "augment", "mirror", "views", "scale", "method"),
    *("hidden", "activation", "weight_scale", "C", "eta", "graph_weight", "ridge", "gamma"),
    *("weighting", "precision", "solver", "seed", "keep_statistics", "continue_from", "forget"),
)
_METHOD_FIELDS = ("penalty", "keys", "needs_inputs", "layer")
Describe = Callable[[FunctionType], tuple[object, list[Any]]]


def by_source(function: FunctionType) -> tuple[object, list[Any]]:
    """A user's function: its text, and what it reads from outside."""
    try:
        text = inspect.getsource(function)
    except OSError:  # typed at a prompt, which keeps no text
        return earlier.by_bytecode(function)
    outside = inspect.getclosurevars(function)
    return text, [value for _, value in sorted({**outside.globals, **outside.nonlocals}.items())]


def identity(
    grid: Grid,
    checksums: dict[str, dict[str, str]],
    version: int = FORMAT_VERSION,
    describe: Describe = by_source,
) -> Identity:
    """Keys about the machine count only where the grid has them."""
    defaults = DEFAULTS if version > 1 else DEFAULTS.changed(**earlier.DEFAULTS)

    def counts(key: str) -> bool:
        used = any(cell.value(key) != getattr(defaults, key) for cell in grid.cells)
        return key in grid.keys if key in MACHINE_KEYS else used and key not in _FIRST_KEYS

    keys = [*_FIRST_KEYS, *filter(counts, (*sorted({*KEYS} - {*MACHINE_KEYS}), *MACHINE_KEYS))]
    # Format 1 went by words, and one word may stand for two values, as `none` does for `scale`.
    exact, unset = (repr, UNSET) if version > 1 else (as_word, "none")
    table = [[exact(cell.value(key)) for key in keys] for cell in grid.cells]

    def spelled(word: str) -> str:
        return unset if word == UNSET else word

    points = [[*map(spelled, cell.point)] for cell in grid.cells]
    settings = {k: [*{spelled(word_of(k, c.value(k))): 0 for c in grid.cells}] for k in keys}
    if grid.design.cross_validation:
        settings["cross_validation"] = [str(grid.design.cross_validation)]
    return Identity(
        settings=settings,
        code={name: digest(_plain(parts, describe)) for name, parts in _code(grid).items()},
        cells=digest([grid.keys, points, table]),
        data_checksums=checksums,
    )


def _code(grid: Grid) -> dict[str, object]:
    code: dict[str, object] = {}
    for cell in grid.cells:
        if cell.rival:
            code[f"method {cell.rival}"] = _recipe(cell.rival.estimator)
            continue
        c = cell.config
        code[f"method {c.method}"] = {name: getattr(c.formula, name) for name in _METHOD_FIELDS}
        if c.activation:
            code[f"activation {c.activation}"] = {"g": nodes_named(c.activation).g}
        if c.draw:
            code[f"draw {c.draw}"] = DRAWS[c.draw]
    return code


def _recipe(thing: Any) -> Any:
    """An estimator as its class, its parameters and any code of the user's."""
    kind = type(thing)
    if isinstance(thing, list | tuple):
        return [_recipe(part) for part in thing]
    if not (hasattr(kind, "fit") or hasattr(kind, "get_params")):
        return thing
    given = thing.get_params(deep=False) if hasattr(kind, "get_params") else vars(thing)
    members = () if kind.__module__.startswith("sklearn.") else vars(kind).values()
    code = [member for member in members if isinstance(member, FunctionType)]
    return [kind.__name__, _recipe(sorted(given.items())), code]


def difference(found: Identity, wanted: Identity) -> str | None:
    """The first way in which two sweeps differ, in words."""
    # The seeds come last, since a change of `repeats` or `seed` shows there.
    for key in sorted(wanted.settings | found.settings, key="seed".__eq__):
        theirs, ours = found.settings.get(key, []), wanted.settings.get(key, [])
        if theirs != ours:
            name = "the seeds, from `seed` and `repeats`, are" if key == "seed" else f"`{key}` is"
            return f"{name} {_brief(theirs)} there and {_brief(ours)} here"
    if found.cells != wanted.cells:
        return "its grid combines the values in another way"
    for name, code in wanted.code.items():
        if found.code.get(name) != code:
            return f"the code of {name} has changed"
    for name, sums in wanted.data_checksums.items():
        if found.data_checksums.get(name) != sums:
            return f"the data of {name} has changed"
    return None


def _brief(words: list[str]) -> str:
    words = [word for word in words if word != UNSET or words[1:]]
    return ", ".join(words if len(words) < 9 else [*words[:3], "…", words[-1]]) or "not set"


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _lasting(function: FunctionType, values: list[Any]) -> list[Any]:
    """The constants, and the helpers from the function's own module."""
    return [
        value
        for value in values
        if not isinstance(value, list | dict)  # these change as a program runs
        and (not isinstance(value, FunctionType) or value.__module__ == function.__module__)
    ]


def _plain(thing: Any, describe: Describe, depth: int = 12) -> Any:
    """JSON values that change when a user edits the thing. Built-in functions count by name."""
    inner = partial(_plain, describe=describe, depth=depth - 1)
    if not depth:
        return None
    if isinstance(thing, FunctionType) and not str(thing.__module__).startswith("elmsign."):
        code, read = describe(thing)
        return inner([code, thing.__defaults__, thing.__kwdefaults__, _lasting(thing, read)])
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
