"""The training rows as one ELM sees them: jittered, encoded, and in a fixed order of chunks."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from elmsign.arrays import Array
from elmsign.config import rules
from elmsign.config.schema import Config
from elmsign.datasets.rows import Dataset, Rows
from elmsign.datasets.splits import fold_numbers
from elmsign.elm.methods import class_weights
from elmsign.elm.scaling import measure_scaling
from elmsign.features import GTSRB_MIRRORED, SAMPLE_ROWS, fit_extractor, plan_jitter
from elmsign.model import Encoder

CHUNK_ROWS = 2048
"""Fixed, because the rounding of float sums depends on it."""
PICTURES_AT_ONCE = 512
FOLDS = 5
FEW_ROWS = 2500
"""Below this, one held-out fifth is too small to choose on, and all five take their turn."""


@dataclass(frozen=True)
class Feed:
    rows: Rows
    """A jittered row repeats its source row, and so its group."""
    encoder: Encoder
    folds: Array
    """Each row's fold for `auto` and calibration."""
    weights: Array | None = None
    warps: Array | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def read(self, which: Array) -> Array:
        """X for these rows."""
        if self.encoder.extractor is None:
            return self.encoder(self.rows.read(which))
        X = np.empty((len(which), self.encoder.extractor.width), self.encoder.dtype)
        for start in range(0, len(which), PICTURES_AT_ONCE):
            part = which[start : start + PICTURES_AT_ONCE]
            warps = None if self.warps is None else self.warps[part]
            X[start : start + len(part)] = self.encoder(self.rows.read(part), warps)
        return X

    def chunk(self, which: Array) -> tuple[Array, Array, Array | None]:
        """The arguments of `Statistics.add`."""
        weights = None if self.weights is None else self.weights[which]
        return self.read(which), self.rows.labels[which], weights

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


def fit_encoder(config: Config, dataset: Dataset, rows: Rows, bank: str, seed: int) -> Encoder:
    """Filters, whitening and scaling, from the training rows alone."""
    extractor = scaling = None
    if dataset.kind == "images":
        sample = np.sort(np.random.default_rng(seed).permutation(len(rows))[:SAMPLE_ROWS])
        extractor = fit_extractor(str(config.features), bank, rows.read(sample), seed)
    if config.scale != "none":
        raw = Encoder(extractor, None, "float64")
        chunks = (raw(rows.read(chunk)) for chunk in chunks_of(np.arange(len(rows))))
        scaling = measure_scaling(str(config.scale), chunks)
    dtype = "float64" if rules.precision(config) == "float64" else "float32"
    return Encoder(extractor, scaling, dtype)


def make_feed(config: Config, rows: Rows, encoder: Encoder, seed: int) -> Feed:
    folds, warps, weights = fold_numbers(rows, FOLDS, config.seed), None, None
    if config.augment:
        mirrored = np.array(GTSRB_MIRRORED) if config.mirror else None
        sources, labels, jitter = plan_jitter(rows.labels, config.augment, seed, mirrored)
        which = np.concatenate([np.arange(len(rows)), sources])
        warps = np.concatenate([np.zeros((len(rows), jitter.shape[1]), jitter.dtype), jitter])
        rows = replace(rows.take(which), labels=np.concatenate([rows.labels, labels]))
        folds = folds[which]
    if rules.is_weighted(config):
        weights = class_weights(np.bincount(rows.labels), config.weighting)[rows.labels]
    return Feed(rows, encoder, folds, weights, warps)
