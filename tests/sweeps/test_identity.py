"""Two sweeps share a folder only if they would give the same results."""

from pathlib import Path

import pytest
from tables import blobs, read_csv, write_table

import elmsign
from elmsign.config.grid import load_grid
from elmsign.sweeps.identity import identity

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.fixture
def small():
    X, y = blobs()
    write_table("rows.csv", 1000 * X + 5000, y)
    return {"dataset": "./rows.csv", "hidden": 8, "activation": "sigmoid", "C": 99, "repeats": 1}


def accuracies(folder):
    return [float(row["accuracy"]) for row in read_csv(folder / "results.csv")]


def test_an_unset_scale_is_not_none(small):
    unset, none = elmsign.sweep(small), elmsign.sweep(small, scale="none")
    assert accuracies(unset) == accuracies(elmsign.sweep(small, scale="range")) > accuracies(none)
    with pytest.raises(elmsign.UsageError, match="`scale` is not set there and none here"):
        elmsign.sweep(small, scale="none", out=unset)
    both = elmsign.sweep(small, grid=[{"scale": "none"}, {"seed": 0}])
    assert accuracies(both) == accuracies(none) + accuracies(unset)
    assert [row["scale"] for row in read_csv(both / "results.csv")] == ["none", "default"]


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("scale", [None, "none", "range"]),
        ("features", [None, "hog1", "pixels"]),
        ("activation", [None, "sigmoid", "auto"]),
        ("ignore_columns", [["a,b"], ["a", "b"]]),
        ("label_column", ["a,b", ["a", "b"]]),
        ("categories", [None, "auto", ["auto"]]),
    ],
)
def test_no_two_values_share_an_identity(small, key, values):
    base = {k: v for k, v in small.items() if k != key} | {"task": "regression"}
    grids = [load_grid(base, {} if value is None else {key: value}) for value in values]
    assert len({identity(grid, {}).cells for grid in grids}) == len(values)


def test_labels_may_change_without_a_new_fit(small):
    first = elmsign.sweep(small, grid={"method": ["elm", "raf"]})
    results = (first / "results.csv").read_bytes()
    again = elmsign.sweep(small, grid={"method": ["elm", "raf"]}, labels={"raf": "Fourier"})
    assert again == first and (first / "results.csv").read_bytes() == results
    assert "| Fourier |" in Path(first, "summary.md").read_text(encoding="utf-8")
