"""The PyTorch engine: the hidden layer, the Gram matrix and the solve on a GPU, or on the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch

from elmsign.arrays import Array
from elmsign.engines.base import Layer
from elmsign.engines.blas import FloatSums
from elmsign.errors import DataError, UsageError
from elmsign.machine import MIB, threads

BLOCK = 2048


def check_device(device: str, needed: int) -> None:
    """Refuse a GPU that is absent, or has less than `needed` bytes free."""
    if device != "cuda":
        return
    if not torch.cuda.is_available():
        raise DataError(
            f"`device: cuda` needs a GPU, and PyTorch {torch.__version__} finds none. "
            "Install a CUDA build of PyTorch and the driver, or set `device: cpu`."
        )
    free = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved()
    if needed > free:
        raise DataError(
            f"The fit needs about {needed / MIB:,.0f} MiB on the GPU, and {free / MIB:,.0f} MiB "
            "are free. Lower `hidden`, or set `device: cpu`."
        )


@contextmanager
def _on_device() -> Iterator[None]:
    """Rule out TF32, whose ten bits spoil the Gram matrix, and explain a lack of memory."""
    before = "high"
    with suppress(RuntimeError):  # PyTorch refuses to say, once its newer switch has allowed TF32.
        before = torch.get_float32_matmul_precision()
    try:
        torch.set_float32_matmul_precision("highest")
        yield
    except torch.cuda.OutOfMemoryError:
        raise DataError(
            "The GPU ran out of memory. Stop other jobs on it, lower `hidden`, "
            "or set `device: cpu`."
        ) from None
    finally:
        torch.set_float32_matmul_precision(before)


class TorchSums(FloatSums):
    """Keeps the scatter in the lower triangle of a matrix on the device."""

    @_on_device()
    def __init__(self, layer: Layer, classes: int, dtype: str, device: str) -> None:
        super().__init__(layer, classes)
        if layer.W is not None and not layer.nodes.on_tensors:
            raise UsageError("PyTorch has no version of this activation. Set `device: cpu`.")
        torch.set_num_threads(threads())
        self.name = f"torch-{device}-{dtype}"
        self.matrix = torch.zeros(
            layer.width, layer.width, dtype=getattr(torch, dtype), device=device
        )
        self.W, self.b = None if layer.W is None else self._send(layer.W), self._send(layer.b)

    def _send(self, array: Array) -> Any:
        return torch.tensor(array, dtype=self.matrix.dtype, device=self.matrix.device)

    def _hidden(self, inputs: Array) -> Any:
        X = self._send(inputs)
        return X if self.W is None else self.layer.nodes.on_tensors(X, self.W, self.b)

    @_on_device()
    def hidden(self, X: Array) -> Array:
        return self._hidden(X).cpu().numpy()

    @_on_device()
    def add(self, X: Array, labels: Array, weights: Array | None = None) -> None:
        H, members = self._hidden(X), self.membership(labels, weights)
        counts, a = members.sum(axis=1), self._send(members.sum(axis=0))
        mean = (a @ H).cpu().numpy() / counts.sum()
        centre = self._send(self.centre_for(mean, counts.sum()))
        H -= centre
        self.class_sums += (self._send(members) @ H).cpu().numpy()
        self.class_sums += np.outer(counts, centre.cpu().numpy())
        self.counts += counts
        self._add_square(H.mul_(a.sqrt()[:, None]))

    @_on_device()
    def _add_square(self, H: Any) -> None:
        H = H if torch.is_tensor(H) else self._send(H)
        # PyTorch has no syrk. Bands of the lower triangle save most of the other half's work.
        for start in range(0, len(self.matrix), BLOCK):
            stop = start + BLOCK
            self.matrix[start:stop, :stop].addmm_(H[:, start:stop].T, H[:, :stop])

    @_on_device()
    def scatter(self) -> Array:
        return self.matrix.T.clone(memory_format=torch.contiguous_format).cpu().numpy().T

    @_on_device()
    def _triangle(self) -> Array:
        return self.matrix.cpu().numpy()[np.tri(len(self.matrix), dtype=bool)]

    @_on_device()
    def _add_triangle(self, triangle: Array) -> None:
        other = np.zeros(self.matrix.shape, triangle.dtype)
        other[np.tri(len(other), dtype=bool)] = triangle
        self.matrix += self._send(other)

    def mean_diagonal(self) -> float:
        return float(self.matrix.diagonal().mean())

    @_on_device()
    def solve(self, ridge: float, B: Array) -> Array:
        A = self.matrix.clone()
        A.diagonal().add_(ridge)
        factor, failed = torch.linalg.cholesky_ex(A)
        del A
        if failed:
            raise np.linalg.LinAlgError("the matrix is not positive definite")
        return torch.cholesky_solve(self._send(B), factor).double().cpu().numpy()
