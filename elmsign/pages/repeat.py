"""The configs on a page, which repeat a run or a sweep when they are pasted into a file."""

import re
from functools import partial
from itertools import groupby
from typing import Any

import yaml

from elmsign.config.grid import Axes, Point, as_word
from elmsign.config.schema import DEFAULTS
from elmsign.fit.settings import METHOD_KEYS

_ALWAYS = ("dataset", "banks", "method", "hidden", "activation", "C", "seed")


class _Dumper(yaml.SafeDumper):
    """Leaves numbers unquoted: a config's values are read as text anyway."""

    yaml_implicit_resolvers: Any = {}  # noqa: RUF012


def _written(config: dict[str, Any]) -> str:
    """A key to a line, with its lists in brackets."""
    dump: Any = partial(yaml.dump, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
    return "".join(
        dump({key: value}, default_flow_style=None if isinstance(value, list | dict) else False)
        for key, value in config.items()
    )


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, list):
        return (
            {str(i): name for i, name in value} if key == "class_names" else [*map(as_word, value)]
        )
    return as_word(value)


def run_config(settings: dict[str, Any]) -> str:
    """The main keys, and the others where they are not the default."""
    changed = (
        k for k, v in settings.items() if k in _ALWAYS or v not in (getattr(DEFAULTS, k), [])
    )
    return _written({key: _plain(key, settings[key]) for key in changed})


def _read_back(key: str, word: str, settings: Axes) -> Any:
    """Two kinds of value cannot be written as the word that sweep.json has for them."""
    if key == "class_names" and re.match(r"-?\d+:", word):
        return dict(re.findall(r"(-?\d+):(.*?)(?=,-?\d+:|$)", word))
    several = key == "label_column" and "," in word and "regression" in settings.get("task", ())
    return word.split(",") if several else word


def sweep_config(settings: Axes, keys: list[str], cells: list[list[str]], summary: str) -> str:
    """YAML for these very cells. sweep.json has each key's values, but not how they combine."""
    shared: dict[str, Any] = {}
    for key, words in settings.items():
        given = [word for word in words if word != as_word(getattr(DEFAULTS, key, None))]
        # Outside the grid, a key has several values only where some cells fall back to a default.
        if given and key not in (*keys, "seed") and (key in METHOD_KEYS or not words[1:]):
            shared[key] = _read_back(key, given[0], settings)
    if "scale=none" in summary:  # sweep.json writes an unset `scale` as none, too
        shared["scale"] = "none"
    seeds: dict[Point, list[int]] = {}
    for *words, seed in cells:
        seeds.setdefault(tuple(words), []).append(int(seed))
    parts: list[dict[str, Any]] = [
        {k: [_read_back(k, word, settings)] for k, word in zip(keys, point, strict=True) if word}
        | {"seed": [*map(str, s)]}
        for point, s in seeds.items()
    ]
    for key in reversed(keys):
        runs = (list(run) for _, run in groupby(parts, lambda part: part | {key: key in part}))  # noqa: B023
        parts = [
            r[0] | {key: [w for p in r for w in p[key]]} if key in r[0] else r[0] for r in runs
        ]
    first = next(iter(seeds.values()))
    if all(s == [*range(first[0], first[0] + len(first))] for s in seeds.values()):
        shared |= {"seed": str(first[0]), "repeats": str(len(first))}
        parts = [{k: words for k, words in part.items() if k != "seed"} for part in parts]
    shared |= {"grid": parts} if any(parts) else {}
    return _written(shared)
