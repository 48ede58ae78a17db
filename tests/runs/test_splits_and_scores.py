"""`train`, `eval` and `sweep` score the right rows, with the right columns and classes."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny_mirror
from PIL import Image
from tables import read_csv, sets, write_table

import elmsign
from elmsign.config.grid import load_grid
from elmsign.runs.data import open_data
from elmsign.sweeps.plan import plan_study

SPLITS = {
    "test_dataset": ["none", "b.csv"],
    "group_column": ["none", "batch"],
    "per_class": ["none", 4],
    "fold": ["1/3", "none"],
    "subset": ["all", 0.5],
    "test_fraction": [0.2, 0.6],
}


@pytest.mark.parametrize("seed", range(6))
def test_no_scored_row_was_trained_on(seed):
    rng = np.random.default_rng(seed)
    for name in ("a.csv", "b.csv"):
        table = pd.read_csv(write_table(name, rng.normal(size=(90, 3)), rng.integers(2, size=90)))
        table.assign(batch=rng.integers(40, size=90)).to_csv(name, index=False)
    points = [dict(zip(SPLITS, v, strict=True)) for v in itertools.product(*SPLITS.values())]
    points = [p for p in points if "none" in (p["test_dataset"], p["per_class"])]
    # A sweep opens each data set once, so the order of its cells must not matter.
    grid = load_grid({"dataset": "a.csv", "seed": seed, "grid": list(rng.permutation(points))})
    jobs = plan_study(grid, Path("data"), local=True).jobs
    assert len(jobs) == len(points)
    for job in jobs:
        data = open_data(job.config, job.shelf)
        scored = data.scored()
        assert len(scored.rows) and not {*data.train.read()[:, 0]} & {*scored.rows.read()[:, 0]}
        assert (scored.dataset.name == "b.csv") == bool(
            job.config.test_dataset and not job.config.fold
        )
        if scored.dataset is data.dataset:
            assert not {*data.train.groups} & {*scored.rows.groups}


def test_a_sweep_over_folds_and_none_scores_chance_on_noise(monkeypatch):
    monkeypatch.setattr("elmsign.sweeps.write_plots", lambda _, ps: [[] for _ in ps])
    rng = np.random.default_rng(0)
    a, b = (
        write_table(n, rng.normal(size=(r, 20)), rng.integers(2, size=r))
        for n, r in [("a.csv", 300), ("b.csv", 400)]
    )
    folder = elmsign.sweep(
        dataset=a, test_dataset=b, hidden=400, C=1e4, grid={"fold": ["1/3", "none"]}
    )
    fold, whole = read_csv(folder / "results.csv")
    assert whole["test_rows"] == "400"
    assert max(float(fold["accuracy"]), float(whole["accuracy"])) < 0.62


def test_a_frames_columns_t_and_T_stay_apart():
    X = np.random.default_rng(0).normal(size=(300, 2))
    frame = pd.DataFrame(X, columns=["t", "T"]).assign(label=(X[:, 0] > X[:, 1]).astype(int))
    frame.to_csv("a.csv", index=False)
    model = elmsign.load(elmsign.train(dataset="a.csv", hidden=30))
    np.testing.assert_array_equal(model.predict(frame.iloc[:, ::-1]), model.predict(X))


def test_other_pixels_under_the_same_names_are_other_test_rows(cli):
    mirror = tiny_mirror.build(Path("mirror"), classes=2)
    for copy, part in itertools.product(
        ("one", "two"), ("Training_Images", "Test_Images", "Test_GT")
    ):
        shutil.unpack_archive(mirror / f"GTSRB_Final_{part}.zip", copy)
    for file in Path("two").rglob("Final_Test/Images/*.ppm"):
        Image.open(file).transpose(Image.Transpose.ROTATE_180).save(file)
    a, b = (
        cli("train", *sets(dataset=name, features="pixels", hidden=9, C=1)).path
        for name in ("one", "two")
    )
    cli("eval", a)
    assert "other test rows" in cli("eval", b, "--baseline", a, code=2).err
    assert "different test rows" in cli("compare", a, b, code=2).err


def test_mirror_images_follow_the_classes_of_a_continued_run(cli, tiny_data):
    for name, shade in itertools.product(("keep left", "mine"), range(3)):
        Path("own", name).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (9, 9), (shade, len(name), 0)).save(f"own/{name}/{shade}.png")
    common = sets(features="pixels", hidden=9, C=1, keep_statistics=True)
    first = cli("train", *common, *sets(dataset="own")).path
    more = sets(dataset="gtsrb-images", augment=43, mirror=True)
    second = cli("train", "--continue-from", first, *more).path
    classes = elmsign.load(second).classes
    twins = {classes.names[c]: classes.names[m] for c, m in enumerate(classes.mirrored) if m >= 0}
    assert (twins["keep left"], twins["give way"]) == ("keep right", "give way")
    assert not {"mine", "stop"} & twins.keys()
    counts = np.load(second / "statistics.npz")["H.counts"]
    assert counts[classes.names.index("mine")] == 2


def test_the_estimators_threads_hold_in_prediction(monkeypatch):
    from elmsign import machine

    seen = []
    monkeypatch.setattr(machine, "cores", lambda: 4)
    monkeypatch.setattr(machine, "_blas", list)
    X = np.random.default_rng(0).normal(size=(40, 2))
    estimator = elmsign.ELMClassifier(9, C=1, threads=1).fit(X, X[:, 0] > 0)
    monkeypatch.setattr(
        "elmsign.elm.scaling.Scaling.__call__", lambda _, X: seen.append(machine.threads()) or X
    )
    estimator.predict(X)
    assert seen == [1]
