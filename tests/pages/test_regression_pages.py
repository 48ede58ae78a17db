"""Regressions in `compare`, on the page and in a sweep."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import elmsign
from elmsign.config.grid import load_grid
from elmsign.config.loading import load_config
from elmsign.runs.folder import open_run


@pytest.fixture
def base():
    X = np.random.default_rng(0).normal(size=(300, 3))
    columns = {"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "price": 5e4 + 9e3 * X[:, 0] * X[:, 1]}
    pd.DataFrame(columns | {"<i>age": X.sum(1)}).to_csv("rows.csv", index=False)
    return {"dataset": "./rows.csv", "task": "regression", "label_column": ["price", "<i>age"]}


def pasted(page):
    config = re.search(r'<pre class="config">(.*?)</pre>', page, re.DOTALL)[1]
    Path("pasted.yaml").write_text(html.unescape(config), encoding="utf-8")
    return "pasted.yaml"


def test_regressions_are_compared_and_shown(cli, base):
    for name, hidden in ("narrow", 2), ("wide", 60):
        elmsign.train(base, hidden=hidden, out=name)
    first, second = cli("compare", "narrow", "wide", "--json").json["runs"]
    assert second["rmse"] == pytest.approx(cli("eval", "wide", "--json").json["rmse"])
    change = second["against_first"]["rmse_change"]
    assert change == pytest.approx(second["rmse"] - first["rmse"])
    assert cli("compare", "narrow", "wide").out.startswith("wide is better than narrow.\n  RMSE -")
    page = cli("report", "wide", "narrow", "--thesis", "tex").path.read_text(encoding="utf-8")
    assert "Predicted against true" in page and "RMSE against hidden" in page and "<i>" not in page
    assert load_config(pasted(page)) == open_run("wide").config
    assert Path("tex/wide-predicted.pdf").exists()

    path = Path("wide/predictions.csv")
    path.write_text(path.read_text().replace(",5", ",6"))
    assert "has rmse" in cli("report", "wide", code=3).err


def test_a_sweep_is_laid_out_by_rmse(cli, base):
    settings = base | {"grid": {"hidden": [2, 40], "activation": ["tanh", "relu"]}, "repeats": 2}
    folder = elmsign.sweep(settings, threads=1)
    results, summary = (pd.read_csv(folder / f"{name}.csv") for name in ("results", "summary"))
    assert "accuracy" not in results and results.columns[-1] == "seen_rows"
    means = results.groupby(["hidden", "activation"], sort=False)["rmse"].mean()
    assert list(summary["rmse_mean"]) == pytest.approx(list(means))
    page = cli("report", folder).path.read_text(encoding="utf-8")
    assert f"{means.iloc[0]:.0f} ±" in page and (folder / "rmse-rows.pdf").exists()
    assert load_grid(pasted(page)).cells == load_grid(settings).cells


def test_seen_rows_are_named_and_class_names_are_repeated(cli):
    Path("rows.csv").write_text("x,label\n" + "".join(f"{np.sin(k)},{k % 2}\n" for k in range(40)))
    Path("test.csv").write_text(
        "x,label\n" + "".join(f"{np.sin(k)},{k % 2}\n" for k in range(30, 50))
    )
    config = {"dataset": "./rows.csv", "test_dataset": "./test.csv", "hidden": 3}
    config |= {"class_names": {0: "no, never", 1: "yes: 1"}}
    elmsign.train(config, out="run")
    page = cli("report", "run").path.read_text(encoding="utf-8")
    assert "10 of these rows (50.0%)" in page
    assert load_config(pasted(page)) == open_run("run").config
    page = cli("report", elmsign.sweep(config, repeats=1)).path.read_text(encoding="utf-8")
    assert "Up to 10 of a fit" in page
    assert load_grid(pasted(page)).cells == load_grid(config, {"repeats": 1}).cells
