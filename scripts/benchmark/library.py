"""Measure regression, pruning, gaps, the graph methods and the MNIST presets. Prints Markdown."""

import argparse
import io
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stdout
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import hpelm
import numpy as np
from scipy.io import loadmat
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, load_wine
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.metrics.cluster import contingency_matrix
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from elmsign import ELMEmbedding, ELMRegressor, evaluate
from elmsign.arrays import Array
from elmsign.datasets import open_dataset
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Rows, Schema, rows_of
from elmsign.datasets.splits import split_per_class
from elmsign.fit import Settings, fit
from elmsign.machine import cpu_name, threads
from elmsign.runs.folder import data_folder

SEEDS = range(10)
Options = argparse.Namespace


class Hpelm(RegressorMixin, BaseEstimator):
    def __init__(self, nodes: int = 100, pruned: bool = False, mixed: bool = False) -> None:
        self.nodes, self.pruned, self.mixed = nodes, pruned, mixed

    def fit(self, X: Array, y: Array) -> "Hpelm":
        T, D, self.shape_ = y.reshape(len(y), -1), X.shape[1], y.shape[1:]
        self.elm_ = hpelm.ELM(D, T.shape[1])
        half = (self.nodes - D) // 2
        mixed = {"lin": D, "sigm": self.nodes - D - half, "rbf_l2": half}
        with redirect_stdout(io.StringIO()):
            for kind, count in (mixed if self.mixed else {"sigm": self.nodes}).items():
                self.elm_.add_neurons(count, kind)
            self.elm_.train(X, T, *["LOO", "OP"] * self.pruned)
        return self

    def predict(self, X: Array) -> Array:
        return self.elm_.predict(X).reshape(len(X), *self.shape_)


def textbook(seed: int) -> ELMRegressor:
    return ELMRegressor(activation="sigmoid", random_state=seed)


def tuned_hpelm(seed: int) -> Any:
    """It has no default size, so a fifth of the training rows choose that and the scaling."""
    grid = {"scale": [StandardScaler(), MinMaxScaler()], "elm__nodes": [25, 50, 100, 200, 400, 800]}
    steps = Pipeline([("scale", None), ("elm", Hpelm())])
    return GridSearchCV(steps, grid, cv=ShuffleSplit(1, test_size=0.2, random_state=seed))


def row(*cells: object, head: bool = False) -> None:
    line = f"| {' | '.join(map(str, cells))} |"
    print(f"\n{line}\n{'|---' * len(cells)}|" if head else line, flush=True)


def spread(values: Any, digits: int) -> str:
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1):.{digits}f}"


def splits(o: Options, name: str, train: int, gaps: float = 0) -> Iterator[tuple[Any, ...]]:
    """A seed, and X and y for training and for the test. A share of the inputs become gaps."""
    rows = open_dataset(name, data_dir=o.data_dir).train
    for seed in SEEDS:
        np.random.seed(seed)  # which hpelm draws from
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(rows))
        X, y = rows.read(order).astype(float), np.asarray(rows.targets)[order, 0]
        X[rng.random(X.shape) < gaps] = np.nan
        yield seed, X[:train], y[:train], X[train:], y[train:]


def rmse(make: Callable[[int], Any], parts: Iterator[tuple[Any, ...]]) -> list[float]:
    """With the target scaled to [0, 1], as the papers have it."""
    return [
        np.mean((make(seed).fit(X, y).predict(new) - truth) ** 2) ** 0.5 / np.ptp([*y, *truth])
        for seed, X, y, new, truth in parts
    ]


def regression(o: Options) -> None:
    models: dict[str, Callable[[int], Any]] = {
        "the textbook layer": textbook,
        "hpelm": tuned_hpelm,
        "ridge regression": lambda _: make_pipeline(StandardScaler(), RidgeCV()),
        "gradient boosting": lambda seed: HistGradientBoostingRegressor(random_state=seed),
    }
    row("RMSE", "California", "abalone", head=True)
    for name, make in models.items():
        sets = splits(o, "california", 8000), splits(o, "abalone", 2000)
        row(name, *(spread(rmse(make, parts), 4) for parts in sets))


def gaps(o: Options) -> None:
    models: dict[str, Callable[[int], Any]] = {
        "the textbook layer": textbook,
        "the same after filling in the mean": lambda seed: make_pipeline(
            SimpleImputer(), textbook(seed)
        ),
        "gradient boosting": lambda seed: HistGradientBoostingRegressor(random_state=seed),
    }
    row("a fifth of the inputs missing", "RMSE", "range", head=True)
    for name, make in models.items():
        errors = rmse(make, splits(o, "california", 8000, 0.2))
        row(name, spread(errors, 4), f"{min(errors):.4f}–{max(errors):.4f}")


def pruning(o: Options) -> None:
    row("nodes", "trainer", "MSE", "median MSE", "nodes kept", "fit, ms", head=True)
    for nodes, mixed in product((100, 200), (False, True)):
        results: dict[str, list[tuple[float, ...]]] = {"elmsign": [], "hpelm": []}
        for seed, X, y, new, truth in splits(o, "abalone", 2784):
            activation, scale = "mixed" if mixed else "sigmoid", StandardScaler().fit(X).transform
            ours = ELMRegressor(nodes, method="pruned", activation=activation, random_state=seed)
            for who, model in ("elmsign", ours), ("hpelm", Hpelm(nodes, True, mixed)):
                Z, start = scale(X), time.perf_counter()
                model.fit(Z, y)
                seconds = time.perf_counter() - start
                kept = ours.model_.members[0].layer.width if model is ours else model.elm_.nnet.L
                results[who].append(
                    (np.mean((model.predict(scale(new)) - truth) ** 2), kept, seconds)
                )
        for who, found in results.items():
            errors, (error, kept, seconds) = [f[0] for f in found], np.median(found, axis=0)
            cells = spread(errors, 2), f"{error:.2f}", f"{kept:.0f}", f"{1000 * seconds:.0f}"
            row(f"{nodes} {activation}", who, *cells)


def _paired(rows: Rows, train: int, common: Mapping[str, Any], graph: Mapping[str, Any]) -> Array:
    """Test accuracy in percent, (seeds, 2): without the hidden rows, and with them."""

    def accuracy(seed: int, keys: Mapping[str, Any]) -> float:
        some, test = split_per_class(rows, train, seed)
        model = fit(some, Settings(**common, **keys, seed=seed), calibrate=False).model
        return 100 * np.mean(model.decision_function(test.read()).argmax(axis=1) == test.labels)

    semi = {"method": "semi-supervised", "graph_weight": "auto", **graph}
    return np.array([[accuracy(seed, keys) for keys in ({}, semi)] for seed in SEEDS])


def semi_supervised(o: Options) -> None:
    orl = open_dataset("orl", data_dir=o.data_dir).train
    studies: dict[str, Callable[[], Array]] = {
        f"ORL, {nodes}": partial(
            _paired,
            orl,
            6,
            {"labelled": 2, "hidden": 700, "activation": nodes, "scale": "length"},
            {"neighbours": 3},
        )
        for nodes in ("sigmoid", "raf")
    }
    if o.g50c:
        file, schema = loadmat(o.g50c), Schema("table", Classes((0, 1), ("-1", "1")))
        rows = rows_of(schema, np.asarray(file["X"], float), 1 * (file["y"].ravel() > 0))
        graph = {"neighbours": 50, "laplacian": "normalized", "graph_power": 5}
        studies["g50c, sigmoid"] = partial(
            _paired, rows, 200, {"labelled": 25, "hidden": 500, "activation": "sigmoid"}, graph
        )
    row("accuracy, %", "`elm`", "`semi-supervised`", "gain", "splits won, lost", head=True)
    for name, study in studies.items():
        plain, semi = study().T
        wins = f"{np.sum(semi > plain)}, {np.sum(semi < plain)}"
        row(name, spread(plain, 1), spread(semi, 1), spread(semi - plain, 1), wins)


def embedding(o: Options) -> None:
    def clustered(Z: Array, y: Array, seed: int) -> float:
        found = KMeans(y.max() + 1, n_init=10, random_state=seed).fit_predict(Z)
        table = contingency_matrix(y, found)
        return 100 * table[linear_sum_assignment(-table)].sum() / len(y)

    orl = open_dataset("orl", data_dir=o.data_dir).train
    sets = {
        "Iris, in cm": (*load_iris(return_X_y=True), "none"),
        "Iris": (*load_iris(return_X_y=True), "range"),
        "wine": (*load_wine(return_X_y=True), "range"),
        "ORL": (orl.read(), orl.labels, "range"),
    }
    row("clustered right, %", "k-means", "k-means on `ELMEmbedding`", head=True)
    for name, (X, y, scale) in sets.items():
        keys = {"n_components": y.max() + 1, "neighbours": 5, "graph_weight": 0.1, "scale": scale}
        scaled = X if scale == "none" else MinMaxScaler().fit_transform(X)
        embedded = (ELMEmbedding(**keys, random_state=seed).fit_transform(X) for seed in SEEDS)
        both = [(clustered(scaled, y, s), clustered(Z, y, s)) for s, Z in enumerate(embedded)]
        row(name, *(spread(values, 1) for values in np.transpose(both)))


def mnist(o: Options) -> None:
    row("preset", "accuracy, %", "fit, s", "peak MiB", head=True)
    for preset in "mnist-layers", "mnist":
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, whose peak memory is that of this fit.
            options = f"--config={preset}", "--out=run", f"--data-dir={o.data_dir}"
            subprocess.run(
                [sys.executable, "-m", "elmsign", "train", *options], cwd=folder, check=True
            )
            record = json.loads((run := Path(folder, "run")).joinpath("train.json").read_bytes())
            accuracy = 100 * evaluate(run, data_dir=o.data_dir).metrics["accuracy"]
        row(
            preset,
            f"{accuracy:.2f}",
            *(round(record[k]) for k in ("fit_seconds", "peak_memory_mib")),
        )


SECTIONS = {f.__name__: f for f in (regression, gaps, pruning, semi_supervised, embedding, mnist)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", nargs="*", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--data-dir", help="with california, abalone, orl and mnist downloaded")
    parser.add_argument("--g50c", type=Path, help="g50c.mat, without which its row is left out")
    options = parser.parse_args()
    options.data_dir = data_folder(options.data_dir).resolve()
    print(f"{cpu_name()}, threads: {threads()}")
    for name in options.sections:
        SECTIONS[name](options)


if __name__ == "__main__":
    main()
