"""The weights that a fit solves for."""

from dataclasses import dataclass

from elmsign.arrays import Array


@dataclass(frozen=True)
class Readout:
    """The output weights: outputs = Hβ + bias, with β (L, M) and bias (M,)."""

    beta: Array
    bias: Array

    def __call__(self, H: Array) -> Array:
        return H @ self.beta.astype(H.dtype, copy=False) + self.bias
