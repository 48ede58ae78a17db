"""Exported models in ONNX Runtime, against the models themselves."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.special import erf
from tables import blobs, sets, write_table

import elmsign
from elmsign.arrays import Picture
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Schema
from elmsign.elm.hidden import ACTIVATIONS, no_layer
from elmsign.elm.readout import Readout
from elmsign.errors import UsageError
from elmsign.features import BANKS, MAX_VIEWS, fit_extractor, view_warps
from elmsign.model import Model
from elmsign.model.member import Encoder, Member
from elmsign.runs.folder import open_run

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")
export = pytest.importorskip("elmsign.model.export")
OUT = Path("model.onnx")
SIZES = [(30, 28), (64, 64), (97, 140), (200, 45), (9, 5)]


def session(model=None):
    if model:
        export.export(model, OUT)
    onnx.checker.check_model(OUT, full_check=True)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    return runtime.InferenceSession(OUT, options)


def trained(cli, **settings):
    X, y = blobs()
    write_table("rows.csv", 100 + 7 * X, y)
    run = cli("train", *sets(dataset="./rows.csv", C=1, threads=1, **settings)).path
    return open_run(run).model(), (100 + 7 * X).astype(np.float32)


@pytest.mark.parametrize(
    "settings",
    [
        *({"activation": name, "hidden": 20} for name in [*ACTIVATIONS, "auto"]),
        {"method": "raf", "hidden": 20, "precision": "float64"},
        {"method": "kernel"},
        {"scale": "contrast", "hidden": 20},
        {"method": "pruned", "hidden": 20},
        {"layers": "8,6", "hidden": 20},
        {"hidden": 20, "precision": "int8"},
    ],
    ids=str,
)
def test_a_vector_model_gives_its_scores_from_raw_columns(cli, settings):
    model, X = trained(cli, **settings)
    (scores,) = session(model).run(["scores"], {"X": X})
    assert scores == pytest.approx(model.decision_function(X), abs=1e-3)
    X[0, 1] = np.nan
    assert np.isnan(session().run(["scores"], {"X": X})[0][0]).all()


def test_a_regression_keeps_its_units_and_names_what_is_left_out(cli):
    X = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    lines = [f"{a},{'' if k == 5 else b},{c},{900 + 50 * a - b}" for k, (a, b, c) in enumerate(X)]
    Path("rows.csv").write_text("\n".join(["a,b,c,price", *lines, "1e9,0,0,900"]))
    settings = sets(dataset="./rows.csv", task="regression", label_column="price", hidden=30)
    model = open_run(cli("train", *settings).path).model()
    assert export.export(model, OUT) == ["the filling of missing values"]
    X[0, 0] = 1e6
    assert session().run(None, {"X": X})[0][:, 0] == pytest.approx(model.predict(X), abs=0.05)


def test_marks_of_gaps_are_exported_and_a_code_for_unknown_gets_no_scores(cli):
    X, y = blobs()
    X[::5, 1] = -999
    keys = sets(dataset=write_table("rows.csv", X, y), missing_values=-999, hidden=20)
    model = open_run(cli("train", *keys).path).model()
    (scores,) = session(model).run(["scores"], {"X": X[:5].astype(np.float32)})
    assert model.members[0].encoder.marked == (1,)
    assert np.isnan(scores[0]).all()
    assert scores[1:] == pytest.approx(model.decision_function(X[1:5]), abs=1e-3)


def test_a_users_activation_is_exported_or_refused_by_name(cli, monkeypatch):
    monkeypatch.setitem(elmsign.ACTIVATIONS, "leaky", lambda Z: np.where(Z > 0, Z, 0.1 * Z) ** 2)
    monkeypatch.setitem(elmsign.ACTIVATIONS, "error", erf)
    with pytest.raises(UsageError, match=r"activation error \(erf\)"):
        export.export(trained(cli, activation="error", hidden=9)[0], OUT)
    assert not list(Path().glob("*onnx*"))
    model, X = trained(cli, activation="leaky", hidden=9)
    assert session(model).run(None, {"X": X})[0] == pytest.approx(
        model.decision_function(X), abs=1e-3
    )


def test_too_large_a_model_is_refused(cli, monkeypatch):
    monkeypatch.setattr(export, "MOST_BYTES", 100)
    with pytest.raises(UsageError, match="an ONNX file holds 2"):
        export.export(trained(cli, hidden=20)[0], OUT)


def test_the_limit_counts_stacked_layers(cli, monkeypatch):
    monkeypatch.setattr(export, "MOST_BYTES", 10_000)
    with pytest.raises(UsageError, match="an ONNX file holds 2"):
        export.export(trained(cli, hidden=5, activation="sigmoid", layers="400,3")[0], OUT)


def test_every_node_has_a_name_of_its_own(cli):
    export.export(trained(cli, hidden=5)[0], "named.onnx")
    names = [node.name for node in onnx.load("named.onnx").graph.node]
    assert all(names) and len(set(names)) == len(names)


def test_unix_times_go_in_and_out_as_float64():
    X = 1.7e9 + np.random.default_rng(0).uniform(0, 600, (100, 1))
    model = elmsign.ELMRegressor(20).fit(X, X[:, 0] + 20 * np.sin(X[:, 0] / 100)).model_
    (scores,) = session(model).run(None, {"X": X})
    assert scores[:, 0] == pytest.approx(model.predict(X), abs=0.01)


@pytest.mark.parametrize("size", ["64", "0x5", "-3x4", "9x99999", "8x8"])
def test_a_size_is_checked_and_needs_pictures(cli, size):
    trained(cli, hidden=5)
    assert "size" in cli("export", "--out", OUT, "--size", size, code=2).err
    assert not OUT.exists()


@pytest.fixture(scope="module")
def pictures():
    rng = np.random.default_rng(0)
    smooth = (gaussian_filter(rng.normal(size=(*size, 3)), (2, 2, 0)) for size in SIZES)
    return np.array([Picture((128 + 500 * x).clip(0, 255).astype(np.uint8)) for x in smooth])


@pytest.mark.parametrize("features", ["pixels", "hog1", "hog2", "hog3", *BANKS, "quick+plain"])
def test_an_image_model_gives_its_scores_from_pixels(pictures, features, monkeypatch):
    monkeypatch.setattr("elmsign.features.fields.PATCHES", 3000)
    rng = np.random.default_rng(0)

    def regress(H, T, ridge):
        return rng.normal(0, 0.004, (H.shape[1], T.shape[1])), np.full(T.shape[1], 0.02)

    kind = "fields" if features.split("+")[0] in BANKS else features
    extractor = fit_extractor(kind, features, pictures, 0, regress)
    betas = rng.normal(0, extractor.width**-0.5, (2, extractor.width, 3))
    layer, bias = no_layer(extractor.width), np.arange(3.0)
    members = tuple(Member(Encoder(extractor), layer, Readout(beta, bias)) for beta in betas)
    schema = Schema("images", Classes((3, 5, 8), ("a", "b", "ç")))
    model = Model.of(members, schema, view_warps(MAX_VIEWS), 0.5)
    for variant in (model, replace(model, members=members[:1], views=view_warps(1))):
        running = session(variant)
        found = np.array([running.run(None, {"image": p.pixels}) for p in pictures])
        expected = variant.outputs(pictures.__getitem__, len(pictures))
        assert found[:, 0] == pytest.approx(expected, abs=0.01)
        assert found[:, 1] == pytest.approx(variant.probabilities(expected), abs=0.01)
    about = {k: json.loads(v) for k, v in running.get_modelmeta().custom_metadata_map.items()}
    assert (about["class_ids"], about["class_names"]) == ([3, 5, 8], ["a", "b", "ç"])
