"""ELMs that read no label: the hidden layer itself, and the unsupervised embedding."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from elmsign.arrays import Array
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Kind, Schema, Source, rows_of
from elmsign.elm.graph import smoothest
from elmsign.elm.hidden import Layer
from elmsign.errors import UsageError
from elmsign.estimator.base import Base
from elmsign.estimator.rows import Dense
from elmsign.features import DEFAULT_BANK
from elmsign.fit import Settings
from elmsign.fit.encoding import fit_encoder
from elmsign.fit.feed import Feed, chunks_of
from elmsign.fit.fitting import regress
from elmsign.fit.plan import plan_fit
from elmsign.machine import using_threads
from elmsign.model import _pictures


class _Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Base):
    def _draw(self, values: Source, count: int, kind: Kind, c: Settings) -> tuple[Feed, Layer]:
        rows = rows_of(Schema(kind, Classes((0,), ("any",))), values, np.zeros(count, int))
        plan = plan_fit(rows, c, calibrate=False)
        if plan.settings.nodes.suited:
            raise UsageError('`activation="auto"` needs labels. Try draw="anchored".')
        if c.unlabelled:
            plan.check_machine()
        feed = Feed.plain(rows, fit_encoder(rows, plan, 0, regress))
        self.encoder_, self.layer_ = feed.encoder, feed.draw(plan)
        return feed, self.layer_

    def _hidden(self, values: Source, count: int, V: Array | None = None) -> Array:
        out = np.empty((count, self._n_features_out))
        with using_threads(self.threads):
            for chunk in chunks_of(np.arange(count)):
                H = self.layer_(self.encoder_(values[chunk]))
                out[chunk] = H if V is None else H @ V
        return out


@dataclass(eq=False, repr=False)
class ELMTransformer(_Transformer):
    """The hidden layer's outputs H, for any other estimator to read.

    X may be sparse, and NaN in it is a gap. With the same `activation`, H is that of ELMClassifier.

    Parameters
    ----------
    features : None, "fields", "hog1", "hog2", "hog3" or "pixels"
        With any of these, X is pictures: paths, or uint8 arrays (height, width) or
        (height, width, 3). The receptive fields of "fields" are H itself, and are not scaled.
    banks : str
        The bank of "fields", or several joined by +.
    """

    _: KW_ONLY
    features: str | None = None
    banks: str = DEFAULT_BANK

    def fit(self, X: Any, y: Any = None) -> Self:
        """Measure the scaling, and draw the filters and layers."""
        unscaled = {"scale": "none"} if self.features == "fields" else {}
        c = self._settings(precision="float64", **unscaled)
        if len(c.banks) > 1:
            raise UsageError("There is one hidden layer here. Join the `banks` with +.")
        with using_threads(self.threads):
            _, layer = self._draw(*self._read(X, True), "images" if c.features else "table", c)
        self._n_features_out = layer.width
        return self

    def transform(self, X: Any) -> Array:
        """H: the hidden layer's outputs, one column a node."""
        check_is_fitted(self, "layer_")
        return self._hidden(*self._read(X, False))

    def _read(self, X: Any, reset: bool) -> tuple[Source, int]:
        if not self.features:
            return Dense(X := self._checked(X, reset=reset)), X.shape[0]
        pictures = _pictures([np.dstack([x] * 3) if np.ndim(x) == 2 else x for x in X])
        return pictures, len(pictures)


@dataclass(eq=False, repr=False)
class ELMEmbedding(_Transformer):
    """The unsupervised ELM: coordinates in which neighbouring rows lie close, also for new rows.

    X may be sparse, and NaN in it is a gap. After a fit, `components_` maps H to the coordinates.

    Parameters
    ----------
    n_components : int
        The number of coordinates, below `hidden` and below the number of rows.
    neighbours : int
        How many nearest rows each row is joined to in the graph.
    graph_weight : float
        How much it counts that neighbours lie close, against small output weights.
    laplacian : "plain" or "normalized"
        The second divides by the roots of the rows' degrees, which suits a `graph_power` above 1.
    graph_power : int
        The power of the graph's Laplacian.
    """

    hidden: int | str = 1000
    _: KW_ONLY
    n_components: int = 2
    neighbours: int = 10
    graph_weight: float = 1.0
    laplacian: str = "plain"
    graph_power: int = 1

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the coordinates from the rows' neighbours. `y` is ignored."""
        X = self._checked(X, ensure_min_samples=2)
        check_scalar(self.graph_weight, "graph_weight", (int, float, np.number))
        c = self._settings(method="semi-supervised")
        with using_threads(self.threads):
            feed, layer = self._draw(Dense(X), X.shape[0], "table", c)
            most = min(len(feed), layer.width) - 1
            count = self.n_components
            check_scalar(count, "n_components", (int, np.integer), min_val=1, max_val=most)
            G, H = feed.graph_term(layer, c)
            self.components_ = smoothest(H, np.eye(len(G)) + self.graph_weight * G, count).T
        self._n_features_out = count
        return self

    def transform(self, X: Any) -> Array:
        """The rows' coordinates, (n, n_components)."""
        check_is_fitted(self, "components_")
        X = self._checked(X, reset=False)
        return self._hidden(Dense(X), X.shape[0], self.components_.T)
