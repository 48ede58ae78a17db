"""The two ways to fit one ELM. Both score parameters on held-out rows, then solve on all rows."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from elmsign.arrays import Array, Arrays, prefixed, unprefixed
from elmsign.elm import solvers
from elmsign.elm.hidden import Layer
from elmsign.elm.methods import Method, Parameters
from elmsign.elm.readout import Readout
from elmsign.elm.search import Request
from elmsign.elm.statistics import Statistics
from elmsign.fit.feed import Feed, chunks_of
from elmsign.fit.observer import Observer


class Spread(Protocol):
    def __call__(
        self, empty: Callable[[], Statistics], feed: Feed, chunks: list[Array]
    ) -> Iterator[tuple[int, Arrays]]:
        """Sum the chunks elsewhere. Yields, in order, a count of chunks and their state."""


ForFolds = Mapping[int, Callable[[], Layer]]
"""If there are any: the folds to hold out, each with a layer of its own."""


@dataclass(frozen=True)
class Trials:
    """Fits that leave rows out, to score parameters on them."""

    rows: Array
    outputs: Callable[[Method, Parameters], Array]


@dataclass
class Primal:
    """Streams the rows into statistics. The held-out fifth comes last, so one pass serves both."""

    feed: Feed
    layer: Layer
    empty_for: Callable[[Layer], Statistics]
    most_held_out: int
    observer: Observer
    earlier: Arrays | None = None
    """The state of the run that this one continues."""
    spread: Spread | None = None
    done: int = 0
    _kept: tuple[Array, Array] | None = None
    """Held-out rows with their levels, which need not be made again when their turn comes."""

    def __post_init__(self) -> None:
        self.empty, held = partial(self.empty_for, self.layer), self.feed.folds == 0
        self.chunks = chunks_of(np.flatnonzero(~held))
        self.first_held = len(self.chunks)
        self.chunks += chunks_of(np.flatnonzero(held))

    @cached_property
    def statistics(self) -> Statistics:
        return self._fresh()

    def _fresh(self) -> Statistics:
        statistics = self.empty()
        if self.earlier:
            statistics.merge(self.earlier)
        return statistics

    def follow(self, member: int, saved: Arrays, progress: Callable[[], Arrays]) -> int:
        """Go on from a saved `_state`, and return its rows. New ones will include `progress`."""
        self._member, self._progress = member, progress
        if saved:
            self.done, self.statistics = int(saved["done"]), self.empty()
            self.statistics.merge(unprefixed("statistics", saved))
        return self.rows_done

    def _state(self) -> Arrays:
        sums = prefixed("statistics", self.statistics.state())
        return {"done": np.array(self.done), **self._progress(), **sums}

    @property
    def rows_done(self) -> int:
        return sum(map(len, self.chunks[: self.done]))

    @property
    def engine(self) -> str:
        return self.statistics.H.sums.name

    def _add(self, statistics: Statistics, chunk: Array) -> None:
        with self.observer.phase("rows"):
            values = self.feed.chunk(chunk, self._kept)
        with self.observer.phase("statistics"):
            statistics.add(*values)

    def _sum(self, chunks: list[Array]) -> Iterator[int]:
        if self.spread:
            for count, state in self.spread(self.empty, self.feed, chunks):
                self.statistics.merge(state)
                yield count
        else:
            for chunk in chunks:
                self._add(self.statistics, chunk)
                yield 1

    def advance(self, stop: int | None = None) -> Statistics:
        chunks = self.chunks[self.done : stop]
        for count in self._sum(chunks) if chunks else ():
            self.done += count
            self.observer.summed(self._member, self.rows_done, len(self.feed), self._state)
        return self.statistics

    def _without(self, fold: int, layer: Callable[[], Layer] | None) -> Statistics:
        if fold == 0 and not layer:
            return self.advance(self.first_held)
        statistics = self.empty_for(layer()) if layer else self._fresh()
        for chunk in chunks_of(self.feed.fitted_for(fold)):
            self._add(statistics, chunk)
        return statistics

    def _held_out(self, s: Statistics, fold: int) -> tuple[Array, list[Array]]:
        rows = self.feed.held_out(fold)
        rows = rows[:: math.ceil(len(rows) / self.most_held_out)]
        with self.observer.phase("held-out rows"):
            if self.feed.top:
                levels = self.feed.read(rows)
                self._kept = self._kept or (rows, levels)
                return rows, [levels]
            return rows, [s.H.sums.kept(self.feed.read(part)) for part in chunks_of(rows)]

    def start(self, request: Request) -> Parameters:
        s = self.advance(self.first_held)
        return request.start(s.H.variation, s)

    def trials(self, layers: ForFolds) -> Trials:
        numbers = layers or self.feed.trial_folds()
        folds = [(s := self._without(f, layers.get(f)), *self._held_out(s, f)) for f in numbers]
        return Trials(
            np.concatenate([rows for _, rows, _ in folds]),
            lambda method, p: np.concatenate(
                [solvers.trial_outputs(s, method, p, H) for s, _, H in folds]
            ),
        )

    def solve(self, request: Request) -> tuple[Readout, Parameters]:
        p = request.given(s := self.advance())
        return solvers.primal(s, request.method, p), p


class Dual:
    """Holds the kernel matrix of all rows. With an RBF layer, that is H itself."""

    def __init__(
        self,
        feed: Feed,
        X: Array,
        layer: Layer,
        empty_for: Callable[[Layer], Statistics],
        observer: Observer,
    ) -> None:
        self.feed, self.layer, classes = feed, layer, feed.rows.schema.outputs
        self.empty_for = empty_for
        self.T = feed.T(np.arange(len(feed)))
        self.weights = feed.weights_of(np.arange(len(feed)))
        self.engine = f"blas-{X.dtype}"
        self.mean, self.target_mean = np.zeros(layer.width), np.zeros(classes)
        self.fading = np.ones((1, 1))
        with observer.phase("statistics"):
            self.X, self.H = X, layer(X)
            self.K = self.H
            if layer.free_bias:
                self.mean = np.average(self.H, 0, self.weights)
                self.target_mean = np.average(self.T, 0, self.weights)
                self.H = self.H - self.mean
            if not layer.nodes.kernel:
                self.K = solvers.linear_kernel(self.H)
            elif (doubt := X[:, len(np.asarray(layer.W)) :]).size:
                # The nodes are rows, with gaps of their own. A row is at no distance from itself.
                self.fading = np.exp(-layer.b[0] * doubt)
                self.K *= self.fading.T
                np.fill_diagonal(self.K, 1)

    def advance(self) -> Statistics:
        """The statistics, which only a fit that keeps them needs."""
        statistics, rows = self.empty_for(self.layer), np.arange(len(self.feed))
        for chunk in chunks_of(rows):
            statistics.add(*self.feed.chunk(chunk, (rows, self.X)))
        return statistics

    @property
    def highest_primal_C(self) -> float:
        """With a weaker penalty, the rounding of those statistics could make them singular."""
        rounding = 100 * np.finfo(self.X.dtype).eps * max(self.K.trace(), 1)
        return float(10 ** np.floor(-np.log10(float(rounding))))

    def _alpha(self, K: Array, rows: Array, p: Parameters) -> Array:
        T = self.T[rows] - self.target_mean
        return solvers.dual(K[np.ix_(rows, rows)], T, self.weights[rows], p)

    def _outputs(self, kernels: dict[int, Array], method: Method, p: Parameters) -> Array:
        parts = []
        for fold, K in kernels.items():
            held, rest = self.feed.held_out(fold), self.feed.fitted_for(fold)
            alpha = self._alpha(K, rest, p).astype(K.dtype)
            parts.append(K[np.ix_(held, rest)] @ alpha + self.target_mean)
        return np.concatenate(parts)

    def _kernel_of(self, layer: Layer) -> Array:
        H = layer(self.X)
        H -= np.average(H, 0, self.weights)
        return solvers.linear_kernel(H)

    def start(self, request: Request) -> Parameters:
        # The trace of the centred K equals that of the scatter, which has L entries.
        trace = (self.K.diagonal().mean() - self.K.mean()) * self.weights.sum()
        return request.start(abs(trace) / self.layer.width)

    def trials(self, layers: ForFolds) -> Trials:
        kernels = {fold: self._kernel_of(layer()) for fold, layer in layers.items()}
        kernels = kernels or dict.fromkeys(self.feed.trial_folds(), self.K)
        rows = np.concatenate([self.feed.held_out(fold) for fold in kernels])
        return Trials(rows, partial(self._outputs, kernels))

    def solve(self, request: Request) -> tuple[Readout, Parameters]:
        p = request.given()
        alpha = self._alpha(self.K, np.arange(len(self.feed)), p)
        beta = self.fading * alpha if self.K is self.H else self.H.T @ alpha
        return Readout(beta, self.target_mean - self.mean @ beta), p
