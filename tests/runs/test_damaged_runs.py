import json
import random
from pathlib import Path

import numpy as np
import pytest
from caps import capped

import elmsign


@pytest.fixture
def run():
    return elmsign.train("demo", hidden=8, C=1, subset=0.1, keep_statistics=True, out="r")


def damaged(content, rng):
    at = rng.randrange(len(content))
    flipped = content[:at] + bytes([content[at] ^ 1 << rng.randrange(8)]) + content[at + 1 :]
    return rng.choice([flipped, flipped, content[:at], content[:at] + content[at + 9 :]])


@pytest.mark.parametrize("name", ["model.npz", "train.json"])
def test_damage_is_refused_or_harmless(run, name):
    X = np.random.default_rng(0).normal(size=(9, elmsign.load(run).inputs))
    expected, content = elmsign.load(run).decision_function(X), (run / name).read_bytes()
    rng, refused = random.Random(0), 0
    with capped(60, 500):
        for _ in range(300):
            (run / name).write_bytes(damaged(content, rng))
            try:
                np.testing.assert_array_equal(elmsign.load(run).decision_function(X), expected)
            except elmsign.DataError as error:
                assert str(run) in str(error)
                refused += 1
    assert refused > 150


def test_damaged_statistics_are_refused_or_harmless(run):
    def continued():
        folder = elmsign.train(run / "config.yaml", continue_from=run, out="s", overwrite=True)
        return (folder / "model.npz").read_bytes()

    expected, content = continued(), (run / "statistics.npz").read_bytes()
    rng, refused = random.Random(0), 0
    with capped(60, 500):
        for _ in range(40):
            (run / "statistics.npz").write_bytes(damaged(content, rng))
            try:
                assert continued() == expected
            except elmsign.DataError:
                refused += 1
    assert refused > 20


def test_another_runs_model_is_refused(cli, run):
    other = elmsign.train("demo", hidden=8, C=2)
    (other / "model.npz").replace(run / "model.npz")
    assert "not the model" in cli("eval", run, code=3).err


def test_a_pickle_is_never_loaded(cli, run):
    class Payload:
        def __reduce__(self):
            return Path.touch, (Path("unpickled"),)

    np.savez(run / "model.npz", format_version=1, kind=np.array(Payload(), object))
    assert "damaged" in cli("eval", run, code=3).err
    assert not Path("unpickled").exists()


def test_newer_formats_ask_for_an_upgrade(cli, run):
    np.savez(run / "model.npz", format_version=99)
    assert "Upgrade elmsign" in cli("eval", run, code=3).err
    (run / "train.json").write_text(json.dumps({"format_version": 99}))
    assert "Upgrade elmsign" in cli("eval", run, code=3).err
    (run / "checkpoint").mkdir()
    (run / "train.json").rename(run / "checkpoint/job.json")
    assert (
        "Upgrade elmsign" in cli("train", "--config", "demo", "--out", run, "--resume", code=3).err
    )
