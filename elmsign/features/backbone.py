"""A pretrained network as the extractor: an ONNX graph, and how it wants its pictures."""

import hashlib
import importlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from elmsign.arrays import Array, Arrays, Picture
from elmsign.errors import UsageError
from elmsign.features.crops import crop_signs, unframed
from elmsign.features.remembered import remembered

Deviation = Annotated[float, Field(gt=0)]


def pretrained_library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UsageError(
            f"A `backbone` takes {name.partition('.')[0]}, which is not installed. "
            'Add the extra: pip install ".[pretrained]" in a clone.'
        ) from None


class Preparation(BaseModel, frozen=True):
    """From a picture to a network's input. The keys are those of timm's `pretrained_cfg`."""

    side: int = Field(224, ge=1, le=2048)
    crop_mode: Literal["center", "squash"] = "squash"
    """Whether a picture keeps its shape and loses its ends, or is made square."""
    crop_pct: float = Field(1.0, ge=0.25, le=1)
    """The share of the resized picture's side that is kept."""
    interpolation: Literal["bilinear", "bicubic"] = "bicubic"
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[Deviation, Deviation, Deviation] = (0.229, 0.224, 0.225)
    channels_last: bool = False

    @property
    def resized_side(self) -> int:
        return int(self.side / self.crop_pct)

    def square(self, pixels: Array) -> Array:
        """(side, side, 3) bytes."""
        size = np.array(pixels.shape[1::-1])
        resized = self.resized_side * size // (size.min() if self.crop_mode == "center" else size)
        corner = np.rint((resized - self.side) / 2)
        # Only the part that is kept is resized, since a thin strip would grow without bound.
        box = np.r_[corner * size / resized, (corner + self.side) * size / resized]
        how = Image.Resampling[self.interpolation.upper()]
        return np.asarray(Image.fromarray(pixels).resize((self.side,) * 2, how, tuple(box)))

    def planes(self, pixels: Array, warp: Array) -> Array:
        """(1, 3, side, side), from 0 to 255."""
        square = self.square(pixels)
        if not warp.any():
            return square.transpose(2, 0, 1)[None].astype(np.float32)
        whole = unframed(np.array([Picture(square)]))
        return crop_signs(whole, warp[None], self.side, 0, damaged=True)

    def standardized(self, planes: Any) -> Any:
        mean, std = 255 * np.array([self.mean, self.std], np.float32)[:, :, None, None]
        values = (planes - mean) / std
        return values.transpose(0, 2, 3, 1) if self.channels_last else values

    def places(self, axes: int) -> tuple[int, ...]:
        """The axes of an output that are averaged: those of a map, or of a row of tokens."""
        return tuple(range(1, axes - 1) if self.channels_last or axes == 3 else range(2, axes))


@dataclass(frozen=True, eq=False)
class Backbone:
    network: bytes
    """An ONNX model with one input and one output."""
    preparation: Preparation
    checksum: str
    """The SHA-256 of the file that the weights came from."""
    remembers: bool = False
    """Whether features are kept on disk. A stored model computes them, so its timings are true."""

    @cached_property
    def output_shape(self) -> tuple[int, ...]:
        return self._output(np.zeros((1, 3, *[self.preparation.side] * 2), np.float32)).shape

    @property
    def width(self) -> int:
        shape = self.output_shape
        return int(np.delete(shape, self.preparation.places(len(shape))).prod())

    @cached_property
    def _identity(self) -> bytes:
        return hashlib.sha256(self.network + self.preparation.model_dump_json().encode()).digest()

    def __call__(self, pictures: Array, warps: Array) -> Array:
        rows = np.empty((len(pictures), self.width), np.float32)
        # In an order of its own, each process of a sweep finds what the others have computed.
        for k in np.random.default_rng().permutation(len(pictures)):
            rows[k] = self._row(pictures[k].pixels, warps[k])
        return rows

    def _row(self, pixels: Array, warp: Array) -> Array:
        def compute() -> Array:
            output = self._output(self.preparation.planes(pixels, warp))
            return output.mean(self.preparation.places(output.ndim)).ravel()

        if not self.remembers:
            return compute()
        facts = self._identity + repr(pixels.shape).encode() + warp.tobytes() + pixels.tobytes()
        return remembered(facts, compute)

    def _output(self, planes: Array) -> Array:
        session = _session(self)
        given = {session.get_inputs()[0].name: self.preparation.standardized(planes)}
        return np.asarray(session.run(None, given)[0], np.float32)

    def arrays(self) -> dict[str, Array]:
        return {
            "network": np.frombuffer(self.network, np.uint8),
            "preparation": np.array(self.preparation.model_dump_json()),
            "checksum": np.array(self.checksum),
        }


def load_backbone(arrays: Arrays) -> Backbone:
    preparation = Preparation.model_validate_json(str(arrays["preparation"]))
    return Backbone(arrays["network"].tobytes(), preparation, str(arrays["checksum"]))


@lru_cache(maxsize=2)
def _session(backbone: Backbone) -> Any:
    """Each picture gets one thread, so that a row depends on neither its batch nor the cores."""
    runtime = pretrained_library("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return runtime.InferenceSession(backbone.network, options, ["CPUExecutionProvider"])
