import html
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from sign_folders import score_answers, write_folders
from tables import blobs, read_csv, sets, write_table

import elmsign
from elmsign.config.grid import load_grid
from elmsign.config.loading import load_config
from elmsign.features import BANKS
from elmsign.fit.rules import unread_keys
from elmsign.pages import images as report_images
from elmsign.pages.repeat import run_config
from elmsign.runs.folder import open_run
from elmsign.scoring import published
from elmsign.scoring.results import Result

FROZEN = Path(__file__).parents[1] / "frozen/1"
DEMO = ["train", "--config", "demo", "--set", "hidden=20"]
SWEEP = ["sweep", "--config", "demo", *sets(grid="{hidden: [10, 30]}", repeats=2), "--out"]


def text_of(called):
    return called.path.read_text(encoding="utf-8")


def embedded(called):
    """What the page's script gets about the first run."""
    return json.loads(re.search(r'application/json">(.*?)</script>', text_of(called))[1])


def listed(data):
    return [entry for cell in data["cells"].values() for entry in cell]


def misread_files(folder):
    rows = read_csv(folder / "predictions.csv")
    return sorted(row["file"] for row in rows if row["true"] != row["predicted"])


def test_the_page_goes_to_the_last_run_or_to_the_working_directory(cli):
    assert "No run has been trained" in cli("report", code=3).err
    cli(*DEMO, "--out", "runs/a")
    cli(*DEMO, "--set", "seed=1", "--out", "runs/b")
    called = cli("report")
    assert called.path == Path("runs/b/report.html") and "evaluated first" in called.err
    assert f"{cli('eval', '--json').json['accuracy']:.2%}" in text_of(called)
    assert "(synthetic data)" in text_of(called) and "Published" not in text_of(called)

    both = cli("report", "a", "b")
    assert both.path == Path("report.html")
    assert "McNemar" in text_of(both) and "Accuracy against fit time" in text_of(both)
    assert cli("report", "a", "--out", "new/page.html").path.is_file()
    assert cli("report", "a", "--out", "new").path == Path("new/report.html")
    assert ".html" in cli("report", "a", "--out", "runs/a/metrics.json", code=2).err
    cli(*DEMO, "--out", "runs/b", "--overwrite")
    assert not called.path.exists()


def test_runs_on_other_rows_are_shown_but_not_compared(cli):
    runs = [cli(*DEMO, *extra).path for extra in ([], sets(fold="1/3"))]
    text = text_of(cli("report", *runs))
    assert "not compared" in text and "McNemar" not in text
    assert text.count('class="matrix"') == 2


def test_results_on_other_pixels_are_not_compared(cli):
    root = write_folders(Path("signs"), ["go", "stop"], 2)
    for name in "abc":
        path = score_answers(cli, root, name, {}) / "metrics.json"
        pixels = {"pixel_fingerprint": "other"} if name == "c" else {}
        path.write_text(json.dumps(json.loads(path.read_bytes()) | pixels))
    assert "a, b; c." in text_of(cli("report", *"abc"))


def test_published_figures_stand_only_beside_the_whole_test_set(cli, tiny_data, monkeypatch):
    def page(**settings):
        return text_of(cli("report", cli("train", *sets(hidden=30, **settings)).path))

    assert "98.84%" not in page()
    monkeypatch.setattr(published, "TEST_ROWS", 129)
    assert {"91.94%", "98.84%"} <= set(re.findall(r"[\d.]+%", page()))
    assert "98.84%" not in page(fold="1/3")


@pytest.mark.parametrize("fold", ["none", "1/3"])
def test_a_hog_run_shows_images_once_they_are_downloaded(cli, tiny_data, fold):
    run = cli("train", *sets(hidden=30, fold=fold)).path
    entries = listed(embedded(cli("report")))
    assert sorted(name for name, _image in entries) == misread_files(run) != []

    without = cli("report", "--data-dir", "empty")
    assert "elmsign download gtsrb-images" in embedded(without)["note"]
    assert "elmsign download gtsrb-images" in without.err
    assert listed(embedded(without)) == [[name] for name, _image in entries]


@pytest.mark.parametrize("dataset", ["belgium", "mnist"])
@pytest.mark.parametrize("fold", ["none", "1/2"])
def test_other_built_in_sets_show_their_own_images(cli, tiny_data, dataset, fold):
    run = cli("train", *sets(dataset=dataset, features="hog1", hidden=1, C=1, fold=fold)).path
    entries = listed(embedded(cli("report")))
    assert entries and {name for name, _image in entries} <= set(misread_files(run))


def test_own_images_are_shown_while_they_are_unchanged(cli):
    root = write_folders(Path("signs"), ["go", "stop"], 10)
    # A class that looks just like another must be misread.
    shutil.copytree(root / "go", root / "twin")
    shutil.copytree(root, "more")
    run = cli("train", *sets(dataset="./signs", features="pixels", hidden=20, C=1)).path
    cli("eval", "--data", "./more", "--out", "elsewhere")
    for folder in (run, Path("elsewhere")):
        entries = listed(embedded(cli("report", folder)))
        assert sorted(name for name, _image in entries) == misread_files(folder) != []

    (root / "go/0.png").unlink()
    Path("more/go/0.png").unlink()
    for folder in (run, "elsewhere"):
        data = embedded(cli("report", folder))
        assert "Images are missing" in data["note"] and set(map(len, listed(data))) == {1}


def test_the_page_keeps_to_its_limits(cli, monkeypatch):
    monkeypatch.setattr("elmsign.pages.classes.MATRIX_CLASSES", 3)
    monkeypatch.setattr("elmsign.pages.page.PAGE_BYTES", 600)
    monkeypatch.setattr(report_images, "ROWS_A_CELL", 8)
    root = write_folders(Path("signs"), "abcde", 10)
    wrong = {f"e/{number}.png": "d" for number in range(10)} | {"b/0.png": "e"}
    called = cli("report", score_answers(cli, root, "out", wrong))
    data = embedded(called)
    assert list(data["names"].values()) == ["b", "d", "e"]
    assert "3 most confused of 5 classes" in text_of(called)
    assert {key: len(cell) for key, cell in data["cells"].items()} == {"4,3": 8, "1,4": 1}
    assert all(len(cell[0]) == 2 for cell in data["cells"].values())
    assert sum(len(image) for _, *images in listed(data) for image in images) <= 600
    assert "only named" in data["note"]


def test_a_sweep_is_shown_and_its_damage_is_named(cli):
    cli(*SWEEP, "whole")
    called, rows = cli("report", "whole"), read_csv(Path("whole/summary.csv"))
    assert called.path == Path("whole/report.html") and len(rows) == 2
    assert all(f"{100 * float(row['accuracy_mean']):.2f} ±" in text_of(called) for row in rows)
    assert text_of(called).count("data:image/png") == len(list(Path("whole").glob("*.png"))) > 0
    assert "(synthetic data)" in text_of(called)
    assert "is a sweep" in cli("compare", "whole", "whole", code=2).err

    for name in ("sweep.json", "fits/00001.json", "accuracy-synthetic.png"):
        path = Path("whole", name)
        content = path.read_bytes()
        path.write_bytes(content[:40])
        assert path.name in cli("report", "whole", code=3).err
        path.write_bytes(content)
    Path("whole/summary.md").unlink()
    assert "unfinished" in cli("report", "whole", code=3).err


def pasted(called):
    config = re.search(r'<pre class="config">(.*?)</pre>', text_of(called), re.DOTALL)[1]
    Path("pasted.yaml").write_text(html.unescape(config), encoding="utf-8")
    return "pasted.yaml"


@pytest.mark.parametrize("name", ["fields", "hog", "kernel", "online", "pixels", "raf"])
def test_a_page_gives_its_runs_config_without_what_does_not_apply(name, monkeypatch):
    monkeypatch.setitem(BANKS, "tiny", BANKS["quick"])
    folder = FROZEN / f"run-{name}"
    config = open_run(folder).config
    text = run_config(Result("run", folder, None, None, None, open_run(folder)).settings)
    Path("pasted.yaml").write_text(text, encoding="utf-8")
    assert set(load_config("pasted.yaml").differences(config)) <= set(unread_keys(config))
    assert ("hidden" in text) == (name not in ("fields", "kernel"))


def test_a_page_repeats_its_run_and_explains_its_data(cli, tiny_data):
    hog = cli("train", *sets(hidden=30, C="inf")).path
    fields = cli("train", "--config", "fast", *sets(augment=0, mirror=False)).path
    called = cli("report", hog)
    assert "elmsign train --config run.yaml" in text_of(called)
    assert "Stallkamp" in text_of(called) and "publishers' checksums" in text_of(called)
    assert load_config(pasted(called)) == open_run(hog).config
    settings = [run["settings"] for run in cli("compare", hog, fields, "--json").json["runs"]]
    assert [s["hidden"] for s in settings] == [30, None]
    text = text_of(cli("report", hog, fields))
    assert text.index('class="verdict"') < text.index("Side by side") and "Before" not in text


@pytest.mark.parametrize(
    "settings",
    [
        {"repeats": 2, "seed": 5},
        {"repeats": 1, "grid": [{"scale": "none", "method": "knn"}, {"hidden": 3}]},
        {"grid": {"seed": [7, 2], "fold": ["1/2", "2/2", "none"]}, "scale": "none"},
        {"grid": [{"hidden": [4, 6], "C": [1, 2]}, {"hidden": [8], "C": [3, "inf"]}]},
        {"grid": [{"method": ["elm", "gelm"]}, {"method": "weighted", "weighting": "golden"}]},
        {"grid": {"method": ["elm", "gelm"], "dataset": ["./a #b.csv", "synthetic"]}},
    ],
)
def test_a_sweeps_config_loads_to_the_same_cells(cli, settings, monkeypatch):
    monkeypatch.setattr("elmsign.sweeps.write_plots", lambda folder, panels: [[]] * len(panels))
    write_table("a #b.csv", *blobs())
    base = {"dataset": "./a #b.csv", "hidden": 5, "C": 1, "graph_weight": 3, "threads": 1}
    called = cli("report", elmsign.sweep(base | settings))
    found, wanted = load_grid(pasted(called), {"threads": 1}), load_grid(base | settings)
    assert Counter(c.config for c in found.cells) == Counter(c.config for c in wanted.cells)
