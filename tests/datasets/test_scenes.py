import numpy as np
import pytest
from PIL import Image

from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.scenes import open_scenes
from elmsign.errors import DataError

PIXELS = np.random.default_rng(0).integers(0, 256, (50, 800, 3), np.uint8)
GT = "a.png;80;10;239;29;1\na.png;0;0;799;49;0\n"
YOLO = "1 0.2 0.4 0.2 0.4\n0 0.5 0.5 1.001 1\n"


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


def test_an_unpacked_gtsdb_is_split_by_number(tmp_path):
    files = dict.fromkeys(["00599.ppm", "00600.ppm", "14/00000.ppm"])
    scenes = opened(tmp_path / "FullIJCNN2013", files | {"gt.txt": "00600.ppm;1;1;9;9;14"})
    assert [[s.name for s in part] for part in (scenes.train, scenes.test)] == [
        ["00599.ppm"],
        ["00600.ppm"],
    ]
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
        ({"a.txt": YOLO + "0 0.9 0.5 0.4 0.1"}, r"a\.txt, line 3: the box is .*outside"),
        ({"a.txt": YOLO + "0 0.5 0.5 0.1"}, r"a\.txt, line 3: it needs"),
        ({"a.txt": YOLO, "c.txt": YOLO}, r"c\.txt, line 1: its picture.* is not there"),
        ({"a.txt": YOLO, "classes.txt": "stop\n"}, r"a\.txt, line 1: the class is 1"),
        ({}, "holds no scenes"),
    ],
)
def test_a_bad_label_is_named_with_its_line(tmp_path, labels, message):
    with pytest.raises(DataError, match=message):
        opened(tmp_path, {"a.png": None, **labels})
