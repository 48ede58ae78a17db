import json
import shutil
from fractions import Fraction
from math import comb
from pathlib import Path

import pytest
from damage import damaged
from sign_folders import score_answers, write_folders
from tables import read_csv, sets

from elmsign.errors import DataError
from elmsign.scoring.compare import mcnemar
from elmsign.scoring.results import open_results


def coin_tosses(lost, gained):
    """The share of all splits that are at least as uneven, in exact arithmetic."""
    n = lost + gained
    ways = sum(comb(n, k) for k in range(n + 1) if abs(2 * k - n) >= abs(gained - lost))
    return float(Fraction(ways, 2**n))


@pytest.fixture(scope="module")
def trained(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, hidden in (("narrow", 12), ("wide", 60)):
            cli("train", "--config", "demo", *sets(hidden=hidden), "--out", f"runs/{name}")
            cli("eval")
    return folder / "runs"


@pytest.fixture
def runs(trained):
    return Path(shutil.copytree(trained, "runs"))


def test_mcnemar_is_the_exact_two_sided_test():
    small = [(lost, gained) for lost in range(14) for gained in range(14)]
    for counts in [*small, (273, 853), (500, 560), (0, 900)]:
        assert mcnemar(*counts) == pytest.approx(coin_tosses(*counts), rel=1e-9, abs=0)


def test_every_figure_follows_from_the_predictions(cli, runs):
    found = cli("compare", "narrow", runs / "wide", "--json").json
    before, after = (read_csv(runs / name / "predictions.csv") for name in ("narrow", "wide"))
    steps = [
        (int(a["true"]), (b["true"] == b["predicted"]) - (a["true"] == a["predicted"]))
        for a, b in zip(before, after, strict=True)
    ]
    lost, gained = (sum(step == sign for _, step in steps) for sign in (-1, 1))
    first, second = found["runs"]
    test = second["against_first"]
    assert first["against_first"] is None and 0 < lost < gained
    assert (test["only_first_right"], test["only_this_right"]) == (lost, gained)
    assert test["mcnemar_p"] == pytest.approx(coin_tosses(lost, gained), rel=1e-9, abs=0)
    assert test["accuracy_change"] == pytest.approx(second["accuracy"] - first["accuracy"])
    moves = {c: sum(step for true, step in steps if true == c) for c in range(10)}
    listed = [(c["class_id"], c["rows_gained"]) for c in test["moved_classes"]]
    assert listed == sorted(moves.items(), key=lambda move: -abs(move[1]))[:5]

    assert found["differing_settings"] == ["hidden"]
    assert [run["settings"] for run in found["runs"]] == [{"hidden": 12}, {"hidden": 60}]
    record = json.loads((runs / "wide/train.json").read_text(encoding="utf-8"))
    assert all(second[key] == record[key] for key in ("fit_seconds", "peak_memory_mib"))


def test_the_text_gives_the_verdict_the_origin_and_the_assumption(cli, runs):
    text = cli("compare", "wide", "narrow", "wide").out
    assert text.startswith("narrow is worse than runs/wide.\n  -") and "No difference" in text
    assert text.count("(synthetic data)") == 3
    assert "assume independent rows" in text
    assert "wide is better than narrow.\n  +" in cli("compare", "narrow", "wide").out


def test_a_run_without_results_is_evaluated_once(cli, runs):
    (runs / "wide/metrics.json").unlink()
    assert "evaluated first" in cli("compare", "narrow", "wide").err
    assert not cli("compare", "narrow", "wide").err


def test_hog_compares_with_another_model_on_the_images(cli, tiny_data):
    run = cli("train", "--config", "half", *sets(hidden=30)).path
    Path("cnn.csv").write_text("".join(f"{number:05}.ppm; 1\n" for number in range(129)))
    cli("eval", "--predictions", "cnn.csv", "--dataset", "gtsrb-images", "--out", "cnn")
    found = cli("compare", "cnn", run, "--json").json
    assert [found["runs"][0][key] for key in ("settings", "fit_seconds")] == [None, None]
    assert found["runs"][0]["accuracy"] == 3 / 129
    assert "Frames of one sign" in found["assumption"]
    assert "(unofficial data)" in cli("compare", "cnn", run).out


def test_other_test_rows_are_refused_until_both_are_scored_on_the_same(cli, runs):
    cli("train", "--config", "demo", *sets(hidden=20, fold="1/3"), "--out", "runs/fold")
    assert "different test rows" in cli("compare", "narrow", "fold", code=2).err
    cli("eval", "fold", "--data", "synthetic")
    found = cli("compare", "narrow", next(runs.glob("fold/eval-*")), "--json").json
    assert found["differing_settings"] == ["fold", "hidden"]


def test_a_small_difference_is_not_called_one(cli):
    root = write_folders(Path("signs"), ["go", "stop"], 6)
    score_answers(cli, root, "a", {"go/0.png": "stop", "go/1.png": "stop"})
    score_answers(cli, root, "b", {"stop/0.png": "go"})
    text = cli("compare", "a", "b").out
    assert "No clear difference between b and a.\n  +8.33 points for b, McNemar's exact p" in text


def test_what_is_no_run_is_named(cli, runs):
    assert "two or more" in cli("compare", "narrow", code=2).err
    assert "does not exist" in cli("compare", "narrow", "absent", code=3).err


def test_files_that_a_spreadsheet_sorted_and_saved_give_the_same_result(cli, runs):
    expected = cli("compare", "narrow", "wide", "--json").json
    for name in ("predictions.csv", "per_class_accuracy.csv"):
        header, *lines = (runs / "wide" / name).read_text(encoding="utf-8").splitlines()
        saved = "\r\n".join([header, *reversed(lines), ""]).replace(",", ";").replace(".", ",")
        (runs / "wide" / name).write_bytes(saved.encode("utf-8-sig"))
    assert cli("compare", "narrow", "wide", "--json").json == expected


def with_key(key, value):
    return lambda text: json.dumps(json.loads(text) | {key: value})


@pytest.mark.parametrize("command", ["compare", "report"])
@pytest.mark.parametrize(
    ("name", "edit", "cause"),
    [
        ("metrics.json", with_key("accuracy", 0.999), "has accuracy = 0.999"),
        ("metrics.json", with_key("accuracy", "high"), "damaged (accuracy"),
        ("metrics.json", with_key("origin", None), "damaged (origin"),
        ("metrics.json", with_key("model_fingerprint", "0"), "another model"),
        ("metrics.json", with_key("format_version", 99), "Upgrade"),
        ("metrics.json", lambda text: "[]", "damaged"),
        ("train.json", with_key("fit_seconds", None), "damaged (fit_seconds"),
        ("predictions.csv", None, "missing"),
        ("predictions.csv", lambda text: "", "no rows"),
        ("predictions.csv", lambda text: text.split("\n")[0], "has test_rows = 1000"),
        ("predictions.csv", lambda text: text.replace("predicted", "guess"), "no column"),
        ("predictions.csv", lambda text: text.replace("00001,", "00000,", 1), "twice"),
        ("predictions.csv", lambda text: text.replace("00001,", "1,", 1), "lacks"),
        ("predictions.csv", lambda text: text.replace("00001,0,", "00001,77,"), "class '77'"),
        ("per_class_accuracy.csv", lambda text: text.replace("\n0,", "\nx,"), "damaged"),
    ],
)
def test_an_edited_file_gets_one_error(cli, runs, command, name, edit, cause):
    path = runs / "wide" / name
    text = path.read_text(encoding="utf-8")
    path.unlink()
    if edit:
        path.write_text(edit(text), encoding="utf-8")
    called = cli(command, "narrow", "wide", code=3)
    assert name in called.err and cause in called.err
    assert called.err.count("\n") == 1 and not called.out


@pytest.mark.parametrize("name", ["metrics.json", "predictions.csv", "per_class_accuracy.csv"])
def test_damage_is_refused_or_changes_no_figure(runs, name):
    path, refused = runs / "wide" / name, 0
    expected = open_results(["wide"])[0].scores.confusion.tolist()
    for content in damaged(path.read_bytes(), 25):
        path.write_bytes(content)
        try:
            assert open_results(["wide"])[0].scores.confusion.tolist() == expected
        except DataError:
            refused += 1
    assert refused
