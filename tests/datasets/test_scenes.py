import json

import numpy as np
import pytest
from PIL import Image

from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.scenes import open_scenes
from elmsign.errors import DataError

PIXELS = np.random.default_rng(0).integers(0, 256, (50, 800, 3), np.uint8)
GT = "a.png;80;10;239;29;1\na.png;0;0;799;49;0\n"
YOLO = "1 0.2 0.4 0.2 0.4\n0 0.5 0.5 1.001 1\n"
POSE = "1 0.2 0.4 0.2 0.4 0.2 0.3 {0} 0.2 0.5 {0}\n0 0.5 0.5 1 1 0.1 0.1 {0} 0.9 0.9 {0}\n"


def voc(*things, file="a.png", size=(800, 50)):
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = (
        f"<object><name>{n}</name><bndbox>{box.format(*b)}</bndbox></object>" for n, *b in things
    )
    stated = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return f"<annotation><filename>{file}</filename>{stated}{''.join(objects)}</annotation>"


def coco(*things, file="a.png", names=("0", "1")):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": file, "width": 800, "height": 50}],
            "annotations": [
                {"id": 1, "image_id": 7, "category_id": c, "bbox": b} for c, *b in things
            ],
            "categories": [{"id": k, "name": name} for k, name in enumerate(names)],
        }
    )


def names(scenes):
    return [[scene.name for scene in part] for part in (scenes.train, scenes.test)]


def opened(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.fromarray(PIXELS).save(root / name, compress_level=0)
        else:
            (root / name).write_bytes(content.encode())
    return open_scenes(str(root), root)


@pytest.mark.parametrize(
    "labels",
    [
        {"gt.txt": GT + GT},
        {"gt.txt": "\ufefffile,x1,y1,x2,y2,class\r\n" + GT.replace(";", ",").replace("png", "ppm")},
        {"gt.txt": GT.replace(";", " ")},
        {"a.txt": YOLO, "b.txt": "", "README.txt": "1 picture"},
        {"labels/a.txt": YOLO.replace("\n", "\r\n\r\n").replace(".", ",")},
        {"a.txt": "1 0.1 0.2 0.3 0.2 0.3 0.6\n0 0.5 0.5 1 1"},
        {"a.txt": "1 0.2 0.4 0.2 0.4\n0 0.5 0.5 1.01 1.01\n0 0.3 0.3 0 0"},
        {"a.txt": POSE.format(2)},
        {"a.txt": POSE.format(""), "data.yaml": "kpt_shape: [2, 2]\nnames: [0, 1]"},
        {"annotations/a.xml": voc((1, 81, 11, 240, 30), (0, 0, 0.6, 801, 50)), "x.xml": "<x/>"},
        {"voc/7.xml": voc((1, 81, 11, 240, 30), (0, 1, 1, 800, 50), file="C:\\a.jpg", size=(0, 0))},
        {"any.json": coco((1, 80, 10, 160, 20), (0, 0, 0, 800.3, 50)), "other.json": "[]"},
    ],
)
def test_every_labelling_gives_the_same_scenes(tmp_path, labels):
    scenes = opened(tmp_path, {"a.png": None, "b.png": None, **labels})
    a, b = scenes.train
    assert (a.boxes.tolist(), a.labels.tolist()) == ([[80, 10, 239, 29], [0, 0, 799, 49]], [1, 0])
    assert (b.name, b.boxes.shape, scenes.test, scenes.origin) == ("b.png", (0, 4), (), "own")
    assert scenes.classes.names == ("0", "1")
    assert np.array_equal(a.read(), PIXELS)


@pytest.mark.parametrize("layout", ["{kind}/{part}", "{part}/{kind}"])
def test_yolo_folders_have_a_split_and_names(tmp_path, layout):
    files = {"data.yaml": "names: [stop, no]\n"}
    for part in ("train", "val"):
        files[layout.format(kind="images", part=part) + "/a.png"] = None
        files[layout.format(kind="labels", part=part) + "/a.txt"] = YOLO
    scenes = opened(tmp_path, files)
    assert scenes.classes.names == ("stop", "no")
    assert ["val" in scene.name for scene in scenes.train + scenes.test] == [False, True]
    moved = opened(tmp_path, {list(files)[-1]: YOLO.replace("0.2", "0.3")})
    assert moved.checksums != scenes.checksums


@pytest.mark.parametrize(
    ("layout", "lists"),
    [
        ("path: /content/signs\ntrain: images/day\nval: [images/night]", {}),
        (
            "train: ../images/day\nval: images/day\ntest: night.txt",
            {"night.txt": "./images/night/a.png"},
        ),
        ("train: images\nval: images/night\ntest: gone/test", {}),
    ],
)
def test_data_yaml_gives_the_split_and_wins_over_a_stale_list(tmp_path, layout, lists):
    files = {"data.yaml": f"{layout}\nnames: [stop, no]", "classes.txt": "old\nstale"} | lists
    for part in ("day", "night"):
        files |= {f"images/{part}/a.png": None, f"labels/{part}/a.txt": YOLO}
    scenes = opened(tmp_path, files)
    assert names(scenes) == [["images/day/a.png"], ["images/night/a.png"]]
    assert scenes.classes.names == ("stop", "no")


@pytest.mark.parametrize(
    "labels",
    [
        {
            f"annotations/instances_{part}2017.json": coco(
                (1, 1, 1, 9, 9), file=f"{k}.png", names="xy"
            )
            for k, part in enumerate(["train", "val"])
        },
        {f"Annotations/{k}.xml": voc(("y", 1, 1, 9, 9)) for k in "01"}
        | {"ImageSets/Main/train.txt": "0\n", "ImageSets/Main/val.txt": "1\n"},
    ],
)
def test_coco_and_voc_have_their_own_ways_to_split(tmp_path, labels):
    scenes = opened(tmp_path, {"JPEGImages/0.png": None, "JPEGImages/1.png": None} | labels)
    assert names(scenes) == [["JPEGImages/0.png"], ["JPEGImages/1.png"]]
    assert scenes.classes.names == ("y",)


def test_darknets_folders_and_any_list_of_names_are_read(tmp_path):
    files = {"JPEGImages/a.png": None, "labels/a.txt": YOLO, "cfg/signs.names": "stop\nno"}
    assert opened(tmp_path, files).classes.names == ("stop", "no")


def test_a_box_that_sticks_out_is_cut_as_ultralytics_cuts_it(tmp_path):
    (scene,) = opened(tmp_path, {"a.png": None, "a.txt": "0 0.9 0.5 0.4 0.2"}).train
    assert scene.boxes.tolist() == [[560, 20, 799, 29]]


@pytest.mark.parametrize("labels", [{"signs/a.txt": YOLO}, {"gt.txt": "signs/a.png;1;1;9;9;0"}])
def test_a_subfolder_without_labels_holds_scenes_without_signs(tmp_path, labels):
    pictures = dict.fromkeys(["signs/a.png", "empty/a.png", "cover.png", "runs/1/plot.png"])
    scenes = opened(tmp_path, pictures | labels)
    assert names(scenes) == [["empty/a.png", "signs/a.png"], []]
    assert not len(scenes.train[0].boxes)
    assert opened(tmp_path, {"empty/b.png": None}).checksums != scenes.checksums


@pytest.mark.parametrize("down", ["", "FullIJCNN2013/"])
def test_an_unpacked_gtsdb_is_split_by_number(tmp_path, down):
    files = dict.fromkeys(["00000.ppm", "00600.ppm", "14/00000.ppm"])
    files["gt.txt"] = "00000.ppm;1;1;9;9;14\n00600.ppm;1;1;9;9;14"
    root = tmp_path if down else tmp_path / "FullIJCNN2013"
    scenes = opened(root, {down + name: content for name, content in files.items()})
    assert names(scenes) == [[down + "00000.ppm"], [down + "00600.ppm"]]
    assert (scenes.classes, scenes.test[0].labels.tolist()) == (GTSRB, [14])


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_boxes_lie_in_the_upright_picture(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PIXELS).save(tmp_path / f"a.{suffix}", exif=exif)
    (scene,) = opened(tmp_path, {"a.txt": "0 0.5 0.5 1 1"}).train
    assert (scene.boxes.tolist(), scene.read().shape) == ([[0, 0, 49, 799]], (800, 50, 3))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"gt.txt": GT + "a.png;0;0;800;9;1"}, r"gt\.txt, line 3: the box is .*outside a\.png"),
        ({"gt.txt": GT + "c.png;0;0;8;9;1"}, r"gt\.txt, line 3: the picture 'c\.png' is not there"),
        ({"gt.txt": GT + "a.png;0;0;8;9"}, r"gt\.txt, line 3: it needs"),
        ({"gt.txt": "file;x;y;w;h;class\n" + GT}, "Write file;x1;y1;x2;y2;class"),
        ({"a.txt": YOLO + "0 90 5 40 10"}, r"a\.txt, line 3: the box is .*outside"),
        ({"a.txt": YOLO + "0 0.5 0.5 0.1"}, r"a\.txt, line 3: it needs"),
        ({"a.txt": YOLO, "c.txt": YOLO}, r"c\.txt, line 1: its picture.* is not there"),
        ({"a.txt": YOLO, "classes.txt": "stop\n"}, r"a\.txt, line 1: the class is 1"),
        (
            {"gt.txt": "a.png;0;0;8;9;STOP\na.png;9;9;20;20;stop"},
            "'STOP', 'stop'. Spell them alike",
        ),
        ({"a.xml": voc(("x", 1, 1, 9, 9), ("x", 9, 1, 1, 9))}, r"a\.xml, object 2: .*reversed"),
        ({"a.xml": voc(("x", 1, 1, 9, ""))}, "object 1: it needs"),
        ({"a.xml": voc(size=(50, 800))}, "resized or turned"),
        ({"a.xml": voc()[:-5]}, r"a\.xml is damaged"),
        ({"a.json": coco((0, 1, 1, 9, 9), file="c.png")}, r"a\.json, image 7: .*is not there"),
        ({"a.json": coco((0, 900, 1, 9, 9))}, "annotation 1: .*outside"),
        ({}, "holds no scenes"),
    ],
)
def test_a_bad_label_is_named_with_its_line(tmp_path, labels, message):
    with pytest.raises(DataError, match=message):
        opened(tmp_path, {"a.png": None, **labels})
