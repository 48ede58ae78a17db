"""Numbers: every figure is derived from the true and the predicted values."""

from dataclasses import dataclass
from pathlib import Path
from textwrap import wrap
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from elmsign.arrays import Array
from elmsign.datasets.rows import Rows
from elmsign.errors import UsageError
from elmsign.files import reading
from elmsign.model import Model
from elmsign.pages import curves
from elmsign.pages.section import Section
from elmsign.records import Stored
from elmsign.runs import folder as runs
from elmsign.runs.data import Scored
from elmsign.scoring.compare import Difference, Lines, places
from elmsign.scoring.groups import paired_p, rmse_interval
from elmsign.scoring.metrics import Table
from elmsign.scoring.plots import significant
from elmsign.scoring.records import Evaluation, Figure, Metrics
from elmsign.scoring.request import Request
from elmsign.scoring.results import FIX, Predictions, Result, read_rows
from elmsign.scoring.rows import Answers, ScoredByRow

RANGES, WORST_ROWS, DETAILED_TARGETS = 5, 10, 3


class TargetErrors(Stored):
    rmse: float
    mae: float
    r2: float


class RegressionMetrics(Metrics):
    shown: ClassVar = (
        Figure("rmse", "RMSE", significant, more_is_better=False),
        Figure("mae", "MAE", significant, more_is_better=False),
        Figure("r2", "R²", "{:.4f}".format),
    )

    rmse: float
    mae: float
    r2: float
    naive_rmse: float | None = None
    """For rows in order: of repeating the previous row's target."""
    targets: Annotated[dict[str, TargetErrors], Field(min_length=1)]
    published: dict[str, float]

    @property
    def naive(self) -> str:
        if self.naive_rmse is None:
            return ""
        verdict = "beats" if self.rmse < self.naive_rmse else "does not beat"
        return (
            f"Repeating the previous row's target has an RMSE of {significant(self.naive_rmse)}, "
            f"which the model {verdict}."
        )


@dataclass(frozen=True)
class Errors:
    """`true` and `predicted` are (n, targets), in the targets' own units."""

    true: Array
    predicted: Array
    targets: tuple[str, ...]

    @property
    def errors(self) -> Array:
        return self.predicted - self.true

    def columns(self) -> dict[str, Array]:
        """Those of predictions.csv."""
        endings = [f"_{name}" for name in self.targets] if len(self.targets) > 1 else [""]
        sides = {"true": self.true, "predicted": self.predicted}
        return {side + end: v[:, k] for k, end in enumerate(endings) for side, v in sides.items()}

    def tables(self) -> dict[str, Table]:
        return {}

    def by_range(self, target: int) -> Lines:
        true, errors = self.true[:, target], self.errors[:, target]
        ranges = np.searchsorted(np.quantile(true, np.arange(1, RANGES) / RANGES), true)
        lines = [[f"True {self.targets[target]}", "Rows", "RMSE", "Mean of predicted − true"]]
        for inside in (ranges == number for number in np.unique(ranges)):
            ends = " to ".join(map(significant, (true[inside].min(), true[inside].max())))
            figures = _rmse(errors[inside]), errors[inside].mean()
            lines.append([ends, f"{inside.sum():,}", *map(significant, figures)])
        return lines

    def worst(self, target: int, names: Array) -> Lines:
        values = np.column_stack([v[:, target] for v in (self.true, self.predicted, self.errors)])
        rows = np.argsort(-abs(values[:, 2]), kind="stable")[:WORST_ROWS]
        header = ["Row", f"True {self.targets[target]}", "Predicted", "Predicted − true"]
        return [header, *([str(names[row]), *map(significant, values[row])] for row in rows)]


def _rmse(errors: Array) -> float:
    """The mean over the targets, as in scikit-learn."""
    return float(np.sqrt((errors**2).mean(axis=0)).mean())


class ErrorDifference(Difference):
    rmse_change: float
    row_p: float

    @property
    def gain(self) -> float:
        return -self.rmse_change

    @property
    def change(self) -> str:
        return f"RMSE {'+' * (self.rmse_change > 0)}{significant(self.rmse_change)}"

    @property
    def row_test(self) -> tuple[str, float]:
        return "paired", self.row_p


class Regression(ScoredByRow):
    name, metrics, unitless = "regression", RegressionMetrics, "r2"
    gates = ("max_rmse", "min_r2")

    def truth(self, rows: Rows) -> Array:
        return np.asarray(rows.targets)

    def decided(self, outputs: Array) -> Array:
        return outputs

    def scores(self, rows: Rows, predicted: Array) -> Errors:
        return Errors(self.truth(rows), predicted.reshape(len(rows), -1), rows.schema.targets)

    def figures(self, scores: Errors) -> dict[str, Any]:
        """The means over the targets, as in scikit-learn, and each target's own."""
        squares, spread = (scores.errors**2).mean(axis=0), scores.true.var(axis=0)
        each = {
            "rmse": np.sqrt(squares),
            "mae": abs(scores.errors).mean(axis=0),
            # A constant target has no variance to explain.
            "r2": np.where(spread > 0, 1 - squares / np.where(spread > 0, spread, 1), squares == 0),
        }
        own = {
            name: TargetErrors(**{key: values[k] for key, values in each.items()})
            for k, name in enumerate(scores.targets)
        }
        return {key: float(values.mean()) for key, values in each.items()} | {"targets": own}

    def encoded(self, rows: Rows) -> Array:
        T = self.truth(rows) - self.truth(rows).mean(axis=0)
        return T / np.where(T.any(axis=0), T.std(axis=0), 1)

    def losses(self, T: Array, outputs: Array) -> Array:
        return ((outputs - T) ** 2).mean(axis=1)

    def answers(self, model: Model, rows: Rows, scored: Scored) -> Answers:
        scores = self.scores(rows, model.outputs(rows.read, len(rows)))
        if rows.order is None:
            return Answers(scores)
        series = [self.truth(scored.previous)] if scored.previous else []
        series.append(scores.true[np.argsort(rows.order, kind="stable")])
        steps = np.diff(np.concatenate(series), axis=0)
        return Answers(scores, figures={"naive_rmse": _rmse(steps) if len(steps) else None})

    def interval(self, scores: Errors, groups: Array) -> tuple[float, float] | None:
        return rmse_interval(scores.errors, groups)

    def score_file(self, file: Path, request: Request) -> Evaluation:
        raise UsageError("--predictions scores classes and boxes, and this data is a regression's.")

    def summary(self, m: RegressionMetrics, scores: Errors) -> dict[str, list[str]]:
        form = "RMSE {0.rmse:,.6g}, MAE {0.mae:,.6g}, R² {0.r2:.4g}".format
        each = [f"{name}: {form(own)}" for name, own in m.targets.items()]
        mean = [f"mean: {form(m)}"] if len(each) > 1 else []
        return {"Error": mean + each + wrap(m.intervals, 84), "Naive": wrap(m.naive, 84)}

    def read(self, folder: Path, m: RegressionMetrics) -> Predictions:
        targets = tuple(m.targets)
        empty = np.empty((0, len(targets)))
        files, cells, groups = read_rows(folder, m, list(Errors(empty, empty, targets).columns()))
        with reading(folder / runs.PREDICTIONS, FIX):  # a spreadsheet may have saved decimal commas
            values = np.array([float(v.replace(",", ".")) for v in cells.flat]).reshape(cells.shape)
        scores = Errors(values[:, ::2], values[:, 1::2], targets)
        return Predictions(files, scores, groups, self.figures(scores))

    def against(self, first: Result, other: Result, groups: Array | None) -> Difference:
        before, after = first.scores.errors**2, other.scores.errors[places(first, other)] ** 2
        # Weighted so, the rows' changes add up to that of the RMSE, for any number of targets.
        both = np.sqrt(before.mean(axis=0)) + np.sqrt(after.mean(axis=0))
        changes = ((after - before) / np.where(both > 0, both, 1)).mean(axis=1)
        return ErrorDifference(
            rmse_change=changes.mean(),
            row_p=paired_p(changes, np.arange(len(changes))),
            group_p=None if groups is None else paired_p(changes, groups),
        )

    def section(self, result: Result, data_dir: Path, budget: int) -> Section:
        m, scores, title = result.metrics, result.scores, result.title
        sides = scores.true, scores.predicted, scores.targets, title
        plots = {"predicted": curves.predicted_against_true(*sides)}
        if m.naive_rmse is not None:
            plots["time"] = curves.against_time(result.order(), *sides)
        tables = {"targets": [["Target", *(figure.title for figure in m.shown)]]}
        for name, own in m.targets.items():
            tables["targets"].append([name, *(f.text(getattr(own, f.key)) for f in m.shown)])
        detailed = scores.targets[:DETAILED_TARGETS]
        for k in range(len(detailed)):
            tables[f"ranges-{k + 1}"] = scores.by_range(k)
            tables[f"worst-{k + 1}"] = scores.worst(k, result.files)
        return Section(result, "regression.html", plots, tables, detailed)


TASK = Regression()
