"""The features of one picture as an ONNX graph. Each view is a row. It mirrors features/."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import compose, inliner, version_converter

from elmsign.arrays import Array
from elmsign.errors import UsageError
from elmsign.features import Extractor, alignment, hog
from elmsign.features import crops as cropping
from elmsign.features.backbone import Backbone
from elmsign.features.banks import DARK, FLAT, MIDDLE, UNIT, FittedBank
from elmsign.features.extractor import PIXELS_SIDE
from elmsign.features.fields import Fields, Weights
from elmsign.features.jitter import Warp, no_warps
from elmsign.model.export_graph import OPSET, Tensor


def features(
    extractor: Extractor, image: Any, views: Array, size: tuple[int, int] | None = None
) -> Any:
    """(views, width), from a picture of bytes (height, width, 3).

    With a fixed `size`, all that follows from it is computed here, and not by the graph.
    """
    planes = image.astype(np.float32).transpose(2, 0, 1)
    if size:
        sides: Any = np.array(size[::-1], np.float32)
    else:
        sides = image.op("Shape", end=2).op("Cast", to=1).op("Gather", (1, 0))
        sides.dtype = np.dtype(np.float32)
    n = len(views)
    if extractor.backbone:
        return _pretrained(extractor.backbone, planes, sides, views)
    if extractor.features == "pixels":
        return (_crop(planes, sides, views, n, PIXELS_SIDE, 0) / 255).reshape(n, -1)
    if extractor.features in hog.HOGS:
        crops = _sample(planes, 0.5, 1, views, n, hog.SIDE, sides)
        return _hog(hog.HOGS[extractor.features], np.floor(crops + 0.5), n)
    warps, frame = views, extractor.frame
    if aligner := extractor.aligner:
        side = aligner.fields.bank.side
        seen = _bank(
            aligner.fields, _crop(planes, sides, no_warps(1), 1, side, alignment.MARGIN), side
        )
        warps = views - (seen @ aligner.beta[:-1] + aligner.beta[-1])
    crops = _crop(planes, sides, warps, n, frame.side, frame.margin, frame.whole)
    return np.hstack([_bank(bank, crops, frame.side) for bank in extractor.banks])


def _part(values: Any, axis: int, k: int) -> Any:
    return values.take([k], axis) if isinstance(values, np.ndarray) else values.part(axis, k)


def _centres(length: Any) -> Any:
    """0.5, 1.5 and so on, for the pixels along an axis."""
    if isinstance(length, np.ndarray):
        return np.arange(0.5, length.item(), dtype=np.float32)
    return length.like(0.5).op("Range", length.op("Squeeze"), 1)


def _crop(
    planes: Any, sides: Any, warps: Any, n: int, side: int, margin: float, whole: bool = False
) -> Any:
    """`crop_signs` for a picture without a box. `sides` are its width and height."""
    border = np.maximum(cropping.LEAST_BORDER, cropping.BORDER_SHARE * sides)
    border = np.minimum(border, cropping.MOST_BORDER_SHARE * sides)
    middle, box = (0.5, sides) if whole else ((sides + 1) / 2 / sides, sides - 2 * border + 1)
    extent = (1 + 2 * margin) * box
    step = np.maximum(extent / side, 1)
    shrinks = np.maximum(_part(step, 0, 0), _part(step, 0, 1)) > cropping.LONGEST_STEP
    small = np.where(shrinks, np.rint(sides / step).clip(1), sides)
    places = [_centres(_part(small, 0, k)) for k in (0, 1)]
    planes = _resized(planes, sides, small, places, _bicubic)
    return _sample(planes, middle, extent / sides, warps, n, side, small)


def _bicubic(d: Any) -> Any:
    far = (((2.5 - 0.5 * d) * d - 4) * d + 2) * (d < 2)
    return np.where(d < 1, (1.5 * d - 2.5) * d * d + 1, far)


def _linear(d: Any) -> Any:
    return (1 - d).clip(0)


_BELLS = {"bicubic": _bicubic, "bilinear": _linear}


def _resized(planes: Any, old: Any, new: Any, places: list[Any], bell: Callable[[Any], Any]) -> Any:
    """Pillow's resize from the `old` sides to the `new` ones, at these `places` of the result."""

    def weights(k: int) -> Any:
        step = _part(old / new, 0, k)
        distance = abs(places[k].reshape(-1, 1) * step - _centres(_part(old, 0, k)))
        near = bell(distance / np.maximum(step, 1))
        return near / near.sum(1).reshape(-1, 1)

    planes = np.floor(planes @ weights(0).transpose(1, 0) + 0.5).clip(0, 255)
    return np.floor(weights(1) @ planes + 0.5).clip(0, 255)


def _sample(
    planes: Any, middle: Any, extent: Any, warps: Any, n: int, side: int, sides: Any = None
) -> Any:
    """(n, 3, side, side). The window's `middle` and `extent` are shares of the picture."""
    warp = {w: _part(warps, 1, int(w)).reshape(n, 1, 1, 1) for w in Warp if w <= Warp.SHIFT_Y}
    grid = ((np.arange(side) + 0.5) / side - 0.5)[:, None]
    x, y = cropping.warped(warp, grid, grid[:, None])
    places = np.concatenate([x, y], axis=3) * extent + middle
    if isinstance(sides, np.ndarray):  # A fixed size is for OpenCV 4, which has no GridSample.
        at = (places.reshape(-1, 2) * sides).clip(0.5, sides - 0.5)
        across, down = (_linear(abs(_part(at, 1, k) - _centres(sides[[k]]))) for k in (0, 1))
        crops = ((planes @ across.transpose(1, 0)) * down.transpose(1, 0)).sum(1)
    else:
        stacked = (2 * places - 1).reshape(1, n * side, side, 2)
        crops = planes.op("Unsqueeze", (0,)).op("GridSample", stacked, padding_mode="border")
    return crops.reshape(3, n, side, side).transpose(1, 0, 2, 3)


def _pretrained(backbone: Backbone, planes: Any, sides: Any, views: Array) -> Any:
    how = backbone.preparation
    shorter = np.minimum(_part(sides, 0, 0), _part(sides, 0, 1))
    resized = np.floor(how.resized_side * sides / (shorter if how.crop_mode == "center" else sides))
    corner = np.rint((resized - how.side) / 2)
    places = [_part(corner, 0, k) + _centres(np.array(how.side)) for k in (0, 1)]
    square = _resized(planes, sides, resized, places, _BELLS[how.interpolation])
    crops = [
        _sample(square, 0.5, 1, view[None], 1, how.side)
        if view.any()
        else square.op("Unsqueeze", (0,))
        for view in views
    ]
    outputs = _through(backbone.network, [how.standardized(crop) for crop in crops])
    axes = how.places(len(backbone.output_shape))
    rows = [(output.mean(*axes) if axes else output).reshape(1, -1) for output in outputs]
    return np.concatenate(rows, axis=0)


def _through(content: bytes, inputs: list[Any]) -> list[Any]:
    """Put a copy of the network behind each input. The copies share their weights."""
    network, graph, outputs = onnx.load_from_string(content), inputs[0].graph, []
    try:
        network = version_converter.convert_version(inliner.inline_local_functions(network), OPSET)
        if foreign := {node.domain for node in network.graph.node} - {"", "ai.onnx"}:
            raise RuntimeError(f"it has operators of {min(foreign)}")
    except (RuntimeError, version_converter.ConvertError) as error:
        cause = str(error).rpartition("failed: ")[2]
        raise UsageError(
            f"The backbone cannot be written in opset {OPSET} ({cause}). "
            f"Export it with opset_version={OPSET}, and train again."
        ) from None
    weights = [tensor.name for tensor in network.graph.initializer]
    given = next(value.name for value in network.graph.input if value.name not in weights)
    for k, tensor in enumerate(inputs):
        copy = compose.add_prefix_graph(network.graph, f"view{k}/")
        tensor.op("Identity", name=f"view{k}/{given}")
        graph.constants += [] if k else copy.initializer
        for name in weights if k else ():
            Tensor(graph, f"view0/{name}", tensor.dtype).op("Identity", name=f"view{k}/{name}")
        for node in copy.node:
            node.name = node.name or node.output[0]
        graph.nodes += copy.node
        outputs.append(Tensor(graph, copy.output[0].name, tensor.dtype))
    return outputs


def _bank(fitted: FittedBank, crops: Any, length: int) -> Any:
    bank, resize, side = fitted.bank, fitted.bank.resize(length), fitted.bank.side
    maps = resize @ (crops if bank.colour else crops.mean(1)) @ resize.T
    if bank.whole:
        maps = (maps - MIDDLE) / UNIT
    else:
        maps = np.log(DARK + maps)
        maps = maps - maps.mean(2, 3)
        maps = maps / (np.sqrt(np.square(maps).mean(1, 2, 3)) + FLAT)
    for layer, weights in zip(bank.layers, fitted.weights, strict=True):
        maps, side = _fields(layer, weights, maps, side), layer.grid
    maps = (maps * bank.gain).clip(0, 1)
    return maps.transpose(0, 2, 3, 1).reshape(0, -1)


def _fields(layer: Fields, weights: Weights, maps: Any, side: int) -> Any:
    """Maps are (n, channels, side, side) here."""
    patch, filters = (layer.patch, layer.patch), weights.filters
    whitening = weights.whitening.reshape(*patch, -1, len(filters) - 1).transpose(3, 2, 0, 1)
    mean, square = (m.mean(1).op("AveragePool", kernel_shape=patch) for m in (maps, maps * maps))
    white = maps.op("Conv", whitening) / np.sqrt(square - mean * mean + layer.flatness)
    responses = white.op("Conv", filters[:-1].T[:, :, None, None], filters[-1]).op("Relu")
    pool = layer.pool(side - layer.patch + 1)
    cells = (pool @ (np.square(responses) @ pool.T)) ** layer.power
    return cells / (np.sqrt(np.square(cells).sum(1)) + layer.floor * layer.filters**0.5)


def _hog(layout: hog.Hog, crops: Any, n: int) -> Any:
    roots, places = np.sqrt(hog.GAIN * crops), np.arange(hog.SIDE)
    after, before = (tuple((places + k).clip(0, hog.SIDE - 1).tolist()) for k in (1, -1))
    steps = [roots.op("Gather", after, axis=a) - roots.op("Gather", before, axis=a) for a in (3, 2)]
    strongest = (np.square(steps[0]) + np.square(steps[1])).op("ArgMax", axis=1)
    dx, dy = (step.op("GatherElements", strongest, axis=1) for step in steps)
    angle = np.arctan(dy / np.where(dx == 0, 1e-20, dx)) + np.pi * (dx < 0)
    votes = layout.votes(angle, np.sqrt(dx * dx + dy * dy))
    shares, count = layout.shares(), layout.blocks
    sums = (shares @ votes @ shares.T).reshape(n, layout.bins, count, 2, count, 2)
    blocks = sums.transpose(0, 2, 4, 3, 5, 1).reshape(n, count**2, -1)
    blocks = (blocks / (np.sqrt(np.square(blocks).sum(2)) + hog.FLOORS[0])).clip(max=hog.CLIP)
    return (blocks / (np.sqrt(np.square(blocks).sum(2)) + hog.FLOORS[1])).reshape(n, -1)
