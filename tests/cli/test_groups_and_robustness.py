"""From `eval` to `compare` and the page: grouped rows, and corrupted pictures."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from sign_folders import write_folders
from tables import read_csv, sets

from elmsign.features.corruptions import CORRUPTIONS
from elmsign.runs.folder import open_run
from elmsign.scoring.groups import group_interval
from elmsign.scoring.robustness import corrupted, sample
from elmsign.scoring.rows import scored_rows


def test_one_lucky_group_is_no_clear_difference(cli):
    rng = np.random.default_rng(0)
    lines = [f"{rng.normal(g % 2)},{g},{'ab'[g % 2]}" for g in range(40) for _ in range(20)]
    Path("rows.csv").write_text("\n".join(["x,site,label", *lines]))
    cli("train", *sets(dataset="./rows.csv", group_column="site", hidden=5), "--out", "run")
    metrics, rows = cli("eval", "--json").json, read_csv(Path("run/predictions.csv"))
    groups = np.array([int(row["group"]) for row in rows])
    right = np.array([row["true"] == row["predicted"] for row in rows])
    assert metrics["group_interval"] == pytest.approx(group_interval(right, groups))
    assert (metrics["test_groups"], metrics["group_source"]) == (8, "given")
    assert "over 8 groups" in cli("eval").out

    for name, spoiled in ("good", -1), ("bad", groups[0]):
        answers = [
            f"{row['file']},{'ab'[int(row['true']) ^ int(group == spoiled)]}"
            for row, group in zip(rows, groups, strict=True)
        ]
        Path("answers.csv").write_text("\n".join(["file,predicted", *answers]))
        cli("eval", "run", "--predictions", "answers.csv", "--out", name)
    test = cli("compare", "good", "bad", "--json").json["runs"][1]["against_first"]
    assert test["mcnemar_p"] < 1e-5 and test["group_p"] == 1
    assert cli("compare", "good", "bad").out.startswith("No clear difference")


def test_robustness_is_measured_shown_and_never_stale(cli):
    write_folders(Path("signs"), ["go", "stop", "yield"], 10)
    train = ["train", *sets(dataset="./signs", features="pixels", hidden=30, C=1), "--out", "run"]
    cli(*train)
    assert "On 4 pictures" in cli("eval", "--robustness", "--robustness-rows", 4).out
    found = read_csv(Path("run/robustness.csv"))
    assert list(found[0]) == ["corruption", "severity", "accuracy"]
    assert len(found) == 1 + 5 * len(CORRUPTIONS) == 86
    model = open_run("run").model()
    rows = sample(scored_rows(open_run("run"), model, Path("data")).rows, 4)
    expected = [
        (name, str(severity), str(np.mean(model.predict(pictures) == labels)))
        for name, severity, pictures, labels in corrupted(rows)
    ]
    assert [tuple(row.values()) for row in found] == expected
    assert len({row["accuracy"] for row in found}) > 1
    assert "motion blur*" in cli("report", "--thesis", "tex").path.read_text(encoding="utf-8")
    assert Path("run/robustness.pdf").exists() and Path("tex/run-robustness.tex").exists()

    shutil.copy("run/robustness.json", "old.json")
    cli(*train, *sets(seed=1), "--overwrite")
    assert not list(Path("run").glob("robustness*"))
    shutil.copy("old.json", "run/robustness.json")
    assert "Robustness" not in cli("report").path.read_text(encoding="utf-8")


def test_what_cannot_be_corrupted_or_exported_is_refused(cli):
    run = cli("train", "--config", "demo", *sets(hidden=9)).path
    assert "needs a run that classifies" in cli("eval", "--robustness", code=2).err
    assert not (run / "metrics.json").exists()
    assert ".onnx" in cli("export", "--out", run / "model.npz", code=2).err
    pytest.importorskip("onnx")
    assert cli("export", "--out", "new/m.onnx").path.read_bytes()
