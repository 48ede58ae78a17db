"""Tiny networks with random weights: an ONNX file, and a ResNet as the hub would serve it."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from safetensors.numpy import save_file

FILTERS = np.random.default_rng(0).normal(size=(12, 3, 3, 3)).astype(np.float32)


def onnx_network(path="net.onnx", shape=("n", 3, 16, 16), opset=13):
    """Maps of 12 rectified filters, in the layout of its input."""
    last = shape[-1] == 3
    nodes = [
        helper.make_node("Transpose", ["x"], ["planes"], perm=(0, 3, 1, 2) if last else range(4)),
        helper.make_node("Conv", ["planes", "W"], ["z"]),
        helper.make_node("Relu", ["z"], ["maps"]),
        helper.make_node("Transpose", ["maps"], ["y"], perm=(0, 2, 3, 1) if last else range(4)),
    ]
    given, result = (helper.make_tensor_value_info(n, 1, s) for n, s in [("x", shape), ("y", None)])
    graph = helper.make_graph(
        nodes, "tiny", [given], [result], [numpy_helper.from_array(FILTERS, "W")]
    )
    opsets = [helper.make_opsetid("", opset)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path)
    return str(Path(path).absolute())


def hub_resnet(folder, **more_weights):
    """Two stages of one block each. Returns the weights."""
    rng, weights = np.random.default_rng(1), {"fc.weight": np.zeros((2, 8)), **more_weights}
    for conv, norm, shape in [
        ("conv1", "bn1", (4, 3, 7, 7)),
        ("layer1.0.conv1", "layer1.0.bn1", (4, 4, 3, 3)),
        ("layer1.0.conv2", "layer1.0.bn2", (4, 4, 3, 3)),
        ("layer2.0.conv1", "layer2.0.bn1", (8, 4, 3, 3)),
        ("layer2.0.conv2", "layer2.0.bn2", (8, 8, 3, 3)),
        ("layer2.0.downsample.0", "layer2.0.downsample.1", (8, 4, 1, 1)),
    ]:
        weights[f"{conv}.weight"] = rng.normal(0, 0.2, shape)
        for name in ("weight", "bias", "running_mean", "running_var"):
            weights[f"{norm}.{name}"] = rng.uniform(0.2, 1, shape[0])
    save_file({k: v.astype(np.float32) for k, v in weights.items()}, folder / "model.safetensors")
    settings = {"input_size": [3, 24, 24], "crop_pct": 0.75, "mean": [0.5] * 3, "std": [0.25] * 3}
    config = {"architecture": "resnet18", "pretrained_cfg": settings}
    (folder / "config.json").write_text(json.dumps(config))
    return weights
