"""What earlier releases stored still opens, with the same results. freeze.py wrote the folders."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from freeze import TINY
from tables import read_csv, record, sets

from elmsign.features import BANKS

FROZEN = Path(__file__).parent / "frozen"


def each(pattern):
    found = [
        FROZEN.joinpath(*p.relative_to(FROZEN).parts[:2])
        for p in sorted(FROZEN.glob(f"*/{pattern}"))
    ]
    assert found
    names = [path.relative_to(FROZEN).as_posix() for path in found]
    return pytest.mark.parametrize("stored", found, ids=names, indirect=True)


@pytest.fixture
def stored(request):
    shutil.copytree(request.param.parent, ".", dirs_exist_ok=True)
    return Path(request.param.name)


@each("run-*")
def test_a_run_gives_the_same_predictions(cli, stored):
    baseline = ["--baseline", shutil.copy(stored / "metrics.json", "b.json")]
    regression = stored.name == "run-regression"
    cli("eval", stored, "--out", "now", *([] if regression else baseline))
    then, now = read_csv(stored / "predictions.csv"), read_csv("now/predictions.csv")
    for column in then[0]:
        old, new = ([row[column] for row in rows] for rows in (then, now))
        if column in ("score", "probability") or regression:
            np.testing.assert_allclose(np.array(new, float), np.array(old, float), atol=2e-3)
        else:
            assert new == old


@each("run-*/statistics.npz")
def test_kept_statistics_take_more_rows(cli, stored, monkeypatch):
    monkeypatch.setitem(BANKS, "tiny", TINY)
    continued = record(cli("train", "--continue-from", stored, *sets(seed=1)).path)
    before = record(stored)
    assert continued["earlier_rows"] == pytest.approx(before["train_rows"] + before["earlier_rows"])


@each("checkpoint-*")
def test_a_checkpoint_resumes(cli, stored):
    job = json.loads((stored / "checkpoint/job.json").read_text())
    del job["config"]["activation"]  # a default that has changed since
    Path("job.yaml").write_text(json.dumps(job["config"]))
    assert record(cli("train", "--config", "job.yaml", "--out", stored, "--resume").path)[
        "resumed_rows"
    ]
    resumed = cli("eval", "--json").json["accuracy"]
    cli("train", "--config", stored / "config.yaml")
    assert resumed == pytest.approx(cli("eval", "--json").json["accuracy"], abs=0.002)


@each("sweep")
def test_a_sweep_keeps_its_cells(cli, stored):
    before = read_csv(stored / "results.csv")
    cli(
        "sweep",
        *sets(dataset="synthetic", hidden=24, grid="{C: [0.01, 1]}", repeats=2),
        "--out",
        stored,
    )
    now = read_csv(stored / "results.csv")
    assert [list(row.items())[: len(before[0])] for row in now] == [list(r.items()) for r in before]
    assert "synthetic data" in cli("report", stored).path.read_text(encoding="utf-8")


@each("detector")
def test_a_detector_gives_the_same_boxes_on_the_same_scenes(cli, stored):
    before = json.loads((stored / "metrics.json").read_bytes())
    now = cli("eval", stored, "--out", "now", "--json").json
    assert (now["map"], now["test_fingerprint"]) == (before["map"], before["test_fingerprint"])
    then, found = (
        [
            row
            for row in read_csv(Path(folder, "predictions.csv"))
            if float(row["probability"]) > 0.5
        ]
        for folder in (stored, "now")
    )
    assert then and [row["name"] for row in found] == [row["name"] for row in then]
    for corner in "x1", "y1", "x2", "y2":
        old, new = (np.array([row[corner] for row in rows], float) for rows in (then, found))
        np.testing.assert_allclose(new, old, atol=1)
