"""All that lies below the hidden layer, fitted to the rows without their labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.rows import Rows
from elmsign.elm.goals import goal_for
from elmsign.elm.missing import VALUES_AT_ONCE, fit_gaussian
from elmsign.elm.scaling import Scaling, scaling_of
from elmsign.elm.wild import MARGINS, tame_limits
from elmsign.errors import DataError
from elmsign.features import SAMPLE_ROWS, fit_extractor
from elmsign.features.alignment import Regress
from elmsign.features.crops import shrunk
from elmsign.fit.feed import Feed, chunks_of
from elmsign.fit.plan import LARGE_SIDE, Plan
from elmsign.fit.settings import Settings
from elmsign.fit.stacked import stacked
from elmsign.machine import in_parallel
from elmsign.model.member import Encoder
from elmsign.model.pretrained import pretrained_extractor
from elmsign.progress import listed, log

LARGEST_TARGET = 1e30
LEAST_GAPS = 5
SAMPLE_VALUES = 500_000
"""The Gaussian is fitted to about this many values, but to 250 rows at least."""


def _telling_rows(rows: Rows, seed: int) -> Array:
    """The values of some random rows, among them one for every column that has any."""
    count = max(250, SAMPLE_VALUES // (rows.inputs or 1))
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


def _often_missing(X: Array) -> tuple[int, ...]:
    """One column for each pattern of gaps that is common enough to say something."""
    gaps = np.isnan(X)
    often = np.flatnonzero(gaps.sum(axis=0) >= max(LEAST_GAPS, len(X) // 200))
    return tuple(sorted({gaps[:, k].tobytes(): int(k) for k in often[::-1]}.values()))


def _wild_cells(
    rows: Rows, read: Callable[[Array], Array], names: Sequence[str], margin: float = 0.0
) -> tuple[Array | None, str]:
    """The limits of the tame values, and the first few cells beyond them."""
    everything, found = np.arange(len(rows)), []
    chunks = np.array_split(
        everything, min(len(rows), 1 + len(rows) * read(everything[:1]).size // VALUES_AT_ONCE)
    )
    limits = tame_limits(map(read, chunks), len(rows), margin)
    for chunk in chunks if limits is not None else ():
        X = read(chunk)
        for r, k in np.argwhere(abs(X - np.clip(X, *np.asarray(limits))) > 0):
            column = repr(names[k]) if names else k + 1
            found.append(f"({X[r, k]:g} in data row {rows.names[chunk[r]]}, column {column})")
    return limits, listed(found, 3)


def wild_cells(rows: Rows, c: Settings) -> tuple[Array | None, str]:
    """The limits, (2, D), that a fit holds these rows' inputs to, and some cells beyond them."""
    if rows.schema.kind != "table" or c.nodes.direct or c.wild_cells == "keep":
        return None, ""
    return _wild_cells(rows, rows.read, rows.schema.columns, MARGINS[c.wild_cells])


def _limits(rows: Rows, c: Settings) -> Array | None:
    limits, cells = wild_cells(rows, c)
    if cells:
        log.warning(
            "Far outside its column, and so moved to the edge of the other values: %s. If that "
            "means unknown, name it in `missing_values`. If it is true, set `wild_cells: keep`.",
            cells,
        )
    return limits


def _target_scaling(rows: Rows) -> Scaling:
    """A wild target may be true, so it stays. It will dominate the squared error."""
    T = np.asarray(rows.targets)
    cells = _wild_cells(rows, T.__getitem__, rows.schema.targets)[1]
    if abs(T).max() > LARGEST_TARGET:
        raise DataError(
            f"A target is past the limit of {LARGEST_TARGET:g}. {cells} Correct or scale it."
        )
    if cells:
        log.warning("Far outside the other targets: %s. If that is a slip, remove the row.", cells)
    return scaling_of("standard", T.__getitem__, chunks_of(np.arange(len(T))), rows.weights)


def _small_pictures(rows: Rows, which: Array) -> Array:
    """These pictures, all held at once, and so with the large ones shrunk."""
    pictures = np.empty(len(which), object)

    def read(part: slice) -> None:
        pictures[part] = [shrunk(picture, LARGE_SIDE) for picture in rows.read(which[part])]

    in_parallel(read, len(which), 16)
    return pictures


def fit_encoder(rows: Rows, plan: Plan, number: int, regress: Regress) -> Encoder:
    """Filters, the filling of gaps, scaling and autoencoders, from the training rows alone."""
    c, seed, extractor, scaling = plan.settings, plan.settings.seed_of(number), None, None
    if c.backbone:
        extractor = pretrained_extractor(c.backbone, rows)
    elif rows.schema.kind == "images":
        sample = _small_pictures(
            rows, np.sort(np.random.default_rng(seed).permutation(len(rows))[:SAMPLE_ROWS])
        )
        extractor = fit_extractor(str(c.features), c.banks[number], sample, seed, regress)
    limits, gaussian, marked = None, None, tuple[int, ...]()
    if rows.schema.kind == "table" and not c.nodes.direct:
        limits, values = _limits(rows, c), _telling_rows(rows, seed)
        gaussian = fit_gaussian(values if limits is None else np.clip(values, *limits))
        marked = _often_missing(values) if c.nodes.suited and not c.layers else ()
    if c.scale not in ("none", "contrast"):
        chunks = chunks_of(np.arange(len(rows)))
        raw = Encoder(extractor, None, "float64", gaussian=gaussian, limits=limits)
        scaling = scaling_of(str(c.scale), Feed.plain(rows, raw).read, chunks, rows.weights)
    targets = _target_scaling(rows) if goal_for(rows.schema.targets).standardized else None
    dtype = "float64" if plan.engine.precision == "float64" else "float32"
    doubts = c.nodes.by_distance and not c.layers
    encoder = Encoder(extractor, scaling, dtype, targets, gaussian, doubts, limits, marked=marked)
    return stacked(Feed.plain(rows, replace(encoder, contrast=c.scale == "contrast")), c, seed)
