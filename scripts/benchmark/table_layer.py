"""Measure the default layer for tables: small problems, California, speed, and public tables.

Prints Markdown. The section `public` needs the folder that public_tables.py writes, and xrfm.
"""

import argparse
import csv
import io
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, Self

import numpy as np
from library import Hpelm, Options, rmse, row, splits, spread
from scipy.stats import rankdata
from sklearn import datasets
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, ShuffleSplit, train_test_split

import elmsign
from elmsign import ELMClassifier, ELMRegressor
from elmsign.arrays import Array
from elmsign.machine import cpu_name, threads
from elmsign.runs.folder import data_folder

TIE = 0.005
Problem = tuple[str, str, dict[str, Any], tuple[Array, Array], tuple[Array, Array]]


class HpelmClasses(ClassifierMixin, BaseEstimator):
    def __init__(self, nodes: int = 100) -> None:
        self.nodes = nodes

    def fit(self, X: Array, y: Array) -> Self:
        self.classes_ = np.unique(y)
        self.elm_ = Hpelm(self.nodes).fit(X, 1.0 * (y[:, None] == self.classes_))
        return self

    def predict(self, X: Array) -> Array:
        return self.classes_[self.elm_.predict(X).argmax(axis=1)]


class Xrfm(BaseEstimator):
    """With its defaults. It needs validation rows, and gets a fifth of the training rows."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: Array, y: Array) -> Self:
        from xrfm import xRFM

        X, held, y, truth = train_test_split(X, y, test_size=0.2, random_state=self.random_state)
        self.offset_ = y.mean() if y.dtype.kind == "f" else 0
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            self.model_ = xRFM(random_state=self.random_state, verbose=False)
            self.model_.fit(X, y - self.offset_, held, truth - self.offset_)
        return self

    def predict(self, X: Array) -> Array:
        return np.ravel(self.model_.predict(X)) + self.offset_


def problems() -> Iterator[Problem]:
    """Each with its figure, its keys, its training rows and its test rows."""
    rng = np.random.default_rng(0)

    def noisy(X: Array, y: Array, noise: float) -> tuple[Array, Array]:
        return X, y + rng.normal(0, noise, len(y))

    def sinc(noise: float) -> tuple[Array, Array]:
        x = rng.uniform(-10, 10, 5000)
        return x[:, None], np.sinc(x / np.pi) + rng.uniform(-noise, noise, len(x))

    def sine() -> tuple[Array, Array]:
        return noisy(x := rng.random((1000, 1)), np.sin(10 * np.pi * x[:, 0]), 0.1)

    def board() -> tuple[Array, Array]:
        return (X := rng.uniform(0, 4, (5000, 2))), X.astype(int).sum(axis=1) % 2

    def load(count: int) -> tuple[Array, Array]:
        hour, day = rng.integers(48, size=count) / 2, rng.integers(7, size=count)
        curve = np.exp(-((hour - 8) ** 2) / 4) + 1.5 * np.exp(-((hour - 19) ** 2) / 6)
        return noisy(np.c_[2 * hour, day], curve * np.where(day > 4, 0.7, 1), 0.1)

    moons = [datasets.make_moons(3000, noise=0.15, random_state=seed) for seed in (0, 1)]
    yield "SinC", "rmse", {}, sinc(0.2), sinc(0)
    yield "sine", "r2", {}, sine(), sine()
    yield "checkerboard", "accuracy", {}, board(), board()
    yield "two moons", "accuracy", {"hidden": 500}, moons[0], moons[1]
    yield "daily load, with a noise of 0.1", "rmse", {}, load(20_000), load(5000)


def small(o: Options) -> None:
    row("problem", "figure", "`train`", "largest difference to the estimator", head=True)
    for name, figure, keys, train, test in problems():
        classes = figure == "accuracy"
        with tempfile.TemporaryDirectory() as folder:
            files = {"dataset": Path(folder, "a.csv"), "test_dataset": Path(folder, "b.csv")}
            for path, (X, y) in zip(files.values(), (train, test), strict=True):
                header = ",".join([*"uv"[: X.shape[1]], "y"])
                np.savetxt(path, np.c_[X, y], "%.17g", ",", header=header, comments="")
            task = "classification" if classes else "regression"
            run = elmsign.train(
                {**files, **keys}, task=task, label_column="y", out=Path(folder, "run")
            )
            score = elmsign.evaluate(run).metrics[figure]
            ours = elmsign.load(run).decision_function(test[0])
        estimator = (ELMClassifier if classes else ELMRegressor)(**keys).fit(*train)
        difference = abs(ours - estimator.model_.decision_function(test[0])).max()
        row(name, figure, f"{score:.4f}", f"{difference:.0e}")


def california(o: Options) -> None:
    row("California, 8,000 training rows", "RMSE", head=True)
    for make in ELMRegressor, HistGradientBoostingRegressor:
        parts = (part for part in splits(o, "california", 8000) if part[0] < o.repeats)
        errors = rmse(lambda seed, make=make: make(random_state=seed), parts)  # type: ignore[misc]
        row(make.__name__, spread(errors, 4))


def speed(o: Options) -> None:
    row("rows of 20 inputs", "fit, s", "peak MiB", head=True)
    for count in 200, 10_000, 100_000:
        X, y = datasets.make_friedman1(count, 20, noise=1, random_state=0)
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, whose peak memory is that of this fit.
            np.savez(Path(folder, "a.npz"), X=X, y=y)
            np.savez(Path(folder, "b.npz"), X=X[:100] + 0.01, y=y[:100])
            keys = "dataset=./a.npz", "test_dataset=./b.npz", "task=regression"
            command = [sys.executable, "-m", "elmsign", "train", "--out=run"]
            subprocess.run([*command, *(f"--set={key}" for key in keys)], cwd=folder, check=True)
            record = json.loads(Path(folder, "run", "train.json").read_bytes())
        row(f"{count:,}", f"{record['fit_seconds']:.2f}", round(record["peak_memory_mib"]))


def _grid(o: Options, others: bool) -> Iterator[dict[str, Any]]:
    with (o.tables / "index.csv").open() as index:
        tables = [table for table in csv.DictReader(index) if table["half"] == o.half]
    for table in tables:
        data = {"dataset": str(o.tables / f"{table['name']}.csv"), "task": table["task"]}
        share = min(1, round(o.most_rows / (0.8 * int(table["rows"])), 3))
        data |= {"label_column": table["label_column"], "categories": "auto", "subset": share}
        # hpelm has no default size, so a fifth of the training rows choose that.
        hpelm = GridSearchCV(
            Hpelm() if table["task"] == "regression" else HpelmClasses(),
            {"nodes": [25, 50, 100, 200, 400, 800]},
            cv=ShuffleSplit(1, test_size=0.2, random_state=0),
        )
        if others:
            yield data | {"method": ["svm", "forest", ("hpelm", hpelm), ("xRFM", Xrfm())]}
        else:
            yield data | {"method": "elm", "activation": ["auto", "sigmoid"]}
            yield data | {"method": "boosting"}


def _fits(o: Options) -> Iterator[dict[str, str]]:
    """From two sweeps with the same splits, so that a new layer need not refit every rival."""
    for others, name in (False, "ours"), (True, "others"):
        folder = elmsign.sweep(grid=list(_grid(o, others)), repeats=o.repeats, out=o.out / name)
        with (folder / "results.csv").open(encoding="utf-8") as results:
            yield from csv.DictReader(results)


def public(o: Options) -> None:
    np.random.seed(0)  # which hpelm draws from
    scores = defaultdict[str, dict[str, list[float]]](lambda: defaultdict(list))
    for fit in _fits(o):
        method = fit["activation"] if fit["method"] == "elm" else fit["method"]
        scores[Path(fit["dataset"]).stem][method] += [float(fit["accuracy"] or fit["r2"])]
    methods = list(next(iter(scores.values())))
    means = np.array([[np.mean(table[m]) for m in methods] for table in scores.values()])
    row("accuracy or R²", *methods, head=True)
    for name, figures in zip(scores, means, strict=True):
        row(name, *(f"{figure:.3f}" for figure in figures))
    row("mean rank", *(f"{rank:.2f}" for rank in rankdata(-means, axis=1).mean(axis=0)))
    row("`auto` against", "wins", "ties", "losses", "furthest behind", head=True)
    for method, lead in zip(methods[1:], means[:, 0] - means.T[1:], strict=True):
        counts = (lead > TIE).sum(), (abs(lead) <= TIE).sum(), (lead < -TIE).sum()
        row(method, *counts, f"{max(-lead.min(), 0):.3f}")


SECTIONS = {f.__name__: f for f in (small, california, speed, public)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="+", choices=SECTIONS)
    parser.add_argument("--data-dir", help="with california downloaded")
    parser.add_argument("--tables", type=Path, default=Path("tables"))
    parser.add_argument("--half", choices=["design", "report"], default="report")
    parser.add_argument("--most-rows", type=int, default=10**9, help="to train on, of each table")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--out", type=Path, default=Path("runs/tables"), help="for the sweeps")
    options = parser.parse_args()
    options.data_dir = data_folder(options.data_dir).resolve()
    print(f"{cpu_name()}, threads: {threads()}")
    for name in options.sections:
        SECTIONS[name](options)


if __name__ == "__main__":
    main()
