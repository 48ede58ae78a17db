"""`activation: auto`: draw several blocks of nodes, and let held-out rows weigh them.

Each split of the rows draws its own blocks, so no held-out row has shaped the nodes that it scores.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TypeVar

import numpy as np
from scipy.optimize import nnls

from elmsign.arrays import Array
from elmsign.elm.blend import Bells, Blend, Block, Boxes, Cones, Sigmoids, Warp
from elmsign.elm.boxes import draw_boxes
from elmsign.elm.hidden import DRAWS, Drawing
from elmsign.elm.probes import Examples, Probe, Slopes, slopes_of
from elmsign.elm.search import shortfall
from elmsign.machine import in_parallel

PROBED_NODES, PROBED_ROWS, SLOPED_ROWS = 600, 4000, 600
MOST_BOXES = 0.4
"""As a share of the nodes."""
MEAN_DISTANCE = {Cones: 0.5, Bells: 1.2}
RIDGE_STEP, RIDGE_STEPS = 5, range(-13, 6)
"""Ridges are the nodes' summed variance times these powers of this number."""
EVENNESS = 4
"""The pull towards equal shares, in rows' squared errors. It counts only where rows are few."""
MANY_HELD, WORTH = 500, 0.993
"""If so many rows show that a mix leaves this share of the best block's error, it stands alone."""
LEAST_SHARE, TEXTBOOK_SHARE = 0.05, 0.02
"""A block below the first is left out. The textbook's always stays, and takes the spare nodes."""
USUAL_C = -2, 2
"""The gains put the best C at the textbook layer's, but within these powers of ten."""
SERVED = Boxes, Bells, Cones, Sigmoids
"""The order in which blocks get their nodes."""
Result = TypeVar("Result")


@dataclass(frozen=True)
class Split:
    fitted: Array
    held: Array
    """Places among the examples. A split that draws from all rows holds none."""


@dataclass(frozen=True)
class Candidate:
    blocks: list[Block]
    """One for each split."""
    slopes: Callable[[int], Slopes]
    ridge: float
    """The best one, for one node. Many alike share the work, and bear that many times as much."""
    outputs: Array
    """For the held-out rows."""


@dataclass(frozen=True)
class Suiting:
    examples: Examples
    splits: Sequence[Split]
    warp: Warp
    drawing: Drawing
    unit: float = 1.0
    """The weight in the fit that an example's weight of 1 stands for."""
    labelled: bool = True
    """Whether the targets may shape nodes, and not only weigh the blocks."""

    def candidates(self) -> Iterator[Candidate]:
        """The textbook's nodes, boxes, and cones whose metric follows the slopes of another fit."""
        count, inputs = len(self.splits), len(self.warp.knee)
        yield self._tried([self._sigmoids(PROBED_NODES)] * count, -2)
        yield (plain := self._cones(lambda k: np.ones(inputs)))
        yield self._cones(lambda k: plain.slopes(k).stretching(0.25 * self.labelled), Bells)
        if not self.labelled or self.drawing.width * MOST_BOXES < 2:
            return
        yield (boxes := self._tried(self._each(self._boxes), 0, most=len(self.examples)))
        if inputs > 1:
            yield (turned := self._cones(lambda k: plain.slopes(k).turning(0.5)))
            yield self._cones(lambda k: turned.slopes(k).turning(0.4))
            yield (stretched := self._cones(lambda k: boxes.slopes(k).stretching(0.5)))
            yield self._cones(lambda k: stretched.slopes(k).stretching(1.25))
            yield self._cones(lambda k: stretched.slopes(k).turning(0.35))

    @cached_property
    def chosen(self) -> list[tuple[Candidate, float]]:
        """With their shares, the textbook's first."""
        candidates = list(self.candidates())
        held = self.examples.take(np.concatenate([split.held for split in self.splits]))
        return [pair for pair in zip(candidates, _shares(candidates, held), strict=True) if pair[1]]

    @property
    def C(self) -> float:
        """Near the best one for the blend."""
        textbook = 1 / (self.chosen[0][0].ridge * self.drawing.width * self.unit)
        return 10.0 ** int(np.clip(round(np.log10(textbook)), *USUAL_C))

    @property
    def importance(self) -> Array:
        """Each column's share of the mean squared slope."""
        shares = np.zeros(self.drawing.inputs)
        for candidate, share in self.chosen:
            own = candidate.slopes(len(self.splits) - 1).shares
            shares[self.warp.order[: len(own)]] += share * own
        return shares

    def blend(self, k: int) -> Blend:
        """The layer of a split. Boxes keep their nodes, and the others share the rest."""
        rows, blocks, gains = self.splits[k].fitted, [], []
        spare, unserved = self.drawing.width, 1.0
        order = sorted(self.chosen, key=lambda pair: SERVED.index(type(pair[0].blocks[k])))
        for number, (candidate, share) in enumerate(order):
            match block := candidate.blocks[k]:
                case Boxes():
                    width = block.paths.shape[1]
                case Cones():
                    width = min(int(spare * share / unserved), len(rows), spare - 1)
                    centres = self._rng(k, number).permutation(rows)[:width]
                    block = replace(block, centres=block.placed(self.examples.U[centres]))
                case Sigmoids():
                    block = self._sigmoids(width := spare)
            spare, unserved = spare - width, unserved - share
            if width:
                blocks.append(block)
                gains += [(share / (self.C * self.unit * candidate.ridge * width)) ** 0.5] * width
        return Blend.of(self.warp, blocks, np.array(gains))

    def _each(self, work: Callable[[int], Result]) -> list[Result]:
        if len(self.splits) == 1:  # whose work may then have all threads
            return [work(0)]
        return in_parallel(lambda one: work(one.start), len(self.splits), 1)

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.drawing.seed, 7, *purpose])

    def _sigmoids(self, most: int) -> Sigmoids:
        unnamed = replace(self.drawing, width=min(self.drawing.width, most), columns=())
        W, b = DRAWS["uniform"](unnamed)
        return Sigmoids(W[np.argsort(self.warp.order)], b)

    def _boxes(self, k: int) -> Block:
        e = self.examples.take(self.splits[k].fitted)
        width = min(MOST_BOXES * self.drawing.width, 100 + len(self.splits[-1].fitted) / 8)
        return draw_boxes(e.U, e.T - e.mean(e.T), e.weights, int(width) // 2 * 2, self._rng(k))

    def _cones(self, metric_of: Callable[[int], Array], kind: type[Cones] = Cones) -> Candidate:
        blocks, width = [], min(self.drawing.width, PROBED_NODES)
        for split, metric in zip(self.splits, self._each(metric_of), strict=True):
            A = Cones(metric, np.empty(0)).placed(self.examples.U[split.fitted[:PROBED_NODES]])
            size = (
                np.linalg.norm(A - np.roll(A, 1, axis=0), axis=1).mean() / MEAN_DISTANCE[kind] or 1
            )
            blocks.append(kind(metric / size, A[:width] / size))
        return self._tried(blocks, -3)

    def _tried(self, blocks: Sequence[Block], step: int, most: int = PROBED_ROWS) -> Candidate:
        """Walk the ridge from this step, on the held-out rows of all splits together."""
        take, splits = self.examples.take, self.splits
        probes = self._each(
            lambda k: Probe(blocks[k], take(splits[k].fitted[:most]), take(splits[k].held))
        )
        held = np.concatenate([split.held for split in splits])
        T, weights = self.examples.T[held], self.examples.weights[held]
        variance = max(probe.variance for probe in probes) or 1

        @cache
        def outputs(step: int) -> Array:
            ridge = variance * RIDGE_STEP**step
            return np.concatenate([T[:0], *(p.outputs(ridge) for p in probes if len(p.held))])

        def error(step: int) -> float:
            return float(np.sum(weights @ np.square(shortfall(outputs(step), T))))

        for direction in (-1, 1):
            while (to := step + direction) in RIDGE_STEPS and error(to) < 0.999 * error(step):
                step = to
        ridge = variance * RIDGE_STEP**step
        betas, mixes = self._each(lambda k: probes[k].beta(ridge)), min(T.shape[1], 2)

        @cache
        def slopes(k: int) -> Slopes:
            rows = np.resize(splits[k].fitted, min(SLOPED_ROWS, len(splits[k].fitted) * mixes))
            return Slopes.of(slopes_of(blocks[k], betas[k], take(rows), self.warp, self._rng(k)))

        return Candidate([*blocks], slopes, ridge / probes[0].held.shape[1], outputs(step))


def _shares(candidates: Sequence[Candidate], held: Examples) -> Array:
    """The mean of the candidates' outputs, with these weights, fits the held-out rows best."""
    T, root = held.T, held.weights**0.5
    errors = np.array([(root[:, None] * shortfall(c.outputs, T)).ravel() for c in candidates])
    products, count = errors @ errors.T, len(candidates)
    unit = products.diagonal().min() / max(len(T), 1) or 1
    # Least wᵀAw for shares that sum to 1 is, but for its size, least wᵀAw − 2 Σw for any w ≥ 0.
    factor = np.linalg.cholesky(products / unit + EVENNESS * np.eye(count))
    shares = nnls(factor.T, np.linalg.solve(factor, np.ones(count)))[0]
    shares /= shares.sum()
    best = np.eye(count)[products.diagonal().argmin()]
    if len(T) >= MANY_HELD and shares @ products @ shares > WORTH * best @ products @ best:
        shares = best
    shares[shares < LEAST_SHARE] = 0
    shares[0] = max(shares[0], TEXTBOOK_SHARE)
    return shares / shares.sum()
