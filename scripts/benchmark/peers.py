"""Fit the half run with another library, and print its time, memory and accuracy as JSON.

A peer gets elmsign's rows and elmsign's W and b, so it fits the same model.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets import open_dataset
from elmsign.datasets.splits import subset
from elmsign.elm.hidden import random_layer
from elmsign.elm.solvers import targets
from elmsign.machine import peak_memory_mib

Predict = Callable[[Array], Array]
Fit = Callable[[Array, Array, Array, Array, float], Predict]


def with_hpelm() -> Fit:
    from hpelm import ELM

    def fit(X: Array, labels: Array, W: Array, b: Array, C: float) -> Predict:
        T = targets(labels, labels.max() + 1).astype(np.float32)
        model = ELM(len(W), T.shape[1], precision="single", norm=1 / C)
        # hpelm's sigmoid is 1 / (1 + exp(z)), with no minus sign.
        model.add_neurons(len(b), "sigm", np.negative(W, out=W), -b)
        model.add_data(X, T)
        model.nnet.solve()
        return lambda X: model.predict(X).argmax(axis=1)

    return fit


def with_sklearn() -> Fit:
    from scipy.special import expit
    from sklearn.linear_model import RidgeClassifier

    def fit(X: Array, labels: Array, W: Array, b: Array, C: float) -> Predict:
        def hidden(X: Array) -> Array:
            Z = X @ W
            return expit(np.add(Z, b, out=Z), out=Z)

        model = RidgeClassifier(1 / C, fit_intercept=False, copy_X=False).fit(hidden(X), labels)
        return lambda X: model.predict(hidden(X))

    return fit


PEERS = {"hpelm": with_hpelm, "sklearn": with_sklearn}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("--data-dir", type=Path, required=True)
    parser.add_argument("--hidden", type=int, required=True)
    parser.add_argument("--C", type=float, required=True)
    parser.add_argument("--seed", type=int, required=True)
    options = parser.parse_args()
    fit = PEERS[options.peer]()
    dataset = open_dataset("gtsrb-hog", data_dir=options.data_dir, features="hog1")
    rows = subset(dataset.train, "even-frames", options.seed)

    start = time.perf_counter()
    X = rows.read()
    layer = random_layer(X.shape[1], options.hidden, "sigmoid", 1, options.seed)
    predict = fit(X, rows.labels, np.asarray(layer.W), layer.b, options.C)
    result = {"fit_seconds": time.perf_counter() - start, "peak_memory_mib": peak_memory_mib()}

    assert dataset.test is not None
    test = dataset.test()
    print(json.dumps(result | {"accuracy": float(np.mean(predict(test.read()) == test.labels))}))


if __name__ == "__main__":
    main()
