"""No gate passes by a slip, and no result replaces a user's file."""

from pathlib import Path

import pytest
from tables import blobs, sets, write_table

DEMO = ["train", "--config", "demo", "--set", "hidden=60"]


@pytest.mark.parametrize(
    ("slip", "code"),
    [(sets(hiden=3), 2), (["--no-such-flag"], 2), (sets(dataset="absent.csv"), 3)],
)
def test_after_a_failed_train_there_is_no_default_run(cli, slip, code):
    good = cli(*DEMO).path
    cli("train", "--help")
    cli("eval")
    cli(*DEMO, *slip, code=code)
    assert str(good) in cli("eval", "--min-accuracy", "1%", code=3).err
    cli("eval", good)
    cli(*DEMO)
    cli("eval")


@pytest.mark.parametrize("order", [1, -1])
def test_of_a_gate_given_twice_the_stricter_holds(cli, order):
    first = cli(*DEMO).path
    cli("eval", *[f"--min-accuracy={a}" for a in ("100%", "1%")[::order]], code=1)
    cli("eval", *[f"--min-accuracy={a}" for a in ("91", "1%")[::order]], code=2)
    cli(*DEMO, *sets(hidden=5))
    drops = [f"--max-drop={d}" for d in ("0.1%", "100%")[::order]]
    cli("eval", "--baseline", first, *drops, code=1)
    assert "twice" in cli("eval", "--baseline", first, "--baseline", "other", code=2).err


def test_a_lost_class_fails_max_class_drop(cli):
    labels = ["rare"] + ["a", "b"] * 200
    write_table("t.csv", blobs(401)[0], labels)
    for name, said in ("before", labels), ("after", ["a", *labels[1:]]):
        lines = (f"{k},{label}\n" for k, label in enumerate(said, 1))
        Path(f"{name}.csv").write_text("file,predicted\n" + "".join(lines))
    command = ["eval", "--dataset", "t.csv", "--predictions"]
    cli(*command, "before.csv", "--out", "before")
    command += ["after.csv", "--out", "after", "--baseline", "before", "--max-drop", "0.5%"]
    cli(*command)
    assert "class rare is 100.000%" in cli(*command, "--max-class-drop", "20%", code=1).err
    assert "--baseline" in cli("eval", "--max-class-drop", "20%", code=2).err


@pytest.mark.parametrize("name", ["confusion_matrix.csv", "per_class_accuracy.csv"])
@pytest.mark.parametrize("beside_ours", [False, True])
def test_out_never_replaces_a_users_file(cli, name, beside_ours):
    cli(*DEMO)
    cli("eval", "--out", "mine") if beside_ours else Path("mine").mkdir()
    Path("mine", name).write_text("a,b\n1,2\n")
    assert name in cli("eval", "--out", "mine", code=2).err
    assert Path("mine", name).read_text() == "a,b\n1,2\n"


def test_check_refuses_bad_gates_without_a_run(cli):
    cli("eval", "--check", "demo", "--min-accuracy", "50%")
    for gates in ["--min-accuracy", "91"], ["--baseline", "absent.json"], ["--max-rmse", "1"], []:
        cli("eval", "--check", "demo", *gates, code=2)
