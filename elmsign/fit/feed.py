"""The training rows as one ELM sees them: jittered, encoded, and in a fixed order of chunks."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.rows import Rows
from elmsign.datasets.splits import NEVER_HELD, fold_numbers
from elmsign.elm.hidden import Drawing, Layer, draw_layer
from elmsign.elm.methods import class_weights
from elmsign.elm.missing import fit_gaussian
from elmsign.elm.readout import Readout
from elmsign.elm.wild import tame_limits
from elmsign.engines.integer_products import TOP
from elmsign.features import SAMPLE_ROWS, fit_extractor, plan_jitter
from elmsign.features.alignment import Regress
from elmsign.features.crops import shrunk
from elmsign.fit.plan import CHUNK_ROWS, FEW_ROWS, FOLDS, LARGE_SIDE, Plan
from elmsign.fit.scales import scaling_of
from elmsign.machine import in_parallel
from elmsign.model.member import Encoder, Member
from elmsign.progress import listed, log

PICTURES_AT_ONCE = 32
SAMPLE_VALUES = 500_000
"""The Gaussian is fitted to about this many values, but to 1,000 rows at least."""


@dataclass(frozen=True)
class Feed:
    rows: Rows
    """A jittered row repeats its source row, and so its group."""
    encoder: Encoder
    folds: Array
    """Each row's fold for `auto` and calibration."""
    weights: Array | None = None
    warps: Array | None = None
    top: int = 0
    """Where features are H itself and the engine sums levels, X comes as those, from 0 to this."""

    @classmethod
    def plain(cls, rows: Rows, encoder: Encoder) -> Self:
        """For a pass that reads no label."""
        return cls(rows, encoder, np.zeros(len(rows), int))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of X's columns, if they have any."""
        return () if self.encoder.layers else self.rows.schema.columns

    def draw(self, plan: Plan, X: Array | None = None) -> Layer:
        """The hidden layer. `X` is that of all rows, if it is at hand."""
        c, extractor = plan.settings, self.encoder.extractor
        inputs = c.layers[-1] if c.layers else extractor.width if extractor else plan.inputs
        width, sample = inputs if c.nodes.direct else plan.width, partial(self.sample, X=X)
        drawing = Drawing(inputs, width, c.seed, c.weight_scale, self.columns, c.gamma, sample)
        return draw_layer(c.layer, drawing)

    def read(self, which: Array) -> Array:
        """X for these rows."""
        extractor = self.encoder.extractor
        if extractor is None:
            return self.encoder(self.rows.read(which))
        width = (self.encoder.layers[-1] if self.encoder.layers else extractor).width
        X = np.empty((len(which), width), np.uint8 if self.top else self.encoder.dtype)

        def fill(part: slice) -> None:
            pictures = self.rows.read(which[part])
            warps = None if self.warps is None else self.warps[which[part]]
            if self.top:
                X[part] = extractor.levels(pictures, warps, self.top)
            else:
                X[part] = self.encoder(pictures, warps)

        in_parallel(fill, len(which), PICTURES_AT_ONCE)
        return X

    def sample(self, count: int, X: Array | None = None) -> Array:
        """X for evenly spaced rows, from that of all rows if it is at hand."""
        every = slice(None, None, -(-len(self) // count))
        return self.read(np.arange(len(self))[every]) if X is None else X[every]

    def y(self, which: Array) -> Array:
        """Class positions, or a regression's T."""
        if self.rows.targets is None or self.encoder.targets is None:
            return self.rows.labels[which]
        return self.encoder.targets(self.rows.targets[which])

    def member(self, layer: Layer, readout: Readout) -> Member:
        """The ELM, with a regression's outputs in the targets' own units."""
        if t := self.encoder.targets:
            readout = Readout(readout.beta * t.divisor, readout.bias * t.divisor + t.offset)
        return Member(self.encoder, layer, readout)

    def chunk(
        self, which: Array, kept: tuple[Array, Array] | None = None
    ) -> tuple[Array, Array, Array | None]:
        """The arguments of `Statistics.add`. `kept` is sorted rows whose X is at hand, and that."""
        known = np.isin(which, kept[0] if kept else ())
        X = self.read(which[~known])
        if kept and known.any():
            X = np.concatenate([X, kept[1][np.searchsorted(kept[0], which[known])]])
            which = np.concatenate([which[~known], which[known]])
        weights = None if self.weights is None else self.weights[which]
        return X, self.y(which), weights

    def weights_of(self, which: Array) -> Array:
        return np.ones(len(which)) if self.weights is None else self.weights[which]

    def held_out(self, fold: int) -> Array:
        """The fold's rows without their jittered copies."""
        plain = True if self.warps is None else ~self.warps.any(axis=1)
        return np.flatnonzero((self.folds == fold) & plain)

    def trial_folds(self) -> list[int]:
        folds = range(FOLDS if len(self) < FEW_ROWS else 1)
        return [fold for fold in folds if len(self.held_out(fold))]

    def portable(self, which: Array) -> Self:
        """These rows alone and in memory, to send to another machine."""
        return replace(
            self,
            rows=self.rows.take(which).in_memory(),
            folds=self.folds[which],
            weights=None if self.weights is None else self.weights[which],
            warps=None if self.warps is None else self.warps[which],
        )


def chunks_of(which: Array) -> list[Array]:
    return [which[start : start + CHUNK_ROWS] for start in range(0, len(which), CHUNK_ROWS)]


def _telling_rows(rows: Rows, seed: int) -> Array:
    """The values of some random rows, among them one for every column that has any."""
    count = max(1000, SAMPLE_VALUES // (rows.inputs or 1))
    if len(rows) <= count:
        return rows.read()
    order = np.random.default_rng(seed).permutation(len(rows))
    parts = [rows.read(np.sort(order[:count]))]
    empty = np.isnan(parts[0]).all(axis=0)
    for chunk in chunks_of(np.sort(order[count:])) if empty.any() else ():
        known = ~np.isnan(X := rows.read(chunk))
        parts.append(X[known[:, empty].any(axis=1)])
        empty &= ~known.any(axis=0)
    return np.concatenate(parts)


def _limits(rows: Rows) -> Array | None:
    """The limits that wild cells are held to, with a word on the first of those."""
    chunks, found = chunks_of(np.arange(len(rows))), []
    if (limits := tame_limits(map(rows.read, chunks), len(rows))) is None:
        return None
    for chunk in chunks:
        X = rows.read(chunk)
        for r, k in np.argwhere((limits[0] > X) | (limits[1] < X)):
            column = repr(rows.schema.columns[k]) if rows.schema.columns else k + 1
            found.append(f"{X[r, k]:g} in data row {rows.names[chunk[r]]}, column {column}")
    log.warning(
        "Far outside its column, and so counted as the column's nearest other value: %s. "
        "If that means unknown, empty the cell.",
        listed((f"({cell})" for cell in found), 3),
    )
    return limits


def _small_pictures(rows: Rows, which: Array) -> Array:
    """These pictures, all held at once, and so with the large ones shrunk."""
    pictures = np.empty(len(which), object)

    def read(part: slice) -> None:
        pictures[part] = [shrunk(picture, LARGE_SIDE) for picture in rows.read(which[part])]

    in_parallel(read, len(which), 16)
    return pictures


def fit_encoder(rows: Rows, plan: Plan, number: int, seed: int, regress: Regress) -> Encoder:
    """Filters, whitening, the filling of gaps and scaling, from the training rows alone."""
    c, extractor, scaling = plan.settings, None, None
    if rows.schema.kind == "images":
        sample = _small_pictures(
            rows, np.sort(np.random.default_rng(seed).permutation(len(rows))[:SAMPLE_ROWS])
        )
        extractor = fit_extractor(str(c.features), c.banks[number], sample, seed, regress)
    limits = gaussian = None
    if rows.schema.kind == "table" and not c.nodes.direct:
        limits, values = _limits(rows), _telling_rows(rows, seed)
        gaussian = fit_gaussian(values if limits is None else np.clip(values, *limits))
    chunks = chunks_of(np.arange(len(rows)))
    if c.scale not in ("none", "contrast"):
        raw = Encoder(extractor, None, "float64", gaussian=gaussian, limits=limits)
        scaling = scaling_of(str(c.scale), Feed.plain(rows, raw).read, chunks, rows.weights)
    T = rows.targets
    targets = None if T is None else scaling_of("standard", T.__getitem__, chunks, rows.weights)
    dtype = "float64" if plan.engine.precision == "float64" else "float32"
    encoder = Encoder(extractor, scaling, dtype, targets, gaussian, c.nodes.by_distance, limits)
    return replace(encoder, contrast=c.scale == "contrast")


def make_feed(
    rows: Rows, plan: Plan, encoder: Encoder, seed: int, seen: Array | None = None
) -> Feed:
    c = plan.settings
    # Leave-one-out holds every row out in its turn, which needs no dealing.
    folds = np.zeros(len(rows), int) if c.leaves_out else fold_numbers(rows, FOLDS, c.seed)
    warps = None
    if seen is not None:
        folds[np.isin(rows.groups, rows.groups[seen])] = NEVER_HELD
    if c.augment:
        mirrored = rows.schema.classes.mirrored if c.mirror else None
        sources, labels, jitter = plan_jitter(rows.labels, c.augment, seed, mirrored)
        which = np.concatenate([np.arange(len(rows)), sources])
        warps = np.concatenate([np.zeros((len(rows), jitter.shape[1]), jitter.dtype), jitter])
        rows = replace(rows.take(which), labels=np.concatenate([rows.labels, labels]))
        folds = folds[which]
    weights = rows.weights
    if c.weighted:
        by_class = class_weights(np.bincount(rows.labels, weights), c.weighting)[rows.labels]
        weights = by_class if weights is None else by_class * weights
    rounded = c.features == "fields" and plan.engine.precision == "int8"
    return Feed(rows, encoder, folds, weights, warps, TOP if rounded else 0)
