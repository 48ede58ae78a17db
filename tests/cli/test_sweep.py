import json
import shutil
from pathlib import Path

import pytest
from tables import blobs, read_csv, write_table

from elmsign.fit import fit_each
from elmsign.runs import folder as runs
from elmsign.sweeps import fits as sweep_fits

BASE = "dataset: synthetic\nsubset: 0.1\nhidden: 20\nC: 10\n"
GRID = BASE + "repeats: 2\ngrid: {method: [elm, raf]}"


@pytest.fixture
def sweep(cli):
    def call(text, *arguments, code=0):
        Path("grid.yaml").write_text(text)
        return cli("sweep", "--config", "grid.yaml", *arguments, code=code)

    return call


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    """They take most of a small sweep's time, and have tests of their own."""
    monkeypatch.setattr("elmsign.sweeps.write_plots", lambda _, ps: [[] for _ in ps])


@pytest.fixture
def passes(monkeypatch):
    """The methods of each pass over the data."""
    seen = []

    def counted(rows, plans, observer):
        seen.append([plan.settings.method for plan in plans])
        return fit_each(rows, plans, observer)

    monkeypatch.setattr(sweep_fits, "fit_each", counted)
    return seen


@pytest.mark.parametrize(
    ("settings", "methods"),
    [
        ("dataset: synthetic\nsubset: 0.2\nhidden: input", "elm, gelm, ielm, weighted, kernel"),
        ("dataset: gtsrb-images\nfeatures: hog1\nhidden: 30\nviews: 3", "elm, mcvelm"),
    ],
)
def test_each_cell_gives_what_train_and_eval_give(cli, sweep, tiny_data, settings, methods):
    settings += "\nprecision: float64\nthreads: 1\nseed: 3"
    rows = read_csv(sweep(f"{settings}\ngrid: {{method: [{methods}]}}").path / "results.csv")
    assert [row["method"] for row in rows] == methods.split(", ")
    Path("one.yaml").write_text(settings)
    for row in rows:
        run = cli("train", "--config", "one.yaml", "--set", f"method={row['method']}").path
        record, metrics = json.loads((run / "train.json").read_text()), cli("eval", "--json").json
        assert (float(row["C"]), int(row["train_rows"])) == (record["C"], record["train_rows"])
        for name in ("accuracy", "balanced_accuracy"):
            assert float(row[name]) == metrics[name]


def test_penalties_share_a_pass_and_ignored_keys_cost_no_fit(sweep, passes):
    grid = "precision: float64\ngrid: {method: [elm, gelm, raf], graph_weight: [1, 9], C: [auto]}"
    rows = read_csv(sweep(BASE + grid).path / "results.csv")
    assert passes == [["elm", "gelm", "gelm"], ["raf"]]
    assert [row["pass_fits"] for row in rows] == list("333311")
    assert [row["chosen_graph_weight"] for row in rows] == ["", "", "1", "9", "", ""]
    assert all(row["C"] == "auto" and float(row["chosen_C"]) > 0 for row in rows)


@pytest.mark.parametrize("preset", ["faces", "faces-tuned", "gtsrb-methods", "gtsrb-scaling"])
def test_the_presets_run(cli, tiny_data, preset):
    small = {"faces-tuned": "per_class=4", "gtsrb-scaling": "hidden=500"}.get(preset, "seed=0")
    slow = ["--set", "method=weighted"] * (preset == "gtsrb-methods")
    called = cli("sweep", "--config", preset, "--set", "repeats=1", "--set", small, *slow)
    rows = read_csv(called.path / "results.csv")
    assert len(rows) == {"faces": 80, "faces-tuned": 15, "gtsrb-methods": 2}.get(preset, 4)
    assert {row["origin"] for row in rows} == {"unofficial"}
    assert "(unofficial data" in (called.path / "summary.md").read_text(encoding="utf-8")


def test_the_baselines_preset_shows_the_published_figures(cli, tiny_data):
    small = ["--set", "hidden=30", "--set", "features=hog1"]
    folder = cli("sweep", "--config", "gtsrb-baselines", *small).path
    summary = (folder / "summary.md").read_text(encoding="utf-8")
    assert all(text in summary for text in ("| ELM |", "| LDA |", "2012) | 95.68% |"))


def test_results_that_a_spreadsheet_holds_open_for_a_while_do_not_end_it(sweep, monkeypatch):
    def refuse(scratch, target, replace=Path.replace):
        if target.name == "results.csv" and len(list(target.parent.glob("fits/*"))) < 4:
            raise PermissionError(13, "Access is denied")
        return replace(scratch, target)

    monkeypatch.setattr(Path, "replace", refuse)
    assert len(read_csv(sweep(GRID).path / "results.csv")) == 4


def test_the_same_command_does_only_what_is_missing(sweep, passes, monkeypatch):
    whole = read_csv(sweep(GRID, "--out", "whole").path / "results.csv")
    passes.clear()
    with monkeypatch.context() as patch:
        fit = sweep_fits.fit_each

        def stop_at_the_fourth(*arguments):
            if len(passes) == 3:
                raise KeyboardInterrupt
            return fit(*arguments)

        patch.setattr(sweep_fits, "fit_each", stop_at_the_fourth)
        assert "3 of 4 cells are kept" in sweep(GRID, code=130).err
    (folder,) = Path("runs").iterdir()
    before = read_csv(folder / "results.csv")
    assert sweep(GRID, "--set", "threads=1", "--set", "memory=2GiB").path == folder
    after = read_csv(folder / "results.csv")
    assert len(passes) == 4 and after[:3] == before
    assert [row["accuracy"] for row in after] == [row["accuracy"] for row in whole]
    sweep(GRID)
    assert len(passes) == 4
    assert sweep(GRID, "--set", "C=1").path != folder


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("C=1", "`C` is 10 there and 1 here"),
        ("repeats=3", "`repeats`, are 0, 1 there and 0, 1, 2 here"),
        ("method=elm", "`method` is elm, raf there and elm here"),
    ],
)
def test_another_config_in_the_same_folder_is_refused(sweep, setting, cause):
    results = sweep(GRID, "--out", "out").path / "results.csv"
    before = results.read_bytes()
    assert cause in sweep(GRID, "--out", "out", "--set", setting, code=2).err
    assert results.read_bytes() == before


def test_changed_data_is_refused(sweep):
    text = "dataset: rows.csv\nhidden: 10\nrepeats: 2"
    write_table("rows.csv", *blobs())
    sweep(text, "--out", "out")
    write_table("rows.csv", *blobs(seed=1))
    assert "rows.csv has changed" in sweep(text, "--out", "out", code=2).err


def test_folders_that_are_foreign_busy_newer_or_damaged(sweep):
    Path("out").mkdir()
    Path("out/results.csv").write_text("mine")
    assert "holds other files" in sweep(GRID, "--out", "out", code=2).err
    assert [p.name for p in Path("out").iterdir()] == ["results.csv"]
    shutil.rmtree("out")
    with runs.locked(Path("out")):
        assert "in use" in sweep(GRID, "--out", "out", code=2).err
    sweep(GRID, "--out", "out")
    fit = Path("out/fits/00001.json")
    for damage in (
        "{",
        '{"format_version": 1, "outcome": {}}',
        fit.read_text().replace("1000", "9"),
    ):
        fit.write_text(damage)
        assert "00001.json is damaged" in sweep(GRID, "--out", "out", code=3).err
    Path("out/sweep.json").write_text('{"format_version": 99}')
    assert "Upgrade" in sweep(GRID, "--out", "out", code=3).err


def test_a_failed_cell_is_recorded_and_tried_again(sweep, passes):
    text = "dataset: synthetic\nper_class: 1\nmethod: mcvelm\nC: 1\nhidden: 50\nrepeats: 2\n"
    called = sweep(text + "grid: {ridge: [0, 1]}", code=3)
    assert "2 of 4 cells failed" in called.err and "ridge=0, seed=0" in called.err
    rows = read_csv(called.path / "results.csv")
    assert ["`ridge`" in row["error"] for row in rows] == [True, True, False, False]
    assert [bool(row["accuracy"]) for row in rows] == [False, False, True, True]
    summary = read_csv(called.path / "summary.csv")
    assert [(row["repeats"], row["failed"]) for row in summary] == [("0", "2"), ("2", "0")]
    assert "## Failed cells" in (called.path / "summary.md").read_text(encoding="utf-8")
    sweep(text + "grid: {ridge: [0, 1]}", code=3)
    assert list(map(len, passes)) == [2, 2, 1, 1]


@pytest.mark.parametrize(
    ("grid", "code", "cause"),
    [
        ("{per_class: [2, 360]}", 2, "per_class=360: `per_class: 360` leaves class"),
        ("{method: [elm, ielm]}", 2, "method=ielm: `method: ielm` needs as many"),
        ("{method: [elm, kernel], subset: [all], memory: [200MiB]}", 3, "The kernel matrix"),
        ("{dataset: [synthetic, yale]}", 3, "has not been downloaded"),
        ("{}", 2, "`grid` is empty"),
    ],
)
def test_every_cell_is_checked_before_the_first_fit(sweep, passes, grid, code, cause):
    assert cause in sweep(f"{BASE}grid: {grid}", code=code).err
    assert not passes and not Path("runs").exists()


def test_a_sweep_over_folds_never_reads_the_test_rows(sweep, tiny_data):
    shutil.copytree(tiny_data / "prepared" / "gtsrb-hog", "data/prepared/gtsrb-hog")
    Path("data/prepared/gtsrb-hog/hog1-test.rows").write_bytes(b"")
    text = "hidden: 20\nC: 1\nrepeats: 2\ngrid: {fold: [1/2, 2/2]}"
    folder = sweep(text, "--data-dir", "data").path
    folds = [float(row["accuracy"]) for row in read_csv(folder / "results.csv")]
    (row,) = read_csv(folder / "summary.csv")
    assert (row["fold"], row["repeats"], len(folds)) == ("all 2", "2", 4)
    assert float(row["accuracy_mean"]) == pytest.approx(sum(folds) / 4)
    assert "scored on held-out rows" in (folder / "summary.md").read_text(encoding="utf-8")
    sweep(text, "--data-dir", "data", "--set", "fold=none", code=3)
