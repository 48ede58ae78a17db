"""One table in every format, and one set of pictures in every layout."""

import bz2
import gzip
import struct
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from caps import capped
from damage import damaged
from own_data import open_own, read_inputs
from PIL import Image

from elmsign.datasets import tables
from elmsign.errors import DataError, ElmsignError

h5py = pytest.importorskip("h5py")
for extra in ("openpyxl", "pyarrow"):
    pytest.importorskip(extra)

RANDOM = np.random.default_rng(0)
Y = np.arange(60) % 3
X = (RANDOM.normal(size=(60, 4)) + Y[:, None]).round(4) * (RANDOM.random((60, 4)) < 0.8)
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(label=Y)
BARE = FRAME.to_csv(index=False, header=False)


def idx(values):
    return (
        struct.pack(f">HBB{values.ndim}I", 0, 14, values.ndim, *values.shape)
        + values.astype(">f8").tobytes()
    )


def hdf5(path, matlab=False):
    with h5py.File(path, "w", userblock_size=512 * matlab) as file:
        file["X" if matlab else "train/x"] = X.T if matlab else X
        file["y" if matlab else "train/y"] = Y[None] if matlab else Y.astype("S")
        for name in file if matlab else ():
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file" * matlab)


def libsvm(path):
    pairs = ([f"{k}:{v}" for k, v in enumerate(row, 1) if v] for row in X)
    path.write_text("".join(f"{y:+} {' '.join(p)} # note\n" for y, p in zip(Y, pairs, strict=True)))


def arff(path):
    head = "% A note\n@RELATION t\n" + "".join(f"@attribute '{c}' numeric\n" for c in "abcd")
    sparse = ", ".join(f"{k} {v}" for k, v in enumerate(X[0]) if v)
    rest = BARE.partition("\n")[2]
    path.write_text(f"{head}@attribute kind {{0,1,2}}\n\n@data\n{{{sparse}}}\n{rest}")


def beside(save, name, save_labels):
    return lambda path: (save(path), save_labels(path.with_name(name)))


LAST = {"label_column": "last"}
FORMATS = {
    "t.csv": (lambda p: FRAME.to_csv(p, index=False), {}),
    "t.csv.gz": (lambda p: FRAME.to_csv(p), {}),
    "t": (lambda p: p.write_text(BARE.replace(",", "  \t")), LAST),
    "t.data.bz2": (lambda p: p.write_bytes(bz2.compress(BARE.encode())), LAST),
    "t.txt": (lambda p: np.savetxt(p, FRAME, header="a b c d label"), {}),
    "X.txt": (
        beside(lambda p: np.savetxt(p, X), "l.csv", lambda p: FRAME.label.to_csv(p, index=False)),
        {"label_file": "l.csv"},
    ),
    "t.arff": (arff, {}),
    "t.svm": (libsvm, {}),
    "t.xlsx": (lambda p: FRAME.to_excel(p, index=False, startrow=2), {}),
    "t.parquet": (lambda p: FRAME.set_axis(Y * 7).to_parquet(p), {}),
    "t.npz": (lambda p: np.savez(p, X=X, y=Y), {}),
    "t.npy": (lambda p: np.save(p, FRAME), LAST),
    "records.npy": (lambda p: np.save(p, FRAME.to_records(index=False)), {}),
    "X_all.npy": (beside(lambda p: np.save(p, X), "y_all.npy", lambda p: np.save(p, Y)), {}),
    "v.npy": (
        beside(lambda p: np.save(p, X), "l.txt", lambda p: np.savetxt(p, Y)),
        {"label_file": "l.txt"},
    ),
    "t.h5": (hdf5, {}),
    "v73.mat": (lambda p: hdf5(p, matlab=True), {}),
    "t.mat": (lambda p: scipy.io.savemat(p, {"fea": X, "gnd": Y}), {}),
    "t-idx2.gz": (
        beside(
            lambda p: p.write_bytes(gzip.compress(idx(X))), "l", lambda p: p.write_bytes(idx(Y))
        ),
        {"label_file": "l"},
    ),
}


def predictions(cli, name, how, *settings):
    keys = [
        f"dataset={name}",
        "hidden=20",
        *(f"{key}={value}" for key, value in how.items()),
        *settings,
    ]
    run = cli("train", *(word for key in keys for word in ("--set", key))).path
    cli("eval", run)
    return run, pd.read_csv(next(run.rglob("predictions.csv")))


@pytest.fixture(scope="module")
def known():
    """The predictions from the clean table and the clean folders, once they are made."""
    return {}


@pytest.mark.parametrize("name", FORMATS)
def test_one_table_in_every_format_gives_the_same_rows(tmp_path, name):
    FRAME.to_csv("clean.csv", index=False)
    save, how = FORMATS[name]
    save(tmp_path / name)
    rows, clean = open_own(name, **how).train, open_own("clean.csv").train
    assert np.array_equal(rows.read(), X) and np.array_equal(rows.labels, Y)
    assert rows.schema.classes == clean.schema.classes and (rows.names == clean.names).all()
    assert np.array_equal(read_inputs(tmp_path / name, clean.schema), X)


@pytest.mark.parametrize("name", ["t", "t.svm", "X_all.npy"])
def test_tables_without_names_give_the_same_predictions(cli, tmp_path, known, name):
    FRAME.to_csv("clean.csv", index=False)
    save, how = FORMATS[name]
    save(tmp_path / name)
    if "table" not in known:
        known["table"] = predictions(cli, "clean.csv", {})[1]
    (run, found), expected = predictions(cli, name, how), known["table"]
    pd.testing.assert_frame_equal(found, expected)
    assert len(cli("predict", name, "--run", run).out.splitlines()) == 61


@pytest.mark.parametrize(
    "name", ["t.csv.gz", "t.arff", "t.svm", "t.xlsx", "t.parquet", "t.npy", "t.h5", "t-idx2.gz"]
)
def test_the_limit_holds_in_every_format(tmp_path, monkeypatch, name):
    save, how = FORMATS[name]
    save(tmp_path / name)
    monkeypatch.setattr(tables, "MAX_VALUES", 100)
    with pytest.raises(DataError, match="past the limit"):
        open_own(name, **how)


def test_a_packed_file_is_measured_unpacked(monkeypatch):
    Path("t.gz").write_bytes(gzip.compress(b"\n" * 10**6))
    monkeypatch.setattr(tables, "MAX_BYTES", 10**5)
    with pytest.raises(DataError, match=r"past the limit.*unpacked"):
        open_own("t.gz")


@pytest.mark.parametrize(
    "name", ["t.csv.gz", "t.arff", "t.svm", "t.xlsx", "t.parquet", "t.npy", "t-idx2.gz"]
)
def test_damage_gives_data_or_one_error(tmp_path, name):
    save, how = FORMATS[name]
    save(path := tmp_path / name)
    open_own(path, **how)
    refused = 0
    with capped(30, 2048):
        for content in damaged(path.read_bytes(), 40):
            path.write_bytes(content)
            try:
                open_own(path, **how)
            except ElmsignError as error:
                assert name in str(error)
                refused += 1
    assert refused > 5


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("t.xlsx", "openpyxl", "excel"),
        ("t.parquet", "pyarrow.parquet", "parquet"),
        ("t.h5", "h5py", "hdf5"),
    ],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module, extra):
    FORMATS[name][0](tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(DataError, match=rf'pip install ".\[{extra}\]"'):
        open_own(name)


def test_matlabs_hdf5_may_hold_sparse_values_and_cells_of_text():
    with h5py.File("t.mat", "w", userblock_size=512) as file:
        file.create_group("X").attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=2)
        file["X"].update(data=[5.0, 7.0], ir=[1, 0], jc=[0, 1, 1, 2])
        for word in ("go", "stop"):
            file[f"#refs#/{word}"] = np.uint16([[ord(letter)] for letter in word])
            file[f"#refs#/{word}"].attrs["MATLAB_class"] = np.bytes_("char")
        file["y"] = np.array([[file["#refs#/stop"].ref, file["#refs#/go"].ref]], h5py.ref_dtype)
        file["y"].attrs["MATLAB_class"] = np.bytes_("cell")
    data = open_own("t.mat")
    assert data.train.read().tolist() == [[0, 0, 7], [5, 0, 0]]
    assert (data.class_names, data.train.labels.tolist()) == (("go", "stop"), [1, 0])


def test_hdf5_never_reads_another_file():
    Path("other").write_bytes(bytes(8))
    with h5py.File("t.h5", "w") as file:
        file.create_dataset("X", (8,), "u1", external=[("other", 0, 8)])
    with pytest.raises(DataError, match="in other files"):
        open_own("t.h5")


def test_labels_must_be_as_many_as_the_rows():
    np.save("v.npy", X)
    np.savetxt("v.txt", X)
    np.savetxt("l.txt", Y[1:])
    for name in ("v.npy", "v.txt"):
        with pytest.raises(DataError, match="59 labels"):
            open_own(name, label_file="l.txt")


WORDS = ("go", "no entry", "stop")
SIGNS = [
    (RANDOM.integers(0, 150, (16, 20, 3)) + 40 * np.eye(3)[y]).astype(np.uint8) for y in Y[:30]
]
NAMES = [f"p{k:02}" for k in range(len(SIGNS))]


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    lossless = {"quality": -1, "chroma": 444, "matrix_coefficients": 0}
    if path.suffix == ".heic":
        pytest.importorskip("pillow_heif").from_pillow(Image.fromarray(pixels)).save(
            path, **lossless
        )
    else:
        Image.fromarray(pixels).save(path)


def folders(root, suffix="png"):
    for name, y, pixels in zip(NAMES, Y, SIGNS, strict=False):
        save(root / WORDS[y] / f"{name}.{suffix}", pixels)


def flat(root, sheet, header, line, inner=""):
    for name, pixels in zip(NAMES, SIGNS, strict=True):
        save(root / inner / f"{name}.png", pixels)
    lines = [line(name, y) for name, y in zip(NAMES, Y, strict=False)]
    (root / sheet).write_text("\n".join([header, *reversed(lines)]))


def yolo(root):
    (root / "labels").mkdir(parents=True)
    (root / "classes.txt").write_text("\n".join(reversed(WORDS)))
    for name, y, pixels in zip(NAMES, Y, SIGNS, strict=False):
        save(root / f"images/{name}.png", np.pad(pixels, [(8, 40), (50, 10), (0, 0)]))
        (root / f"labels/{name}.txt").write_text(f"{2 - y} 0.75 0.25 0.25 0.25\n")


LAYOUTS = {
    "tiff": (lambda r: folders(r, "tif"), {}),
    "bmp": (lambda r: folders(r, "BMP"), {}),
    "heic": (lambda r: folders(r, "heic"), {}),
    "table": (
        lambda r: flat(r, "../l.csv", "kind;image", lambda n, y: f"{WORDS[y]};{n}.png"),
        {"label_file": "l.csv"},
    ),
    "bare table": (lambda r: flat(r, "l.csv", "", lambda n, y: f"{n},{WORDS[y]}", "images"), {}),
    "roboflow": (
        lambda r: flat(
            r,
            "_classes.csv",
            ", ".join(["filename", *WORDS]),
            lambda n, y: f"{n}.png, " + ", ".join("01"[int(k == y)] for k in range(3)),
        ),
        {},
    ),
    "yolo": (yolo, {}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_set_of_pictures_in_every_layout_gives_the_same_predictions(
    cli, tmp_path, known, layout
):
    make, how = LAYOUTS[layout]
    folders(tmp_path / "clean")
    make(tmp_path / "signs")
    ours, clean = open_own("signs", **how).train, open_own("clean").train
    assert (ours.schema.classes.names, ours.labels.tolist()) == (WORDS, clean.labels.tolist())
    assert np.array_equal(*([picture.pixels for picture in rows.read()] for rows in (ours, clean)))
    if "pictures" not in known:
        known["pictures"] = predictions(cli, "clean", {}, "features=pixels")[1]
    found, expected = predictions(cli, "signs", how, "features=pixels")[1], known["pictures"]
    assert [name.split("/")[-1][:3] for name in found.file] == [
        name[-7:-4] for name in expected.file
    ]
    assert found.score.tolist() == expected.score.tolist()
