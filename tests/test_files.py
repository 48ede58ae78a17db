from pathlib import Path

import pytest
from tables import read_csv

from elmsign import DataError
from elmsign.files import replacing, write_csv


def test_text_stays_one_cell_and_never_a_formula():
    names = ["=1+1", "@x", "a\r=1+1", "a\nb", 'a,"b"', "Straße"]
    write_csv(Path("t.csv"), [["name", "score"], *([name, -1.5] for name in names)])
    assert [row["name"] for row in read_csv("t.csv")] == ["'=1+1", "'@x", *names[2:]]
    assert {row["score"] for row in read_csv("t.csv")} == {"-1.5"}


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else():
    (path := Path("t.txt")).write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("ne")
        raise KeyboardInterrupt
    assert (list(Path().iterdir()), path.read_text()) == ([path], "old")


def test_a_file_that_a_spreadsheet_holds_open_is_named(monkeypatch):
    def refuse(scratch, target):
        raise PermissionError(13, "Access is denied", str(scratch), 5, str(target))

    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(DataError, match=r"^t\.csv cannot be replaced.*Excel"):
        write_csv(Path("t.csv"), [["a"]])
    assert not list(Path().iterdir())


def test_a_file_that_is_open_for_a_moment_is_waited_for(monkeypatch):
    def refuse_once(scratch, target):
        monkeypatch.setattr(Path, "replace", replace)
        raise PermissionError(13, "Access is denied")

    replace = Path.replace
    monkeypatch.setattr("elmsign.files._PAUSES", (0,))
    monkeypatch.setattr(Path, "replace", refuse_once)
    write_csv(Path("t.csv"), [["a"]])
    assert Path("t.csv").read_text() == "a\n"


def test_an_open_note_of_the_last_run_does_not_stop_a_train(cli):
    cli("train", "--config", "demo", "--set", "hidden=20")
    with Path(".elmsign-last-run").open():
        cli("train", "--config", "demo", "--set", "hidden=20")
