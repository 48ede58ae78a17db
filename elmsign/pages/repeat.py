"""The configs on a page, which repeat a run or a sweep when they are pasted into a file."""

from functools import partial
from typing import Any

import yaml

from elmsign.config.grid import as_written
from elmsign.config.schema import DEFAULTS
from elmsign.sweeps.records import Record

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


def run_config(settings: dict[str, Any]) -> str:
    """The main keys, and the others where they are not the default."""
    changed = (
        k for k, v in settings.items() if k in _ALWAYS or v not in (getattr(DEFAULTS, k), [])
    )
    return _written({key: as_written(settings[key]) for key in changed})


def sweep_config(record: Record) -> str:
    design = record.design.model_dump(exclude_defaults=True)
    design = {k: v if isinstance(v, dict) else str(v) for k, v in design.items()}
    grid = {"grid": record.grid} if any(record.grid) else {"repeats": str(record.design.repeats)}
    return _written(record.shared | design | grid)
