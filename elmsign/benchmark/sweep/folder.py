"""The sweep folder: which sweep it belongs to, and the fits that are done."""

import dis
import hashlib
import json
import re
from dataclasses import asdict
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from elmsign import machine
from elmsign.benchmark import runs
from elmsign.benchmark.sweep.fits import Outcome, Outcomes
from elmsign.benchmark.sweep.plan import Study
from elmsign.config.grid import as_word
from elmsign.config.schema import KEYS, MACHINE_KEYS
from elmsign.elm.hidden import ACTIVATIONS
from elmsign.elm.methods import METHODS
from elmsign.errors import UsageError
from elmsign.files import PARTIAL_SUFFIX, read_json, reading, write_json
from elmsign.version import VERSION

FORMAT_VERSION = 1
RECORD, FITS = "sweep.json", "fits"


def identity(study: Study) -> dict[str, Any]:
    """All that decides the results. Keys about the machine count only where the grid has them."""
    grid = study.grid
    keys = [key for key in KEYS if key not in MACHINE_KEYS or key in grid.keys]
    table = [[as_word(getattr(cell.config, key)) for key in keys] for cell in grid.cells]
    settings = {key: list(dict.fromkeys(row[k] for row in table)) for k, key in enumerate(keys)}
    code = {f"method {name}": vars(METHODS[name]) for name in settings["method"]}
    code |= {f"activation {name}": {"g": ACTIVATIONS[name]} for name in settings["activation"]}
    return {
        "settings": settings,
        "code": {name: _digest(_traits(parts)) for name, parts in code.items()},
        "cells": _digest([grid.keys, [cell.point for cell in grid.cells], table]),
        "data_checksums": study.checksums,
    }


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _traits(thing: Any, depth: int = 12) -> Any:
    """What a user's function does, as plain values, so that an edit makes it another sweep."""
    inner = partial(_traits, depth=depth - 1)
    if not depth:
        return None
    if isinstance(thing, FunctionType) and not str(thing.__module__).startswith("elmsign."):
        return inner([thing.__code__, thing.__defaults__, thing.__kwdefaults__, _used_by(thing)])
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


def _used_by(function: FunctionType) -> list[Any]:
    """The constants that it reads, and the helpers from its own module."""
    steps, known = dis.get_instructions(function), function.__globals__
    values = [known.get(step.argval) for step in steps if step.opname == "LOAD_GLOBAL"]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    return [
        value
        for value in values
        if not isinstance(value, list | dict)  # these change as a program runs
        and (not isinstance(value, FunctionType) or value.__module__ == function.__module__)
    ]


def default_folder(runs_dir: Path, wanted: dict[str, Any]) -> Path:
    """Named after its content, so that the same command finds it again."""
    names = "-".join(Path(name).stem for name in wanted["settings"]["dataset"])
    return runs_dir / f"sweep-{slug(names)}-{_digest(wanted)[:10]}"


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-") or "data"


def check_target(folder: Path, wanted: dict[str, Any]) -> None:
    """Refuse a folder that holds anything but this very sweep."""
    if not (entries := runs.contents(folder)):
        return
    if not (folder / RECORD).exists():
        raise UsageError(
            f"{folder} holds other files, such as {entries[0].name}. Give --out an empty folder."
        )
    fix = "Choose another --out, or delete the folder."
    found = read_json(folder / RECORD, FORMAT_VERSION, fix)
    with reading(folder / RECORD, fix):
        difference = _difference(found, wanted)
    if difference:
        raise UsageError(f"{folder} holds a different sweep: {difference}. {fix}")


def _difference(found: dict[str, Any], wanted: dict[str, Any]) -> str | None:
    # The seeds come last, since a change of `repeats` or `seed` shows there.
    for key in sorted(wanted["settings"], key="seed".__eq__):
        theirs, ours = found["settings"].get(key, []), wanted["settings"][key]
        if theirs != ours:
            name = "the seeds, from `seed` and `repeats`, are" if key == "seed" else f"`{key}` is"
            return f"{name} {_brief(theirs)} there and {_brief(ours)} here"
    if found["cells"] != wanted["cells"]:
        return "its grid combines the values in another way"
    for part, what in ("code", "the code of"), ("data_checksums", "the data of"):
        for name, value in wanted[part].items():
            if found[part].get(name) != value:
                return f"{what} {name} has changed"
    return None


def _brief(words: list[str]) -> str:
    return ", ".join(words if len(words) < 9 else [*words[:3], "…", words[-1]]) or "not set"


def start(folder: Path, study: Study, wanted: dict[str, Any]) -> Outcomes:
    """Claim the folder, which the caller has locked, and read the fits that succeeded."""
    check_target(folder, wanted)
    if not (folder / RECORD).exists():
        record = {
            "format_version": FORMAT_VERSION,
            "grid_keys": study.grid.keys,
            "cell_count": len(study.grid.cells),
            **wanted,
            "origins": {s.dataset.name: s.origin for s in study.sources.values()},
            "cpu": machine.cpu_name(),
            "blas": machine.blas_name(),
            "versions": {"elmsign": VERSION, "numpy": np.__version__},
        }
        write_json(folder / RECORD, record)
    (folder / FITS).mkdir(exist_ok=True)
    for leftover in (folder / FITS).glob(f".*{PARTIAL_SUFFIX}"):
        leftover.unlink()
    done, fix = {}, "Delete it, and run the sweep again."
    for number in range(len(study.grid.cells)):
        if (path := _fit_file(folder, number)).exists():
            content = read_json(path, FORMAT_VERSION, fix)
            with reading(path, fix):
                if _digest(content["outcome"]) != content["digest"]:
                    raise ValueError("its figures have changed")
                done[number] = Outcome(**content["outcome"])
    return {number: outcome for number, outcome in done.items() if not outcome.error}


def _fit_file(folder: Path, number: int) -> Path:
    return folder / FITS / f"{number:05}.json"


def save(folder: Path, outcomes: Outcomes) -> None:
    for number, outcome in outcomes.items():
        figures = asdict(outcome)
        content = {"format_version": FORMAT_VERSION, "outcome": figures, "digest": _digest(figures)}
        write_json(_fit_file(folder, number), content)
