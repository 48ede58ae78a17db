"""From the key `backbone` to a network: a user's ONNX file, or one of timm's from the hub."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from elmsign.datasets.digests import file_digest
from elmsign.datasets.rows import Rows
from elmsign.errors import DataError, UsageError
from elmsign.features import Extractor
from elmsign.features.backbone import Backbone, Preparation, pretrained_library
from elmsign.files import reading
from elmsign.machine import in_parallel
from elmsign.model.networks import KNOWN, family_of, pooled_features
from elmsign.progress import bar, log

HUB = "timm/"
_OUTPUTS = ("features", "pooler_output", "image_embeds")
"""Of several outputs, one with such a name is taken, or else the first."""
_EXPORT = "Export it with torch.onnx.export, and name that .onnx file as `backbone`."


def open_backbone(name: str) -> Backbone:
    if name.lower().endswith(".onnx"):
        path = Path(name).expanduser()
        return _from_file(path, file_digest(path))
    if not name.startswith(HUB):
        raise UsageError(
            f"`backbone` is {name!r}, but it must be an .onnx file or {HUB}NAME, such as "
            f"{HUB}resnet18.a1_in1k."
        )
    return _from_hub(name)


def pretrained_extractor(name: str, rows: Rows) -> Extractor:
    """It has the features of `rows` at hand, so that this slow step gets a bar of its own."""
    extractor = Extractor("backbone", backbone=open_backbone(name))
    with bar("features", len(rows), "pictures", delay=1) as progress:
        in_parallel(lambda part: progress.update(len(extractor(rows.read(part)))), len(rows), 16)
    return extractor


def _hub_file(name: str, file: str) -> Path:
    hub, errors = map(pretrained_library, ("huggingface_hub", "huggingface_hub.errors"))
    try:
        return Path(hub.hf_hub_download(name, file))
    except Exception as error:  # the client and its HTTP library share no narrower class
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        refused = getattr(response, "status_code", 0) in (401, 403, 404)
        if refused or isinstance(error, errors.HFValidationError):
            raise UsageError(
                f"The Hugging Face hub offers no {file} of {name}. Check the name, which ends in "
                f"a tag, as {HUB}resnet18.a1_in1k does."
            ) from None
        raise DataError(
            f"Cannot get {name} from the Hugging Face hub, and it is not in the hub's cache here "
            f"({type(error).__name__}). Connect to the internet once, or name an .onnx file."
        ) from None


@lru_cache(maxsize=2)
def _from_hub(name: str) -> Backbone:
    if not family_of(name.removeprefix(HUB).partition(".")[0]):
        raise UsageError(
            f"{name} is none of the networks that elmsign builds: {KNOWN}. Check the name. "
            f"Any other network will do as a file. {_EXPORT}"
        )
    helper, tensors = pretrained_library("onnx").helper, pretrained_library("safetensors.numpy")
    from elmsign.model.export_graph import IR_VERSION, OPSET, Graph, Tensor

    description, weights = _hub_file(name, "config.json"), _hub_file(name, "model.safetensors")
    with reading(weights.parent, "Delete that folder, so that it is downloaded again."):
        config, arrays = json.loads(description.read_bytes()), tensors.load_file(weights)
        architecture, settings = config["architecture"], _timm_settings(config)
    graph, side = Graph(), settings["side"]
    try:
        output = pooled_features(architecture, arrays, Tensor(graph, "x", np.dtype(np.float32)))
    except ValueError as error:
        raise UsageError(f"elmsign cannot build {name}: {error}. {_EXPORT}") from None
    ends = [("x", (1, 3, side, side)), (output.name, (1, "width"))]
    given, result = ([helper.make_tensor_value_info(end, 1, shape)] for end, shape in ends)
    network = helper.make_model(
        helper.make_graph(graph.nodes, architecture, given, result, graph.constants),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
    return _tried(name, network, settings, file_digest(weights))


def _timm_settings(config: dict[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = config.get("pretrained_cfg", config)
    return {"crop_mode": "center", "side": settings.get("input_size", [224])[-1]} | settings


def _transformers_settings(config: dict[str, Any]) -> dict[str, Any]:
    def side(size: Any) -> Any:
        return next(iter(size.values())) if isinstance(size, dict) else size

    size = config.get("size", 224)
    kept = side(config["crop_size"] if config.get("do_center_crop") else size)
    return {
        "side": kept,
        "crop_mode": "center" if "shortest_edge" in str(size) else "squash",
        "crop_pct": config.get("crop_pct") or kept / side(size),
        "interpolation": "bilinear" if config.get("resample") == 2 else "bicubic",
        "mean": config["image_mean"],
        "std": config["image_std"],
    }


def _settings_beside(path: Path) -> dict[str, Any]:
    readers = {"preprocessor_config.json": _transformers_settings, "config.json": _timm_settings}
    for name, read in readers.items():
        if (file := path.with_name(name)).is_file():
            with reading(file, "Correct or remove it."):
                if "mean" in (settings := read(json.loads(file.read_bytes()))):
                    return settings
    log.info(f"No config.json beside {path.name} gives its `mean` and `std`: using ImageNet's.")
    return {}


@lru_cache(maxsize=2)
def _from_file(path: Path, checksum: str) -> Backbone:
    onnx = pretrained_library("onnx")
    try:
        network = onnx.load(path)
    except Exception as error:  # protobuf and onnx share no narrower class
        raise DataError(f"{path} is no whole ONNX model ({error}). Export it again.") from None
    graph = network.graph
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [given.type.tensor_type for given in graph.input if given.name not in constants]
    shape = [axis.dim_value for axis in inputs[0].shape.dim] if len(inputs) == 1 else []
    channels_last = shape[3:] == [3] and shape[1] != 3
    sides = {*(shape[1:3] if channels_last else shape[2:])} - {0}
    if len(shape) != 4 or len(sides) > 1 or not graph.output:
        raise UsageError(
            f"{path} must take one input, a batch of square RGB pictures: (n, 3, side, side) or "
            "(n, side, side, 3). Export the network so."
        )
    output = next((out for out in graph.output if out.name in _OUTPUTS), graph.output[0])
    graph.output[0].CopyFrom(output)
    del graph.output[1:]
    fixed = {"channels_last": channels_last} | ({"side": sides.pop()} if sides else {})
    return _tried(str(path), network, _settings_beside(path) | fixed, checksum)


def _tried(name: str, network: Any, settings: dict[str, Any], checksum: str) -> Backbone:
    try:
        preparation = Preparation(**settings)
    except ValidationError as failure:
        error = failure.errors()[0]
        raise UsageError(
            f"The `{error['loc'][0]}` of {name} cannot be used. {error['msg']}."
        ) from None
    pretrained_library("onnxruntime")
    try:
        backbone = Backbone(network.SerializeToString(), preparation, checksum, remembers=True)
        log.info(f"{name} gives {backbone.width:,} features, at {preparation.side} pixels a side.")
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise UsageError(
            f"{name} does not run on one RGB picture in float32 ({' '.join(str(error).split())}). "
            "Export it so, with a batch size of 1 or a free one, and within 2 GiB."
        ) from None
    return backbone
