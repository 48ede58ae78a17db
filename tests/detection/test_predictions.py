from pathlib import Path

import pytest

from elmsign.detection.predictions import read_boxes
from elmsign.errors import DataError


def counts(files, folder, scenes=("0.jpg", "1.jpg")):
    rows = [f"{file},1,1,9,9,stop,0.9" for file in files]
    Path("p.csv").write_text("\n".join(["file,x1,y1,x2,y2,name,score", *rows]))
    found, _ = read_boxes(Path("p.csv"), scenes, Path(folder).absolute())
    return [len(boxes.labels) for boxes in found]


@pytest.mark.parametrize(
    ("files", "folder"),
    [
        (["train/0.jpg", "train/1.jpg", "train/7.jpg", "test/0.jpg"], "test"),
        (["/x/train/images/1.jpg", "/x/test/images/0.jpg"], "test/images"),
        (["C:\\day\\0.jpg", "C:\\day\\1.jpg", "C:\\night\\0.jpg"], "night"),
        (["/content/copies/0.png"], "test"),
        (["0"], "test"),
    ],
)
def test_rows_of_another_folder_never_land_on_a_scene_of_the_same_name(files, folder):
    assert counts(files, folder) == [1, 0]


def test_rows_that_may_all_be_of_other_folders_are_refused():
    with pytest.raises(DataError, match=r"row 2: the picture 'train/0\.jpg' is not there"):
        counts(["train/0.jpg"], ".", ["test/0.jpg"])
    with pytest.raises(DataError, match=r"may each be 0\.jpg"):
        counts(["day/0.jpg", "night/0.jpg"], "scenes")
