import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.stats import binomtest
from sklearn import metrics as reference
from tables import blobs, read_csv, sets, write_table

from elmsign.datasets.classes import Classes
from elmsign.scoring.metrics import Scores

DEMO = ["train", "--config", "demo", "--set", "hidden=60"]


def test_every_file_agrees_with_scikit_learn(cli, tiny_data):
    run = cli("train", "--config", "half", *sets(hidden=30)).path
    metrics = cli("eval", "--json").json
    assert metrics == json.loads((run / "metrics.json").read_text(encoding="utf-8"))
    rows = read_csv(run / "predictions.csv")
    assert (list(rows[0]), rows[0]["file"]) == (["file", "true", "predicted", "score"], "00000")
    true, said = (np.array([int(row[key]) for row in rows]) for key in ("true", "predicted"))
    assert 0 < metrics["accuracy"] == reference.accuracy_score(true, said) < 1
    assert metrics["balanced_accuracy"] == pytest.approx(
        reference.balanced_accuracy_score(true, said)
    )
    assert metrics["macro_f1"] == pytest.approx(reference.f1_score(true, said, average="macro"))
    interval = binomtest(int((true == said).sum()), len(true)).proportion_ci(method="wilson")
    assert metrics["accuracy_interval"] == pytest.approx(list(interval))

    expected = reference.precision_recall_fscore_support(true, said, zero_division=np.nan)
    classes = read_csv(run / "per_class_accuracy.csv")
    for key, values in zip(("precision", "accuracy", "f1", "support"), expected, strict=True):
        np.testing.assert_allclose([float(row[key] or "nan") for row in classes], values)
    for name, normalize in (("confusion_matrix", None), ("confusion_matrix_normalized", "true")):
        matrix = np.loadtxt(run / f"{name}.csv", delimiter=",", skiprows=1)[:, 1:]
        np.testing.assert_allclose(
            matrix, reference.confusion_matrix(true, said, normalize=normalize)
        )
    groups = read_csv(run / "group_accuracy.csv")
    assert len(groups) == 6
    assert sum(int(group["support"]) for group in groups) == len(true)
    assert float(groups[0]["accuracy"]) == (true == said)[np.isin(true, [*range(6), 7, 8])].mean()
    assert (run / "competition.csv").read_text().splitlines()[0] == f"00000.ppm; {said[0]}"

    summary = cli("eval").out
    for words in (f"{metrics['accuracy']:.2%}", "unofficial data", "near copies", str(run)):
        assert words in summary


def test_calibration_error():
    scores = Scores(np.array([0, 0, 0, 1]), np.zeros(4, int), Classes((0, 1), ("a", "b")))
    assert scores.calibration_error(np.array([1, 1, 0.7, 0.7])) == pytest.approx(0.5 * 0.2)


def test_the_default_run_belongs_to_the_working_directory(cli, tmp_path, monkeypatch):
    assert "elmsign train" in cli("eval", code=3).err
    monkeypatch.setenv("ELMSIGN_RUNS_DIR", str(tmp_path / "shared"))
    mine = cli(*DEMO).path
    Path("other").mkdir()
    monkeypatch.chdir("other")
    cli("eval", code=3)
    cli(*DEMO)
    assert cli("eval", mine.name, "--json").json["run"] == str(mine)
    monkeypatch.chdir(tmp_path)
    assert cli("eval", "--json").json["run"] == str(mine)


def test_accuracy_gates(cli):
    run = cli(*DEMO).path
    failed = cli("eval", "--min-accuracy", "100%", "--json", code=1)
    assert "FAILED" in failed.err
    assert json.loads((run / "metrics.json").read_text())["gates"][0]["passed"] is False
    accuracy = failed.json["accuracy"]
    weakest = min(float(row["accuracy"]) for row in read_csv(run / "per_class_accuracy.csv"))
    for flag, value in (("--min-accuracy", accuracy), ("--min-class-accuracy", weakest)):
        cli("eval", flag, value)
        cli("eval", flag, f"{100 * value:.1f}%")
        cli("eval", flag, value + 1e-6, code=1)


def test_baseline_gates(cli):
    for name, more in (
        ("good", {}),
        ("twin", {}),
        ("fold", {"fold": "1/5"}),
        ("poor", {"hidden": 9}),
    ):
        cli("eval", cli(*DEMO, *sets(**more), "--out", name).path)
    shutil.copy("good/metrics.json", "kept.json")
    cli("eval", "poor", "--out", "poor/deeper")
    cli("eval", "twin", "--baseline", "good", "--max-drop", "0")
    gate = cli("eval", "--baseline", "kept.json", "--max-drop", "1%", "--json", code=1).json[
        "gates"
    ]
    cli("eval", "--baseline", "kept.json", "--max-drop", f"{100 * gate[0]['value']:.1f}%")
    Path("nan.json").write_text(Path("kept.json").read_text().replace('"accuracy": 0.', '"x": 0.'))
    for slip in (
        ["--min-accuracy", "91"],
        ["--min-accuracy", "nan"],
        ["--min-accuracy", ""],
        ["--min-class-accuracy", "-1"],
        ["--max-drop", "0.01"],
        ["--data", "", "--min-accuracy", "0"],
        ["--baseline", "poor/deeper", "--out", "elsewhere"],
        ["--baseline", "good", "--max-drop", "0.5"],
        ["--baseline", "good", "--out", "good"],
        *(["--baseline", b] for b in ("absent", "poor", "poor/metrics.json", "fold", "nan.json")),
    ):
        cli("eval", *slip, code=2)


def test_other_data_goes_to_a_subfolder_and_changed_data_is_refused(cli):
    X, y = blobs(noise=0.2)
    names = np.array(["=cmd()", "b", "c"])[y]
    run = cli("train", *sets(dataset=write_table("a.csv", X, names), hidden=20)).path
    cli("eval")
    own = (run / "metrics.json").read_bytes()
    assert read_csv(run / "per_class_accuracy.csv")[0]["name"] == "'=cmd()"
    other = cli("eval", "--data", write_table("b.csv", X[y == 2], names[y == 2]), "--json").json
    assert (other["accuracy"], other["test_rows"]) == (1, (y == 2).sum())
    assert len(list(run.glob("eval-b-*/metrics.json"))) == 1
    cli("eval", "--data", "b.csv", "--out", run, code=2)
    assert "model reads" in cli("eval", "--data", "synthetic", code=2).err
    assert "includes the training rows" in cli("eval", "--data", "a.csv").out
    write_table("a.csv", X + 1, names)
    assert "has changed" in cli("eval", code=3).err
    assert (run / "metrics.json").read_bytes() == own


def test_another_models_predictions_give_the_same_results(cli, tiny_data):
    run = cli("train", "--config", "half", *sets(hidden=30)).path
    cli("eval")
    for file, rows in (
        ("competition.csv", ["--dataset", "gtsrb-images"]),
        ("predictions.csv", [run]),
    ):
        command = ["eval", "--predictions", run / file, *rows, "--out", "cnn"]
        cli(*command, "--baseline", run, "--max-drop", "0")
        cli(*command, "--min-accuracy", "1", code=1)
        for name in ("per_class_accuracy.csv", "confusion_matrix.csv"):
            assert Path("cnn", name).read_bytes() == (run / name).read_bytes()
    cli("eval", "--predictions", "cnn/predictions.csv", run, "--out", "cnn", code=2)
    cli("eval", "--predictions", "cnn/predictions.csv", "--out", "x", code=2)


@pytest.mark.parametrize("name", ["metrics.json", "predictions.csv"])
def test_another_programs_results_are_not_overwritten(cli, name):
    cli(*DEMO)
    Path("cnn").mkdir()
    Path("cnn", name).write_text("mine")
    assert "not a result of elmsign" in cli("eval", "--out", "cnn", code=2).err
    assert Path("cnn", name).read_text() == "mine"


def test_other_images_with_the_same_names_are_other_test_rows(cli):
    rng = np.random.default_rng(0)
    for folder, label, number in itertools.product("ab", "xy", range(5)):
        Path(folder, label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(9, 9, 3), dtype="u1")).save(
            f"{folder}/{label}/{number}.png"
        )
    for folder in "ab":
        cli(
            "eval",
            cli("train", *sets(dataset=folder, features="pixels", hidden=5)).path,
            "--out",
            f"e{folder}",
        )
    assert "other test rows" in cli("eval", "--baseline", "ea", code=2).err
