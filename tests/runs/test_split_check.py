import json
import shlex
from pathlib import Path

import dependent_rows as generated
import numpy as np
import pandas as pd
import pytest
from tables import record, sets

import elmsign
from elmsign.config.loading import load_config
from elmsign.elm.apart import RIDGE, Folded
from elmsign.runs.data import Shelf, open_data
from elmsign.runs.split_check import check_split

QUICK = {"activation": "sigmoid", "hidden": 300}


def checks_of(keys):
    return check_split(open_data(load_config(keys), Shelf(Path("data"))))


def test_a_folds_outputs_are_those_of_a_fit_without_it():
    rng = np.random.default_rng(0)
    X, T, folds = rng.normal(size=(40, 3)), rng.normal(size=(40, 2)), rng.integers(-1, 4, 40)
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    K, mean, expected = np.exp(-distances / distances.mean()), T.mean(axis=0), T.copy()
    for held in (folds == fold for fold in range(4)):
        system = K[~held][:, ~held] + RIDGE * np.eye((~held).sum())
        expected[held] = K[held][:, ~held] @ np.linalg.solve(system, T[~held] - mean) + mean
    np.testing.assert_allclose(Folded(X, T).outputs(folds), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("make", "fix", "figure", "chance"),
    [
        (generated.daily_load, "order_column=date", "r2", 0.6),
        (generated.patients, "group_column=patient", "r2", 0.2),
        (generated.shuffled_visits, "group_column=patient", "r2", 0.2),
        (generated.windows, "order_column=row", "accuracy", 0.45),
        (generated.poles, "group_pattern=(.*)/", "accuracy", 0.8),
    ],
)
def test_dependent_rows_are_flagged_and_the_named_key_mends_it(make, fix, figure, chance):
    keys = make(np.random.default_rng(0)) | {"test_fraction": 0.4 if "pattern" in fix else 0.2}
    first = checks_of(keys)[0]
    assert first.suspect and first.apart < first.shuffled and shlex.split(first.fix) == [fix]
    mended = elmsign.evaluate(elmsign.train(keys | QUICK | dict([fix.split("=")]))).metrics
    assert not mended["suspect_split"] and mended[figure] < chance


@pytest.mark.parametrize("seed", range(12))
def test_independent_rows_pass_however_they_are_sorted(seed):
    checks = checks_of(generated.independent(np.random.default_rng(seed)))
    assert checks and not any(check.suspect for check in checks)


def test_every_result_says_that_its_split_is_suspect(cli):
    keys = generated.patients(np.random.default_rng(0))
    trained = cli("train", *sets(**keys, **QUICK), "--out", "run")
    metrics = cli("eval", "--json").json
    check = metrics["split_checks"][0]
    assert metrics["suspect_split"] is True and check["by"] == "patient"
    page = cli("report", "--thesis", "tex").path.read_text(encoding="utf-8")
    thesis = Path("tex/run-result.tex").read_text(encoding="utf-8").replace("\\_", "_")
    for text in trained.err, cli("eval").out, page, thesis, cli("compare", "run", "run").out:
        for part in f"{check['shuffled']:.3f}", f"{check['apart']:.3f}", "group_column=patient":
            assert part in text
    assert "FAILED" in cli("eval", "--strict", code=1).err
    assert cli("eval", "--strict", "--data", "rows.csv", "--json").json["suspect_split"] is None
    cli("train", *sets(**keys, **QUICK, group_column="patient"))
    assert cli("eval", "--strict", "--json").json["suspect_split"] is False


@pytest.mark.parametrize("keys", [{"dataset": "abalone"}, {"test_dataset": "rows.csv"}])
def test_a_split_that_is_not_drawn_from_a_users_rows_is_not_checked(tiny_data, keys):
    own = {} if "dataset" in keys else generated.patients(np.random.default_rng(0))
    run = elmsign.train(own | keys, activation="sigmoid", hidden=5)
    elmsign.evaluate(run)
    for written in record(run), json.loads((run / "metrics.json").read_bytes()):
        assert written["suspect_split"] is None and written["split_checks"] == []


def test_a_few_known_groups_are_not_taken_for_many_rows():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        who = rng.permutation(300) // 10
        X = rng.normal(size=(30, 4))[who] + rng.normal(0, 0.05, (300, 4))
        frame = pd.DataFrame(X).add_prefix("x").assign(who=who, label=rng.integers(2, size=30)[who])
        checks = checks_of(generated.saved(frame) | {"group_column": "who"})
        assert checks and not any(check.suspect for check in checks)
