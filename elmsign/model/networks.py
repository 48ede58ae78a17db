"""Some families of timm's networks as ONNX graphs, built from their weights without PyTorch.

Each ends at the pooled features that its classifier reads. The weights' names and shapes tell a
network's depth and width.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any

import numpy as np

from elmsign.arrays import Array

HEAD_WIDTH = 64
"""Of a transformer's attention."""
_CLASSIFIER = re.compile(r"(fc|head|head\.fc|classifier)\.(weight|bias)|.*num_batches_tracked")


@dataclass(frozen=True)
class Layers:
    """Weights by name. Each is taken once, so that any which a family does not know remain."""

    unused: dict[str, Array]

    def __contains__(self, layer: str) -> bool:
        return any(f"{name}.".startswith(f"{layer}.") for name in self.unused)

    def take(self, name: str) -> Array:
        return self.unused.pop(name).astype(np.float32)

    def numbered(self, prefix: str, first: int = 0) -> list[str]:
        return list(takewhile(self.__contains__, (f"{prefix}{k}" for k in count(first))))

    def conv(self, x: Any, name: str, stride: int = 1, groups: int = 1, norm: str = "") -> Any:
        """With the batch normalization `norm` folded in. Patches that tile need no padding."""
        W = self.take(f"{name}.weight")
        b = self.take(f"{name}.bias") if f"{name}.bias" in self else np.zeros(len(W), np.float32)
        if norm:
            gain = self.take(f"{norm}.weight") / np.sqrt(self.take(f"{norm}.running_var") + 1e-5)
            W = W * gain[:, None, None, None]
            b = (b - self.take(f"{norm}.running_mean")) * gain + self.take(f"{norm}.bias")
        pads = [0 if W.shape[-1] == stride else W.shape[-1] // 2] * 4
        return x.op("Conv", W, b, strides=[stride] * 2, pads=pads, group=groups)

    def outputs(self, name: str) -> int:
        return len(self.unused[f"{name}.weight"])

    def linear(self, x: Any, name: str) -> Any:
        W = self.take(f"{name}.weight")
        return x @ W.reshape(len(W), -1).T + self.take(f"{name}.bias")

    def norm(self, x: Any, name: str) -> Any:
        gain, bias = self.take(f"{name}.weight"), self.take(f"{name}.bias")
        return x.op("LayerNormalization", gain, bias, epsilon=1e-6)

    def mlp(self, x: Any, name: str) -> Any:
        x = self.linear(x, f"{name}.fc1")
        return self.linear(x * ((x / 2**0.5).op("Erf") + 1) * 0.5, f"{name}.fc2")

    def scaled(self, x: Any, name: str) -> Any:
        return x * self.take(name) if name in self else x


def _pooled(x: Any) -> Any:
    return x.op("GlobalAveragePool").op("Flatten")


def _resnet(x: Any, w: Layers) -> Any:
    x = w.conv(x, "conv1", 2, norm="bn1").op("Relu")
    x = x.op("MaxPool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in w.numbered("layer", 1):
        for block in w.numbered(f"{stage}."):
            stride = 2 if block.endswith(".0") and stage != "layer1" else 1
            if f"{block}.conv3" in w:
                groups = w.outputs(f"{block}.conv1") // w.unused[f"{block}.conv2.weight"].shape[1]
                steps, y = [(1, 1), (stride, groups), (1, 1)], x
            else:
                steps, y = [(stride, 1), (1, 1)], x
            for k, step in enumerate(steps, 1):
                y = w.conv(
                    y if k == 1 else y.op("Relu"), f"{block}.conv{k}", *step, f"{block}.bn{k}"
                )
            if f"{block}.downsample" in w:
                x = w.conv(x, f"{block}.downsample.0", stride, norm=f"{block}.downsample.1")
            x = (y + x).op("Relu")
    return _pooled(x)


def _efficientnet(x: Any, w: Layers) -> Any:
    def swish(z: Any) -> Any:
        return z * z.op("Sigmoid")

    x = swish(w.conv(x, "conv_stem", 2, norm="bn1"))
    for stage, stride in zip(w.numbered("blocks."), (1, 2, 2, 2, 1, 2, 1), strict=True):
        for k, block in enumerate(w.numbered(f"{stage}.")):
            norms, widens = iter(w.numbered(f"{block}.bn", 1)), f"{block}.conv_pwl" in w
            y = swish(w.conv(x, f"{block}.conv_pw", norm=next(norms))) if widens else x
            depth = w.outputs(f"{block}.conv_dw")
            y = swish(w.conv(y, f"{block}.conv_dw", 1 if k else stride, depth, next(norms)))
            gate = swish(w.conv(y.op("GlobalAveragePool"), f"{block}.se.conv_reduce"))
            y = y * w.conv(gate, f"{block}.se.conv_expand").op("Sigmoid")
            y = w.conv(y, f"{block}.conv_pwl" if widens else f"{block}.conv_pw", norm=next(norms))
            x = y + x if k else y
    return _pooled(swish(w.conv(x, "conv_head", norm="bn2")))


def _convnext(x: Any, w: Layers) -> Any:
    def normalized(maps: Any, name: str) -> Any:
        return w.norm(maps.transpose(0, 2, 3, 1), name).transpose(0, 3, 1, 2)

    x = normalized(w.conv(x, "stem.0", 4), "stem.1")
    for stage in w.numbered("stages."):
        if f"{stage}.downsample" in w:
            x = w.conv(normalized(x, f"{stage}.downsample.0"), f"{stage}.downsample.1", 2)
        for block in w.numbered(f"{stage}.blocks."):
            y = w.conv(x, f"{block}.conv_dw", groups=w.outputs(f"{block}.conv_dw"))
            y = w.mlp(w.norm(y.transpose(0, 2, 3, 1), f"{block}.norm"), f"{block}.mlp")
            x = x + w.scaled(y, f"{block}.gamma").transpose(0, 3, 1, 2)
    return w.norm(_pooled(x), "head.norm")


def _attention(x: Any, w: Layers, name: str) -> Any:
    heads = w.outputs(f"{name}.proj") // HEAD_WIDTH
    parts = w.linear(x, f"{name}.qkv").reshape(-1, 3 * heads, HEAD_WIDTH).transpose(1, 0, 2)
    queries, keys, values = (parts.part(0, k * heads, (k + 1) * heads) for k in range(3))
    shares = ((queries / HEAD_WIDTH**0.5) @ keys.transpose(0, 2, 1)).op("Softmax")
    mixed = (shares @ values).transpose(1, 0, 2).reshape(1, -1, heads * HEAD_WIDTH)
    return w.linear(mixed, f"{name}.proj")


def _transformer(x: Any, w: Layers, *, placed: bool = True) -> Any:
    """`placed` says whether the class token has a position too."""
    patch = w.unused["patch_embed.proj.weight"].shape[-1]
    x = w.conv(x, "patch_embed.proj", patch).reshape(0, 0, -1).transpose(0, 2, 1)
    tokens = np.hstack([w.take(name) for name in ("cls_token", "reg_token") if name in w])
    places = np.pad(w.take("pos_embed"), [(0, 0), (0 if placed else tokens.shape[1], 0), (0, 0)])
    x = x.like(tokens).op("Concat", x, axis=1) + places
    for block in w.numbered("blocks."):
        y = _attention(w.norm(x, f"{block}.norm1"), w, f"{block}.attn")
        x = x + w.scaled(y, f"{block}.ls1.gamma")
        x = x + w.scaled(w.mlp(w.norm(x, f"{block}.norm2"), f"{block}.mlp"), f"{block}.ls2.gamma")
    return w.norm(x.part(1, 0), "norm").op("Flatten")


def _unplaced(x: Any, w: Layers) -> Any:
    return _transformer(x, w, placed=False)


_SIZES = "(tiny|small|base|large)"
FAMILIES: dict[str, Callable[[Any, Layers], Any]] = {
    r"resnet\d+|wide_resnet\d+_2|resnext\d+_\d+x\d+d": _resnet,
    r"efficientnet_b\d": _efficientnet,
    rf"convnext_(atto|femto|pico|nano|{_SIZES})": _convnext,
    rf"(vit|deit)_{_SIZES}_patch\d+_(224|384|dinov2)": _transformer,
    rf"deit3_{_SIZES}_patch16_(224|384)|vit_{_SIZES}_patch14_reg4_dinov2": _unplaced,
}
"""By the patterns of their architectures' names."""
KNOWN = (
    "resnet18 to resnet152, wide_resnet, resnext, efficientnet_b0 to b5, convnext, and vit, deit, "
    "deit3 and DINOv2 from tiny to large"
)


def family_of(architecture: str) -> Callable[[Any, Layers], Any] | None:
    return next((f for names, f in FAMILIES.items() if re.fullmatch(names, architecture)), None)


def pooled_features(architecture: str, weights: dict[str, Array], picture: Any) -> Any:
    """(1, D), from a tensor (1, 3, side, side). Weights that do not fit raise a ValueError."""
    layers = Layers({k: v for k, v in weights.items() if not _CLASSIFIER.fullmatch(k)})
    if not (family := family_of(architecture)):
        raise ValueError(f"it is a {architecture}")
    try:
        features = family(picture, layers)
    except KeyError as error:
        raise ValueError(f"it lacks the weights {error}") from None
    if layers.unused:
        raise ValueError(f"it has more layers, such as {min(layers.unused)}")
    return features
