import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from drawn_scenes import CLASSES, draw_scene, few_nodes, write_yolo
from PIL import Image

import elmsign
from elmsign.datasets.scenes import open_scenes
from elmsign.detection.boxes import edges, jaccard
from elmsign.detection.examples import side_by_side

HEADER = "file,x1,y1,x2,y2,class_id,name,probability"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector")
    scenes = write_yolo(folder / "scenes", map(draw_scene, range(20)))
    with few_nodes(), pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return elmsign.train("detector", dataset=scenes, out=folder / "run")


@pytest.fixture
def run(trained):
    return shutil.copytree(trained, "run")


def save(name, seed=100, signs=3):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    Image.fromarray((scene := draw_scene(seed, signs)).read()).save(name)
    return scene


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_detect_prints_the_boxes_as_csv_as_json_and_in_python(cli, run):
    scene = save("a.png")
    text, listed = (cli("detect", "a.png", "--run", run, *flags) for flags in ([], ["--json"]))
    assert text.out.startswith(HEADER + ",known\n") and "'=disc" in text.out
    found = sorted(listed.json, key=lambda row: row["x1"])
    assert [row["name"] for row in found] == [CLASSES.names[c] for c in scene.labels]
    corners = np.array([list(row.values())[1:5] for row in found])
    assert jaccard(edges(corners), edges(scene.boxes)).diagonal().min() > 0.7
    assert elmsign.detect(run, "a.png") == listed.json
    assert elmsign.detect(run, [scene.read()]) == [row | {"file": 0} for row in listed.json]
    with pytest.raises(elmsign.UsageError, match="uint8"):
        elmsign.detect(run, scene.read() / 255)


def test_a_scene_without_signs_gives_no_rows(cli, run):
    save("empty.png", signs=0)
    assert cli("detect", "empty.png", "--run", run).out == HEADER + ",known\n"
    assert rows(cli("detect", "empty.png", "--run", run, "--min-probability", "0").out)


def test_corners_are_those_of_the_upright_picture(cli, run):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(save("a.png").read())).save("turned.png", exif=exif)
    plain, turned = (elmsign.detect(run, name) for name in ("a.png", "turned.png"))
    assert [row | {"file": "a.png"} for row in turned] == plain != []


def test_a_damaged_picture_is_named_and_the_others_are_drawn(cli, run):
    for name in ("in/x/a.png", "in/y/a.png", "in/y/a.jpg"):
        save(name)
    Path("in/x/0.png").write_bytes(Path("in/x/a.png").read_bytes()[:500])
    result = cli("detect", "in", "--run", run, "--draw", "out", code=3)
    assert "0.png is damaged" in result.err and len(rows(result.out)) == 9
    copies = sorted(Path("out").rglob("*.jpg"))
    assert len(copies) == 3
    changed = abs(np.asarray(Image.open(copies[0]), int) - draw_scene(100).read()).max(2) > 80
    assert 0.01 < changed.mean() < 0.3


def test_drawing_never_replaces_a_picture(cli, run):
    save("in/a.jpg")
    before = Path("in/a.jpg").read_bytes()
    assert "another folder" in cli("detect", "in", "--run", run, "--draw", "in", code=2).err
    assert Path("in/a.jpg").read_bytes() == before


def test_each_kind_of_run_names_its_command(cli, run):
    save("a.png")
    other = elmsign.train(dataset="synthetic", hidden=10, out="other")
    assert "elmsign predict" in cli("detect", "a.png", "--run", other, code=2).err
    assert "elmsign detect" in cli("predict", "a.png", "--run", run, code=2).err
    assert "cannot name" in cli("detect", "a.png", "--run", run, "--classifier", other, code=2).err
    assert "--min-map" in cli("eval", run, "--min-accuracy", "0.5", code=2).err
    assert "no detectors" in cli("sweep", "--config", "detector", "--set", "repeats=2", code=2).err


def test_eval_scores_a_run_and_its_printed_boxes_alike(cli, run, trained):
    own = cli("eval", run, "--json", "--min-map", "0.9").json
    assert own["test_scenes"] == 4 and own["seen_rows"] == 0 and own["named_right"] == 1
    assert list(own["average_precision"]) == list(CLASSES.names)
    printed = cli("detect", trained.parent / "scenes", "--run", run, "--min-probability", "0.0001")
    Path("boxes.csv").write_text(printed.out)
    other = cli("eval", run, "--predictions", "boxes.csv", "--out", "out", "--json").json
    for key in ("average_precision", "recall", "false_alarms", "test_fingerprint"):
        assert other[key] == own[key]
    assert Path("out/predictions.csv").read_text() == Path("run/predictions.csv").read_text()


def test_training_scenes_pass_no_gate(cli, run, trained):
    arguments = "eval", run, "--data", trained.parent / "scenes"
    assert "48 of the 60" in cli(*arguments, "--min-map", "0.5", code=2).err
    assert "includes training scenes" in cli(*arguments).out


def test_eval_names_the_classes_without_a_partner_and_notices_a_new_run(cli, run, monkeypatch):
    write_yolo("other", [draw_scene(100)])
    Path("other/classes.txt").write_text("RING\nKreis\nDreieck")
    result = cli("eval", run, "--data", "other", "--json")
    assert "cannot name these classes of other: 'Kreis', 'Dreieck'" in result.err
    assert (result.json["recall"], result.json["recall_any_class"]) == (pytest.approx(1 / 3), 1)

    def trained_anew(*arguments):
        record = json.loads(Path("run/train.json").read_bytes())
        Path("run/train.json").write_text(json.dumps(record | {"model_fingerprint": "new"}))
        return side_by_side(*arguments)

    monkeypatch.setattr("elmsign.scoring.detection.side_by_side", trained_anew)
    assert "trained anew" in cli("eval", run, "--data", "other", code=3).err


def true_rows(data_dir):
    return [
        f"data/{scene.name},{','.join(map(str, box))},{label},,0.9"
        for scene in open_scenes("gtsdb", data_dir).test
        for box, label in zip(scene.boxes, scene.labels, strict=True)
    ]


def score(cli, lines, *flags, code=0):
    Path("boxes.csv").write_text("\n".join([HEADER, *lines]))
    given = "--predictions", "boxes.csv", "--dataset", "gtsdb", "--out", "out"
    return cli("eval", *given, *flags, code=code)


def test_another_detectors_misses_and_false_alarms_reach_the_gate_and_the_report(cli, tiny_data):
    lines = true_rows(tiny_data)
    assert score(cli, lines, "--json", "--min-map", "100%").json["map"] == 1
    assert score(cli, [], "--json").json["map"] == 0
    kept = [line for line in lines if not line.endswith(",18,,0.9")]
    alarm = lines[0].split(",")[0] + ",0,70,20,90,1,,0.7"
    m = score(cli, [*kept, alarm], "--json", "--min-map", "0.7", code=1).json
    assert m["average_precision"] == {"prohibitory": 1, "danger": 0, "mandatory": 1, "other": 1}
    assert (m["map"], m["recall"], m["false_alarms"]) == (pytest.approx(2 / 3), 0.75, 1)
    page = cli("report", "out").path.read_text(encoding="utf-8")
    assert f"Misses: {len(lines) - len(kept)}" in page and "False alarms: 1" in page
    assert page.count("data:image/webp") == len(lines) - len(kept) + 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("nowhere.ppm,1,1,9,9,1,,0.5", "is not there"),
        ("00001.ppm,9,9,1,1,1,,0.5", "first and last pixels"),
        ("00001.ppm,0.1,0.1,0.2,0.2,1,,0.5", "first and last pixels"),
        ('00001.ppm,"1,082",450,"1,145",508,1,,0.5', "thousands separators"),
        ("00001.ppm,1,1,9,9,43,,0.5", "no class '43'"),
        ("00001.ppm,1,1,9,9,1,,nan", "not a usable number"),
    ],
)
def test_a_bad_row_of_predictions_is_named(cli, tiny_data, line, cause):
    message = score(cli, [line], code=3).err
    assert "boxes.csv, row 2" in message and cause in message


def test_a_gtsrb_model_names_the_boxes_and_the_result_says_that_the_sets_overlap(cli, tiny_data):
    with few_nodes():
        run = cli("train", "--config", "detector").path
    namer = elmsign.train(dataset="gtsrb-images", features="pixels", hidden=20)
    own = cli("eval", run, "--json").json
    assert own["map"] > 0.9 and own["note"] == ""
    named = cli("eval", run, "--classifier", namer, "--json").json
    assert "the sets overlap" in named["note"] and named["named_right"] < own["named_right"]
    assert json.loads((run / "metrics.json").read_text()) == own


@pytest.mark.parametrize("line", ["000.png;200;100;256;140;0", "absent.png;1;1;30;30;0"])
def test_a_bad_label_stops_training_with_its_file_and_line(cli, line):
    save("own/000.png")
    Path("own/gt.txt").write_text(f"000.png;1;1;30;30;0\n{line}\n")
    message = cli("train", "--config", "detector", "--set", "dataset=own", code=3).err
    assert "gt.txt" in message and " 2" in message and not Path("runs").exists()


def test_keys_of_other_tasks_are_refused(cli, tiny_data):
    assert "`hidden`" in cli("train", "--config", "detector", "--set", "hidden=9", code=2).err
    assert cli("inspect", "gtsdb", "--json").json["train_scenes"] == 12


def test_a_damaged_run_is_named_and_can_be_replaced(cli, run, trained):
    save("a.png")
    page = cli("report", run).path.read_text(encoding="utf-8")
    assert "&lt;b&gt;triangle" in page and "<b>triangle" not in page
    Path("run/model.npz").write_bytes(Path("run/rows.npz").read_bytes())
    assert "model.npz is damaged" in cli("detect", "a.png", "--run", run, code=3).err
    with few_nodes():
        cli("train", "--config", "run/config.yaml", "--out", run, "--overwrite")
    assert elmsign.detect(run, "a.png") == elmsign.detect(trained, "a.png")
    assert not Path("run/misses.csv").exists()
