"""On noise, every result is near 50%, says that rows were seen, or stops with the cause."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tables import read_csv, record, sets

import elmsign

MEMORIZING = {"hidden": 700, "C": 1e5, "precision": "float64", "keep_statistics": True}


def noise(rows, seed=0, inputs=12):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, inputs)).round(6)).add_prefix("x")
    return frame.assign(label=rng.integers(2, size=rows))


def saved(frame, name):
    frame.to_csv(name, index=False)
    return name


def honest(run):
    """Whether the result is chance, within four standard errors, or admits to seen rows."""
    m = elmsign.evaluate(run).metrics
    draws = m["test_rows"] / (1 if m["independent_rows"] else 2)
    return m["seen_rows"] > 0 or abs(m["accuracy"] - 0.5) < 2 / draws**0.5


def drawn_table(rng):
    frame, keys = noise(240, rng.integers(1000)), {}
    if rng.random() < 0.4:  # near copies, which only their group keeps together
        frame = frame.assign(patient=[f"p{k}" for k in rng.permutation(len(frame))])
        twins = frame.assign(x0=frame.x0 + 1e-3)
        frame, keys = pd.concat([frame, twins]).sort_index(), {"group_column": "patient"}
    if rng.random() < 0.3:
        frame = pd.concat([frame, frame.sample(40, random_state=0)]).sort_index()
    if rng.random() < 0.5:
        frame = frame.sort_values("label", kind="stable").assign(No=range(1, len(frame) + 1))
    if rng.random() < 0.3:
        frame = frame.assign(code=7 * frame.label + 3)

    def save(step, share):
        kept = frame[frame.index < share * 240]
        return saved(kept, f"step{step}.csv")

    return save, keys | {"label_column": "label"}


def drawn_folders(rng):
    pictures, labels = (
        rng.integers(256, size=(120, 6, 6, 3), dtype=np.uint8),
        rng.integers(2, size=120),
    )
    copies = int(rng.integers(1, 3))

    def save(step, share):
        for k, copy in np.ndindex(round(share * 120), copies):
            (folder := Path(f"step{step}", "ab"[labels[k]])).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pictures[k] ^ copy).save(folder / f"sign{k}-{copy}.png")
        return f"step{step}"

    return save, {"features": "pixels", "hidden": 250, "group_pattern": r"(.*)-\d"}


def drawn_split(rng):
    choices = {"fold": "2/4", "subset": 0.6, "test_fraction": 0.4, "per_class": 25}
    return {k: v for k, v in choices.items() if rng.random() < 0.3} | {"seed": rng.integers(9)}


@pytest.mark.parametrize("seed", range(24))
def test_any_chain_of_continuations_on_noise(seed):
    rng = np.random.default_rng(seed)
    save, keys = (drawn_table if seed % 4 else drawn_folders)(rng)
    shares = np.sort(rng.choice([0.7, 0.85, 1], rng.integers(2, 4)))
    run = elmsign.train(MEMORIZING | keys | drawn_split(rng), dataset=save(0, shares[0]))
    assert honest(run)
    for step, share in enumerate(shares[1:], 1):
        run = elmsign.train(continue_from=run, dataset=save(step, share), **drawn_split(rng))
        try:
            assert honest(run)
        except elmsign.DataError as error:
            assert "trained on every row or group" in str(error)


def test_another_seed_and_a_grown_file_keep_the_test_rows_unseen(cli):
    frame = noise(500)
    first = cli("train", *sets(dataset=saved(frame[:400], "a.csv"), **MEMORIZING)).path
    second = cli("train", "--continue-from", first, *sets(seed=1)).path
    third = cli("train", "--continue-from", second, *sets(dataset=saved(frame, "b.csv"))).path
    for run in first, second, third:
        m = cli("eval", run, "--json").json
        assert m["seen_rows"] == 0 and m["test_rows"] >= 80 and m["accuracy"] < 0.65
    shutil.rmtree(first), shutil.rmtree(second)
    assert cli("eval", third, "--data", "a.csv", "--json").json["seen_rows"] >= 320


def test_continuing_keeps_the_groups(cli):
    frame = noise(200).assign(patient=np.arange(200) // 4 * 7 % 50)
    first = cli(
        "train", *sets(dataset=saved(frame, "a.csv"), group_column="patient", **MEMORIZING)
    ).path
    more = saved(noise(200, 1).assign(patient=frame.patient), "b.csv")
    Path("more.yaml").write_text(json.dumps(MEMORIZING | {"dataset": more}))
    second = cli("train", "--config", "more.yaml", "--continue-from", first).path
    assert record(second)["config"]["group_column"] == "patient"
    lacking = sets(dataset=saved(noise(200, 2), "c.csv"))
    assert "patient" in cli("train", "--continue-from", first, *lacking, code=3).err


@pytest.mark.parametrize(("overlap", "code"), [(5, 0), (6, 2)])
def test_a_gate_refuses_past_five_percent_seen(cli, overlap, code):
    frame = noise(300) * ([np.pi] * 12 + [1])
    frame["label"] = frame.label.astype(int)
    cut = frame[200 - overlap : 300 - overlap].iloc[:, ::-1]
    cut.to_csv("test.csv", index=False, float_format="%.15g")  # as a spreadsheet saves it
    files = sets(dataset=saved(frame[:200], "train.csv"), test_dataset="test.csv", hidden=20)
    assert f"{overlap} rows to score" in cli("train", *files).err
    assert f"{overlap} of them" in cli("eval").out
    assert ("--allow-seen" in cli("eval", "--min-accuracy", "1%", code=code).err) == bool(code)
    allowed = cli("eval", "--min-accuracy", "1%", "--allow-seen", "--json").json
    assert allowed["seen_rows"] == overlap


def test_a_float32_copy_is_seen(cli):
    frame = noise(100) * ([np.pi] * 12 + [1])
    cli("train", *sets(dataset=saved(frame, "a.csv"), hidden=9))
    frame.astype("f4").to_parquet("b.parquet")
    assert cli("eval", "--data", "b.parquet", "--json").json["seen_rows"] == 80


def test_a_sweep_counts_duplicates(monkeypatch):
    monkeypatch.setattr("elmsign.sweeps.write_plots", lambda _, ps: [[] for _ in ps])
    twice = saved(pd.concat([noise(50)] * 2), "a.csv")
    (row,) = read_csv(elmsign.sweep(dataset=twice, hidden=9, repeats=1) / "results.csv")
    assert 10 <= int(row["seen_rows"]) <= 20


@pytest.mark.parametrize(
    ("name", "version"), [("statistics.npz", 1), ("statistics.npz", 2), ("rows.npz", 2)]
)
def test_another_runs_files_are_refused(cli, name, version):
    settings = sets(dataset="synthetic", hidden=20, keep_statistics=True)
    a, b = (cli("train", *settings, *sets(seed=seed, subset=0.5)).path for seed in (0, 1))
    if version == 1:
        old = {
            k: v
            for k, v in record(a).items()
            if k not in ("seen_fingerprint", "statistics_fingerprint")
        }
        (a / "train.json").write_text(json.dumps(old | {"format_version": 1}))
    cli("train", "--continue-from", a)
    shutil.copy(b / name, a)
    assert "does not belong" in cli("train", "--continue-from", a, code=3).err


def visits(seed):
    """Of the same 40 patients, whose labels are noise."""
    who = np.repeat(np.arange(40), 5)
    frame = noise(40).iloc[who].reset_index(drop=True)
    frame.iloc[:, :12] += np.random.default_rng(seed).normal(0, 0.05, (200, 12))
    return frame.assign(patient=[f"p{k}" for k in who])


def test_new_visits_of_patients_that_were_trained_on_are_not_tested(cli):
    keys = sets(dataset=saved(visits(0), "a.csv"), group_column="patient", **MEMORIZING)
    first = cli("train", *keys).path
    more = sets(dataset=saved(visits(1).iloc[::-1], "b.csv"), test_fraction=0.5)
    second = cli("train", "--continue-from", first, *more).path

    def patients(run, frame):
        cli("eval", run)
        return {frame.patient.iloc[int(r["file"]) - 1] for r in read_csv(run / "predictions.csv")}

    assert patients(second, visits(1).iloc[::-1]) == patients(first, visits(0))


def test_new_views_of_objects_that_were_trained_on_are_not_tested(cli):
    pictures = np.random.default_rng(0).integers(256, size=(20, 6, 6, 3), dtype=np.uint8)
    for view, k in np.ndindex(4, 20):
        (folder := Path(f"step{view // 2}", "ab"[k % 2])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pictures[k] ^ view).save(folder / f"sign{k}-{view}.png")
    keys = {"features": "pixels", "hidden": 9, "group_pattern": "(.*)-", "keep_statistics": True}
    first = elmsign.train(keys, dataset="./step0")
    second = elmsign.train(keys, dataset="./step1", continue_from=first, seed=1)
    tested = [
        {row["file"][:-6] for row in read_csv(elmsign.evaluate(run).folder / "predictions.csv")}
        for run in (first, second)
    ]
    assert tested[0] == tested[1]


def test_groups_that_a_test_file_shares_count_as_seen(cli):
    later = visits(1)[150:].assign(patient=lambda frame: frame.patient.str.upper())
    files = sets(dataset=saved(visits(0)[:175], "a.csv"), test_dataset=saved(later, "b.csv"))
    cli("train", *files, *sets(group_column="patient", hidden=9))
    metrics = cli("eval", "--json").json
    assert metrics["seen_rows"] == 25 and not metrics["note"]


def hourly(seed, answer):
    hours, rng = np.arange(3000), np.random.default_rng(seed)
    load = 100 * np.sin(hours / 24 * 2 * np.pi) + rng.normal(0, 40, len(hours))
    y = {"real": load, "whole": load.round(), "class": (load > 0).astype(int)}[answer]
    return pd.DataFrame({"hour": hours % 24, "weekday": hours // 24 % 7, "y": y})


@pytest.mark.parametrize("answer", ["real", "whole", "class"])
def test_equal_inputs_are_not_the_same_row(answer):
    frame, task = hourly(0, answer), "classification" if answer == "class" else "regression"
    keys = {"dataset": saved(frame, "a.csv"), "label_column": "y", "task": task}
    keys |= {"hidden": 9, "activation": "sigmoid"}
    assert elmsign.evaluate(elmsign.train(keys)).metrics["seen_rows"] == 0
    run = elmsign.train(keys, test_dataset=saved(hourly(1, answer), "next.csv"))
    assert elmsign.evaluate(run).metrics["seen_rows"] == 0
    cuts = [frame[1000:1400], *[frame.sample(400, random_state=0)] * (answer != "class")]
    for cut in cuts:
        assert elmsign.evaluate(run, data=saved(cut, "cut.csv")).metrics["seen_rows"] == 400


def test_a_class_that_training_lacks_counts_as_errors_on_request(cli):
    frame = noise(120).assign(label=[*"ab" * 50, *"abcc" * 5])
    files = {"dataset": saved(frame[:100], "a.csv"), "hidden": 9}
    test = saved(frame[100:], "b.csv")
    assert "new_classes" in cli("train", *sets(**files, test_dataset=test), code=3).err
    cli("train", *sets(**files, test_dataset=test, new_classes="errors"))
    metrics = cli("eval", "--json").json
    assert (metrics["test_rows"], metrics["class_accuracy"]["c"]) == (20, 0)
    cli("report")
    cli("train", *sets(**files))
    assert cli("eval", "--data", test, "--allow-new-classes", "--json").json["test_rows"] == 20


@pytest.mark.parametrize("words", [False, True])
def test_members_who_vote_alike_are_not_one_member(words):
    rng = np.random.default_rng(0)
    party = rng.integers(2, size=400)
    votes = (party[:, None] + np.arange(24) + (rng.random((400, 24)) < 0.05)) % 2
    frame = pd.DataFrame(np.array(["no", "yes"])[votes] if words else votes).add_prefix("vote")
    assert frame.duplicated().mean() > 0.3
    table = saved(frame.assign(label=party), "votes.csv")
    run = elmsign.train(dataset=table, categories="auto", giveaways="keep", hidden=20)
    assert elmsign.evaluate(run).metrics["seen_rows"] == 0
