"""Sweeps of format 1, which elmsign 0.1 and 0.2 wrote."""

import dis
import math
import re
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType
from typing import Any

from elmsign.files import reading

DEFAULTS = {"activation": "sigmoid", "wild_cells": "clip"}
"""What they took for the keys whose default has changed since."""
_FIGURES = ("accuracy", "balanced_accuracy", "rmse", "mae", "r2")
_WITH_TEST_SETS = ("gtsrb-hog", "gtsrb-images", "belgium", "mnist", "synthetic")
_LISTS = ("ignore_columns", "input_columns", "categories")

Row = dict[str, str]
"""Of results.csv, with the settings that all rows share."""


def by_bytecode(function: FunctionType) -> tuple[object, list[Any]]:
    """How 0.1 told functions apart: their code, and the values that it reads."""
    steps, known = dis.get_instructions(function), function.__globals__
    read = [known.get(step.argval) for step in steps if step.opname == "LOAD_GLOBAL"]
    return function.__code__, read + [cell.cell_contents for cell in function.__closure__ or ()]


def outcome(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """Each figure had a field of its own."""
    return {**stored, "figures": {k: stored[k] for k in _FIGURES if stored.get(k) is not None}}


def _summary(folder: Path) -> str:
    """Format 1 kept two facts nowhere else: the notes on its data, and whether `scale` was set."""
    path = folder / "summary.md"
    text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    return re.sub(r"\\(.)", r"\1", text)


def was_unscaled(folder: Path) -> bool | None:
    """Whether all cells had `scale: none`, which sweep.json wrote for an unset one too."""
    line = re.search(r"^[\d,]+ cells.*", _summary(folder), re.MULTILINE)
    return " scale=none" in line[0] if line else None


def record(
    folder: Path, stored: Mapping[str, Any], defaults: Mapping[str, str], fix: str
) -> Mapping[str, Any]:
    """Add the cells, their data and the config. `defaults` has each key's default, as a word."""
    import pandas as pd

    keys, shared = stored["grid_keys"], dict(DEFAULTS)
    for key, words in stored["settings"].items():
        # Outside the grid, a key has several words only where some cells fell back to a default.
        given = [word for word in words if word not in (defaults.get(key), "none")]
        if given and key not in (*keys, "seed") and (not words[1:] or defaults.get(key) in words):
            shared[key] = given[0]
    shared |= {"weighting": "none"} if "none" in stored["settings"]["weighting"] else {}
    shared |= {"scale": "none"} if was_unscaled(folder) else {}
    with reading(path := folder / "results.csv", fix):
        table = pd.read_csv(path, sep=None, engine="python", dtype=str, encoding="utf-8-sig",
                            keep_default_na=False)  # fmt: skip
        table = table[[*keys, "seed", "origin", *table.filter(["rmse", "seen_rows"])]]
        if len(table) != stored["cell_count"]:
            raise ValueError(f"it has {len(table):,} of {stored['cell_count']:,} fits")
        table = table.replace(r"^'([=+\-@])", r"\1", regex=True)
        rows: list[Row] = [{**defaults, **shared, **row} for row in table.to_dict("records")]
    data, places = _data(folder, rows, list(stored["origins"])), []
    seeds: dict[tuple[str, ...], list[str]] = {}
    for number, row in enumerate(rows):
        point, fold = tuple(row[key] for key in keys), row["fold"].replace("none", "")
        places.append({"point": point, "seed": row["seed"], "fold": fold, "data": number})
        seeds.setdefault(point, []).append(row["seed"])
    axes = {key: list(dict.fromkeys(row[key] for row in rows)) for key in (*keys, "seed")}
    grid = [axes]
    if math.prod(map(len, axes.values())) != len(rows) or any("" in w for w in axes.values()):
        grid = [
            {key: [word] for key, word in zip(keys, point, strict=True) if word} | {"seed": own}
            for point, own in seeds.items()
        ]
    task = rows[0]["task"]
    return {
        **stored,
        "shared": {key: _written(key, word, task) for key, word in shared.items()},
        "grid": [{k: [_written(k, w, task) for w in ws] for k, ws in p.items()} for p in grid],
        "data": data,
        "places": places,
    }


def _data(folder: Path, rows: list[Row], names: list[str]) -> list[Mapping[str, object]]:
    """What each cell was scored on. The summary has a heading a data set, in the cells' order."""
    headings = re.findall(r"^## (.*)", _summary(folder), re.MULTILINE)
    heading_of = dict(zip({(r["dataset"], r["task"]): 0 for r in rows}, headings, strict=False))
    of_numbers = {(r["dataset"], r["task"]) for r in rows if r.get("rmse")}

    def about(row: Row) -> Mapping[str, object]:
        heading = heading_of.get(which := (row["dataset"], row["task"]), row["dataset"])
        name = max(filter(heading.startswith, names), key=len, default=heading)
        given = row["dataset"] in _WITH_TEST_SETS or row["test_dataset"] != "none"
        return {
            "dataset": row["dataset"],
            "name": name,
            "task": "regression" if which in of_numbers else row["task"],
            "origin": row["origin"],
            "marks": heading.removeprefix(name),
            "seen_rows": row.get("seen_rows", 0),
            "fixed_test": given and row["fold"] == row["per_class"] == "none",
        }

    return [about(row) for row in rows]


def _written(key: str, word: str, task: str) -> str | list[str] | dict[str, str]:
    """Lists were joined by bare commas, so a comma before a space belongs to a name."""
    if key == "class_names" and re.match(r"-?\d+:", word):
        return dict(re.findall(r"(-?\d+):(.*?)(?=,-?\d+:|$)", word))
    is_list = key in _LISTS or (key == "label_column" and task == "regression")
    return re.split(",(?! )", word) if is_list and "," in word else word
