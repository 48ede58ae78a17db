"""The ELM as a scikit-learn regressor."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from scipy import sparse
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from elmsign.arrays import Array
from elmsign.datasets.rows import Schema
from elmsign.errors import UsageError
from elmsign.estimator.base import Learner, learns_online
from elmsign.estimator.rows import sample_of


def numbers(count: int) -> Schema:
    return Schema("table", targets=tuple(f"y{k}" for k in range(count)))


@dataclass(eq=False, repr=False)
class ELMRegressor(MultiOutputMixin, RegressorMixin, Learner):
    """An extreme learning machine for one or several numbers.

    X may be sparse, and NaN in it is a gap. After a fit, `parameters_` holds C, with "auto"
    settled, and `model_` is the `elmsign.Model`.

    Parameters
    ----------
    method : "elm", "pruned", "kernel" or "raf"
        "pruned" keeps as many nodes as leave-one-out likes, and "kernel" has one for each row.
    """

    _: KW_ONLY
    scale: str = "length"

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Fit anew. Rows that share a value in `groups` stay together when "auto" holds out."""
        return self._add(X, y, sample_weight, groups, None)

    @available_if(learns_online)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The first ones fix the hidden layer, the scaling and "auto"."""
        return self._add(X, y, sample_weight, None, hasattr(self, "model_"))

    def predict(self, X: Any) -> Array:
        """(n, targets), or (n,) if y was a vector."""
        Y = self._outputs(X)
        return Y[:, 0] if self._flat else Y

    def _add(self, X: Any, y: Any, weights: Any, groups: Any, more: bool | None) -> Self:
        X, y = self._checked(X, y, multi_output=True, y_numeric=True, reset=not more)
        T = (y.toarray() if sparse.issparse(y) else y).astype(float).reshape(X.shape[0], -1)
        if more and T.shape[1] != (before := self.model_.schema.outputs):
            raise UsageError(f"y has {T.shape[1]} columns, and the earlier rows had {before}.")
        self._learn(numbers(T.shape[1]), sample_of(X, T, weights, groups), more, False)
        self._flat = y.ndim == 1
        return self
