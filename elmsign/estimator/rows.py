"""scikit-learn's arguments as rows for the fit."""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import _check_sample_weight, check_consistent_length

from elmsign.arrays import Array
from elmsign.errors import UsageError
from elmsign.fit.feed import chunks_of

FEW_COPIES = 0.1
"""Up to this share of repeated rows, the rows stay as they are, as on the command line."""


@dataclass(frozen=True)
class Dense:
    """Rows of an array or of a sparse matrix, which is never made dense as a whole."""

    X: Any

    @property
    def nbytes(self) -> int:
        return 2 * self.X.data.nbytes if sparse.issparse(self.X) else self.X.nbytes

    def __getitem__(self, index: Array | slice) -> Array:
        return self.X[index].toarray() if sparse.issparse(self.X) else self.X[index]


class Sample(NamedTuple):
    X: Any
    y: Array
    weights: Array | None = None
    groups: Array | None = None

    def take(self, which: Array) -> "Sample":
        return Sample._make(None if part is None else part[which] for part in self)

    def weighed(self, factors: Array) -> "Sample":
        weights = factors if self.weights is None else factors * self.weights
        return sample_of(self.X, self.y, weights, self.groups)

    def merged(self) -> "Sample":
        """Each distinct row once, with the weight of all its copies, in an order of their own.

        So a row of weight 2 and a row that comes twice give one model, also where `auto` holds
        rows out. Copies on both sides of that split would call for too large a C.
        """
        X, y, weights, groups = self
        enough = (1 - FEW_COPIES) * len(y) if weights is None else np.inf
        if len(np.unique(np.asarray(X.sum(axis=1)))) > enough:
            return self
        rest = np.column_stack([y] if groups is None else [y, groups])
        digests = [
            hashlib.sha256(row).digest()
            for chunk in chunks_of(np.arange(len(y)))
            for row in np.ascontiguousarray(np.c_[Dense(X)[chunk], rest[chunk]], float)
        ]
        _, first, places = np.unique(digests, return_index=True, return_inverse=True)
        if len(first) > enough:
            return self
        return self.take(first)._replace(weights=1.0 * np.bincount(places, weights))


def sample_of(X: Any, y: Array, sample_weight: Any, groups: Any = None) -> Sample:
    """Without the rows of weight 0. Weights that are all 1 are none."""
    check_consistent_length(X, groups)
    if groups is not None:
        names, groups = np.unique(groups, return_inverse=True)
        if any(isinstance(name, float) and name % 1 > 0 for name in names.tolist()):
            raise UsageError(
                "The groups hold fractions, as weights do. The third argument of `fit` is "
                "`groups`: pass weights as sample_weight=..., and groups as whole numbers or text."
            )
    if sample_weight is None:
        return Sample(X, y, None, groups)
    weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
    if not weights.any():
        raise UsageError("Every sample weight is zero. Give some rows a weight above zero.")
    sample = Sample(X, y, None if (weights == 1).all() else weights.copy(), groups)
    return sample if weights.all() else sample.take(np.flatnonzero(weights))
