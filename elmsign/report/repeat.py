"""The configs on a page, which repeat a run or a sweep when they are pasted into a file."""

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
    grid = {"grid": config.pop("grid")} if "grid" in config else {}
    words = {k: as_word(tuple(v) if isinstance(v, list) else v) for k, v in config.items()}
    dump: Any = partial(yaml.dump, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
    return str(dump(words) + (dump(grid, default_flow_style=None) if grid else ""))


def run_config(settings: dict[str, Any]) -> str:
    """The main keys, and the others where they are not the default."""
    return _written(
        {k: v for k, v in settings.items() if k in _ALWAYS or v != getattr(DEFAULTS, k)}
    )


def sweep_config(settings: Axes, keys: list[str], cells: list[list[str]], summary: str) -> str:
    """YAML for these very cells. sweep.json has each key's values, but not how they combine."""
    shared: dict[str, Any] = {}
    for key, words in settings.items():
        given = [word for word in words if word != as_word(getattr(DEFAULTS, key, None))]
        # Outside the grid, a key has several values only where some cells fall back to a default.
        if given and key not in (*keys, "seed") and (key in METHOD_KEYS or not words[1:]):
            shared[key] = given[0]
    if "scale=none" in summary:  # sweep.json writes an unset `scale` as none, too
        shared["scale"] = "none"
    seeds: dict[Point, list[int]] = {}
    for *words, seed in cells:
        seeds.setdefault(tuple(words), []).append(int(seed))
    parts: list[dict[str, Any]] = [
        {k: [word] for k, word in zip(keys, point, strict=True) if word} | {"seed": [*map(str, s)]}
        for point, s in seeds.items()
    ]
    for key in reversed(keys):
        runs = (list(run) for _, run in groupby(parts, lambda part: part | {key: key in part}))  # noqa: B023
        parts = [
            r[0] | {key: [w for p in r for w in p[key]]} if key in r[0] else r[0] for r in runs
        ]
    first = next(iter(seeds.values()))
    if all(s == [*range(first[0], first[0] + len(first))] for s in seeds.values()):
        shared |= {"seed": first[0], "repeats": len(first)}
        parts = [{k: words for k, words in part.items() if k != "seed"} for part in parts]
    shared |= {"grid": parts} if any(parts) else {}
    return _written(shared)
