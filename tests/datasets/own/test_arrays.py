import io
import pickle
import struct
import zipfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from caps import capped
from damage import damaged
from own_data import open_own, read_inputs

from elmsign.datasets import tables
from elmsign.datasets.own import new_rows
from elmsign.errors import DataError, ElmsignError, UsageError

X = np.arange(24.0).reshape(4, 6)
Y = np.array([1, 0, 1, 2])


@pytest.fixture
def npz(tmp_path):
    def save(*unnamed, **arrays):
        np.savez(tmp_path / "data.npz", *unnamed, **arrays)
        return tmp_path / "data.npz"

    return save


@pytest.mark.parametrize(
    "arrays",
    [
        {"X": X, "y": Y},
        {"fea": X.T, "gnd": Y[:, None].astype(float), "other": X},
        {"images": X.reshape(4, 2, 3).astype(np.uint8), "labels": np.eye(3)[Y]},
        {"spectra": X, "Target": Y.astype("S")},
        {"X": X, "y": 2 * np.eye(3)[Y].T - 1},
        {"arr_0": X, "arr_1": Y},
    ],
)
def test_usual_names_and_shapes_give_the_same_data(npz, arrays):
    data = open_own(npz(**arrays))
    assert data.train.read().dtype == np.float64
    assert np.array_equal(data.train.read(), X)
    assert (data.class_ids, data.train.labels.tolist(), data.test) == ((0, 1, 2), Y.tolist(), None)


def test_test_arrays_are_the_test_set(npz):
    test = open_own(npz(x_train=X, y_train=Y + 5, testX=X[:1] * 2, testY=[7])).test()
    assert (test.read().tolist(), test.labels.tolist()) == ([(X[0] * 2).tolist()], [2])
    for arrays, message in [
        ({"X_test": X[:1], "y_test": [9]}, "test labels that no training row has: '9'"),
        ({"X_test": X[:1, :2], "y_test": [1]}, "6 columns, and the test rows 2"),
        ({"X_test": X}, "needs both"),
    ]:
        with pytest.raises(DataError, match=message):
            open_own(npz(X=X, y=Y, **arrays)).test()


def test_variables_can_be_named(npz):
    path = npz(spectra=X, kind=["b", "a", "b", "a"], site=[9, 9, 4, 4])
    data = open_own(path, label_column="Kind", group_column="site")
    assert (data.class_names, data.train.groups.tolist()) == (("a", "b"), [0, 0, 1, 1])
    with pytest.raises(UsageError, match=r"label_column.*'spectra', 'kind', 'site'"):
        open_own(path)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": np.where(X == 8, np.inf, X), "y": Y}, "row 2, column 'column 3': 'inf'"),
        ({"X": X, "y": [0, np.nan, 1, 1]}, "row 2, column 'y': the label is missing"),
        ({"X": X, "y": Y[:3]}, "3 labels"),
        ({"X": X, "y": X}, "one value a row"),
        ({"X": X * 1j, "y": Y}, "real numbers"),
        ({"X": X[:0], "y": Y[:0]}, "must hold rows"),
        ({"u": X, "v": X, "y": Y}, "exactly one array"),
        ({"X": np.ones(10_001), "y": np.arange(10_001)}, "past the limit of 10,000"),
    ],
)
def test_bad_arrays_are_named_with_the_cause(npz, arrays, message):
    with pytest.raises(DataError, match=message):
        open_own(npz(**arrays))


def test_nothing_is_unpickled(npz, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    with pytest.raises(DataError, match="Python objects"):
        open_own(npz(X=X, y=np.array([Trap()] * 4)))
    assert len(open_own(npz(X=X, y=Y, notes=np.array([Trap()]))).train) == 4
    (tmp_path / "data.npz").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(DataError, match=r"is a pickle.*numpy\.savez"):
        open_own(tmp_path / "data.npz")
    assert not (tmp_path / "ran").exists()


def test_a_huge_shape_is_refused_from_its_header(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("X.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(member, header)
    with capped(5, 100), pytest.raises(DataError, match="past the limit"):
        open_own(tmp_path / "a.npz")


def test_matlab_files_may_hold_sparse_values_and_text_labels(tmp_path, monkeypatch):
    labels = np.array([["b"], ["aa"], ["b"], ["c"]], object)
    path = tmp_path / "a.MAT"
    with path.open("wb") as stream:
        scipy.io.savemat(stream, {"fea": scipy.sparse.csc_array(X), "gnd": labels, "s": {"a": 1}})
    data = open_own(path)
    assert np.array_equal(data.train.read(), X)
    assert (data.class_names, data.train.labels.tolist()) == (("aa", "b", "c"), Y.tolist())
    monkeypatch.setattr(tables, "MAX_VALUES", 10)
    with pytest.raises(DataError, match="past the limit"):
        open_own(path)


def test_matlab_files_that_scipy_cannot_read_are_named(tmp_path):
    stream = io.BytesIO()
    scipy.io.savemat(stream, {"X": X, "y": Y})
    content = stream.getvalue()
    # An unknown type in the tag of X's values makes SciPy follow a stray pointer.
    for at, patch, message in [(176, b"\xff\x7f", "damaged"), (124, b"\0\2", "-v7.3")]:
        (tmp_path / "a.mat").write_bytes(content[:at] + patch + content[at + 2 :])
        with pytest.raises(DataError, match=message):
            open_own(tmp_path / "a.mat")


@pytest.mark.parametrize(
    ("suffix", "save", "count"),
    [
        ("npz", lambda stream: np.savez(stream, X=X, y=Y), 300),
        ("npz", lambda stream: np.savez_compressed(stream, X=X, y=Y), 300),
        ("mat", lambda stream: scipy.io.savemat(stream, {"X": X, "y": Y}, do_compression=True), 6),
    ],
)
def test_damage_gives_the_same_data_or_one_error(tmp_path, suffix, save, count):
    stream, path, refused = io.BytesIO(), tmp_path / f"data.{suffix}", 0
    save(stream)
    with capped(20, 1024):
        for content in damaged(stream.getvalue(), count):
            path.write_bytes(content)
            try:
                rows = open_own(path).train
            except ElmsignError as error:
                assert path.name in str(error)
                refused += 1
                continue
            assert np.array_equal(rows.read(), X) and np.array_equal(rows.labels, Y)
    assert refused >= count / 2


def test_both_parts_may_have_their_labels_in_a_column(npz):
    data = open_own(npz(train_data=np.c_[Y, X], test_data=np.c_[Y, -X][2:]), label_column="first")
    test = data.test()
    assert np.array_equal(data.train.read(), X) and np.array_equal(test.read(), -X[2:])
    assert [test.schema.classes.names[k] for k in test.labels] == ["1", "2"]


def test_the_rows_to_predict_are_the_test_rows(npz):
    path = npz(X_train=X, y_train=Y, X_test=-X)
    assert np.array_equal(read_inputs(path, open_own(path).schema), -X)


def test_a_matlab_object_beside_the_arrays_is_skipped(tmp_path):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    scipy.io.savemat(path := tmp_path / "a.mat", {"X": X, "y": Y})
    names = b"".join(element(1, name) for name in (b"when", b"MCOS", b"datetime"))
    handle = element(6, struct.pack("<II", 13, 0)) + element(5, struct.pack("<ii", 1, 1))
    handle += element(1, b"") + element(6, struct.pack("<I", 0xDD000000))
    opaque = element(6, struct.pack("<II", 17, 0)) + names + element(14, handle)
    path.write_bytes(path.read_bytes() + element(14, opaque))
    assert np.array_equal(open_own(path).train.read(), X)


RGB = np.random.default_rng(0).integers(256, size=(4, 5, 6, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (RGB, RGB),
        (RGB.transpose(0, 3, 1, 2) / 255, RGB),
        (RGB[..., 0].astype(np.float32), RGB[..., [0, 0, 0]]),
        (RGB[:, None, ..., 0], RGB[..., [0, 0, 0]]),
    ],
)
@pytest.mark.parametrize("how", [{"features": "fields"}, {"backbone": "net.onnx"}])
def test_arrays_are_pictures_when_a_key_asks(npz, values, expected, how):
    data = open_own(path := npz(X=values, y=Y, X_test=values, y_test=Y), **how)
    for pictures in data.train.read(), data.test().read(), new_rows(path, data.schema).read():
        assert np.array_equal([picture.pixels for picture in pictures], expected)
    assert (data.kind, data.train.inputs, open_own(path).kind) == ("images", None, "table")


@pytest.mark.parametrize(("values", "cause"), [(X, r"shape \(4, 6\)"), (RGB - 9.0, "from -")])
def test_other_arrays_are_no_pictures(npz, values, cause):
    with pytest.raises(DataError, match=cause):
        open_own(npz(X=values, y=Y), features="pixels")
