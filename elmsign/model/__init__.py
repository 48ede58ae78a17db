"""A trained model: all that prediction needs."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from elmsign.arrays import Array, Picture
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Kind, Origin, Schema
from elmsign.elm.goals import goal_for
from elmsign.errors import DataError, UsageError
from elmsign.files import PathLike
from elmsign.model.looking import Bars, look_again
from elmsign.model.member import Member
from elmsign.progress import slices

ROWS_AT_ONCE, PICTURES_AT_ONCE, OUTPUTS_AT_ONCE = 1024, 256, 2**19
_NOTHING_MORE = Schema("table")


@dataclass(frozen=True)
class Model:
    """One or more ELMs whose outputs are averaged.

    `rows` below is an (n, D) array, a data frame, or for a model of images a list of paths or of
    (height, width, 3) byte arrays.
    """

    members: tuple[Member, ...]
    class_ids: tuple[int, ...]
    class_names: tuple[str, ...]
    kind: Kind
    """The kind of data set that it was trained on."""
    origin: Origin
    columns: tuple[str, ...]
    views: Array
    temperature: float | None = None
    details: Schema = _NOTHING_MORE
    """What the training rows' schema holds beyond the fields above."""
    bars: Bars | None = None
    """For a model of images that has held-out rows to go by."""

    @classmethod
    def of(cls, members: tuple[Member, ...], s: Schema, views: Array, tau: float | None) -> Self:
        return cls(members, s.classes.ids, s.classes.names, s.kind, "own", s.columns, views, tau, s)

    @property
    def classes(self) -> Classes:
        return replace(self.details.classes, ids=self.class_ids, names=self.class_names)

    @property
    def schema(self) -> Schema:
        return replace(self.details, kind=self.kind, classes=self.classes, columns=self.columns)

    def decision_function(self, rows: Array | Sequence[object]) -> Array:
        """The raw outputs, (n, classes)."""
        values = _pictures(rows) if self.kind == "images" else self._vectors(rows)
        return self.outputs(values.__getitem__, len(values))

    def predict(self, rows: Array | Sequence[object]) -> Array:
        """The class id of each row. For a regression, the value, or (n, targets) of them."""
        return goal_for(self.schema.targets).answers(self.decision_function(rows), self.class_ids)

    def predict_proba(self, rows: Array | Sequence[object]) -> Array:
        """Calibrated probabilities, (n, classes)."""
        if (probabilities := self.probabilities(self.decision_function(rows))) is None:
            raise UsageError("This model is not calibrated. Use decision_function.")
        return probabilities

    def known(self, rows: Array | Sequence[object]) -> Array:
        """False for each picture that is probably none of the classes."""
        if self.bars is None:
            raise UsageError(
                "This model cannot tell: it is not of images, is older, or had no rows to hold out."
            )
        pictures = _pictures(rows)
        parts = slices("predicting", len(pictures), PICTURES_AT_ONCE)
        return np.array([known for part in parts for known in self.look(pictures[part])[1]], bool)

    def probabilities(self, outputs: Array) -> Array | None:
        if not self.temperature:
            return None
        odds = np.exp((outputs - outputs.max(axis=1, keepdims=True)) / self.temperature)
        return odds / odds.sum(axis=1, keepdims=True)

    def outputs(self, read: Callable[[slice], Array], rows: int) -> Array:
        """The raw outputs for rows that `read` supplies a slice at a time."""
        return np.concatenate([np.empty((0, self.schema.outputs)), *self.batches(read, rows)])

    def batches(self, read: Callable[[slice], Array], rows: int) -> Iterator[Array]:
        """The same, a slice at a time."""
        step = min(ROWS_AT_ONCE, max(32, OUTPUTS_AT_ONCE // self.schema.outputs))
        for part in slices("predicting", rows, PICTURES_AT_ONCE if self.kind == "images" else step):
            yield self.look(read(part))[0]

    def look(self, values: Array) -> tuple[Array, Sequence[bool | None]]:
        """The outputs of one batch, after any search of loose frames, and which rows are known."""
        Y = self._mean_outputs(values)
        if not np.isfinite(Y).all():
            raise DataError("The outputs overflow. Check the rows for values far out of range.")
        if self.bars is None:
            return Y, [None] * len(values)
        aligners = (m.encoder.extractor.aligner for m in self.members if m.encoder.extractor)
        aligner = next(filter(None, aligners), None)
        return Y, look_again(values, Y, self.bars, aligner, self._mean_outputs).tolist()

    def _mean_outputs(self, values: Array) -> Array:
        return np.mean([member.outputs(values, self.views) for member in self.members], axis=0)

    @property
    def inputs(self) -> int | None:
        """D, for a model of vectors."""
        return None if self.kind == "images" else self.members[0].inputs

    def _vectors(self, rows: Array | Sequence[object]) -> Array:
        if self.columns and hasattr(rows, "columns"):
            from elmsign.datasets.own import frame_inputs

            rows = frame_inputs(rows, self.schema)
        X, fills = np.asarray(rows, np.float64), self.members[0].encoder.gaussian is not None
        if X.shape[1:] != (self.inputs,) or not (np.isfinite(X) | fills & np.isnan(X)).all():
            raise UsageError(f"The model needs finite numbers of shape (rows, {self.inputs}).")
        return self.schema.with_gaps(X)

    def arrays(self) -> dict[str, Array]:
        from elmsign.model.stored import arrays_of

        return arrays_of(self)

    def save(self, path: PathLike) -> str:
        """Write the model, and return its fingerprint."""
        from elmsign.model.stored import save_model

        return save_model(self, Path(path))


def _pictures(rows: Array | Sequence[object]) -> Array:
    from elmsign.datasets.pictures import read_picture

    def picture(row: object) -> Picture:
        if isinstance(row, str | os.PathLike):
            return read_picture(Path(row))
        if isinstance(row, Picture):
            return row
        pixels = np.asarray(row)
        if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype != np.uint8 or not pixels.size:
            raise UsageError(
                "The model needs paths, or uint8 arrays (height, width, 3) with pixels."
            )
        return Picture(pixels)

    single = isinstance(rows, str | os.PathLike)
    return np.array([picture(row) for row in ([rows] if single else rows)], object)
