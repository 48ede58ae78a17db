from PIL import Image

from elmsign.datasets.classes import Classes
from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.rows import Reading, Schema
from elmsign.migrations.folders import open_as_first_release


def opened(folder, files, classes):
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4)).save(folder / name)
    like = Schema("images", Classes(tuple(range(len(classes))), classes))
    return open_as_first_release(Reading(str(folder), like=like))


def test_later_formats_and_names_of_splits_are_not_read(tmp_path):
    files = ["train_set/a/1.png", "train_set/a/2.tif", "test_set/a/1.png"]
    data = opened(tmp_path, files, ("test_set", "train_set"))
    assert data.train.names.tolist() == ["test_set/a/1.png", "train_set/a/1.png"]
    assert (data.class_names, data.test) == (("test_set", "train_set"), None)
    assert opened(tmp_path, [], ("a",)) is None


def test_frames_are_groups_and_roboflows_copies_are_not(tmp_path):
    names = ["00000_00000", "00000_00001", "x.rf.1", "x.rf.2"]
    data = opened(tmp_path, [*(f"train/a/{n}.png" for n in names), "val/a/1.png"], ("a",))
    assert data.train.groups.tolist() == [0, 0, 1, 2]
    assert data.test().names.tolist() == ["val/a/1.png"]


def test_any_folder_in_gtsrbs_layout_is_gtsrb(tmp_path):
    files = ["00002/00000_00000.ppm", "00010/00000_00000.ppm"]
    assert opened(tmp_path, files, GTSRB.names).schema.classes == GTSRB
