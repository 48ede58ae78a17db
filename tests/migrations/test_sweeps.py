"""Sweeps of format 1. test_released.py has those that the released code itself makes."""

import html
import json
import re
import shutil
from pathlib import Path

import pytest
from tables import blobs, read_csv, write_table

import elmsign
from elmsign.config.grid import load_grid
from elmsign.migrations.sweeps import DEFAULTS
from elmsign.sweeps.identity import digest, identity

FROZEN = Path(__file__).parents[1] / "frozen"
CONFIG = {"dataset": "synthetic", "hidden": 24, "grid": {"C": [0.01, 1]}, "repeats": 2}


@pytest.fixture(params="12")
def stored(request, monkeypatch):
    monkeypatch.setattr("elmsign.sweeps.write_plots", lambda _, ps: [[] for _ in ps])
    return Path(shutil.copytree(FROZEN / request.param / "sweep", "sweep"))


def column(folder, name):
    return [row[name] for row in read_csv(folder / "results.csv")]


def test_the_page_comes_from_the_records_and_repeats_the_sweep(cli, stored):
    summary = stored / "summary.md"
    summary.write_text(summary.read_text("utf-8").replace("22.80", "99.99"), "utf-8")
    page = cli("report", stored).path.read_text(encoding="utf-8")
    assert "<strong>22.80 ± 4.53</strong>" in page and "99.99" not in page
    assert "<h3>synthetic (synthetic data)</h3>" in page
    config = re.search(r'<pre class="config">(.*?)</pre>', page, re.DOTALL)[1]
    Path("pasted.yaml").write_text(html.unescape(config), encoding="utf-8")
    earlier = {"activation": "sigmoid", "wild_cells": "clip"}
    assert load_grid("pasted.yaml").cells == load_grid(CONFIG, earlier).cells


def test_it_goes_on_with_the_layer_that_it_began_with(stored):
    accuracies, times = column(stored, "accuracy"), column(stored, "fit_seconds")
    for number in (2, 3):  # The second time, the sweep has today's format.
        (stored / f"fits/0000{number}.json").unlink()
        elmsign.sweep(CONFIG, out=stored)
        assert column(stored, "accuracy") == accuracies
        assert column(stored, "fit_seconds")[:2] == times[:2]


@pytest.mark.parametrize(("said", "scale"), [("", "none"), (", scale=none", None)])
def test_its_summary_tells_an_unset_scale_from_none(said, scale, monkeypatch):
    monkeypatch.setattr("elmsign.sweeps.write_plots", lambda _, ps: [[] for _ in ps])
    config = {"dataset": write_table("a.csv", *blobs()), "hidden": 5, "repeats": 1}
    record = json.loads((elmsign.sweep(config, out="old") / "sweep.json").read_text())
    old = identity(load_grid(config, DEFAULTS), record["data_checksums"], version=1).model_dump()
    Path("old/sweep.json").write_text(json.dumps(record | old | {"format_version": 1}))
    Path("old/summary.md").write_text(f"# Sweep\n\n1 cells, with hidden=5{said}.\n")
    with pytest.raises(elmsign.UsageError, match=r"`scale` is .* there and .* here"):
        elmsign.sweep(config, scale=scale, out="old")
    assert elmsign.sweep(config, scale=None if scale else "none", out="old") == Path("old")


def test_fits_that_come_out_otherwise_are_not_mixed_in(stored, caplog):
    accuracies = column(stored, "accuracy")
    (stored / "fits/00003.json").unlink()
    for path in stored.glob("fits/*.json"):
        content = json.loads(path.read_text())
        content["outcome"]["accuracy"] = 0.5
        path.write_text(json.dumps(content | {"digest": digest(content["outcome"])}))
    elmsign.sweep(CONFIG, out=stored)
    assert column(stored, "accuracy") == accuracies
    assert len(list(stored.glob("fits-until-*/*.json"))) == 3
