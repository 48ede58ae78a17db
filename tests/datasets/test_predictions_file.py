import numpy as np
import pytest
from caps import capped
from damage import damaged

from elmsign.datasets.classes import Classes
from elmsign.datasets.predictions import match_predictions, read_predictions
from elmsign.datasets.rows import Dataset, Rows, Schema
from elmsign.errors import DataError
from elmsign.files import write_csv

NAMES = ["00000", "00001", "00010"]
CLEAN = "00010.ppm; 4\n00000.ppm; 7\n00001.ppm; 9\n"


@pytest.fixture
def matched(tmp_path):
    def match(content, names=NAMES, ids=(4, 7, 9), classes=("stop", "give way", "=1")):
        path = tmp_path / "p.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        index = np.arange(len(names))
        rows = Rows(
            Schema("table", Classes(ids, classes)), index, index, np.array(names), index, index
        )
        dataset = Dataset("signs", "own", rows, None, {})
        return match_predictions(path, rows, dataset).tolist()

    return match


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeffMy results\r\n\r\n" + CLEAN.replace("\n", ";\r\n"),
        CLEAN.replace("; ", "\t").encode("utf-16"),
        CLEAN.replace("\n", "; 0.93; checked\n"),
        "4,00010.ppm\n7,00000.ppm\n9,00001.ppm",
        "file,true,predicted,score\n0,4,7,0.5\n1,4,9,0.5\n10.0,4,4.0,0.5\n",
        "file,class_id,name,probability\na/00000.png,7,x,1\na/00001.png,9,x,1\na/00010.png,4,x,1",
        "file,class_id,rank\n0,7,1\n0,4,2\n1,9,1\n1,7,2\n10,4,1\n10,7,2",
        "Roi.X1,ClassId,Path\n4,7,Test/00000.png\n4,9,Test/00001.png\n4,4,Test/00010.png",
        "Filename;Label;Prediction\nC:\\t\\0.PPM;stop;Give_Way\n1;stop;'=1\n10;stop;STOP",
        "id,label,y_hat\n0,4,7.0\n1,4,9.0\n10,7,4.0",
        ",file,y_pred\n0,00000,7\n1,00001,9\n2,00010,4",
    ],
    ids=lambda content: ascii(content)[:30],
)
def test_every_format_gives_the_classes_in_row_order(matched, content):
    assert matched(content) == [1, 2, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,label,score\n0,7,4.0\n1,9,7.0\n10,4,9.0", "two columns that may hold"),
        (CLEAN + "00002.ppm; 4", "not in the test set: '00002.ppm'"),
        (CLEAN + "1.png; 9", "repeated: '00001'"),
        (CLEAN.replace("00010.ppm; 4", ""), "missing: '00010'"),
        (CLEAN.replace("; 7", "; 8"), "does not have: '8'"),
        (CLEAN.replace("; 7", ";"), "row 2: the predicted class is missing"),
        ("0.ppm,4,7\n1.ppm,4,9\n10.ppm,4,4", "does not say which columns"),
        ("file,true\n0,4\n1,4\n10,4", "does not say which columns"),
        ("file,label,output\n0,4,7\n1,7,7\n10,4,4", "two columns.*'label', 'output'"),
        ("id,label,output\n0,4,7.0\n1,4,9.0\n10,4,9.0", "two columns.*'label', 'output'"),
        ("id,label,net\n0,4,give way\n1,4,give way\n10,4,give way", "two columns"),
        ("id,label,\n0,4,0.2\n1,4,0.9\n10,4,0.3", "two columns"),
        ("file,predicted\n", "no rows"),
    ],
)
def test_faults_are_named_with_examples(matched, content, message):
    with pytest.raises(DataError, match=rf"p\.csv.*{message}"):
        matched(content)


def test_folders_tell_images_of_one_name_apart(matched):
    names = ["a/1.png", "b/1.png", "b/01.png"]
    assert matched("/d/b/1.png,4\n/d/a/1.png,7\n01.png,9", names) == [1, 0, 2]
    with pytest.raises(DataError, match=r"fit several test rows.*'1\.png'"):
        matched("1.png,4\na/1.png,7\n01.png,9", names)


def test_training_images_match_in_both_layouts(matched):
    content = "Images/00003/00001_00002.ppm,7\nTrain/4/00004_00001_00002.png,4"
    assert matched(content, ["00004_00001_00002", "00003_00001_00002"]) == [0, 1]


def test_ids_that_are_also_other_classes_names_are_ambiguous(matched):
    classes = {"ids": (0, 1, 2), "classes": ("1", "2", "x")}
    assert matched("0,0\n1,1\n10,2", **classes) == matched("0,1\n1,2\n10,x", **classes) == [0, 1, 2]
    with pytest.raises(DataError, match="ids or class names"):
        matched("0,1\n1,2\n10,1", **classes)


def test_what_elmsign_writes_is_read_back(tmp_path):
    pairs = [("=a.png", "-1"), ('\'b, "c".png', "@x")]
    write_csv(tmp_path / "p.csv", [("file", "predicted"), *pairs])
    assert read_predictions(tmp_path / "p.csv") == pairs


@pytest.mark.parametrize("header", ["", "file;predicted\n"])
def test_damage_never_shifts_predictions_to_other_rows(matched, header):
    names = [f"{i:05}" for i in range(20)]
    content = header + "".join(f"{name}.ppm; {(4, 7, 9)[i % 3]}\n" for i, name in enumerate(names))
    refused = 0
    with capped(20, 256):
        for copy in damaged(content.encode(), 400):
            try:
                assert (matched(copy, names) != np.arange(20) % 3).sum() <= 1
            except DataError as error:
                assert "p.csv" in str(error)
                refused += 1
    assert 200 < refused < 400
