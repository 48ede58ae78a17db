import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import blobs, read_csv, record, sets, write_table

import elmsign
from elmsign.runs import folder as runs

DEMO = ["train", "--config", "demo", "--set", "hidden=60"]


def predictions(cli, run):
    cli("eval", run)
    return (Path(run) / "predictions.csv").read_bytes()


def test_train_prints_only_its_folder_and_records_the_fit(cli):
    called = cli(*DEMO)
    assert called.path.parent == Path("runs")
    assert "synthetic data" in called.err
    assert {p.name for p in runs.contents(called.path)} == {
        "config.yaml",
        "model.npz",
        "rows.npz",
        "train.json",
    }
    found = record(called.path)
    assert (found["train_rows"], found["resumed_rows"], found["engine"]) == (
        3600,
        0,
        "blas-float32",
    )
    assert min(found["C"], found["fit_seconds"], found["peak_memory_mib"]) > 0


@pytest.mark.parametrize(
    "more", [{}, {"precision": "int8"}, {"C": "inf"}, {"subset": 0.01}], ids=str
)
def test_a_run_repeats_from_its_config(cli, more):
    first = cli(*DEMO, *sets(**more), "--out", "straße 1").path
    again = cli("train", "--config", first / "config.yaml").path
    other = cli(*DEMO, *sets(**more, seed=1)).path
    assert predictions(cli, first) == predictions(cli, again) != predictions(cli, other)


@pytest.mark.parametrize(
    ("more", "engine"),
    [({}, "int8"), ({"activation": "relu"}, "blas-float32"), ({"C": "inf"}, "blas-float64")],
)
def test_precision_auto(cli, tiny_data, more, engine):
    assert record(cli(*DEMO, *sets(dataset="gtsrb-hog", precision="auto", **more)).path)[
        "engine"
    ].startswith(engine)


@pytest.mark.parametrize("features", ["hog1", "hog2", "hog3"])
def test_the_half_recipe_on_each_hog_set(cli, tiny_data, features):
    run = cli("train", "--config", "half", *sets(hidden=600, features=features)).path
    assert record(run)["train_rows"] == 43 * 3 * 2
    metrics = cli("eval", "--json").json
    assert metrics["accuracy"] > 0.5
    assert metrics["official_data"] is False


def test_a_fold_never_opens_the_test_rows(cli):
    table, test = write_table("a.csv", *blobs()), "absent.csv"
    scored = []
    for k in (1, 2, 3):
        run = cli("train", *sets(dataset=table, test_dataset=test, fold=f"{k}/3", hidden=9)).path
        assert cli("eval", "--json").json["scored_on"] == f"fold {k}/3"
        scored += [row["file"] for row in read_csv(run / "predictions.csv")]
        assert record(run)["train_rows"] == 80
    assert len(scored) == len(set(scored)) == 120


def test_a_finished_run_needs_overwrite_which_removes_its_results(cli):
    before = predictions(cli, cli(*DEMO, "--out", "r").path)
    assert "--overwrite" in cli(*DEMO, "--out", "r", code=2).err
    singular = sets(method="mcvelm", ridge=0, subset=0.01, hidden=900, C=1)
    cli(*DEMO, *singular, "--out", "r", "--overwrite", code=3)
    assert Path("r/predictions.csv").read_bytes() == before == predictions(cli, "r")
    cli(*DEMO, *sets(seed=1), "--out", "r", "--overwrite")
    assert {p.name for p in runs.contents(Path("r"))} == {
        "config.yaml",
        "model.npz",
        "rows.npz",
        "train.json",
    }


@pytest.mark.parametrize("name", ["notes.txt", "config.yaml", "checkpoint/weights.pt"])
def test_other_files_are_never_overwritten(cli, name):
    (file := Path("r", name)).parent.mkdir(parents=True)
    file.write_text("mine")
    assert "other files" in cli(*DEMO, "--out", "r", "--overwrite", code=2).err
    assert file.read_text() == "mine"


def test_a_folder_in_use_is_refused(cli):
    with runs.locked(Path("r")):
        assert "in use" in cli(*DEMO, "--out", "r", code=2).err


def test_too_little_memory_names_the_largest_layer_that_fits(cli):
    limited = [*DEMO, *sets(memory="170MiB", solver="primal")]
    message = cli(*limited, *sets(hidden=50000), code=3).err
    assert not Path("runs").exists()
    largest = int(re.search(r"largest `hidden` that fits is (\d+)", message)[1])
    cli(*limited, *sets(hidden=largest))
    cli(*limited, *sets(hidden=largest + 1), code=3)


@pytest.mark.parametrize(
    ("settings", "code", "message"),
    [
        ({"dataset": "gtsrb-hog"}, 3, "elmsign download"),
        ({"method": "kernel", "memory": "200MiB"}, 3, "kernel matrix has 3,600 rows"),
        ({"method": "ielm"}, 2, "hidden: input"),
        ({"per_class": 10000}, 2, "without test rows"),
        ({"dataset": "one.csv"}, 3, "one class only"),
        ({"dataset": "three.csv", "test_dataset": "four.csv"}, 3, "label 3, which training never"),
        ({"dataset": "three.csv", "subset": "even-frames"}, 2, "needs tracks"),
    ],
)
def test_refused_before_any_fit(cli, settings, code, message):
    for name, classes in (("one", 1), ("three", 3), ("four", 4)):
        write_table(f"{name}.csv", *blobs(classes=classes))
    assert message in cli(*DEMO, *sets(**settings), code=code).err
    assert not Path("runs").exists()


@pytest.mark.parametrize("method", ["elm", "raf", "gelm", "mcvelm", "ielm-projected"])
def test_online_learning_equals_the_batch_fit(cli, method):
    X, y = blobs(300)
    names, old = np.array(["dog", "owl", "ant"])[y], (y < 2) & (np.arange(300) < 200)
    common = sets(method=method, hidden=30, C=2, scale="none", precision="float64")
    common += sets(activation="sigmoid")  # `auto` would draw other nodes from other rows

    def train(name, rows, *more):
        table = write_table(f"{name}.csv", X[rows], names[rows])
        return cli("train", *common, *sets(dataset=table, test_dataset=table), *more).path

    first = train("old", old, *sets(keep_statistics=True))
    before = {p: p.read_bytes() for p in runs.contents(first)}
    Path("old.csv").unlink()
    online = elmsign.load(second := train("new", ~old, "--continue-from", first))
    batch = elmsign.load(train("all", slice(None)))
    assert online.class_names == ("dog", "owl", "ant")
    expected = batch.decision_function(X)[:, [1, 2, 0]]
    np.testing.assert_allclose(online.decision_function(X), expected, atol=1e-7)
    assert before == {p: p.read_bytes() for p in runs.contents(first)}
    again = cli("train", "--config", second / "config.yaml").path
    assert predictions(cli, second) == predictions(cli, again)


def test_forgetting_weighs_the_old_rows_down(cli):
    (X, y), old = blobs(200), np.arange(200) < 120
    a, b = write_table("a.csv", X[old], y[old]), write_table("b.csv", X[~old], y[~old])
    settings = sets(hidden=20, activation="sigmoid", C=2, precision="float64", keep_statistics=True)
    first = cli("train", *settings, *sets(dataset=a, test_dataset=a)).path
    run = cli("train", "--continue-from", first, *sets(dataset=b, forget=0.75)).path
    member = elmsign.load(run).members[0]
    scaled = (X - X[old].mean(axis=0)) / np.ptp(X[old], axis=0)
    H = 1 / (1 + np.exp(-scaled @ member.layer.W - member.layer.b))
    HA = H.T * np.where(old, 0.25, 1)
    expected = np.linalg.solve(HA @ H + np.eye(20) / 2, HA @ (2 * np.eye(3)[y] - 1))
    np.testing.assert_allclose(member.readout.beta, expected, atol=1e-8)


def test_what_cannot_be_continued(cli, tiny_data):
    half = ["train", "--config", "half", *sets(hidden=20)]
    plain, kept = cli(*half).path, cli(*half, *sets(keep_statistics=True)).path
    assert "keep_statistics" in cli(*half, "--continue-from", plain, code=2).err
    assert "features" in cli(*half, "--continue-from", kept, *sets(features="hog2"), code=2).err
    assert "stays" in cli(*half, "--continue-from", kept, "--out", kept, "--overwrite", code=2).err


def test_the_order_of_a_tables_columns_does_not_matter(cli):
    table = pd.read_csv(write_table("a.csv", *blobs(noise=2)))
    table.iloc[:, ::-1].to_csv("b.csv", index=False)
    scores = []
    for name in ("a.csv", "b.csv"):
        cli("eval", run := cli("train", *sets(dataset=name, hidden=20, precision="float64")).path)
        scores.append(pd.read_csv(run / "predictions.csv")["score"])
    np.testing.assert_allclose(*scores, atol=1e-8)


def test_a_new_numbered_class_is_not_taken_for_an_old_one(cli):
    X, y = blobs(classes=2)
    a, b = write_table("a.csv", X, y), write_table("b.csv", X + 9, np.array(["10", "other"])[y])
    first = cli("train", *sets(dataset=a, hidden=9, keep_statistics=True)).path
    model = elmsign.load(cli("train", "--continue-from", first, *sets(dataset=b)).path)
    assert (model.class_ids, model.class_names) == ((0, 1, 10, 11), ("0", "1", "10", "other"))
