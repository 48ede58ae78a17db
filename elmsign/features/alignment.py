"""A small ELM that says how far a sign lies from its usual place in the crop.

It learns by ridge regression on training pictures that were moved by known amounts.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from elmsign.arrays import Array, Arrays
from elmsign.features.banks import Bank, FittedBank, load_bank
from elmsign.features.crops import crop_signs
from elmsign.features.fields import Fields
from elmsign.features.jitter import Warp, draw_damage, no_warps
from elmsign.machine import in_parallel

BANK = Bank((Fields(patch=5, filters=48, grid=5, threshold=0.6),), side=24, zoom=1)
MARGIN = 0.1
REACH = {Warp.SHIFT_X: 0.2, Warp.SHIFT_Y: 0.2, Warp.SCALE: 0.28}
COPIES, RIDGE = 6, 10
BOX, CELL = 20, 4
"""The pixels of the bank's view that a sign's box spans, and that each cell of its grid does."""
SCANNED = 6
"""`scan` reads this many windows each way at once. They lie one cell apart."""
TILE = BANK.side + (SCANNED - 1) * CELL

Regress = Callable[[Array, Array, float], tuple[Array, Array]]
"""The fit, which lies above this package: from H, T and a ridge to β and a free bias."""


@dataclass(frozen=True, eq=False)
class Aligner:
    fields: FittedBank
    beta: Array
    """(width + 1, K): features to the warp that they show. The last row is the intercept."""

    def __call__(self, pictures: Array) -> Array:
        """(n, K) warps that bring each sign to its usual place and size."""
        crops = crop_signs(pictures, no_warps(len(pictures)), self.fields.bank.side, MARGIN)
        # One product a row, so that its rounding does not depend on the batch.
        return -((self.fields(crops)[:, None] @ self.beta[:-1])[:, 0] + self.beta[-1])

    def scan(self, tiles: Array) -> Array:
        """(n, SCANNED, SCANNED, 3): the shifts and the scale for the windows in crops of side TILE.

        Overlapping windows share their cells, which makes each about a tenth of the work.
        """
        (layer,) = self.fields.bank.layers
        side = layer.grid + SCANNED - 1
        cells = self._widened(tiles).reshape(len(tiles), side, side, layer.filters)
        windows = sliding_window_view(cells, (layer.grid, layer.grid, layer.filters), (1, 2, 3))
        beta = self.beta[:, list(REACH)]
        moves = windows.reshape(-1, len(beta) - 1) @ beta[:-1] + beta[-1]
        return -moves.reshape(len(tiles), SCANNED, SCANNED, len(REACH))

    @cached_property
    def _widened(self) -> FittedBank:
        (layer,) = self.fields.bank.layers
        wide = replace(layer, grid=layer.grid + SCANNED - 1)
        return replace(self.fields, bank=replace(self.fields.bank, layers=(wide,), side=TILE))

    def arrays(self) -> dict[str, Array]:
        return {**self.fields.arrays("aligner"), "aligner_beta": self.beta}


def load_aligner(arrays: Arrays) -> Aligner:
    return Aligner(load_bank(arrays, "aligner"), arrays["aligner_beta"])


def fit_aligner(pictures: Array, rng: np.random.Generator, regress: Regress) -> Aligner:
    copies = np.tile(pictures, COPIES)
    moves = no_warps(len(copies))
    for column, reach in REACH.items():
        moves[:, column] = rng.triangular(-reach, 0, reach, len(copies))
    warps = moves + draw_damage(len(copies), rng)

    def crop(part: slice) -> Array:
        return crop_signs(copies[part], warps[part], BANK.side, MARGIN, damaged=True)

    fields = BANK.fit(np.concatenate(in_parallel(crop, len(pictures), 32)), rng)
    H = np.concatenate(in_parallel(lambda part: fields(crop(part)), len(copies), 32))
    beta = no_warps(BANK.width + 1)
    beta[:, list(REACH)] = np.vstack(regress(H, moves[:, list(REACH)], RIDGE))
    return Aligner(fields, beta)
