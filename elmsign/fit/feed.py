"""The training rows as one ELM sees them: jittered, encoded, and in a fixed order of chunks."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.rows import Rows
from elmsign.datasets.splits import NEVER_HELD, fold_numbers, stretch
from elmsign.elm import graph
from elmsign.elm.goals import Goal, goal_for
from elmsign.elm.hidden import Drawing, Layer, draw_layer
from elmsign.elm.methods import class_weights
from elmsign.elm.readout import Readout
from elmsign.engines.integer_products import TOP
from elmsign.features import plan_jitter
from elmsign.features.jitter import no_warps
from elmsign.fit.drawn import with_drawings
from elmsign.fit.plan import CHUNK_ROWS, FEW_ROWS, FOLDS, Plan
from elmsign.fit.settings import Settings
from elmsign.machine import in_parallel
from elmsign.model.member import Encoder, Member

PICTURES_AT_ONCE = 32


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
    def goal(self) -> Goal:
        return goal_for(self.rows.schema.targets)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of X's columns, if they have any."""
        return () if self.encoder.layers else self.rows.schema.columns

    def drawing(self, plan: Plan, X: Array | None = None) -> Drawing:
        """`X` is that of all rows, if it is at hand."""
        c, e = plan.settings, self.encoder
        given = e.extractor.width if e.extractor else plan.inputs + len(e.marked)
        inputs = c.layers[-1] if c.layers else given
        width, sample = inputs if c.nodes.direct else plan.width, partial(self.sample, X=X)
        return Drawing(
            inputs, width, c.seed, c.weight_scale, self.columns, c.gamma, sample, self._targets
        )

    def draw(self, plan: Plan, X: Array | None = None) -> Layer:
        c = plan.settings
        return draw_layer(
            c.layer, self.drawing(plan, X), c.draw if "draw" in c.nodes.keys else None
        )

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
        return self.read(self._spaced(count)) if X is None else X[self._spaced(count)]

    def _targets(self, count: int) -> Array:
        return self.T(self._spaced(count))

    def _spaced(self, count: int) -> Array:
        return np.arange(0, len(self), -(-len(self) // count))

    def y(self, which: Array) -> Array:
        """Class positions, or a regression's T."""
        y = self.goal.y(self.rows.labels, self.rows.targets)[which]
        return self.encoder.targets(y) if self.encoder.targets else y

    def T(self, which: Array) -> Array:
        return self.goal.T(self.y(which), self.rows.schema.outputs)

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
        if self.rows.order is not None:  # the fold also holds the gap before its stretch
            plain &= stretch(self.rows, 1 - 1 / FOLDS)[1]
        return np.flatnonzero((self.folds == fold) & plain)

    def fitted_for(self, fold: int) -> Array:
        """The rows that a trial on this fold may learn from."""
        return np.flatnonzero(self.folds != fold)

    def trial_folds(self) -> list[int]:
        folds = range(FOLDS if len(self) < FEW_ROWS else 1)
        return [fold for fold in folds if len(self.held_out(fold))]

    def graph_term(self, layer: Layer, c: Settings) -> tuple[Array, Array]:
        """HᵀLH and H, over all rows. Whatever the nodes, the graph goes by expected distances."""
        doubting = replace(self, encoder=replace(self.encoder, doubts=True))
        X = doubting.read(np.arange(len(self))).astype(np.float64, copy=False)
        inputs = layer.width if layer.W is None else len(layer.W)
        filled, doubt = X[:, :inputs], X[:, inputs:].sum(axis=1)
        L = graph.laplacian(filled, c.neighbours, c.laplacian == "normalized", doubt)
        H = layer(X if self.encoder.doubts else filled)
        H = H - H.mean(axis=0) if layer.W is None else H
        return graph.roughness(H, L, c.graph_power), H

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
    if c.drawings:
        given = no_warps(len(rows)) if warps is None else warps
        rows, warps, which = with_drawings(rows, given, c.drawings, seed)
        folds = folds[which]
    weights = rows.weights
    if c.weighted:
        by_class = class_weights(np.bincount(rows.labels, weights), c.weighting)[rows.labels]
        weights = by_class if weights is None else by_class * weights
    rounded = c.features == "fields" and plan.engine.precision == "int8"
    return Feed(rows, encoder, folds, weights, warps, TOP if rounded else 0)
