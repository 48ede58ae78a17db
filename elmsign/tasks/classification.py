"""Classes: every figure is derived from the true and the predicted class of each row."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from textwrap import wrap
from typing import Any, ClassVar

import numpy as np

from elmsign.arrays import Array
from elmsign.config.schema import Config
from elmsign.datasets.gtsrb import recognized
from elmsign.datasets.rows import Rows
from elmsign.errors import DataError, UsageError
from elmsign.files import reading
from elmsign.model import Model
from elmsign.pages.section import Section
from elmsign.records import Stored
from elmsign.runs import folder as runs
from elmsign.runs.data import Scored, Shelf, open_other
from elmsign.scoring.compare import Difference, Lines, mcnemar, places
from elmsign.scoring.groups import group_interval, paired_p
from elmsign.scoring.metrics import CLASSES, Scores, wilson_interval
from elmsign.scoring.records import Evaluation, Figure, Metrics
from elmsign.scoring.request import Request
from elmsign.scoring.results import FIX, Predictions, Result, csv_rows, read_rows
from elmsign.scoring.rows import Answers, ScoredByRow, scored_rows

LISTED, MOVED_CLASSES = 3, 5


class ClassMetrics(Metrics):
    shown: ClassVar = (
        Figure("accuracy", "accuracy"),
        Figure("balanced_accuracy", "balanced accuracy"),
        Figure("macro_f1", "macro F1"),
        Figure("errors", "errors", "{:,}".format, more_is_better=False),
    )

    accuracy: float
    accuracy_interval: tuple[float, float]
    balanced_accuracy: float
    macro_f1: float
    correct: int
    class_accuracy: Mapping[str, float] = {}
    calibration_error: float | None = None
    published: dict[str, float]

    @property
    def errors(self) -> int:
        return self.test_rows - self.correct

    @property
    def row_interval(self) -> tuple[float, float]:
        return self.accuracy_interval


class MovedClass(Stored):
    class_id: int
    name: str
    support: int
    first_accuracy: float
    accuracy: float
    rows_gained: int


class ClassDifference(Difference):
    accuracy_change: float
    only_first_right: int
    only_this_right: int
    mcnemar_p: float
    moved_classes: list[MovedClass]

    @property
    def gain(self) -> float:
        return self.accuracy_change

    @property
    def change(self) -> str:
        return f"{100 * self.accuracy_change:+.2f} points"

    @property
    def row_test(self) -> tuple[str, float]:
        return "McNemar's exact", self.mcnemar_p

    @property
    def moved(self) -> Lines:
        return [
            [
                c.name,
                f"{c.first_accuracy:.1%}",
                f"{c.accuracy:.1%}",
                f"{c.rows_gained:+,} of {c.support:,}",
            ]
            for c in self.moved_classes
        ]

    def verdict(self, name: str, first: str) -> tuple[str, str]:
        gained, lost = self.only_this_right, self.only_first_right
        if not gained + lost:
            return f"No difference between {name} and {first}.", "Both are right on the same rows."
        claim, figures = super().verdict(name, first)
        return claim, f"{figures} {name} gains {gained:,} of the rows and loses {lost:,}."


class Classification(ScoredByRow):
    name, metrics, unitless = "classification", ClassMetrics, "accuracy"
    gates = ("min_accuracy", "min_class_accuracy", "baseline", "max_drop", "max_class_drop")

    def checked(self, config: Config) -> Config:
        if isinstance(config.label_column, tuple):
            raise UsageError(
                "A classification has one `label_column`. Name one, or set `task: regression`."
            )
        return super().checked(config)

    def truth(self, rows: Rows) -> Array:
        return rows.labels

    def decided(self, outputs: Array) -> Array:
        return outputs.argmax(axis=-1)

    def scores(self, rows: Rows, predicted: Array) -> Scores:
        return Scores(rows.labels, predicted, rows.schema.classes)

    def figures(self, scores: Scores) -> dict[str, Any]:
        correct, by_class = int(scores.correct.sum()), scores.class_accuracy
        return {
            "accuracy": scores.accuracy,
            "accuracy_interval": wilson_interval(correct, len(scores.true)),
            "balanced_accuracy": scores.balanced_accuracy,
            "macro_f1": scores.macro_f1,
            "correct": correct,
            "class_accuracy": {scores.class_names[c]: share for c, share in by_class.items()},
        }

    def encoded(self, rows: Rows) -> Array:
        return (rows.labels[:, None] == np.unique(rows.labels)).astype(float)

    def losses(self, T: Array, outputs: Array) -> Array:
        return (self.decided(outputs) != self.decided(T)).astype(float)

    def answers(self, model: Model, rows: Rows, scored: Scored) -> Answers:
        tops = []
        for Y in model.batches(rows.read, len(rows)):  # the outputs of all rows may not fit
            best = (Z.max(axis=1) for Z in (Y, model.probabilities(Y)) if Z is not None)
            tops.append([self.decided(Y), *best])
        predicted, score, *calibrated = map(np.concatenate, zip(*tops, strict=True))
        scores = self.scores(rows, predicted)
        if not calibrated:
            return Answers(scores, {"score": score})
        columns = {"score": score, "probability": calibrated[0]}
        return Answers(
            scores, columns, {"calibration_error": scores.calibration_error(*calibrated)}
        )

    def interval(self, scores: Scores, groups: Array) -> tuple[float, float]:
        return group_interval(scores.right, groups)

    def recognizes(self, file: Path, request: Request) -> bool:
        return True

    def score_file(self, file: Path, request: Request) -> Evaluation:
        from elmsign.datasets.predictions import match_predictions

        if request.class_map:
            raise UsageError("--class-map is for a detector's boxes. Remove it.")
        if request.run:
            scored = scored_rows(request.run, request.run.model(), request.data_dir)
        else:
            config = Config(dataset=str(request.other), label_column=request.label_column)
            scored = open_other(config, Shelf(request.data_dir), config.dataset)
            scored = replace(scored, on="test") if scored.dataset.test else scored
        if not scored.rows.schema.classes:
            raise UsageError(f"--predictions scores classes, and {scored.dataset.name} has none.")
        about = self.about(scored, scored.dataset.origin, None)
        predicted = match_predictions(file, scored.rows, scored.dataset)
        about |= {
            "run": str(file),
            "engine": None,
            "model_fingerprint": hashlib.sha256(predicted.astype("<i8").tobytes()).hexdigest(),
            "seen_rows": None,
        }
        unknown = {"score": np.full(len(predicted), None)}
        answers = Answers(self.scores(scored.rows, predicted), unknown)
        return self.finish(request, scored, answers, about)

    def summary(self, m: ClassMetrics, scores: Scores) -> dict[str, list[str]]:
        names = scores.titles()
        weakest = sorted(scores.class_accuracy.items(), key=lambda item: item[1])[:LISTED]
        return {
            "Accuracy": [f"{m.accuracy:.2%}", *wrap(m.intervals, 84)],
            "Published": [f"{value:.2%}  {name}" for name, value in m.published.items()],
            "By class": [f"balanced accuracy {m.balanced_accuracy:.2%}, macro F1 {m.macro_f1:.2%}"],
            "Weakest": [
                f"{value:6.2%}  {names[c]}, {scores.correct[c]} of {scores.support[c]}"
                for c, value in weakest
                if value < 1
            ],
            "Confusions": [
                f"{count:5}×  {names[true]} read as {names[said]}"
                for true, said, count in scores.commonest_confusions(LISTED)
            ],
        }

    def read(self, folder: Path, m: ClassMetrics) -> Predictions:
        files, cells, groups = read_rows(folder, m, ["true", "predicted"])
        with reading(path := folder / CLASSES, FIX):
            named = {int(i): name for i, name in csv_rows(path, ["class_id", "name"], FIX)}
        ids = tuple(sorted(named))
        positions = {str(number): position for position, number in enumerate(ids)}
        pairs = np.array([positions.get(cell, -1) for cell in cells.flat]).reshape(cells.shape)
        for row, side in np.argwhere(pairs < 0):
            raise DataError(
                f"{folder / runs.PREDICTIONS} gives row {str(files[row])[:60]!r} the class "
                f"{cells[row, side][:60]!r}, which {CLASSES} does not list. {FIX}"
            )
        scores = Scores(pairs[:, 0], pairs[:, 1], recognized(ids, tuple(named[i] for i in ids)))
        return Predictions(files, scores, groups, self.figures(scores))

    def against(self, first: Result, other: Result, groups: Array | None) -> Difference:
        scores = first.scores
        changes = other.scores.right[places(first, other)].astype(int) - scores.right
        lost, gained = int((changes < 0).sum()), int((changes > 0).sum())
        # By the first run's classes, since another model may number its own differently.
        gains = np.bincount(scores.true, changes, len(scores.classes)).astype(int)
        moved = sorted(np.flatnonzero(gains), key=lambda c: -abs(gains[c]))[:MOVED_CLASSES]
        return ClassDifference(
            accuracy_change=changes.mean(),
            only_first_right=lost,
            only_this_right=gained,
            mcnemar_p=mcnemar(lost, gained),
            group_p=None if groups is None else paired_p(changes, groups),
            moved_classes=[
                MovedClass(
                    class_id=scores.class_ids[c],
                    name=scores.class_names[c],
                    support=scores.support[c],
                    first_accuracy=scores.correct[c] / scores.support[c],
                    accuracy=(scores.correct[c] + gains[c]) / scores.support[c],
                    rows_gained=gains[c],
                )
                for c in moved
            ],
        )

    def section(self, result: Result, data_dir: Path, budget: int) -> Section:
        from elmsign.pages.classes import classes_section

        return classes_section(result, data_dir, budget)


TASK = Classification()
