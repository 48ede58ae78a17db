import numpy as np
import pytest
import tiny_mirror
from caps import capped
from damage import damaged
from scipy.io import savemat

from elmsign.datasets import download, open_dataset
from elmsign.datasets.builtin.faces import read_faces
from elmsign.errors import DataError

PIXELS = np.array([[0, 255], [51, 102], [0, 255], [1, 2]], np.uint8)
PEOPLE = np.array([[7], [2], [7], [2]])


def test_faces_are_scaled_and_duplicates_share_a_group(tmp_path):
    (tmp_path / "umist.mat").write_bytes(tiny_mirror.matlab(fea=PIXELS, gnd=PEOPLE, more=[1]))
    sums = tiny_mirror.write_sums(tmp_path)
    download(["umist"], data_dir=tmp_path / "data", mirror=tmp_path, checksums=sums)
    dataset = open_dataset("umist", data_dir=tmp_path / "data")
    assert (dataset.kind, dataset.class_ids, dataset.test) == ("pixels", (2, 7), None)
    assert dataset.train.read().dtype == np.float32
    np.testing.assert_allclose(dataset.train.read(), PIXELS / 255, rtol=1e-7)
    assert dataset.train.labels.tolist() == [1, 0, 1, 0]
    assert dataset.train.groups.tolist() == [0, 1, 0, 2]
    assert dataset.train.names.tolist() == ["1", "2", "3", "4"]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"fea": PIXELS}, "lacks 'gnd'"),
        ({"fea": PIXELS, "gnd": PEOPLE[:3]}, "for 3 labels"),
        ({"fea": PIXELS * np.nan, "gnd": PEOPLE}, "outside 0 to 255"),
        ({"fea": PIXELS, "gnd": PEOPLE / 2}, "not whole numbers"),
        ({"fea": "text", "gnd": PEOPLE}, "matrices of numbers"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, monkeypatch, variables, cause):
    stored = {name: np.asarray(value) for name, value in variables.items()}
    monkeypatch.setattr("elmsign.datasets.array_files.read_mat", lambda _: stored)
    with pytest.raises(DataError, match=rf"a\.mat.*{cause}"):
        read_faces(tmp_path / "a.mat")


def test_a_damaged_file_is_refused_or_read_as_before(tmp_path):
    path = tmp_path / "a.mat"
    savemat(path, {"fea": PIXELS, "gnd": PEOPLE}, do_compression=True)
    sound = read_faces(path)
    for copy in damaged(path.read_bytes()[::-1], 4):
        path.write_bytes(copy[::-1])
        try:
            with capped(5, 1024):
                found = read_faces(path)
        except DataError as error:
            assert "a.mat" in str(error)
        else:
            assert found.decode(slice(None)) == sound.decode(slice(None))
            assert found.index["class_ids"].tolist() == [7, 2, 7, 2]
