"""A trained model: all that prediction needs, and its file."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import softmax

from elmsign.arrays import Array, Arrays, Picture, prefixed, unprefixed
from elmsign.datasets.rows import Origin
from elmsign.elm.hidden import ACTIVATIONS, Layer, named_layer, no_layer
from elmsign.elm.scaling import Scaling
from elmsign.elm.solvers import Readout
from elmsign.errors import DataError, UsageError
from elmsign.features import Extractor, load_extractor
from elmsign.files import read_arrays, reading, write_arrays
from elmsign.machine import using_threads
from elmsign.progress import bar

FORMAT_VERSION = 1
ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Encoder:
    """From stored rows to X."""

    extractor: Extractor | None = None
    scaling: Scaling | None = None
    dtype: str = "float32"

    def __call__(self, values: Array, warps: Array | None = None) -> Array:
        X = self.extractor(values, warps) if self.extractor else values
        return np.ascontiguousarray(self.scaling(X) if self.scaling else X, self.dtype)


@dataclass(frozen=True)
class Member:
    """One ELM."""

    encoder: Encoder
    layer: Layer
    readout: Readout

    def outputs(self, values: Array, views: Array) -> Array:
        """(n, M), as the mean over the warps in `views`."""
        warps = [np.tile(v, (len(values), 1)) if v.any() else None for v in views]
        return np.mean([self.readout(self.layer(self.encoder(values, w))) for w in warps], axis=0)

    def arrays(self) -> dict[str, Array]:
        encoder, layer = self.encoder, self.layer
        arrays = {"dtype": np.array(encoder.dtype), **vars(self.readout)}
        if layer.W is not None:
            arrays |= {"W": layer.W, "b": layer.b, "activation": np.array(layer.activation)}
        if encoder.scaling:
            arrays |= vars(encoder.scaling)
        if encoder.extractor:
            arrays |= prefixed("features", encoder.extractor.arrays())
        return arrays


def member_from(arrays: Arrays) -> Member:
    features = unprefixed("features", arrays)
    extractor = load_extractor(features) if features else None
    scaling = Scaling(arrays["offset"], arrays["divisor"]) if "offset" in arrays else None
    if "W" not in arrays:
        layer = no_layer(len(arrays["beta"]), extractor.bounds if extractor else None)
    elif (activation := str(arrays["activation"])) in (*ACTIVATIONS, "raf", "rbf"):
        layer = named_layer(arrays["W"], arrays["b"], activation)
    else:
        raise DataError(
            f"The model uses the activation {activation}, which is not built in. "
            "Load it from Python, after adding that to elmsign.ACTIVATIONS."
        )
    encoder = Encoder(extractor, scaling, str(arrays["dtype"]))
    return Member(encoder, layer, Readout(arrays["beta"], arrays["bias"]))


@dataclass(frozen=True)
class Model:
    """One or more ELMs whose outputs are averaged.

    `rows` below is an (n, D) array, a data frame, or for a model of images a list of paths or of
    (height, width, 3) byte arrays.
    """

    members: tuple[Member, ...]
    class_ids: tuple[int, ...]
    class_names: tuple[str, ...]
    kind: str
    """The kind of data set that it was trained on."""
    origin: Origin
    columns: tuple[str, ...]
    views: Array
    temperature: float | None = None

    def decision_function(self, rows: Array | Sequence[object]) -> Array:
        """The raw outputs, (n, classes)."""
        values = self._pictures(rows) if self.kind == "images" else self._vectors(rows)
        return self.outputs(values.__getitem__, len(values))

    def predict(self, rows: Array | Sequence[object]) -> Array:
        """The class id of each row."""
        return np.array(self.class_ids)[self.decision_function(rows).argmax(axis=1)]

    def predict_proba(self, rows: Array | Sequence[object]) -> Array:
        """Calibrated probabilities, (n, classes)."""
        if (probabilities := self.probabilities(self.decision_function(rows))) is None:
            raise UsageError("This model is not calibrated. Use decision_function.")
        return probabilities

    def probabilities(self, outputs: Array) -> Array | None:
        return softmax(outputs / self.temperature, axis=1) if self.temperature else None

    def outputs(self, read: Callable[[slice], Array], rows: int) -> Array:
        """The raw outputs for rows that `read` supplies a slice at a time."""
        Y = np.zeros((rows, len(self.class_ids)))
        with using_threads(None), bar("predicting", rows, delay=1) as progress:
            for start in range(0, rows, ROWS_AT_ONCE):
                values = read(part := slice(start, start + ROWS_AT_ONCE))
                Y[part] = np.mean([m.outputs(values, self.views) for m in self.members], axis=0)
                progress.update(len(values))
        if not np.isfinite(Y).all():
            raise DataError("The outputs overflow. Check the rows for values far out of range.")
        return Y

    @property
    def inputs(self) -> int | None:
        """D, for a model of vectors."""
        return None if self.kind == "images" else len(np.asarray(self.members[0].layer.W))

    def _vectors(self, rows: Array | Sequence[object]) -> Array:
        if self.columns and hasattr(rows, "columns"):
            frame = {str(name).strip().casefold(): rows[name] for name in rows.columns}
            if missing := [name for name in self.columns if name.casefold() not in frame]:
                raise UsageError(f"The rows lack the column {missing[0]}, which the model reads.")
            rows = np.column_stack([frame[name.casefold()] for name in self.columns])
        X = np.asarray(rows, np.float64)
        if X.ndim != 2 or X.shape[1] != self.inputs or not np.isfinite(X).all():
            raise UsageError(f"The model needs finite numbers of shape (rows, {self.inputs}).")
        return X

    def _pictures(self, rows: Array | Sequence[object]) -> Array:
        from elmsign.datasets.pictures import read_picture

        def picture(row: object) -> Picture:
            if isinstance(row, str | os.PathLike):
                return read_picture(Path(row))
            if isinstance(row, Picture):
                return row
            pixels = np.asarray(row)
            if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype != np.uint8:
                raise UsageError("The model needs paths, or uint8 arrays (height, width, 3).")
            return Picture(pixels)

        single = isinstance(rows, str | os.PathLike)
        return np.array([picture(row) for row in ([rows] if single else rows)], object)

    def arrays(self) -> dict[str, Array]:
        arrays = {
            "class_ids": np.array(self.class_ids, np.int64),
            "class_names": np.array(self.class_names, str),
            "kind": np.array(self.kind),
            "origin": np.array(self.origin),
            "columns": np.array(self.columns, str),
            "views": self.views,
            "temperature": np.array(self.temperature or 0.0),
            "members": np.array(len(self.members), np.int64),
        }
        for number, member in enumerate(self.members):
            arrays |= prefixed(str(number), member.arrays())
        return arrays

    def save(self, path: Path) -> str:
        """Write the model, and return its fingerprint."""
        write_arrays(path, arrays := self.arrays(), FORMAT_VERSION)
        return _fingerprint(arrays)


def _fingerprint(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(arrays[name]).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def load_model(path: Path, fingerprint: str) -> Model:
    fix = "Train the run again, with --overwrite."
    arrays = read_arrays(path, FORMAT_VERSION, fix)
    with reading(path, fix):
        if _fingerprint(arrays) != fingerprint:
            raise ValueError("it is not the model that train.json describes")
        return Model(
            tuple(member_from(unprefixed(str(k), arrays)) for k in range(int(arrays["members"]))),
            tuple(arrays["class_ids"].tolist()),
            tuple(arrays["class_names"].tolist()),
            str(arrays["kind"]),
            arrays["origin"].item(),
            tuple(arrays["columns"].tolist()),
            arrays["views"],
            float(arrays["temperature"]) or None,
        )
