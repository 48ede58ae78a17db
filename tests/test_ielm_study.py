import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import blobs

import elmsign
from elmsign.elm.hidden import random_layer
from elmsign.elm.methods import Parameters
from elmsign.elm.statistics import Statistics
from elmsign.engines.choice import Engine

STUDY = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "ielm_study.py"))


def scatters(Z, y):
    parts = [Z[y == c] for c in np.unique(y)]
    offsets = np.array([part.mean(axis=0) - Z.mean(axis=0) for part in parts])
    return sum(len(part) * np.cov(part.T, bias=True) for part in parts), offsets.T @ offsets


def test_each_reading_equals_its_formula():
    X, y, layer = blobs()[0], np.arange(120) % 3, random_layer(6, 6, "sigmoid", 1, 0)
    s = Statistics(layer, 3, Engine(), with_inputs=True)
    s.add(X, y)
    (within, between), (within_H, between_H) = scatters(X, y), scatters(layer(X), y)
    expected = {
        "ielm-hidden": within_H - 0.75 * between_H,
        "ielm-averaged": within / 40 - 0.75 * between,
        "ielm-swapped": between - 0.75 * within,
    }
    for name, method in STUDY["READINGS"].items():
        assert method.penalty(s, Parameters(C=2, eta=0.25)) == pytest.approx(expected[name] / 2)


def test_each_repeat_is_tested_on_the_inputs_that_its_folds_chose(tiny_data, monkeypatch, capsys):
    monkeypatch.setattr("elmsign.sweeps.write_plots", lambda _, ps: [[] for _ in ps])
    for name, method in STUDY["READINGS"].items():
        monkeypatch.setitem(elmsign.METHODS, name, method)
    for name in ("orl", "yaleb"):
        monkeypatch.delitem(STUDY["SIZES"], name)
    monkeypatch.setitem(STUDY["PROTOCOL"], "threads", 1)
    STUDY["fair_chance"](Path("out"), 2)
    keys = ["seed", "scale", "weight_scale"]
    folds, tested = (pd.read_csv(f"out/{stage}/results.csv") for stage in ("inputs", "test"))
    best = folds.groupby([*keys, "C", "ridge"])["accuracy"].mean().groupby(keys).max()
    assert len(tested) == 2 * 7
    for seed, scale, weight_scale in tested[keys].itertuples(index=False):
        assert best[seed, scale, weight_scale] == best[seed].max()
    assert "yale (unofficial data)" in capsys.readouterr().out
