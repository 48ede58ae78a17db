import shutil

import numpy as np
import pytest
from caps import capped
from damage import damaged
from own_data import open_own
from PIL import Image

from elmsign.datasets.gtsrb import unpacked
from elmsign.errors import DataError, UsageError

TRAINING = [(c, t, f) for c in (2, 10) for t in (0, 1) for f in (0, 1)]
TEST_CLASSES = [10, 2, 2]
BOX = "Width;Height;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2"


def save(path, shade=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (20, 10), (shade, 0, 0)).save(path)


def shades(rows):
    return [int(picture.pixels[0, 0, 0]) for picture in rows.read()]


def official(root, folder="GTSRB/Final_Training/Images"):
    for i, (c, t, f) in enumerate(TRAINING):
        image = root / folder / f"{c:05}/{t:05}_{f:05}.ppm"
        save(image, i)
        with image.with_name(f"GT-{c:05}.csv").open("a") as sheet:
            sheet.write("" if t or f else f"Filename;{BOX};ClassId\n")
            sheet.write(f"{image.name};20;10;{i};1;15;8;{c}\n")
    lines = [f"Filename;{BOX};ClassId"]
    for i, c in enumerate(TEST_CLASSES):
        save(root / f"GTSRB/Final_Test/Images/{i:05}.ppm", 100 + i)
        lines.insert(1, f"{i:05}.ppm;20;10;{i};2;15;8;{c}")
    (root / "GT-final_test.csv").write_text("\n".join(lines))
    unlabelled = "\n".join(line.rpartition(";")[0] for line in lines)
    (root / "GTSRB/Final_Test/Images/GT-final_test.test.csv").write_text(unlabelled)


def kaggle(root):
    train, test = [f"{BOX};ClassId;Path"], [f"{BOX};ClassId;Path"]
    for case in (str.title, str.lower):
        save(root / case("meta") / "0.png")
        for i, (c, t, f) in enumerate(TRAINING):
            save(root / case("train") / f"{c}/{c:05}_{t:05}_{f:05}.png", i)
            train.append(f"20;10;{i};1;15;8;{c};Train/{c}/{c:05}_{t:05}_{f:05}.png")
        for i, c in enumerate(TEST_CLASSES):
            save(root / case("test") / f"{i:05}.png", 100 + i)
            test.append(f"20;10;{i};2;15;8;{c};Test/{i:05}.png")
    (root / "Train.csv").write_text("\n".join(train).replace(";", ","))
    (root / "Test.csv").write_text("\n".join(test).replace(";", ","))


def one_folder_a_zip(root):
    official(root)
    for part, folder in [
        ("GTSRB/Final_Training", "GTSRB_Final_Training_Images"),
        ("GTSRB/Final_Test", "GTSRB_Final_Test_Images"),
        ("GT-final_test.csv", "GTSRB_Final_Test_GT"),
    ]:
        (root / folder / part).parent.mkdir(parents=True)
        shutil.move(root / part, root / folder / part)


@pytest.mark.parametrize(
    ("layout", "start"),
    [
        (official, "."),
        (official, "GTSRB"),
        (official, "GTSRB/Final_Training/Images"),
        (one_folder_a_zip, "."),
        (one_folder_a_zip, "GTSRB_Final_Training_Images/GTSRB"),
        (kaggle, "."),
        (kaggle, "Train"),
    ],
)
def test_every_layout_of_gtsrb_gives_the_same_rows(tmp_path, layout, start):
    layout(tmp_path)
    data = open_own(tmp_path / start)
    train, test = data.train, data.test()
    assert (bool(data.schema.classes.groups), data.origin, data.class_names[14]) == (
        True,
        "unofficial",
        "stop",
    )
    assert train.names.tolist() == [f"{c:05}_{t:05}_{f:05}" for c, t, f in TRAINING]
    assert train.labels.tolist() == [2] * 4 + [10] * 4
    assert (train.groups.tolist(), train.frames.tolist()) == ([0, 0, 1, 1, 2, 2, 3, 3], [0, 1] * 4)
    assert [picture.box for picture in train.read()] == [(i, 1, 15, 8) for i in range(8)]
    assert (shades(train), shades(test)) == (list(range(8)), [100, 101, 102])
    assert test.names.tolist() == ["00000", "00001", "00002"]
    assert test.labels.tolist() == TEST_CLASSES
    assert test.read()[2].box == (2, 2, 15, 8)
    assert data.note == "8 training images, not 39,209; 3 test images, not 12,630"


def test_the_older_set_is_named(tmp_path, monkeypatch):
    official(tmp_path, "GTSRB/Training")
    monkeypatch.setattr(unpacked, "OLDER_TRAINING_IMAGES", 8)
    assert "the older 8-image training set" in open_own(tmp_path).note


def test_the_test_folder_alone_is_a_data_set(tmp_path):
    official(tmp_path)
    data = open_own(tmp_path / "GTSRB/Final_Test/Images")
    assert (data.train.labels.tolist(), data.test) == (TEST_CLASSES, None)


def test_missing_parts_of_the_test_set_are_named(tmp_path):
    official(tmp_path)
    (tmp_path / "GTSRB/Final_Test/Images/00001.ppm").unlink()
    with pytest.raises(DataError, match="missing: '00001'"):
        open_own(tmp_path).test()
    (tmp_path / "GT-final_test.csv").unlink()
    data = open_own(tmp_path)
    with pytest.raises(DataError, match=r"GT-final_test\.test\.csv .* has no ClassId"):
        data.test()


def test_boxes_follow_resized_images_and_missing_ones_are_noted(tmp_path):
    kaggle(tmp_path)
    Image.new("RGB", (40, 5)).save(tmp_path / "Test/00002.png")
    (tmp_path / "Train.csv").unlink()
    data = open_own(tmp_path)
    assert data.test().read()[2].box == (4, 1, 31, 4)
    assert data.train.read()[0].box is None
    assert "8 without boxes" in data.note


def test_damaged_test_labels_never_shift_to_other_images(tmp_path):
    official(tmp_path)
    data, sheet, refused = open_own(tmp_path), tmp_path / "GT-final_test.csv", 0
    with capped(20, 256):
        for content in damaged(sheet.read_bytes(), 200):
            sheet.write_bytes(content)
            try:
                assert (data.test().labels != TEST_CLASSES).sum() <= 1
            except DataError:
                refused += 1
    assert 100 < refused < 200


def test_folders_named_by_words_or_numbers(tmp_path):
    for shade, name in enumerate(["w/stop/a.png", "w/stop/night/b.PNG", "w/go/a.png"]):
        save(tmp_path / name, shade)
    for stray in ["w/.DS_Store", "w/go/Thumbs.db", "w/go/._a.png", "w/README.txt"]:
        (tmp_path / stray).touch()
    data = open_own(tmp_path / "w")
    assert (data.class_ids, data.class_names, bool(data.schema.classes.groups)) == (
        (0, 1),
        ("go", "stop"),
        False,
    )
    assert data.train.names.tolist() == ["go/a.png", "stop/a.png", "stop/night/b.PNG"]
    assert (shades(data.train), data.train.labels.tolist()) == ([2, 0, 1], [0, 1, 1])

    for name in ["n/10/a.png", "n/002/a.png"]:
        save(tmp_path / name)
    data = open_own(tmp_path / "n")
    assert (data.class_ids, data.class_names, bool(data.schema.classes.groups)) == (
        (2, 10),
        ("2", "10"),
        False,
    )


def test_frames_of_a_track_share_a_group_in_any_folder(tmp_path):
    for name in ["00000_00000", "00000_00001", "00001_00000", "mine"]:
        save(tmp_path / f"7/{name}.png")
    assert open_own(tmp_path).train.groups.tolist() == [0, 0, 1, 2]


def test_train_and_test_folders_are_the_split(tmp_path):
    for name in ["train/a/1.png", "train/b/1.png", "test/b/1.png"]:
        save(tmp_path / name)
    assert open_own(tmp_path).test().labels.tolist() == [1]
    save(tmp_path / "test/c/1.png")
    with pytest.raises(DataError, match="no training row has: 'c'"):
        open_own(tmp_path).test()


def test_a_class_may_be_called_train(tmp_path):
    for name in ["train/1.png", "bus/1.png"]:
        save(tmp_path / name)
    assert open_own(tmp_path).class_names == ("bus", "train")


def test_checksums_follow_pixels_and_labels_but_not_copies(tmp_path):
    save(tmp_path / "x/a/1.ppm")
    shutil.copytree(tmp_path / "x", tmp_path / "y", copy_function=shutil.copy)
    before = open_own(tmp_path / "x").checksums
    assert open_own(tmp_path / "y").checksums == before
    save(tmp_path / "x/a/1.ppm", 1)
    (tmp_path / "y/a").rename(tmp_path / "y/b")
    assert before not in [open_own(tmp_path / name).checksums for name in "xy"]


def test_images_are_decoded_only_when_read(tmp_path):
    save(tmp_path / "a/1.png")
    (tmp_path / "a/2.png").touch()
    rows = open_own(tmp_path).train
    assert shades(rows.take(np.array([0]))) == [0]
    with pytest.raises(DataError, match=r"2\.png is empty"):
        rows.read()


def test_paths_that_are_no_data_set_are_named(tmp_path):
    save(tmp_path / "loose.png")
    (tmp_path / "a.ods").touch()
    for name, message in [
        (".", "no folders of images"),
        ("a.ods", "Save it as CSV"),
        ("gtsrb-hgo", "Did you mean gtsrb-hog"),
    ]:
        with pytest.raises(DataError, match=message):
            open_own(tmp_path / name)
    with pytest.raises(UsageError, match="no columns"):
        open_own(tmp_path, group_column="site")


@pytest.mark.parametrize(
    ("train", "test", "other"),
    [
        ("train", "test", "runs/first/plot.png"),
        ("train", "valid", "samples/old/1.png"),
        ("train_set", "test_set", "logo.png"),
        ("train", "holdout", "logo.png"),
        ("train signs", "val signs", "old/go/1.png"),
        ("BelgiumTSC_Training/Training", "BelgiumTSC_Testing/Testing", "logo.png"),
        ("Final_Training/Images", "Final_Test/Images", "logo.png"),
        ("seg_train/seg_train", "seg_test/seg_test", "seg_pred/seg_pred/1.png"),
    ],
)
def test_splits_never_become_classes(tmp_path, train, test, other):
    for name in [f"{train}/go/1.png", f"{train}/stop/1.png", f"{test}/stop/2.png", other]:
        save(tmp_path / name)
    data = open_own(tmp_path)
    assert (data.class_names, len(data.train), data.test().labels.tolist()) == (
        ("go", "stop"),
        2,
        [1],
    )


def test_classes_that_all_hold_the_same_folders_get_a_hint(tmp_path, caplog):
    for name in ["train station/a", "train station/b", "test track/a", "test track/b"]:
        save(tmp_path / name / "1.png")
    assert open_own(tmp_path).class_names == ("test track", "train station")
    assert "each holds 'a', 'b'" in caplog.text


def test_a_split_without_classes_is_refused(tmp_path):
    for name in ["train/1.png", "test/1.png", "extra/1.png"]:
        save(tmp_path / name)
    with pytest.raises(DataError, match="look like a split"):
        open_own(tmp_path)


def test_other_signs_in_gtsrbs_layout_keep_their_own_classes(tmp_path):
    official(tmp_path / "all")
    root = (tmp_path / "all/GTSRB/Final_Training/Images").rename(tmp_path / "signs")
    data = open_own(root)
    assert (data.class_names, data.origin, data.note) == (("2", "10"), "own", "")
    assert (data.train.read()[1].box, data.train.groups[:3].tolist()) == ((1, 1, 15, 8), [0, 0, 1])
    assert open_own(root, class_names=((2, "go"), (10, "stop"))).class_names == ("go", "stop")


def test_a_pattern_groups_pictures_within_their_class(tmp_path):
    for name in ["s1_1", "s1_2", "s2_1", "s2_2", "x"]:
        for folder in "ab":
            save(tmp_path / folder / f"{name}.png")
    assert len(set(open_own(tmp_path).train.groups)) == 10
    groups = open_own(tmp_path, group_pattern=r"s(\d)_").train.groups
    assert groups.tolist() == [0, 0, 1, 1, 2, 3, 3, 4, 4, 5]
    like = open_own(tmp_path).schema
    assert len(set(open_own(tmp_path, group_pattern="(z)", like=like).train.groups)) == 10
    for wrong in ("(", "s", "(z)"):
        with pytest.raises(UsageError, match="group_pattern"):
            open_own(tmp_path, group_pattern=wrong)


@pytest.mark.parametrize("pattern", ["(.*)/", r"(pole\d)", "([^/]+)/[^/]+$"])
def test_a_pattern_names_subfolders_alike_in_every_part(tmp_path, pattern):
    for name in ["a/pole1/1", "a/pole1/2", "a/pole2/1", "b/pole1/1"]:
        save(tmp_path / "train" / f"{name}.png")
    for name in ["a/pole2/2", "a/pole3/1"]:
        save(tmp_path / "test" / f"{name}.png")
    data = open_own(tmp_path, group_pattern=pattern)
    assert data.train.groups.tolist() == [0, 0, 1, 2]
    assert np.isin(data.test().group_names, data.train.group_names).tolist() == [True, False]


def test_a_pattern_that_matches_a_name_never_looks_at_folders(tmp_path):
    for name in ["no_entry/x_y/s1_1", "no_entry/x_y/s1_2", "no_entry/x_y/t", "no_entry/x_y/u"]:
        save(tmp_path / f"{name}.png")
    assert open_own(tmp_path, group_pattern="(.*)_").train.groups.tolist() == [0, 0, 1, 2]


def test_each_clue_comes_with_the_pattern_that_gives_its_groups(tmp_path):
    for label, pole, clip, frame in np.ndindex(2, 2, 2, 2):
        save(tmp_path / f"{label}/pole{pole}/IMG-clip{pole}{clip}_{frame}.png")
    clues = open_own(tmp_path).clues()
    assert {c.value: c.of_rows.max() + 1 for c in clues} == {"(.*)/": 4, "(.*)_": 8}
    for clue in clues:
        assert (open_own(tmp_path, group_pattern=clue.value).train.groups == clue.of_rows).all()


def test_roboflows_split_and_copies(tmp_path):
    for part, names in {"train": ["a.rf.1", "a.rf.2", "b.rf.1"], "valid": ["c.rf.1"]}.items():
        for name in names:
            save(tmp_path / part / f"{name}.jpg")
        lines = [f"{n}.jpg, {int(n[0] == 'a')}, {int(n[0] != 'a')}" for n in names]
        (tmp_path / part / "_classes.csv").write_text("\n".join(["filename, go, stop", *lines]))
    data = open_own(tmp_path)
    assert (data.train.groups.tolist(), data.test().labels.tolist()) == ([0, 0, 1], [1])
    (tmp_path / "valid/_classes.csv").write_text(
        "filename, go, stop\nc.rf.1.jpg, 1, 1\nc.rf.1.jpg, 1, 0"
    )
    with pytest.raises(DataError, match=r"row 2, .*a 1 among zeros"):
        open_own(tmp_path)


def test_a_table_gives_pictures_targets_and_groups(tmp_path):
    for name in "abc":
        save(tmp_path / f"{name}.png")
    (sheet := tmp_path / "l.csv").write_text("file,age,site\nb.png,2.5,x\na.png,7,y\nc.png,1,x\n")
    how = {"task": "regression", "label_column": "age", "group_column": "site"}
    rows = open_own(tmp_path, **how).train
    assert (rows.targets.tolist(), rows.groups.tolist()) == ([[7], [2.5], [1]], [0, 1, 1])
    for line, message in [("d.png,1,x", "'d.png' is not there"), ("a.png,1,x", "listed twice")]:
        sheet.write_text(f"file,age,site\na.png,7,y\n{line}")
        with pytest.raises(DataError, match=f"l.csv, row 3: .*{message}"):
            open_own(tmp_path, **how)
