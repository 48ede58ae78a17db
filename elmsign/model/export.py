"""`export`: a model as one ONNX file, from pixels or raw columns to scores."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper

from elmsign.datasets.rows import Schema
from elmsign.elm.blend import Blend
from elmsign.elm.hidden import Layer
from elmsign.elm.scaling import Scaling
from elmsign.errors import UsageError
from elmsign.files import PathLike, replacing
from elmsign.model import Model
from elmsign.model.export_graph import IR_VERSION, OPSET, Graph, Tensor
from elmsign.model.export_images import features
from elmsign.model.member import Member
from elmsign.progress import log
from elmsign.version import VERSION

MOST_BYTES = 2**31 - 2**24
"""An ONNX file ends at 2 GiB."""
MOST_ROUNDING = 1e-4
"""What float32 may round away of an input or a target, as a share of its deviation."""
_COVERED = re.compile(
    r"dtype|beta|bias|W|b|activation|offset|divisor|limits|contrast|marked"
    r"|(features|targets|gaussian|layers|warp|blocks)\..*"
)
"""A member's stored arrays that the graph accounts for. Any other would change its outputs."""


def export(model: Model, path: PathLike, size: tuple[int, int] | None = None) -> list[str]:
    """Write the file, and return what it leaves out. `size` fixes a picture's height and width."""
    if size and model.kind != "images":
        raise UsageError("A size is for models of pictures, and this one reads vectors. Remove it.")
    stored = [member.arrays() for member in model.members]
    for name in (name for arrays in stored for name in arrays if not _COVERED.fullmatch(name)):
        raise UsageError(f"The export cannot express the model's `{name}`. Use elmsign predict.")
    if (weights := sum(map(_bytes, model.members))) > MOST_BYTES:
        raise UsageError(
            f"The weights take {weights / 2**30:.1f} GiB, and an ONNX file holds 2. "
            "Lower `hidden` or `layers`, or for a kernel the number of rows."
        )
    onnx_model = helper.make_model(
        _graph(model, size),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="elmsign",
        producer_version=VERSION,
    )
    schema = asdict(model.schema)
    about = {"class_ids": model.class_ids, "class_names": model.class_names, "origin": model.origin}
    about |= {key: schema[key] for key in ("columns", "targets")}
    helper.set_model_props(onnx_model, {k: json.dumps(v) for k, v in about.items() if v})
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with replacing(Path(path)) as scratch:
        scratch.write_bytes(onnx_model.SerializeToString())
    return _left_out(model)


def _bytes(member: Member) -> int:
    """Of every layer. The graph holds the features' filters in float32, which this may double."""
    itemsize = np.dtype(member.encoder.dtype).itemsize
    return sum(
        a.size * itemsize if a.dtype.kind == "f" else a.nbytes for a in member.arrays().values()
    )


def _left_out(model: Model) -> list[str]:
    if model.kind == "images":
        searches = any(m.encoder.extractor and m.encoder.extractor.aligner for m in model.members)
        return ["the search for a loosely framed sign"] * searches + ["`known`"]
    return ["the filling of missing values"] * any(m.encoder.gaussian for m in model.members)


def _holding(spread: Scaling | None, what: str) -> np.dtype[Any]:
    """Float32, unless that cannot tell a column's values apart, as with a day's Unix times."""
    if spread is None:
        return np.dtype(np.float32)
    single, largest = np.finfo(np.float32), abs(spread.offset) + 100 * spread.divisor
    rounding = np.maximum(largest * float(single.epsneg), float(single.tiny))
    if (rounding <= MOST_ROUNDING * spread.divisor).all() and (largest < float(single.max)).all():
        return np.dtype(np.float32)
    log.warning("Float32 is too coarse for this model's %s, so the file has float64 there.", what)
    return np.dtype(np.float64)


def _graph(model: Model, size: tuple[int, int] | None) -> Any:
    graph, pictured, width = Graph(), model.kind == "images", model.schema.outputs
    e = model.members[0].encoder
    spread = Scaling(e.gaussian.mean, e.gaussian.deviation) if e.gaussian else e.scaling
    given: Any = Tensor(graph, "image", np.dtype(np.uint8))
    given = given if pictured else Tensor(graph, "X", _holding(spread, "input `X`"))
    dtype = _holding(e.targets, "output `scores`")
    known = given if pictured else _without_codes(given, model.schema)
    each = [_outputs(member, known, model, size, dtype) for member in model.members]
    scores: Any = sum(each) / len(each)
    # A step function would otherwise turn a missing value into a plausible score.
    scores = scores.mean(0).reshape(-1) if pictured else scores + (0 * known).sum(1).astype(dtype)
    outputs = [scores.op("Identity", name="scores")]
    if model.temperature:
        outputs.append((scores / model.temperature).op("Softmax", name="probabilities"))

    def described(tensor: Any, *shape: Any) -> Any:
        kind = helper.np_dtype_to_tensor_dtype(tensor.dtype)
        return helper.make_tensor_value_info(tensor.name, kind, shape)

    shape: tuple[Any, ...] = (
        (*(size or ("height", "width")), 3) if pictured else ("n", model.inputs)
    )
    results = [described(output, *["n"] * (not pictured), width) for output in outputs]
    inputs = [described(given, *shape)]
    return helper.make_graph(graph.nodes, "elmsign", inputs, results, graph.constants)


def _without_codes(X: Any, schema: Schema) -> Any:
    """With NaN for each code of `missing_values`."""
    for code in schema.missing_numbers:
        means_gap = np.isnan(schema.with_gaps(np.full(len(schema.columns) or 1, code)))
        X = np.where(np.equal(X, np.where(means_gap, code, np.nan)), np.nan, X)
    return X


def _outputs(
    member: Member, given: Any, model: Model, size: tuple[int, int] | None, dtype: Any
) -> Any:
    encoder = member.encoder
    X = features(encoder.extractor, given, model.views, size) if encoder.extractor else given
    X = X if encoder.limits is None else X.clip(*encoder.limits)
    X = encoder.scaling(X.astype(np.float64)) if encoder.scaling else X
    if encoder.contrast:
        X = np.sign(X) * np.sqrt(abs(X))
        X = X - X.mean(1)
        X = X / (np.sqrt(np.square(X).sum(1)) + 1e-6)
    if encoder.marked:  # A row with a gap has no scores here, so every mark is 0.
        X = np.hstack([X, 0 * X[:, np.array(encoder.marked)]])
    for layer in encoder.layers:
        X = _hidden(layer, X.astype(encoder.dtype))
    H = _hidden(member.layer, X.astype(encoder.dtype))
    return (H @ member.readout.beta).astype(dtype) + member.readout.bias


def _hidden(layer: Layer, X: Any) -> Any:
    """Runs the nodes' own NumPy code on a tensor."""
    if layer.W is None:
        return X
    if isinstance(layer, Blend):
        return layer.formula(X)
    try:
        if radial := layer.nodes.radial:
            lengths = np.sqrt(np.square(X).sum(1)), np.linalg.norm(layer.W.astype(float), axis=0)
            H: Any = radial(X @ layer.W, layer.b, *lengths)
        else:
            H = layer.nodes(X @ layer.W + layer.b)
        return H.astype(X.dtype)
    except (TypeError, AttributeError) as error:
        raise UsageError(
            f"The export cannot express the activation {layer.activation} ({error}). "
            "Write it with NumPy's arithmetic, or use elmsign predict."
        ) from None
