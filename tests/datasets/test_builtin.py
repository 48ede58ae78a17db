"""The built-in sets besides GTSRB and the faces, against a plain reading of the tiny mirror."""

import gzip
import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tiny_mirror
from PIL import Image

from elmsign.datasets import download, open_dataset
from elmsign.datasets.builtin.belgium import BELGIUM, NOT_IN_GTSRB
from elmsign.datasets.catalog import ARCHIVES
from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.scenes import open_scenes
from elmsign.errors import DataError, UsageError


@pytest.fixture
def mirror(tmp_path):
    return tiny_mirror.build(tmp_path / "mirror", classes=2)


def get(name, mirror):
    download([name], data_dir=mirror / "data", mirror=mirror, checksums=mirror / "SHA256SUMS")
    return mirror / "data"


def pixels(content):
    return np.asarray(Image.open(io.BytesIO(content)))


def test_belgium_has_its_axes_put_right_and_its_poles_as_groups(mirror):
    data = open_dataset("belgium", data_dir=get("belgium", mirror))
    for rows, part in [(data.train, "Training"), (data.test(), "Testing")]:
        files = tiny_mirror.unzipped(mirror / f"BelgiumTSC_{part}.zip")
        assert rows.groups.tolist() == [k // 3 for k in range(len(files) - 6)]
        for name, label, picture in zip(rows.names, rows.labels, rows.read(), strict=True):
            expected = pixels(files[f"{part}/{label:05}/{name[6:]}.ppm"])
            assert np.array_equal(picture.pixels, expected)
            assert picture.box == (4, 4, expected.shape[1] - 5, expected.shape[0] - 5)


def test_belgian_classes_meet_gtsrbs_by_name_and_never_by_number():
    assert len(set(BELGIUM.names)) == len(BELGIUM) == 62
    positions = BELGIUM.among(GTSRB)
    assert (positions[21], positions[61]) == (14, 12)
    assert (positions[list(NOT_IN_GTSRB)] == -1).all()
    assert all(BELGIUM.mirrors[image] == c for c, image in BELGIUM.mirrors.items())


def test_mnist_is_pictures_or_grey_vectors(mirror):
    folder = get("mnist", mirror)
    grey = gzip.decompress((mirror / "t10k-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((mirror / "t10k-labels-idx1-ubyte.gz").read_bytes())[8:]
    grey = np.frombuffer(grey, np.uint8).reshape(50, 28, 28)
    pictures = open_dataset("mnist", data_dir=folder).test()
    vectors = open_dataset("mnist", data_dir=folder, features="pixels").test()
    assert (pictures.schema.kind, vectors.schema.kind) == ("images", "pixels")
    assert pictures.labels.tolist() == vectors.labels.tolist() == list(labels)
    assert np.array_equal([p.pixels for p in pictures.read()], np.stack([grey] * 3, -1))
    assert pictures.read()[0].box == (0, 0, 27, 27)
    np.testing.assert_allclose(vectors.read(), grey.reshape(50, -1) / 255, rtol=1e-7)


def test_the_tables_have_targets_and_abalones_sex_is_one_hot(mirror):
    rows = open_dataset("california", data_dir=get("california", mirror)).train
    table = np.loadtxt(mirror / "cal_housing.data", delimiter=",")
    np.testing.assert_allclose(np.hstack([rows.read(), rows.targets]), table, rtol=1e-7)
    assert (rows.schema.targets, rows.labels.any()) == (("median_house_value",), False)

    rows = open_dataset("abalone", data_dir=get("abalone", mirror)).train
    lines = [line.split(",") for line in (mirror / "abalone.csv").read_text().splitlines()]
    assert rows.schema.columns[:4] == ("sex=F", "sex=I", "sex=M", "length")
    assert rows.schema.sources[:2] == ("sex", "length")
    expected = [[sex == s for s in "FIM"] + list(map(float, rest)) for sex, *rest in lines]
    np.testing.assert_allclose(np.hstack([rows.read(), rows.targets]), expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("name", "file", "content", "cause"),
    [
        ("abalone", "abalone.csv", b"X,1,1,1,1,1,1,1,1\n", "sex must be one of F, I, M"),
        ("california", "cal_housing.data", b"1,2\n", "2 columns, not 9"),
        ("california", "cal_housing.data", b"1,1,1,1,1,1,1,1,nan\n", "not finite"),
        ("mnist", "t10k-labels-idx1-ubyte.gz", tiny_mirror.idx(np.uint8([1])), "50 labels"),
        ("mnist", "t10k-images-idx3-ubyte.gz", tiny_mirror.idx(np.uint8([1]))[:-1], "its shape"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_prepared(mirror, name, file, content, cause):
    (mirror / file).write_bytes(content)
    tiny_mirror.write_sums(mirror)
    with pytest.raises(DataError, match=f"{file}.*{cause}"):
        get(name, mirror)
    assert not list((mirror / "data/prepared" / name).iterdir())


def test_gtsdb_has_its_scenes_and_signs_once(mirror):
    scenes = open_scenes("gtsdb", get("gtsdb", mirror))
    files = tiny_mirror.unzipped(mirror / "FullIJCNN2013.zip")
    assert (len(scenes.train), len(scenes.test), scenes.classes) == (12, 6, GTSRB)
    lines = []
    for scene in scenes.train + scenes.test:
        assert np.array_equal(scene.read(), pixels(files[f"FullIJCNN2013/{scene.name}"]))
        signs = np.column_stack([scene.boxes, scene.labels])
        lines += [";".join([scene.name, *map(str, sign)]) for sign in signs]
    assert lines == files["FullIJCNN2013/gt.txt"].decode().splitlines()[:-1]
    with pytest.raises(UsageError, match="task: detection"):
        open_dataset("gtsdb", data_dir=mirror / "data")


def test_gtsdb_is_checked_by_its_size_and_its_members(mirror, monkeypatch):
    path, folder = mirror / "FullIJCNN2013.zip", mirror / "data"
    with pytest.raises(DataError, match="expected size:1661866983"):
        download(["gtsdb"], data_dir=folder, mirror=mirror)
    sound = path.read_bytes()
    archive = replace(ARCHIVES["gtsdb"][0], checksums=(f"size:{len(sound)}",))
    monkeypatch.setitem(ARCHIVES, "gtsdb", (archive,))
    download(["gtsdb"], data_dir=folder, mirror=mirror)
    assert open_scenes("gtsdb", folder).origin == "official"
    path.write_bytes(sound[:30000] + b"\0" + sound[30001:])
    with pytest.raises(DataError, match=r"00000\.ppm is damaged .*CRC"):
        download(["gtsdb"], data_dir=mirror / "other", mirror=mirror)


def test_the_catalogue_and_the_picture_reader_load_no_large_library():
    names = ", ".join(f"elmsign.datasets.{m}" for m in ("catalog", "gtsrb", "pictures", "classes"))
    code = f"import sys, {names}; print(*{{'pandas', 'scipy', 'requests'}} & {{*sys.modules}})"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
