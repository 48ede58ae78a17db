"""Every command on a run whose features come from a tiny generated network."""

import hashlib
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from networks import onnx_network
from PIL import Image
from tables import read_csv, sets

import elmsign
from elmsign.features.backbone import Backbone

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}
KEYS = {"backbone": "net.onnx", "hidden": 40, "threads": 1}


def photos(folder, names, count=24, seed=0):
    for name in names:
        rng = np.random.default_rng([seed, *COLOURS[name]])
        Path(folder, name).mkdir(parents=True)
        for k in range(count):
            pixels = rng.normal(COLOURS[name], 15, (12, 9, 3)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(Path(folder, name, f"{k}.png"))
    return f"./{folder}"


@pytest.fixture(autouse=True)
def network(empty_folder):
    return Path(onnx_network())


def test_a_run_needs_its_network_no_more_and_says_that_it_had_one(cli, network):
    digest = hashlib.sha256(network.read_bytes()).hexdigest()
    keys = sets(dataset=photos("two", ["red", "green"]), keep_statistics=True, **KEYS)
    run = cli("train", "--config", "pictures", *keys).path
    network.unlink()
    assert json.loads((run / "train.json").read_text())["backbone_sha256"] == digest
    assert "outside data" in cli("eval", run, "--min-accuracy", "100%").out
    assert ",red," in cli("predict", "two/red/0.png", "--run", run).out
    cli("export", run, "--out", "all.onnx")
    pixels = np.array(Image.open("two/red/0.png"))
    (scores,) = onnxruntime.InferenceSession("all.onnx").run(["scores"], {"image": pixels})
    assert scores == pytest.approx(elmsign.load(run).decision_function([pixels])[0], abs=0.01)

    more = cli("train", "--continue-from", run, *sets(dataset=photos("five", ["blue"], 5))).path
    photos("new", ["blue"], 1, seed=1)
    assert ",blue," in cli("predict", "new/blue/0.png", "--run", more).out


def test_classes_added_in_steps_give_the_outputs_of_one_fit():
    keys = {**KEYS, "C": 1, "keep_statistics": True, "precision": "float64"}
    everything, first, then = (
        photos("all", COLOURS),
        photos("a", ["blue", "green"]),
        photos("b", ["red"]),
    )
    one = elmsign.train(dataset=everything, test_dataset=everything, **keys)
    start = elmsign.train(dataset=first, test_dataset=first, **keys)
    steps = elmsign.train(dataset=then, test_dataset=then, continue_from=start, **keys)
    paths = sorted(Path("all").glob("*/1.png"))
    expected = elmsign.load(one).decision_function(paths)
    assert elmsign.load(steps).decision_function(paths) == pytest.approx(expected, abs=1e-6)


def test_a_sweep_computes_each_pictures_features_once(monkeypatch, tmp_path):
    monkeypatch.setenv("ELMSIGN_CACHE", str(tmp_path / "cache"))
    calls, output = [], Backbone._output
    monkeypatch.setattr(Backbone, "_output", lambda *given: calls.append(1) or output(*given))
    config = {"dataset": photos("two", ["red", "green"], 10), **KEYS}
    folder = elmsign.sweep(config, grid={"hidden": [10, 20]}, repeats=2)
    assert len(read_csv(folder / "results.csv")) == 4
    assert len(calls) == 20 + 1  # one more finds the network's width
    assert "outside data" in (folder / "summary.md").read_text()


def test_a_backbone_needs_pictures(cli):
    assert "needs pictures" in cli("train", *sets(dataset="synthetic", **KEYS), code=2).err


def test_few_pictures_are_solved_in_the_dual_and_keep_the_primals_statistics():
    keys = KEYS | {"dataset": photos("two", ["red", "green"]), "hidden": 60, "C": 1}
    dual, primal = (
        elmsign.train(**keys, keep_statistics=True, solver=solver, out=solver)
        for solver in ("auto", "primal")
    )
    assert json.loads((dual / "train.json").read_text())["solver"] == "dual"
    with np.load(dual / "statistics.npz") as ours, np.load(primal / "statistics.npz") as theirs:
        assert set(ours) == set(theirs)
    more, outputs = photos("more", ["blue"]), []
    for run in dual, primal:
        model = elmsign.load(elmsign.train(continue_from=run, dataset=more))
        outputs.append(model.decision_function(["two/red/0.png", "more/blue/0.png"]))
    np.testing.assert_allclose(*outputs, atol=1e-3)
    assert outputs[0].argmax(axis=1).tolist() == [1, 2]
