"""One ELM, from stored rows to outputs."""

from dataclasses import dataclass

import numpy as np

from elmsign.arrays import Array, Arrays, prefixed, unprefixed
from elmsign.elm.blend import load_blend
from elmsign.elm.hidden import Layer, load_layer
from elmsign.elm.missing import Gaussian
from elmsign.elm.readout import Readout
from elmsign.elm.scaling import Scaling, unit_contrast
from elmsign.features import Extractor, load_extractor


@dataclass(frozen=True)
class Encoder:
    """From stored rows to X."""

    extractor: Extractor | None = None
    scaling: Scaling | None = None
    dtype: str = "float32"
    targets: Scaling | None = None
    """From a regression's targets to T."""
    gaussian: Gaussian | None = None
    """Fills the gaps of a table."""
    doubts: bool = False
    """Whether rows with gaps get one more column, for nodes that measure distances: see Layer."""
    limits: Array | None = None
    """(2, D), to which the columns that had wild cells are held."""
    layers: tuple[Layer, ...] = ()
    """Autoencoders, from the lowest."""
    contrast: bool = False
    """Whether each row is scaled by its own values."""
    marked: tuple[int, ...] = ()
    """Columns whose gaps are inputs too, after all others: 1 in a gap, and 0 elsewhere."""

    def __call__(self, values: Array, warps: Array | None = None) -> Array:
        X, variance = self.extractor(values, warps) if self.extractor else values, None
        X = X if self.limits is None else np.clip(X, *self.limits)
        if self.gaussian and np.isnan(X).any():
            X, variance = self.gaussian.fill(X)
        X = self.scaling(X) if self.scaling else unit_contrast(X) if self.contrast else X
        if self.marked:
            X = np.column_stack([X, np.isnan(values[:, self.marked])])
        for layer in self.layers:
            X = layer(np.asarray(X, self.dtype))
        if self.doubts and variance is not None and not (self.layers or self.contrast):
            divisor = self.scaling.divisor if self.scaling else 1
            X = np.column_stack([X, (variance / divisor**2).sum(axis=1)])
        return np.ascontiguousarray(X, self.dtype)


@dataclass(frozen=True)
class Member:
    encoder: Encoder
    layer: Layer
    readout: Readout

    @property
    def inputs(self) -> int:
        """How many values the lowest layer reads."""
        lowest = (*self.encoder.layers, self.layer)[0]
        return lowest.width if lowest.W is None else len(lowest.W) - len(self.encoder.marked)

    def outputs(self, values: Array, views: Array) -> Array:
        """(n, M), as the mean over the warps in `views`."""
        warps = [np.tile(v, (len(values), 1)) if v.any() else None for v in views]
        return np.mean([self.readout(self.layer(self.encoder(values, w))) for w in warps], axis=0)

    def arrays(self) -> dict[str, Array]:
        e = self.encoder
        arrays = {"dtype": np.array(e.dtype), **vars(self.readout), **self.layer.arrays()}
        arrays |= vars(e.scaling) if e.scaling else {}
        arrays |= prefixed("targets", vars(e.targets) if e.targets else {})
        arrays |= {} if e.limits is None else {"limits": e.limits}
        arrays |= {"contrast": np.array(True)} if e.contrast else {}
        arrays |= {"marked": np.array(e.marked)} if e.marked else {}
        gaussian = vars(e.gaussian) if e.gaussian else {}
        arrays |= prefixed("gaussian", {k: v for k, v in gaussian.items() if v is not None})
        for depth, layer in enumerate(e.layers):
            arrays |= prefixed(f"layers.{depth}", layer.arrays())
        return arrays | prefixed("features", e.extractor.arrays() if e.extractor else {})


def load_member(arrays: Arrays) -> Member:
    features, targets = unprefixed("features", arrays), unprefixed("targets", arrays)
    gaussian, blended = unprefixed("gaussian", arrays), "warp.order" in arrays
    layer = load_blend(arrays) if blended else load_layer(arrays, len(arrays["beta"]))
    depth = sum(name.endswith(".W") for name in unprefixed("layers", arrays))
    encoder = Encoder(
        load_extractor(features) if features else None,
        Scaling(arrays["offset"], arrays["divisor"]) if "offset" in arrays else None,
        str(arrays["dtype"]),
        Scaling(**targets) if targets else None,
        Gaussian(**gaussian) if gaussian else None,
        layer.nodes.by_distance,
        arrays.get("limits"),
        tuple(load_layer(unprefixed(f"layers.{k}", arrays), 0) for k in range(depth)),
        "contrast" in arrays,
        tuple(map(int, arrays.get("marked", ()))),
    )
    return Member(encoder, layer, Readout(arrays["beta"], arrays["bias"]))
