"""Every figure and table of an evaluation, derived from the true and the predicted classes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.classes import Classes

CLASSES = "per_class_accuracy.csv"
Z_95 = 1.959963984540054
Table = Iterable[Sequence[Any]]


def wilson_interval(correct: int, rows: int) -> tuple[float, float]:
    """The 95% interval of a share, for rows that are independent."""
    centre = (correct + Z_95**2 / 2) / (rows + Z_95**2)
    spread = Z_95 * math.sqrt(correct * (rows - correct) / rows + Z_95**2 / 4) / (rows + Z_95**2)
    return max(centre - spread, 0.0), min(centre + spread, 1.0)


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


@dataclass(frozen=True)
class Scores:
    """`true` and `predicted` hold positions in `class_ids`."""

    true: Array
    predicted: Array
    classes: Classes

    @property
    def class_ids(self) -> tuple[int, ...]:
        return self.classes.ids

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.classes.names

    @property
    def right(self) -> Array:
        return self.true == self.predicted

    @cached_property
    def confusion(self) -> Array:
        M = len(self.class_ids)
        return np.bincount(self.true * M + self.predicted, minlength=M * M).reshape(M, M)

    @property
    def support(self) -> Array:
        return self.confusion.sum(axis=1)

    @property
    def correct(self) -> Array:
        return self.confusion.diagonal()

    @property
    def accuracy(self) -> float:
        return int(self.correct.sum()) / len(self.true)

    @property
    def class_accuracy(self) -> dict[int, float]:
        """By position, for the classes that have test rows."""
        support = self.support
        return {int(c): float(self.correct[c] / support[c]) for c in np.flatnonzero(support)}

    @property
    def balanced_accuracy(self) -> float:
        return float(np.mean(list(self.class_accuracy.values())))

    @property
    def macro_f1(self) -> float:
        """Over the classes that occur among the true or the predicted ones."""
        both = self.support + self.confusion.sum(axis=0)
        return float(np.mean(2 * self.correct[both > 0] / both[both > 0]))

    def titles(self) -> list[str]:
        """Each class's name, and its id where that says more."""
        pairs = zip(self.class_ids, self.class_names, strict=True)
        return [name if name == str(i) else f"{name} [{i}]" for i, name in pairs]

    def columns(self) -> dict[str, Array]:
        """Those of predictions.csv."""
        ids = np.array(self.class_ids)
        return {"true": ids[self.true], "predicted": ids[self.predicted]}

    def calibration_error(self, confidence: Array) -> float:
        """The expected gap between the top probability and the accuracy, over 15 equal bins."""
        bins = np.minimum(confidence * 15, 14).astype(int)
        gaps = np.bincount(bins, confidence - self.right)
        return float(abs(gaps).sum() / len(bins))

    def commonest_confusions(self, count: int) -> list[tuple[int, int, int]]:
        """The true class, the predicted class and the number of rows."""
        wrong = self.confusion - np.diag(self.correct)
        pairs = [(int(t), int(p), int(wrong[t, p])) for t, p in np.argwhere(wrong)]
        return sorted(pairs, key=lambda pair: -pair[2])[:count]

    def class_lines(self) -> list[Sequence[Any]]:
        """The rows of per_class_accuracy.csv. A share of nothing is None."""
        counts = zip(self.support, self.correct, self.confusion.sum(axis=0), strict=True)
        return [
            [i, name, n, hits, _share(hits, n), _share(hits, said), _share(2 * hits, n + said)]
            for i, name, (n, hits, said) in zip(
                self.class_ids, self.class_names, counts, strict=True
            )
        ]

    def group_lines(self) -> list[Sequence[Any]]:
        """The rows of group_accuracy.csv, where the classes have groups."""
        lines: list[Sequence[Any]] = []
        for group, ids in self.classes.groups.items():
            inside = np.isin(self.class_ids, ids)
            n, hits = self.support[inside].sum(), self.correct[inside].sum()
            lines.append([group, n, hits, _share(hits, n)])
        return lines

    def _matrix(self, cells: Iterable[Array]) -> Table:
        yield ["class_id", *self.class_ids]
        for i, line in zip(self.class_ids, cells, strict=True):
            yield [i, *line.tolist()]

    def tables(self) -> dict[str, Table]:
        """The CSV files by name."""
        header = ["class_id", "name", "support", "correct", "accuracy", "precision", "f1"]
        shares = (line / max(line.sum(), 1) for line in self.confusion)
        tables: dict[str, Table] = {
            CLASSES: [header, *self.class_lines()],
            "confusion_matrix.csv": self._matrix(self.confusion),
            "confusion_matrix_normalized.csv": self._matrix(shares),
        }
        if groups := self.group_lines():
            tables["group_accuracy.csv"] = [["group", "support", "correct", "accuracy"], *groups]
        return tables
