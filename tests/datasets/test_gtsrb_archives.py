import zipfile
from pathlib import Path

import numpy as np
import pytest
import tiny_mirror
from caps import capped
from damage import damaged

from elmsign.datasets import download, open_dataset
from elmsign.datasets.catalog import ARCHIVES
from elmsign.datasets.gtsrb import CLASS_NAMES, GROUPS
from elmsign.datasets.gtsrb.annotations import read_annotations
from elmsign.datasets.gtsrb.archives import read_gtsrb
from elmsign.datasets.gtsrb.zipped import Zip
from elmsign.datasets.tables import read_table
from elmsign.errors import DataError

HOG = "GTSRB/Final_Training/HOG/HOG_01/00001/00001_00002.txt"
IMAGE = "GTSRB/Final_Training/Images/00001/00001_00002.ppm"
SHEET = "GTSRB/Final_Training/Images/00001/GT-00001.csv"
LABELS = "GT-final_test.csv"


@pytest.fixture
def mirror(tmp_path):
    return tiny_mirror.build(tmp_path / "mirror", classes=2)


def paths(mirror, form):
    return [mirror / a.name for a in ARCHIVES["gtsrb-images" if form == "images" else "gtsrb-hog"]]


def read(mirror, form):
    with read_gtsrb(form, *paths(mirror, form)) as parts:
        return [
            (part.decode(slice(None)), {name: a.tolist() for name, a in part.index.items()})
            for part in parts
        ]


def labels(content):
    return read_annotations(read_table(Path("GT"), content), ["ClassId"], "")


def test_the_groups_divide_the_classes():
    assert len(set(CLASS_NAMES)) == 43
    assert sorted(c for group in GROUPS.values() for c in group) == list(range(43))


@pytest.mark.parametrize(("name", "form"), [("gtsrb-hog", "hog3"), ("gtsrb-images", "images")])
def test_rows_equal_a_plain_reading_of_shuffled_archives(tmp_path, name, form):
    mirror = tiny_mirror.build(tmp_path / "mirror", classes=7)
    download([name], data_dir=tmp_path, mirror=mirror, checksums=mirror / "SHA256SUMS")
    dataset = open_dataset(name, data_dir=tmp_path, features=form)
    train, test = dataset.train, dataset.test()
    training_files, test_files, label_files = map(tiny_mirror.unzipped, paths(mirror, form))
    keys = list(np.ndindex(7, 3, 4))
    assert train.names.tolist() == [f"{c:05}_{t:05}_{f:05}" for c, t, f in keys]
    assert [train.labels.tolist(), train.groups.tolist(), train.frames.tolist()] == [
        [c for c, _, _ in keys],
        [3 * c + t for c, t, _ in keys],
        [f for _, _, f in keys],
    ]
    sheet = [line.split(";") for line in label_files[LABELS].decode().splitlines()[1:]]
    assert test.names.tolist() == [line[0][:5] for line in sheet]
    assert test.labels.tolist() == [int(line[-1]) for line in sheet]
    assert len(set(test.groups)) == len(test)

    for rows, files, part in [(train, training_files, "Training"), (test, test_files, "Test")]:
        for row_name, row in zip(rows.names, rows.read(), strict=True):
            stem = row_name.replace("_", "/", 1)
            if form == "images":
                height, width, _ = row.pixels.shape
                ppm = b"P6\n%d %d\n255\n" % (width, height) + row.pixels.tobytes()
                assert ppm == files[f"GTSRB/Final_{part}/Images/{stem}.ppm"]
                assert row.box == (4, 4, width - 5, height - 5)
            else:
                lines = files[f"GTSRB/Final_{part}/HOG/HOG_03/{stem}.txt"].split()
                assert row.tobytes() == np.float32([float(line) for line in lines]).tobytes()


def vector(tmp_path, content, width=3):
    (tmp_path / "a.zip").write_bytes(tiny_mirror.zipped({"1.txt": content}))
    with Zip(tmp_path / "a.zip") as archive:
        return archive.vectors(list(archive.find(r"(\d)\.txt").values()), width)[0].tolist()


@pytest.mark.parametrize(
    "content",
    [
        b"0.25\n0\n0.0625\n",
        b"\xef\xbb\xbf2.5e-001\r\n-0\r\n6.25E-02",
        b" .25\r+0.\r\r0.062500 \r\r",
        b"0,25\n0\n0,0625\n",
    ],
)
def test_line_ends_and_number_spellings(tmp_path, content):
    assert vector(tmp_path, content) == [0.25, 0, 0.0625]


@pytest.mark.parametrize(
    "word", [b"nan", b"-1.#IND", b"True", b"1\0002", b"1e39", b"4e492493924924", b"1.2.3", b"-"]
)
def test_what_is_not_a_finite_number_is_refused(tmp_path, word):
    with pytest.raises(DataError, match=r"1\.txt is not numeric"):
        vector(tmp_path, b"1\n" + word + b"\n3\n")


def put(name, content):
    return lambda members: members.update({name: content})


def alter(name, change):
    return lambda members: members.update({name: change(members[name])})


def drop(part):
    return lambda members: [members.pop(name) for name in list(members) if part in name]


def swap(name, old, new):
    return alter(name, lambda content: content.replace(old, new))


@pytest.mark.parametrize(
    ("form", "archive", "change", "cause"),
    [
        ("hog1", 0, drop(HOG), "HOG_01 is missing row 00001_00001_00002"),
        ("hog1", 0, drop("00001/00001_00002"), "a track is missing row 00001_00001_00002"),
        ("hog1", 0, drop("HOG_01"), "no HOG_01 folder"),
        ("hog1", 0, put(HOG, b"1\n" * 1567), "00002.txt is too short: 1,567 numbers, not 1,568"),
        ("hog1", 0, put(HOG, b"1\n" * 1569), "too long"),
        ("hog1", 0, put(HOG, b"1\n" * 1567 + b"e"), "00001_00002.txt is not numeric"),
        ("hog1", 0, put(HOG, b" " * 10**6), "oversized"),
        ("hog1", 0, put(f"copy/{HOG}", b""), "twice"),
        ("hog1", 0, put("HOG_01/00043/00000_00000.txt", b""), "class past the last, 42"),
        ("hog1", 1, drop("00005.txt"), "missing row 00005, which the labels list"),
        ("hog1", 2, drop(LABELS), "GT-final_test.csv is missing"),
        ("hog1", 2, swap(LABELS, b";ClassId", b""), "no ClassId"),
        ("hog1", 2, swap(LABELS, b"00003.ppm", b"00009.ppm"), "do not cover row 00003"),
        ("hog1", 2, swap(LABELS, b";1\r", b";43\r"), "ClassId is 43"),
        ("hog1", 2, alter(LABELS, lambda c: c + b"00000.ppm;1;1;0;0;0;0;9"), "listed twice"),
        ("images", 0, drop(IMAGE), "missing row 00001_00001_00002"),
        ("images", 0, drop(SHEET), "GT-00001.csv is missing"),
        ("images", 0, drop(".ppm"), "no images"),
        ("images", 0, alter(IMAGE, lambda content: content[:-1]), "00002.ppm is cut short"),
        ("images", 0, put(IMAGE, b"P6\n1 1\n255\nabc"), "as its annotation says"),
        ("images", 0, put(IMAGE, b"P6\n20000 20000\n255\nabc"), "as its annotation says"),
        ("images", 0, put(IMAGE, b""), "not a PPM"),
        ("images", 0, swap(SHEET, b";4;4;", b";4;99;"), "box outside"),
        ("images", 0, swap(SHEET, b".ppm;", b".ppm;99"), "oversized"),
    ],
)
def test_a_bad_archive_is_named_with_the_cause(mirror, form, archive, change, cause):
    path = paths(mirror, form)[archive]
    tiny_mirror.edit(path, change)
    with capped(5, 256), pytest.raises(DataError, match=f"{path.name}.*{cause}.*download"):
        read(mirror, form)


def test_other_files_other_folders_and_a_shorter_track_are_fine(mirror):
    def change(members):
        drop("00001/00001_00003")(members)
        for name in list(members):
            members[name.replace("GTSRB/", "").replace("/", "\\").upper()] = members.pop(name)
        members["__MACOSX/HOG_01/00001/._00001_00002.txt"] = b"\0"

    sound = read(mirror, "hog1")[0][0]
    tiny_mirror.edit(paths(mirror, "hog1")[0], change)
    assert read(mirror, "hog1")[0][0] == sound[:19] + sound[20:]


@pytest.mark.parametrize(
    "text",
    [
        "Filename;ClassId\r\n00000.ppm;16\r\n00001.ppm;1\r\n",
        "\ufeffTest labels, 2011\n\nclass id,FILENAME,\n1,00001.png,\n,,\n 16.0 , 00000.ppm\n",
        '"Filename"\t"ClassId"\r"Test/00000.ppm"\t"16"\r"00001.ppm"\t"1"',
    ],
)
def test_labels_as_spreadsheets_save_them(text):
    assert labels(text.encode()) == {(0,): [16], (1,): [1]}


@pytest.mark.parametrize(("form", "archive"), [("hog1", 1), ("hog1", 2), ("images", 0)])
def test_a_damaged_zip_is_refused_or_read_as_before(mirror, form, archive):
    path, sound = paths(mirror, form)[archive], read(mirror, form)
    content = tiny_mirror.zipped(tiny_mirror.unzipped(path), zipfile.ZIP_DEFLATED)
    path.write_bytes(content[:-30])
    with pytest.raises(DataError, match="truncated"):
        read(mirror, form)
    # A zip's directory is at its end.
    for copy in [*damaged(content, 25), *(c[::-1] for c in damaged(content[::-1], 25))]:
        path.write_bytes(copy)
        try:
            with capped(5, 256):
                assert read(mirror, form) == sound
        except DataError as error:
            assert path.name in str(error)


def test_damaged_numbers_are_refused_or_read_as_python_does(tmp_path):
    for content in damaged(b"0.220577\r\n8.58e-005\r\n0.1\r\n", 400):
        try:
            with capped(5, 256):
                found = vector(tmp_path, content)
        except DataError:
            continue
        expected = [float(word) for word in content.replace(b",", b".").split()]
        assert found == np.float32(expected).tolist()


def test_damaged_labels_are_refused_or_stand_in_the_file():
    sheet = b"Filename;Width;ClassId\r\n00000.ppm;53;16\r\n00001.ppm;42;1\r\n00002.ppm;40;38\r\n"
    for content in damaged(sheet, 400):
        try:
            with capped(5, 256):
                found = labels(content)
        except DataError:
            continue
        lines = [line.split(b";") for line in content.splitlines()[1:] if line.strip()]
        assert [label for (label,) in found.values()] == [float(line[2]) for line in lines]


def test_a_damaged_image_is_refused_or_has_the_files_pixels(mirror):
    path = paths(mirror, "images")[0]
    members = tiny_mirror.unzipped(path)
    size = len(read(mirror, "images")[0][0][18])
    for copy in damaged(members[IMAGE], 80):
        path.write_bytes(tiny_mirror.zipped(members | {IMAGE: copy}))
        try:
            with capped(5, 256):
                assert read(mirror, "images")[0][0][18] == copy[-size:]
        except DataError as error:
            assert IMAGE in str(error)
