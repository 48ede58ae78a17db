"""What the three stages share: fixed receptive fields, and a ridge regression on their sums."""

from collections.abc import Sequence

import numpy as np

from elmsign.arrays import Array, Arrays
from elmsign.elm.hidden import no_layer
from elmsign.elm.methods import METHODS, Parameters
from elmsign.elm.readout import Readout
from elmsign.elm.solvers import primal
from elmsign.elm.statistics import Statistics
from elmsign.engines.choice import Engine
from elmsign.features.banks import Bank
from elmsign.features.crops import crop_signs
from elmsign.features.extractor import CROP_MARGIN, CROP_SIDE, Extractor
from elmsign.features.jitter import no_warps
from elmsign.model.member import Encoder, Member

ROWS_AT_ONCE, SAMPLE = 2048, 1000


def chunks(rows: int) -> list[slice]:
    return [slice(start, start + ROWS_AT_ONCE) for start in range(0, rows, ROWS_AT_ONCE)]


def fit_fields(banks: Sequence[Bank], pictures: Array, rng: np.random.Generator) -> Extractor:
    """The filters come from the first pictures, which are in random order."""
    sample = pictures[:SAMPLE]
    crops = crop_signs(sample, no_warps(len(sample)), CROP_SIDE, CROP_MARGIN)
    return Extractor("fields", tuple(bank.fit(crops, rng) for bank in banks))


def member(extractor: Extractor, readout: Readout) -> Member:
    return Member(Encoder(extractor), no_layer(extractor.width), readout)


def ridge(statistics: Statistics, C: float) -> Readout:
    return primal(statistics, METHODS["elm"], Parameters(C))


class Contest:
    """Statistics of classes and of the background, over features from 0 to 1 or their levels."""

    def __init__(self, width: int, classes: int) -> None:
        self.background = classes
        self.statistics = Statistics(no_layer(width, (0, 1)), classes + 1, Engine("int8"), False)
        self._waiting: list[tuple[Array, Array]] = []

    def go_on_from(self, state: Arrays, at: int) -> None:
        """Take over earlier statistics. The classes that they lack come in at this position."""
        new = [at] * (self.background + 1 - len(state["H.counts"]))
        by_class = {key: np.insert(state[key], new, 0, 0) for key in ("H.counts", "H.level_sums")}
        self.statistics.merge({**state, **by_class})

    def add(self, H: Array, labels: Array | None = None) -> None:
        """Rows without labels are background. They wait until a product is worth its while."""
        self._waiting.append((H, np.full(len(H), self.background) if labels is None else labels))
        if sum(len(H) for H, _ in self._waiting) >= ROWS_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            self.statistics.add(*map(np.concatenate, zip(*self._waiting, strict=True)))
        self._waiting.clear()

    def shares(self, C: float) -> Readout:
        """Outputs that aim at 1 for a row's class and at 0 for the rest, the background's last."""
        self.flush()
        both = ridge(self.statistics, C)
        return Readout(*((w / 2).astype(np.float32) for w in (both.beta, both.bias + 1)))
