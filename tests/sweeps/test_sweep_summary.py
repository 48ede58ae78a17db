import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from tables import blobs, read_csv, write_table

import elmsign
from elmsign.sweeps.fits import Outcome
from elmsign.sweeps.markdown import difference_text, escaped
from elmsign.sweeps.plots import draw
from elmsign.sweeps.summary import Panel, Sample, estimate

BASE = {"dataset": "synthetic", "subset": 0.1, "C": 10, "threads": 1}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    grid = {"method": ["elm", "raf", "gelm"], "hidden": [40, 10]}
    return elmsign.sweep(BASE, grid=grid, repeats=4, out=tmp_path_factory.mktemp("sweep"))


def accuracies(folder, method, hidden):
    rows = pd.read_csv(folder / "results.csv").sort_values("seed")
    return rows[(rows["method"] == method) & (rows["hidden"] == hidden)]["accuracy"].to_numpy()


def test_the_summary_equals_scipys(folder):
    summary = pd.read_csv(folder / "summary.csv")
    assert len(summary) == 6
    for row in summary.itertuples():
        values = accuracies(folder, row.method, row.hidden)
        expected = values.mean(), values.std(ddof=1)
        expected += tuple(stats.ttest_1samp(values, 0).confidence_interval())
        found = row.accuracy_mean, row.accuracy_sd, row.accuracy_low, row.accuracy_high
        assert found == pytest.approx(expected)


def test_differences_equal_scipys_paired_test(folder):
    differences = pd.read_csv(folder / "differences.csv")
    assert len(differences) == 3 * 2
    for row in differences.itertuples():
        pair = (accuracies(folder, method, row.hidden) for method in (row.method, row.minus))
        expected = stats.ttest_rel(*pair).confidence_interval()
        assert (row.accuracy_low, row.accuracy_high) == pytest.approx(tuple(expected))


def test_classes_add_up_to_the_results(folder):
    sums = pd.read_csv(folder / "classes.csv").groupby(["method", "hidden", "seed"], sort=False)
    sums, results = sums.sum(numeric_only=True), pd.read_csv(folder / "results.csv")
    assert list(sums["correct"] / sums["support"]) == pytest.approx(list(results["accuracy"]))
    assert list(sums["train_rows"]) == list(results["train_rows"])


def test_the_page_has_marked_tables_and_its_plots(folder):
    page = (folder / "summary.md").read_text(encoding="utf-8")
    cells = [100 * accuracies(folder, "raf", hidden) for hidden in (10, 40)]
    line = " | ".join(f"{v.mean():.2f} ± {v.std(ddof=1):.2f}" for v in cells)
    assert "## synthetic (synthetic data)" in page and f"| raf | {line} |" in page
    names = re.findall(r"\]\((.+)\.png\)", page)
    assert names == ["accuracy-synthetic", "time-synthetic"]
    for name in names:
        assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def sample(accuracies, **point):
    outcomes = [Outcome(accuracy=a, error="" if a else "singular") for a in accuracies]
    return Sample(point, "own", {seed: [outcome] for seed, outcome in enumerate(outcomes)})


def test_a_failure_takes_its_whole_pair_out():
    difference = sample([0.5, None, 0.7, 0.9]).minus(sample([0.4, 0.1, 0.6, None]), "accuracy")
    assert (difference.n, difference.mean) == (2, pytest.approx(0.1))


def test_an_interval_ends_where_accuracy_does():
    found = sample([0.9, 0.99]).estimate("accuracy"), sample([0.01, 0.1]).estimate("accuracy")
    assert (found[0].high, found[1].low) == (1, 0)


def test_only_an_interval_without_zero_is_bold():
    assert difference_text(estimate([-0.01, -0.01])) == "**−1.00 [−1.00, −1.00]**"
    assert difference_text(estimate([0.0, 0.0])) == "+0.00 [+0.00, +0.00]"
    assert difference_text(estimate([0.01])) == "+1.00"


def test_a_curve_shows_the_means_and_their_intervals():
    values = {"10": [0.5, 0.6, 0.55], "2": [0.3, 0.32, 0.4]}
    samples = [sample(v, method=m, hidden=h) for m in ("a", "b") for h, v in values.items()]
    figure = draw(Panel("rows", " (own data)", "test", samples, "hidden"), "accuracy")
    (axes,) = figure.axes
    assert axes.lines[0].get_xydata() == pytest.approx(np.array([[2, 34], [10, 55]]))
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(55 + stats.t.ppf(0.975, 2) * 5 / 3**0.5)
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Hidden nodes", "Accuracy on test rows (%)")
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["a", "b"]
    assert figure.get_suptitle() == "rows (own data)"


def test_users_names_stay_text(monkeypatch):
    name = r"=_a|<b>$\nope$ 猫"
    monkeypatch.setitem(elmsign.METHODS, name, elmsign.METHODS["elm"])
    Path("other").mkdir()
    tables = [str(write_table(path, *blobs())) for path in ("$x^$.csv", "other/$x^$.csv")]
    grid = {"dataset": tables, "method": ["elm", name]}
    folder = elmsign.sweep(grid=grid, hidden=10, C=1, threads=1)
    assert read_csv(folder / "results.csv")[1]["method"] == f"'{name}"
    assert r"| =\_a\|\<b\>\$\\nope\$ 猫 |" in (folder / "summary.md").read_text(encoding="utf-8")
    assert len(list(folder.glob("accuracy-*.png"))) == 2
    assert escaped("per_class\n[x](y)") == r"per_class \[x\](y)"
