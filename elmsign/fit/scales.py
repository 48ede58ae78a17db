"""The `scale` key: `measure_scaling`, with row weights and with `scale: length`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from elmsign.arrays import Array
from elmsign.elm.scaling import Scaling, measure_scaling

ROW_LENGTH = 2
"""With rows this long, random weights from −1 to 1 neither saturate a node nor leave it linear."""


def scaling_of(
    kind: str, read: Callable[[Array], Array], chunks: Sequence[Array], weights: Array | None = None
) -> Scaling:
    standard = kind in ("standard", "length")
    # Columns in one piece add up faster, but round in their own way: the other scales keep theirs.
    values = (np.asarray(read(k), order="F" if kind == "length" else "K") for k in chunks)
    s = measure_scaling("standard" if standard else kind, values)
    if weights is not None:
        shares, scaled = weights / weights.sum(), map(s, map(read, chunks))
        moments = [shares[k] @ np.array([Z, Z * Z]) for k, Z in zip(chunks, scaled, strict=True)]
        mean, square = np.sum(moments, axis=0)
        variance = np.where(standard & (square - mean**2 > 1e-12), square - mean**2, 1)
        s = replace(s, offset=s.offset + mean * s.divisor, divisor=s.divisor * variance**0.5)
    shrink = max(1, len(s.offset) ** 0.5 / ROW_LENGTH)
    return replace(s, divisor=s.divisor * shrink) if kind == "length" else s
