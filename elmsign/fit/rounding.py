"""Whether the integer engine's 64 levels can tell these rows apart."""

import numpy as np

from elmsign.datasets.rows import Rows
from elmsign.elm.hidden import Drawing, draw_layer
from elmsign.elm.scaling import scaling_of, unit_contrast
from elmsign.fit.settings import Settings

PROBED_ROWS, PROBED_NODES = 128, 512
LEAST_SHARE = 0.9
TABLE_MARGIN = 100
"""At 13 times the rounding, generated tables of 60 columns lost 0.7 point; at 50, up to 0.3."""
SMALL_WORK = 5e10
"""Below this many multiplications, about a second, a table gains little from integers."""


def survives_rounding(rows: Rows, c: Settings) -> bool:
    """Whether H varies by more than its rounding in nearly every direction that a sample spans.

    With few columns H is smooth, and what the solve needs lies below the rounding.
    """
    if rows.schema.kind == "images" or c.nodes.direct or not c.nodes.bounds:
        return True
    X = np.nan_to_num(rows.read(slice(None, None, -(-len(rows) // PROBED_ROWS))).astype(float))
    X = np.unique(X, axis=0)
    if c.scale == "contrast":
        X = unit_contrast(X)
    elif c.scale != "none":
        X = scaling_of(str(c.scale), X.__getitem__, [np.arange(len(X))])(X)
    drawing = Drawing(X.shape[1], PROBED_NODES, c.seed, c.weight_scale, sample=lambda n: X[:n])
    H = draw_layer(c.layer, drawing)(X)
    step = np.ptp(c.nodes.bounds) / 63
    noise = PROBED_NODES * step**2 / 12 * (TABLE_MARGIN if rows.schema.kind == "table" else 1)
    return bool(np.mean(np.linalg.eigvalsh(H @ H.T) > noise) >= LEAST_SHARE)
