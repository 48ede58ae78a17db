"""A model as the plain arrays of model.npz."""

import json
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array, Arrays, prefixed, unprefixed
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Schema
from elmsign.files import fingerprint, read_arrays, reading, write_arrays
from elmsign.migrations.models import first_schema
from elmsign.model import Model
from elmsign.model.looking import Bars
from elmsign.model.member import load_member

FORMAT_VERSION = 3


def arrays_of(model: Model) -> dict[str, Array]:
    arrays = {
        "schema": np.array(json.dumps(asdict(model.schema))),
        "class_ids": np.array(model.class_ids, np.int64),
        "class_names": np.array(model.class_names, str),
        "kind": np.array(model.kind),
        "origin": np.array(model.origin),
        "columns": np.array(model.columns, str),
        "views": model.views,
        "temperature": np.array(model.temperature or 0.0),
        "members": np.array(len(model.members), np.int64),
    }
    if model.bars:
        arrays["bars"] = np.array(astuple(model.bars))
    for number, member in enumerate(model.members):
        arrays |= prefixed(str(number), member.arrays())
    return arrays


def save_model(model: Model, path: Path) -> str:
    write_arrays(path, arrays := arrays_of(model), FORMAT_VERSION)
    return fingerprint(arrays)


def _tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tuples(item) for key, item in value.items()}
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _schema(arrays: Arrays) -> Schema:
    if "schema" not in arrays:
        return first_schema(arrays)
    schema = _tuples(json.loads(str(arrays["schema"])))
    schema.pop("released", None)  # format 2 had this flag
    mirrors = {int(i): j for i, j in schema["classes"].pop("mirrors").items()}
    return Schema(**schema | {"classes": Classes(**schema["classes"], mirrors=mirrors)})


def load_model(path: Path, expected: str) -> Model:
    fix = "Train the run again, with --overwrite."
    arrays = read_arrays(path, FORMAT_VERSION, fix)
    with reading(path, fix):
        if fingerprint(arrays) != expected:
            raise ValueError("it is not the model that train.json describes")
        members = tuple(load_member(unprefixed(str(k), arrays)) for k in range(arrays["members"]))
        tau = float(arrays["temperature"]) or None
        model = Model.of(members, _schema(arrays), arrays["views"], tau)
        bars = Bars(*arrays["bars"].tolist()) if "bars" in arrays else None
        return replace(model, origin=arrays["origin"].item(), bars=bars)
