"""What a sweep takes as data, and what it says about it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import blobs, read_csv

import elmsign
from elmsign.config.grid import load_grid
from elmsign.pages.sweep import sweep_section
from elmsign.runs.split_check import check_split

pytestmark = pytest.mark.usefixtures("no_plots")
SMALL = {"hidden": 30, "activation": "sigmoid", "C": 1, "threads": 1}


def summary(folder):
    return (folder / "summary.md").read_text(encoding="utf-8")


def test_frames_and_arrays_are_data_sets():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(label=y)
    alone = elmsign.sweep(SMALL, dataset=(X, y), repeats=1)
    assert elmsign.sweep(SMALL | {"dataset": (X, y)}, repeats=1) == alone
    frame.to_csv("rows.csv", index=False)
    sets = [("Blobs", frame), (X, y), Path("rows.csv")]
    folder = elmsign.sweep(SMALL, grid={"dataset": sets, "method": ["lda", "knn"]})
    scores = [row["accuracy"] for row in read_csv(folder / "results.csv")]
    assert scores[:2] == scores[2:4] == scores[4:] and "## Blobs (own data)" in summary(folder)
    assert "is suspect" not in summary(folder)


def test_a_suspect_split_is_named_beside_its_figures_after_one_check(cli, monkeypatch):
    rng, patient = np.random.default_rng(0), np.random.default_rng(1).permutation(300) // 10
    visits = pd.DataFrame(rng.normal(size=(30, 4))[patient] + rng.normal(0, 0.05, (300, 4)))
    visits = visits.add_prefix("x").assign(patient=patient, label=rng.integers(2, size=30)[patient])
    checked = []
    monkeypatch.setattr(
        "elmsign.sweeps.plan.check_split", lambda data: checked.append(1) or check_split(data)
    )
    folder = elmsign.sweep(SMALL, dataset=visits, grid={"C": [1, 9]}, cross_validation=2, repeats=2)
    page = cli("report", folder, "--thesis", "tex").path.read_text(encoding="utf-8")
    (table, _) = sorted(Path("tex").glob("*.tex"))
    for text in (summary(folder), page, table.read_text(encoding="utf-8").replace("\\_", "_")):
        assert "The split is suspect" in text and "group_column=patient" in text
    assert len(checked) == 1


def test_a_column_with_a_comma_is_repeated_as_it_is():

    X, _ = blobs(inputs=3)
    pd.DataFrame(X, columns=["size, cm", "age, years", "x"]).to_csv("rows.csv", index=False)
    config = {"dataset": "./rows.csv", "task": "regression", "label_column": "size, cm"}
    config |= {"hidden": 3, "grid": {"ignore_columns": [["age, years"], None]}}
    Path("pasted.yaml").write_text(sweep_section("", elmsign.sweep(config)).config, "utf-8")
    assert load_grid("pasted.yaml").cells == load_grid(config).cells


def test_methods_on_different_layers_are_pointed_out():
    settings = {"dataset": blobs(), "hidden": 20, "C": 1, "grid": {"method": ["elm", "pruned"]}}
    assert "on one layer" in summary(elmsign.sweep(settings))
    assert "on one layer" not in summary(elmsign.sweep(settings, activation="sigmoid"))
