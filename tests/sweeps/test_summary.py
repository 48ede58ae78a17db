import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from tables import blobs, read_csv, write_table

import elmsign
from elmsign.scoring.latex import Bold
from elmsign.sweeps.account import difference_text, overview, part_of
from elmsign.sweeps.markdown import escaped
from elmsign.sweeps.plots import draw
from elmsign.sweeps.ranking import ranking_of
from elmsign.sweeps.records import About, Outcome
from elmsign.sweeps.statistics import estimate
from elmsign.sweeps.summary import Panel, Sample, metrics_of

ACCURACY = metrics_of("classification")[0]
BASE = {"dataset": "synthetic", "subset": 0.1, "C": 10, "threads": 1}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    grid = {"method": ["elm", "raf", "gelm"], "hidden": [40, 10]}
    return elmsign.sweep(
        BASE, activation="sigmoid", grid=grid, repeats=4, out=tmp_path_factory.mktemp("sweep")
    )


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
        # The test rows are fixed, so there is nothing to correct but the number of pairs.
        assert (row.corrected_low, row.corrected_high) == pytest.approx(tuple(expected))
    assert (differences["p_holm"] >= differences["p"]).all()
    assert differences["p_holm"].min() >= 6 * differences["p"].min() - 1e-12


def test_classes_add_up_to_the_results(folder):
    sums = pd.read_csv(folder / "classes.csv").groupby(["method", "hidden", "seed"], sort=False)
    sums, results = sums.sum(numeric_only=True), pd.read_csv(folder / "results.csv")
    assert list(sums["correct"] / sums["support"]) == pytest.approx(list(results["accuracy"]))
    assert list(sums["train_rows"]) == list(results["train_rows"])


def test_the_page_has_marked_tables_and_its_plots(folder):
    page = (folder / "summary.md").read_text(encoding="utf-8")
    cells = [100 * accuracies(folder, "raf", hidden) for hidden in (10, 40)]
    line = " | ".join(f"{v.mean():.2f} ± {v.std(ddof=1):.2f}" for v in cells)
    assert "## synthetic (synthetic data)" in page
    assert f"| raf | {line} |" in page.replace("**", "")
    names = re.findall(r"\]\((.+)\.png\)", page)
    assert names == ["accuracy-synthetic", "time-synthetic"]
    for name in names:
        assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def sample(values, name="rows", task="classification", **point):
    facts = {"origin": "own", "marks": " (own data)", "seen_rows": 0, "fixed_test": False}
    about = About(dataset=name, name=name, task=task, **facts)
    keys = [metric.key for metric in metrics_of(task)]
    fits = {
        (seed, ""): Outcome(train_rows=80, test_rows=20, figures=dict.fromkeys(keys, value))
        for seed, value in enumerate(values)
    }
    return Sample(point, about, fits)


def test_a_failure_takes_its_whole_pair_out():
    difference = sample([0.5, None, 0.7, 0.9]).minus(sample([0.4, 0.1, 0.6, None]), ACCURACY)
    assert (difference.n, difference.mean) == (2, pytest.approx(0.1))


def test_an_interval_ends_where_accuracy_does():
    found = sample([0.9, 0.99]).estimate(ACCURACY), sample([0.01, 0.1]).estimate(ACCURACY)
    assert (found[0].high, found[1].low) == (1, 0)


def test_a_difference_has_an_interval_only_where_it_varies():
    assert difference_text(estimate([-0.01, -0.02]), ACCURACY) == "−1.50 [−7.85, +4.85]"
    assert difference_text(estimate([0.01, 0.01]), ACCURACY) == "+1.00"


@pytest.mark.parametrize(
    ("task", "best", "claim"),
    [
        ("classification", "c", "The best is c, ahead of a. That lead may be chance."),
        ("regression", "b", "The best is b, ahead of a. That lead is clear."),
    ],
)
def test_the_best_is_named_bold_and_the_base_of_the_differences(task, best, claim):
    values = {"a": [0.8, 0.82, 0.81, 0.8], "b": [0.5, 0.51, 0.5, 0.5], "c": [0.84, 0.8, 0.83, 0.81]}
    part = part_of(Panel([sample(v, task=task, method=m) for m, v in values.items()]), [])
    means, differences = part.tables.values()
    assert part.verdict[0] == claim
    assert [line[0] for line in means if isinstance(line[1], Bold)] == [best]
    assert [line[0] for line in differences if line[1] == "the best"] == [best]


def test_the_runner_up_is_no_twin_of_the_best():
    values = {("svm", "5"): [0.9, 0.8], ("svm", "9"): [0.9, 0.8], ("elm", "9"): [0.7, 0.5]}
    panel = Panel([sample(v, method=m, hidden=h) for (m, h), v in values.items()])
    assert part_of(panel, []).verdict[0].startswith("The best is svm, ahead of elm, hidden=9.")


def test_several_data_sets_get_mean_ranks():
    sets = {
        ("x", "classification"): [0.9, 0.8, 0.7],
        ("y", "classification"): [0.6, 0.6, None],
        ("z", "regression"): [1.0, 3.0, 2.0],
    }
    panels = [
        Panel([sample([v], *which, method=m) for m, v in zip("abc", values, strict=True)])
        for which, values in sets.items()
    ]
    part = overview(ranking_of(panels))
    ((heading, lines),) = part.tables.items()
    assert lines[2] == ["y (own data): Accuracy, %", "60.00", "60.00", "failed"]
    assert lines[-1] == ["Mean rank", "1.17", "2.17", "2.67"]
    expected = stats.friedmanchisquare([1, 1.5, 1], [2, 1.5, 3], [3, 3, 2])
    assert heading.endswith(f"χ² = {expected.statistic:.2f}, p = {expected.pvalue:.3f}")
    assert part.verdict[0] == "a has the best mean rank, ahead of b."
    assert ranking_of(panels[:1]) is None


def test_a_figure_takes_the_users_labels():
    samples = [sample([0.5], method=m, hidden=h) for m in "ab" for h in "12"]
    labels = {"a": "Ours", "hidden": "L", "accuracy": "Rate", "rows": "Signs"}
    figure = draw(Panel(samples, "hidden", labels), ACCURACY)
    (axes,) = figure.axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("L", "Rate")
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["Ours", "b"]
    assert figure.get_suptitle() == "Signs (own data)"


def test_a_curve_shows_the_means_and_their_intervals():
    values = {"10": [0.5, 0.6, 0.55], "2": [0.3, 0.32, 0.4]}
    samples = [sample(v, method=m, hidden=h) for m in ("a", "b") for h, v in values.items()]
    figure = draw(Panel(samples, "hidden"), ACCURACY)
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
    assert r"\$x\textasciicircum{}\$" in (folder / "ranks.tex").read_text(encoding="utf-8")
    assert [row["mean_rank"] for row in read_csv(folder / "ranks.csv")] == ["1.5"] * 4
    assert escaped("per_class\n[x](y)") == r"per_class \[x\](y)"
