"""A classification's part of the report. Call it within `styled`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.pages import curves
from elmsign.pages.images import Misread, misread
from elmsign.pages.section import Section
from elmsign.scoring import published, robustness
from elmsign.scoring.metrics import Scores
from elmsign.scoring.records import ABSENT
from elmsign.scoring.results import Result

MATRIX_CLASSES = 64
CONFUSIONS = 8


@dataclass(frozen=True)
class Details:
    result: Result
    classes: list[int]
    """Those of the confusion matrix."""
    misread: Misread
    robustness: robustness.Robustness | None

    @property
    def published(self) -> list[tuple[str | None, float]]:
        """The best first. None stands for this result."""
        figures = [*published.PUBLISHED.items(), (None, self.result.scores.accuracy)]
        return sorted(figures, key=lambda f: -f[1]) if self.result.metrics.published else []

    @property
    def matrix(self) -> list[list[int]]:
        return self.result.scores.confusion[np.ix_(self.classes, self.classes)].tolist()

    @property
    def confusions(self) -> list[tuple[int, int, int]]:
        commonest = self.result.scores.commonest_confusions(CONFUSIONS)
        return [confusion for confusion in commonest if set(confusion[:2]) <= set(self.classes)]

    def for_script(self) -> dict[str, Any]:
        scores = self.result.scores
        return {
            "names": {str(c): scores.class_names[c] for c in self.classes},
            "support": {str(c): int(scores.support[c]) for c in self.classes},
            "cells": self.misread.cells,
            "note": self.misread.note,
            "mark": self.result.metrics.mark,
        }

    def printed(self) -> dict[str, Any]:
        scores, count, title = self.result.scores, len(self.classes), self.result.title
        part = f", the {count} most confused classes" if count < len(scores.classes) else ""
        return {
            "confusion": curves.confusion_matrix(scores, self.classes, title + part),
            "classes": curves.class_chart(scores, count, title),
        }


def classes_section(result: Result, data_dir: Path, budget: int) -> Section:
    m, scores = result.metrics, result.scores
    header = ["Class", "Id", "Rows", "Accuracy, %", "Precision, %", "F1, %"]
    lines = [[name, str(i), f"{n:,}", *_shares(*s)] for i, name, n, _, *s in scores.class_lines()]
    plots, tables = {}, {"classes": [header, *lines]}
    if lines := [[name, f"{n:,}", *_shares(share)] for name, n, _, share in scores.group_lines()]:
        tables["groups"] = [["Group", "Rows", "Accuracy, %"], *lines]
    if stressed := robustness.stored(result.folder, m):
        plots["robustness"] = stressed.figure(m.dataset + m.mark)
        tables["robustness"] = stressed.table
    classes = _matrix_classes(scores)
    details = Details(result, classes, misread(result, classes, data_dir, budget), stressed)
    return Section(result, "classes.html", plots, tables, details, details.printed)


def _shares(*values: float | None) -> list[str]:
    return [ABSENT if value is None else f"{100 * value:.1f}" for value in values]


def _matrix_classes(scores: Scores) -> list[int]:
    """Every class, or as many of those in the commonest confusions as a page can show."""
    everyone = range(len(scores.class_ids))
    confused = [c for pair in scores.commonest_confusions(MATRIX_CLASSES**2) for c in pair[:2]]
    return sorted(list(dict.fromkeys([*confused, *everyone]))[:MATRIX_CLASSES])
