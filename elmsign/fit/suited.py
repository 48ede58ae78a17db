"""Which rows `activation: auto` draws its nodes from, and which ones weigh them."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.splits import fold_numbers
from elmsign.elm.hidden import Layer
from elmsign.elm.probes import Examples, fit_warp
from elmsign.elm.suiting import Split, Suiting
from elmsign.fit.feed import Feed
from elmsign.fit.plan import FEW_ROWS, FOLDS, Plan
from elmsign.fit.problems import ForFolds

ENOUGH_HELD = 500
"""More folds take their turn until so many rows have been held out."""
LEAST_ROWS = 50
"""Fewer rows cannot tell which inputs matter, so their targets shape no node."""
MOST_OUTPUTS = 32


@dataclass(frozen=True)
class Drawn:
    layer: Layer
    for_folds: ForFolds = field(default_factory=dict)
    """Where every row has shaped `layer`: for some folds, one like it that the fold has not."""
    C: float | None = None
    """Near the best one."""
    importance: dict[str, float] | None = None


def draw(feed: Feed, plan: Plan, X: Array | None) -> Drawn:
    return _suited(feed, plan) if plan.settings.nodes.suited else Drawn(feed.draw(plan, X))


def _suited(feed: Feed, plan: Plan) -> Drawn:
    c, rng = plan.settings, np.random.default_rng([plan.settings.seed, 6])
    if c.leaves_out:  # It deals no folds, and leaves out every row from the same nodes.
        feed = replace(feed, folds=fold_numbers(feed.rows, FOLDS, c.seed))
    most, folds, parts = plan.suiting_rows, list[int](), list[tuple[Array, Array]]()
    for fold in feed.trial_folds():
        if sum(len(held) for _, held in parts) < ENOUGH_HELD:
            folds.append(fold)
            fitted, held = map(rng.permutation, (feed.fitted_for(fold), feed.held_out(fold)))
            parts.append((fitted[:most], held[: most // 4]))
    # Few rows cannot spare a fold, so the model's own nodes come from all of them.
    if from_all := len(feed) < FEW_ROWS or not folds:
        parts.append((rng.permutation(len(feed))[:most], np.arange(0)))
    which = np.unique(np.concatenate([rows for part in parts for rows in part]))
    X, weights = feed.read(which), feed.weights_of(which)
    splits = [Split(*(np.searchsorted(which, rows) for rows in part)) for part in parts]
    warp, unit = fit_warp(X[splits[-1].fitted]), weights.mean()
    examples = Examples(X, warp(X), _few_outputs(feed.T(which), rng), weights / unit)
    labelled = len(feed) >= LEAST_ROWS and not c.leaves_out
    suiting = Suiting(examples, splits, warp, feed.drawing(plan), unit, labelled)
    for_folds = {fold: partial(suiting.blend, k) for k, fold in enumerate(folds) if from_all}
    named = feed.rows.schema.kind == "table" and not c.layers
    importance = _by_source(suiting.importance, feed) if named else None
    return Drawn(suiting.blend(len(splits) - 1), for_folds, suiting.C, importance)


def _few_outputs(T: Array, rng: np.random.Generator) -> Array:
    """Of two classes, one says it all. Many keep their distances in some random directions."""
    if T.shape[1] > MOST_OUTPUTS:
        return T @ rng.normal(size=(T.shape[1], MOST_OUTPUTS))
    return T[:, :1] if np.array_equal(T[:, :1], -T[:, 1:]) else T


def _by_source(shares: Array, feed: Feed) -> dict[str, float]:
    """Summed over a column's categories and its mark of gaps, the largest first."""
    schema, marked = feed.rows.schema, feed.encoder.marked
    owners, totals = schema.owners, defaultdict[str, float](float)
    for k, share in zip([*range(len(shares) - len(marked)), *marked], shares, strict=True):
        name = schema.columns[k] if schema.columns else str(k + 1)
        totals[owners.get(name, name)] += float(share)
    return dict(sorted(totals.items(), key=lambda pair: -pair[1]))
