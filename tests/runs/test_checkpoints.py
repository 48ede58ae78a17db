from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import blobs, record, sets, write_table

from elmsign.features import BANKS, feature_width
from elmsign.fit import feed
from elmsign.runs import checkpoints


@pytest.fixture
def interrupt(cli, monkeypatch):
    """Run a command that saves after every small chunk, and press Ctrl-C after some saves."""
    monkeypatch.setattr(feed, "CHUNK_ROWS", 400)

    def run(command, saves):
        left = [saves]

        def save(self, member, arrays):
            self.save(member, arrays())
            left[0] -= 1
            if not left[0]:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(checkpoints.Checkpoints, "save_if_due", save)
            assert cli(*command, code=130).out == ""

    return run


@pytest.mark.parametrize("saves", [1, 8, 9, 10])
@pytest.mark.parametrize(
    "more",
    [{}, {"precision": "int8"}, {"device": "torch-cpu"}, {"method": "ielm-projected"}],
    ids=str,
)
def test_a_resumed_fit_is_identical(cli, interrupt, saves, more):
    command = ["train", "--config", "demo", *sets(hidden=50, **more)]
    interrupt([*command, "--out", "r"], saves)
    assert "unfinished" in cli("eval", "r", code=3).err
    resumed, whole = (
        record(cli(*command, "--out", "r", "--resume").path),
        record(cli(*command).path),
    )
    assert 400 * (saves - 2) < resumed["resumed_rows"] <= 400 * saves
    assert resumed["model_fingerprint"] == whole["model_fingerprint"]
    assert not Path("r/checkpoint").exists()


def test_finished_members_are_not_fitted_again(cli, interrupt, tiny_data, monkeypatch):
    bank = min(BANKS, key=lambda name: feature_width("fields", name))
    images = sets(dataset="gtsrb-images", banks=f"[{bank}, {bank}]", augment=84, C=1)
    command = ["train", *images, *sets(solver="primal")]
    monkeypatch.setattr(feed, "FEW_ROWS", 0)
    interrupt(command, 4)
    (folder,) = Path("runs").iterdir()
    assert cli(*command, "--resume").path == folder
    assert record(folder)["resumed_rows"] == 1000
    assert record(folder)["model_fingerprint"] == record(cli(*command).path)["model_fingerprint"]


def test_a_changed_config_or_changed_data_is_refused(cli, interrupt):
    table = write_table("t.csv", *blobs(1500))
    command = ["train", *sets(dataset=table, hidden=20, C=1), "--out", "r"]
    interrupt(command, 1)
    assert "seed changed" in cli(*command, *sets(seed=1), "--resume", code=2).err
    write_table(table, *blobs(1500, seed=1))
    assert "data has changed" in cli(*command, "--resume", code=3).err
    write_table(table, *blobs(1500))
    assert record(cli(*command, *sets(threads=1), "--resume").path)["resumed_rows"] == 400


def test_resume_without_a_checkpoint_and_after_the_end(cli, interrupt):
    command = ["train", "--config", "demo", *sets(hidden=20), "--out", "r"]
    interrupt(command, 2)
    Path("r/checkpoint/0.npz").write_bytes(b"PK")
    assert "without --resume" in cli(*command, "--resume", code=3).err
    Path("r/checkpoint/0.npz").unlink()
    first = record(cli(*command, "--resume").path)
    assert first["resumed_rows"] == 0
    assert record(cli(*command, "--resume").path) == first
    cli(*command, *sets(seed=1), "--resume", code=2)


def test_a_slow_disk_lengthens_the_interval(monkeypatch):
    now, saved = [0.0], []
    monkeypatch.setattr(checkpoints.time, "monotonic", lambda: now[0])

    def slow_save(member, arrays):
        saved.append(now[0])
        now[0] += 3

    saver = checkpoints.Checkpoints(Path())
    monkeypatch.setattr(saver, "save", slow_save)
    while now[0] < 2000:
        now[0] += 1
        saver.save_if_due(0, dict)
    assert saved[0] <= 30
    assert 0.03 < 3 * len(saved) / now[0] < 0.05


def test_integer_sums_are_not_resumed_on_another_device(cli, interrupt, tiny_data):
    command = [
        "train",
        "--config",
        "demo",
        *sets(dataset="gtsrb-hog", hidden=20, precision="auto"),
        "--out",
        "r",
    ]
    interrupt(command, 2)
    assert "starts over" in cli(*command, *sets(device="torch-cpu"), "--resume").err
    assert record("r")["resumed_rows"] == 0


def test_a_replaced_earlier_run_is_refused(cli, interrupt):
    first = ["train", "--config", "demo", *sets(hidden=20, keep_statistics=True), "--out", "a"]
    cli(*first)
    command = ["train", "--config", "demo", *sets(hidden=20), "--continue-from", "a", "--out", "r"]
    interrupt(command, 2)
    cli(*first, *sets(seed=1), "--overwrite")
    assert "has changed" in cli(*command, "--resume", code=3).err


@pytest.mark.parametrize("counter", [False, True])
def test_an_older_checkpoint_is_not_mixed_with_other_columns(cli, interrupt, counter):
    table = pd.read_csv(write_table("t.csv", *blobs(1500)))
    (table.assign(No=range(1500)) if counter else table).to_csv("t.csv", index=False)
    command = ["train", *sets(dataset="t.csv", hidden=20, C=1), "--out", "r"]
    interrupt(command, 1)
    saved = dict(np.load("r/checkpoint/0.npz"))
    np.savez("r/checkpoint/0.npz", **{k: v for k, v in saved.items() if k != "tried"})
    assert ("starts over" in cli(*command, "--resume").err) == counter
    assert record("r")["resumed_rows"] == (0 if counter else 400)
