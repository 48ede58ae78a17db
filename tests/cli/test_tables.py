"""`inspect`, `predict` and regression on users' tables."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import metrics
from tables import blobs, read_csv, sets, write_table

import elmsign


def printed(called):
    return pd.read_csv(io.StringIO(called.out))


def houses(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"area": rng.uniform(30, 200, rows), "age": rng.uniform(0, 80, rows)})
    frame["town"] = rng.choice(["Bonn", "Ulm"], rows)
    worth = 3000 * frame.area * np.exp(-frame.age / 90) + 50_000 * (frame.town == "Ulm")
    return frame.assign(
        price=worth + rng.normal(0, 5000, rows), rent=frame.area**0.5 + frame.age / 40
    )


def test_inspect_says_what_train_says_and_writes_nothing(cli):
    table = pd.read_csv(write_table("a.csv", *blobs(200))).assign(site=np.arange(200) * 7 % 40)
    table.loc[::10, "x2"] = None
    table.to_csv("a.csv", index=False)
    facts = cli("inspect", "a.csv", *sets(group_column="site"), "--json").json
    assert (facts["classes"], facts["groups"]) == (["0", "1", "2"], 40)
    assert facts["inputs"] == [f"x{k}" for k in range(6)]
    assert facts["train_rows"] + facts["test_rows"] == 200 and list(facts["missing"]) == ["x2"]
    said = cli("inspect", "a.csv", *sets(group_column="site")).out
    assert [path.name for path in Path().iterdir()] == ["a.csv"]
    assert said in cli("train", *sets(dataset="a.csv", group_column="site", hidden=9)).err
    assert cli("eval", "--json").json["test_rows"] == facts["test_rows"]


def test_predict_on_a_table_and_an_array(cli):
    (X, y), new = blobs(), blobs(30, seed=1)[0]
    cli("train", *sets(dataset=write_table("a.csv", X, np.array(["=a", "b", "c"])[y]), hidden=30))
    pd.DataFrame(new).add_prefix("x").iloc[:, ::-1].to_csv("new.csv", index=False, sep=";")
    table, chances = (
        printed(cli("predict", "new.csv", "--top", 2)),
        elmsign.load().predict_proba(new),
    )
    assert list(table) == ["row", "class_id", "name", "probability", "rank"]
    assert list(table.row[:4]) == [1, 1, 2, 2] and "'=a" in set(table.name)
    np.testing.assert_array_equal(table.class_id[::2], chances.argmax(axis=1))
    np.testing.assert_allclose(table.probability[::2], chances.max(axis=1), atol=1e-5)
    assert "one table" in cli("predict", "new.csv", "a.csv", code=2).err

    np.savez("a.npz", X=X, y=y), np.save("new.npy", new), np.save("narrow.npy", new[:, 1:])
    cli("train", *sets(dataset="a.npz", hidden=30))
    np.testing.assert_array_equal(
        printed(cli("predict", "new.npy")).class_id, elmsign.load().predict(new)
    )
    assert "narrow.npy" in cli("predict", "narrow.npy", code=3).err


@pytest.mark.parametrize("targets", [["price"], ["price", "rent"]])
def test_regression_from_train_to_predict(cli, targets):
    houses().drop(columns={"rent"} - {*targets}).to_csv("a.csv", index=False)
    houses(20, 1).iloc[:, :3].to_csv("new.csv", index=False)
    keys = sets(dataset="a.csv", categories="auto", hidden=80)
    assert "task" in cli("train", *keys, *sets(label_column="price"), code=3).err
    run = cli("train", *keys, *sets(task="regression", label_column=f"[{', '.join(targets)}]")).path
    m, listed = cli("eval", "--min-r2", 0.98, "--json").json, pd.read_csv(run / "predictions.csv")
    sides = listed.filter(regex="^true"), listed.filter(regex="^predicted")
    assert m["rmse"] == pytest.approx(metrics.root_mean_squared_error(*sides))
    assert m["mae"] == pytest.approx(metrics.mean_absolute_error(*sides))
    assert m["r2"] == pytest.approx(metrics.r2_score(*sides))
    assert "RMSE" in cli("eval", "--max-rmse", 1, code=1).out
    assert "--max-rmse" in cli("eval", "--min-accuracy", "1%", code=2).err
    assert "--allow-seen" in cli("eval", "--data", "a.csv", "--min-r2", 0, code=2).err
    new = printed(cli("predict", "new.csv"))
    assert list(new) == ["row", *(targets if targets[1:] else ["predicted"])]
    assert metrics.r2_score(houses(20, 1)[targets], new.iloc[:, 1:]) > 0.97
    from_frame = elmsign.load().predict(pd.read_csv("new.csv"))
    np.testing.assert_allclose(from_frame, new.iloc[:, 1:].squeeze(), rtol=1e-5)
    again = cli("train", "--config", run / "config.yaml").path
    assert cli("eval", again, "--json").json["rmse"] == m["rmse"]


def test_a_regression_sweep_equals_train_and_eval(cli):
    houses().drop(columns="rent").to_csv("a.csv", index=False)
    keys = sets(dataset="a.csv", task="regression", label_column="price", hidden=40)
    rows = read_csv(cli("sweep", *keys, *sets(grid="{C: [1, 100]}")).path / "results.csv")
    cli("train", *keys, *sets(C=100))
    assert float(rows[1]["rmse"]) == pytest.approx(cli("eval", "--json").json["rmse"], rel=1e-4)


def test_rows_without_a_label_train_and_are_never_scored(cli):
    X, y = blobs(200)
    write_table("a.csv", X, [label if k % 4 == 0 else "" for k, label in enumerate(y)])
    keys = sets(dataset="a.csv", method="semi-supervised", hidden=40, fold="1/3", subset=0.9)
    assert cli("inspect", *keys, "--json").json["unlabelled_rows"] == 150
    run = cli("train", *keys).path
    cli("eval")
    assert all(int(row["file"]) % 4 == 1 for row in read_csv(run / "predictions.csv"))


def test_a_regression_on_pictures(cli):
    Path("flat").mkdir()
    shades = np.random.default_rng(0).permutation(60) * 4.1
    for number, shade in enumerate(shades):
        Image.new("L", (9, 9), int(shade)).save(f"flat/{number}.png")
    names = [f"{number}.png" for number in range(60)]
    pd.DataFrame({"file": names, "age": shades}).to_csv("flat/labels.csv", index=False)
    keys = sets(task="regression", label_column="age", features="pixels", weight_scale=0.02)
    cli("train", *keys, *sets(dataset="flat", hidden=20))
    (row,) = cli("predict", "flat/3.png", "--json").json
    assert row == {"file": str(Path("flat/3.png")), "predicted": pytest.approx(shades[3], abs=10)}


def test_an_own_test_set_without_labels_stops_eval_and_not_train(cli):
    X, y = blobs()
    np.savez("a.npz", X_train=X, y_train=y, X_test=X[:9] + 1)
    assert "y_test" in cli("train", *sets(dataset="a.npz", hidden=9)).err
    assert "y_test" in cli("eval", code=3).err
    assert cli("eval", "--data", "a.npz", code=3).out == ""
