import hashlib
import json
import sys
from dataclasses import replace
from pathlib import Path

import huggingface_hub
import numpy as np
import onnxruntime
import pytest
from drawn_signs import batch
from networks import FILTERS, hub_resnet, onnx_network
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy.ndimage import gaussian_filter

from elmsign.arrays import Picture
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Schema
from elmsign.elm.hidden import no_layer
from elmsign.elm.readout import Readout
from elmsign.errors import DataError, UsageError
from elmsign.features import Extractor, load_extractor, remembered, view_warps
from elmsign.features.backbone import Backbone
from elmsign.model import Model, pretrained
from elmsign.model.export import export
from elmsign.model.member import Encoder, Member
from elmsign.model.pretrained import open_backbone

HUB_NAME = "timm/resnet18.a1_in1k"


def photo(height, width):
    noise = np.random.default_rng(height).normal(size=(height, width, 3))
    return (128 + 300 * gaussian_filter(noise, (2, 2, 0))).clip(0, 255).astype(np.uint8)


def features(name, *pixels):
    return Extractor("backbone", backbone=open_backbone(name))(batch(*map(Picture, pixels)))


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    monkeypatch.setenv("ELMSIGN_CACHE", str(tmp_path / "cache"))
    pretrained._from_hub.cache_clear()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda _, file: tmp_path / file)
    return hub_resnet(tmp_path)


def windows(x, side, stride=1, pad=0):
    padded = np.pad(x, [(0, 0), (pad, pad), (pad, pad)])
    return sliding_window_view(padded, (side, side), (1, 2))[:, ::stride, ::stride]


def test_a_hub_network_equals_a_plain_resnet_on_its_own_crop(hub, tmp_path):
    def layer(x, conv, norm, stride=1):
        W = hub[f"{conv}.weight"]
        z = np.einsum("cyxij,fcij->yxf", windows(x, W.shape[2], stride, W.shape[2] // 2), W)
        z = (z - hub[f"{norm}.running_mean"]) / np.sqrt(hub[f"{norm}.running_var"] + 1e-5)
        return (z * hub[f"{norm}.weight"] + hub[f"{norm}.bias"]).transpose(2, 0, 1)

    def branch(x, block, stride):
        y = layer(x, f"{block}.conv1", f"{block}.bn1", stride).clip(0)
        return layer(y, f"{block}.conv2", f"{block}.bn2")

    pixels = photo(50, 75)
    crop = Image.fromarray(pixels).resize((48, 32), Image.BICUBIC).crop((12, 4, 36, 28))
    x = layer((np.array(crop).transpose(2, 0, 1) / 255 - 0.5) / 0.25, "conv1", "bn1", 2).clip(0)
    x = windows(x, 3, 2, 1).max((3, 4))
    x = (x + branch(x, "layer1.0", 1)).clip(0)
    x = layer(x, "layer2.0.downsample.0", "layer2.0.downsample.1", 2) + branch(x, "layer2.0", 2)
    assert features(HUB_NAME, pixels)[0] == pytest.approx(x.clip(0).mean((1, 2)), abs=2e-3)
    digest = hashlib.sha256((tmp_path / "model.safetensors").read_bytes()).hexdigest()
    assert open_backbone(HUB_NAME).checksum == digest


def test_weights_that_a_family_does_not_know_are_refused(hub, tmp_path):
    hub_resnet(tmp_path, **{"layer1.0.se.fc1.weight": np.ones(3)})
    with pytest.raises(UsageError, match=r"more layers, such as layer1\.0\.se"):
        open_backbone(HUB_NAME)


@pytest.mark.parametrize("shape", [("n", 3, 16, 16), (1, 16, 16, 3)])
def test_a_files_maps_are_averaged_with_the_mean_and_deviation_beside_it(shape):
    Path("config.json").write_text(json.dumps({"mean": [0.1, 0.2, 0.3], "std": [1, 2, 4]}))
    pixels = photo(16, 16)
    x = ((pixels / 255 - [0.1, 0.2, 0.3]) / [1, 2, 4]).transpose(2, 0, 1)
    plain = np.einsum("cyxij,fcij->yxf", windows(x, 3), FILTERS).clip(0).mean((0, 1))
    assert features(onnx_network(shape=shape), pixels)[0] == pytest.approx(plain, abs=1e-5)


def test_a_preprocessor_of_transformers_is_read():
    sizes = {"size": {"shortest_edge": 40}, "crop_size": {"height": 30}, "do_center_crop": True}
    config = {**sizes, "image_mean": [0, 0, 0], "image_std": [1, 1, 1], "resample": 2}
    Path("preprocessor_config.json").write_text(json.dumps(config))
    how = open_backbone(onnx_network(shape=("n", 3, "h", "w"))).preparation
    assert (how.side, how.resized_side, how.crop_mode, how.std) == (30, 40, "center", (1, 1, 1))


def test_features_are_computed_once_but_never_for_a_stored_model(monkeypatch):
    name, calls, output = onnx_network(), [], Backbone._output
    first = features(name, photo(9, 9), photo(8, 9))
    monkeypatch.setattr(Backbone, "_output", lambda *given: calls.append(1) or output(*given))
    assert (features(name, photo(8, 9), photo(9, 9)) == first[::-1]).all() and not calls
    stored = load_extractor(Extractor("backbone", backbone=open_backbone(name)).arrays())
    assert (stored(batch(Picture(photo(9, 9)))) == first[0]).all() and calls


def test_the_cache_drops_its_oldest_rows_and_may_be_unusable(monkeypatch, caplog):
    def row(facts, value):
        return remembered.remembered(facts, lambda: np.array([value]))[0]

    monkeypatch.setattr(remembered, "MOST_BYTES", 8)
    assert [row(b"a", 1), row(b"b", 2), row(b"c", 3), row(b"b", 0), row(b"a", 0)] == [1, 2, 3, 2, 0]
    Path("cache/features.sqlite").write_text("no database" * 20)
    assert row(b"b", 7) == 7 and "ELMSIGN_CACHE" in caplog.text


@pytest.mark.parametrize("opset", [11, 20, None])
def test_one_exported_file_holds_the_network_and_its_preprocessing(opset, hub):
    backbone = open_backbone(onnx_network(opset=opset) if opset else HUB_NAME)
    width, encoder = backbone.width, Encoder(Extractor("backbone", backbone=backbone))
    member = Member(encoder, no_layer(width), Readout(np.eye(width), np.zeros(width)))
    classes = Classes(tuple(range(width)), tuple(map(str, range(width))))
    model = Model.of((member,), Schema("images", classes), view_warps(2), None)
    export(model, Path("all.onnx"))
    session = onnxruntime.InferenceSession("all.onnx")
    for pixels in photo(10, 7), photo(45, 90):
        (scores,) = session.run(["scores"], {"image": pixels})
        assert scores == pytest.approx(model.decision_function([pixels])[0], abs=5e-3)


def test_what_is_no_backbone_is_named(monkeypatch):
    Path("text.onnx").write_text("no network")
    for name, error, message in [
        ("resnet18", UsageError, "timm/NAME"),
        ("timm/swin_tiny.ms_in1k", UsageError, "none of the networks"),
        ("missing.onnx", DataError, "missing.onnx"),
        ("text.onnx", DataError, "no whole ONNX model"),
        (onnx_network("wide.onnx", (1, 3, 8, 9)), UsageError, "square"),
        (onnx_network("batch.onnx", (4, 3, 8, 8)), UsageError, "batch size"),
    ]:
        with pytest.raises(error, match=message):
            open_backbone(name)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(UsageError, match=r"\[pretrained\]"):
        open_backbone(HUB_NAME)


def test_without_the_hub_the_cause_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(DataError, match="Connect to the internet"):
        open_backbone(HUB_NAME)


def test_resnet18_from_the_hub_gives_timms_features():
    try:
        backbone = replace(open_backbone(HUB_NAME), remembers=False)
    except DataError as error:
        pytest.skip(str(error))
    row = Extractor("backbone", backbone=backbone)(batch(Picture(photo(60, 90))))[0]
    # The largest of the 512, as timm 1.0 computes them.
    largest = {288: 2.794, 203: 2.751, 29: 1.771, 82: 1.564, 439: 1.558}
    assert row[list(largest)] == pytest.approx(list(largest.values()), rel=0.01)
