"""The fixed hidden layer. Each kind of node knows how it is drawn and how it responds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import methodcaller
from typing import Any

import numpy as np

from elmsign.arrays import Array, Arrays
from elmsign.errors import DataError, UsageError
from elmsign.machine import in_parallel

NODES_AT_ONCE = 512
LOG_STEEPNESS = np.log(0.5), np.log(30)
"""The deviation of an anchored node's argument."""
Bounds = tuple[float, float]


@dataclass(frozen=True)
class Drawing:
    """All that nodes may be drawn from."""

    inputs: int
    width: int
    seed: int = 0
    weight_scale: float = 1.0
    columns: Sequence[str] = ()
    gamma: float | None = None
    sample: Callable[[int], Array] = np.empty
    """X for this many training rows, at most."""
    targets: Callable[[int], Array] = np.empty
    """T for the same rows."""


def by_name(W: Array, columns: Sequence[str]) -> Array:
    """W's rows, dealt in the order of the columns' names and not of the file."""
    return W[np.argsort(np.argsort([name.casefold() for name in columns]))] if columns else W


def _uniform(d: Drawing) -> tuple[Array, Array]:
    """W ~ U(−1, 1) · weight_scale and b ~ U(0, 1), the same for every activation and precision."""
    rng = np.random.default_rng(d.seed)
    W = rng.random((d.inputs, d.width), np.float32)
    W -= 0.5
    W *= 2 * d.weight_scale
    return by_name(W, d.columns), rng.random(d.width, np.float32)


def _anchored(d: Drawing) -> tuple[Array, Array]:
    """Each node's step passes through a training row, with a log-uniform steepness."""
    rng, X = np.random.default_rng([d.seed, 2]), d.sample(2 * d.width)[:, : d.inputs]
    W = by_name(rng.normal(size=(d.inputs, d.width)), d.columns)
    Z = X @ W
    steepness = d.weight_scale * np.exp(rng.uniform(*LOG_STEEPNESS, size=d.width))
    gain = steepness / np.where(np.ptp(Z, axis=0) > 0, Z.std(axis=0), 1)
    return gain * W, -gain * Z[rng.integers(len(X), size=d.width), np.arange(d.width)]


Draw = Callable[[Drawing], tuple[Array, Array]]
DRAWS: dict[str, Draw] = {"uniform": _uniform, "anchored": _anchored}
"""What `draw` may name: a function from a `Drawing` to W, (inputs, width), and b, (width,)."""


def _at_each_row(d: Drawing) -> tuple[Array, Array]:
    """By default γ = 1 / (D · the variance of the values)."""
    X = d.sample(d.width)[:, : d.inputs]
    gamma = d.gamma or 1 / (d.inputs * (float(X.var(dtype=np.float64)) or 1))
    return X.T, np.full(len(X), gamma, X.dtype)


def _around_rows(d: Drawing) -> tuple[Array, Array]:
    """Centres at training rows, and widths from the middle three fifths of their distances."""
    rng, X = np.random.default_rng([d.seed, 1]), d.sample(2 * d.width + 200)[:, : d.inputs]
    distances = _lengths(X - rng.permutation(X))
    low, high = np.quantile(distances[distances > 0] if distances.any() else 1, [0.2, 0.8])
    centres = X[np.resize(rng.permutation(len(X)), d.width)]
    return centres.T, ((d.weight_scale / rng.uniform(low, high, d.width)) ** 2).astype(X.dtype)


def _of_three_kinds(d: Drawing) -> tuple[Array, Array]:
    """The inputs themselves, up to a third of the nodes; then as many sigmoids as Gaussians."""
    linear = min(d.inputs, d.width // 3)
    gaussian = (d.width - linear) // 2
    W, b = _uniform(replace(d, width=d.width - linear - gaussian))
    centres, sharpness = _around_rows(replace(d, width=gaussian))
    copies = by_name(np.eye(d.inputs, linear, dtype=W.dtype), d.columns)
    return np.hstack([copies, W, centres]), np.r_[np.zeros(linear, b.dtype), 1 - b, -sharpness]


def _lengths(X: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", X, X, dtype=np.float64))


def _by_angle(Z: Array, b: Array, x: Array, w: Array) -> Array:
    """exp(−b θ²), with θ the angle between x and w."""
    cosine = Z / np.maximum(x * w, np.finfo(Z.dtype).tiny)
    return np.exp(-b * np.arccos(np.clip(cosine, -1, 1)) ** 2)


def _by_distance(Z: Array, b: Array, x: Array, w: Array) -> Array:
    """exp(−b ‖x − w‖²)."""
    return np.exp(-b * np.maximum(x**2 + w**2 - 2 * Z, 0))


def _by_kind(Z: Array, b: Array, x: Array, w: Array) -> Array:
    """The sign of b is a node's kind: linear at 0, sigmoid above, and below a Gaussian with −b."""
    linear, sharpness = Z[:, b == 0], -np.minimum(b, 0)
    # One pass for both: a sigmoid is 1 / (1 + exp(−z − b)), and a Gaussian 1 / exp(−b ‖x − w‖²).
    Z *= np.where(b > 0, -1, -2 * sharpness)
    Z += x**2 * sharpness
    Z += np.where(b > 0, -b, sharpness * w**2)
    with np.errstate(over="ignore"):
        np.exp(Z, out=Z)
    Z += (b > 0).astype(b.dtype)
    np.reciprocal(Z, out=Z)
    Z[:, b == 0] = linear
    return Z


def _tensor_angles(X: Any, W: Any, b: Any) -> Any:
    X, W = (Z / Z.norm(dim=k, keepdim=True).clamp_min(1e-12) for Z, k in ((X, 1), (W, 0)))
    return (X @ W).clamp_(-1, 1).acos_().square_().mul_(-b).exp_()


def _tensor_sums(g: Callable[[Any], Any], X: Any, W: Any, b: Any) -> Any:
    return g(b.addmm(X, W))


def _on_tensors(*call: Any) -> Callable[[Any, Any, Any], Any]:
    return partial(_tensor_sums, methodcaller(*call))


@dataclass(frozen=True)
class Nodes:
    """A kind of hidden node."""

    g: Callable[[Array], Array] | None = None
    """For H = g(XW + b). It is elementwise, and may overwrite its argument."""
    bounds: Bounds | None = None
    """The range of H, which the integer engine needs."""
    on_tensors: Callable[[Any, Any, Any], Any] | None = None
    """H from PyTorch's X, W and b."""
    span: float | None = None
    """The length of z for a table of g. Beyond it, g is flat to half a level, or else repeats."""
    repeats: bool = False
    radial: Callable[[Array, Array, Array, Array], Array] | None = None
    """In place of g: H from XW, b, and the lengths of the rows and of the nodes."""
    draw: Draw | None = _uniform
    keys: tuple[str, ...] = ("hidden", "activation", "weight_scale", "draw")
    """The settings that shape such a layer."""
    by_distance: bool = False
    """Whether H depends on ‖x − w‖, which a row's gaps add to."""
    kernel: bool = False
    """Whether each training row is a node, so that H is the kernel matrix."""
    suited: bool = False
    """Whether the nodes are chosen on the rows, by elm/suiting.py."""

    @property
    def direct(self) -> bool:
        """Whether H is X itself."""
        return self.draw is None

    def __call__(self, Z: Array) -> Array:
        assert self.g
        return self.g(Z)


def sigmoid(Z: Array) -> Array:
    with np.errstate(over="ignore"):
        np.exp(np.negative(Z, out=Z), out=Z)
    Z += 1
    return np.reciprocal(Z, out=Z)


def hardlim(Z: Array) -> Array:
    return Z >= 0


def relu(Z: Array) -> Array:
    return np.maximum(Z, 0, out=Z)


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "sigmoid": Nodes(sigmoid, (0, 1), _on_tensors("sigmoid_"), span=16),
    "sine": Nodes(np.sin, (-1, 1), _on_tensors("sin_"), span=2 * np.pi, repeats=True),
    "hardlim": Nodes(hardlim, (0, 1), _on_tensors("ge_", 0), span=16),
    "tanh": Nodes(np.tanh, (-1, 1), _on_tensors("tanh_"), span=8),
    "relu": Nodes(relu, None, _on_tensors("relu_")),
    "linear": Nodes(np.positive, None, _on_tensors("positive")),
    "raf": Nodes(None, (0, 1), _tensor_angles, radial=_by_angle),
    "gaussian": Nodes(bounds=(0, 1), radial=_by_distance, draw=_around_rows, by_distance=True),
    "mixed": Nodes(radial=_by_kind, draw=_of_three_kinds, by_distance=True),
}
"""What `activation` may name. A plain elementwise function will do."""

DIRECT, AUTO, TEXTBOOK = "none", "auto", "sigmoid"
_OTHER_NODES = {
    AUTO: Nodes(suited=True),
    "rbf": Nodes(radial=_by_distance, draw=_at_each_row, keys=(), by_distance=True, kernel=True),
    DIRECT: Nodes(bounds=(0, 1), draw=None, keys=()),
}


def nodes_named(name: str) -> Nodes:
    found = _OTHER_NODES.get(name) or ACTIVATIONS.get(name)
    if found is None:
        raise DataError(
            f"The model uses the activation {name}, which is not built in. "
            "Load it from Python, after adding that to elmsign.ACTIVATIONS."
        )
    return found if isinstance(found, Nodes) else Nodes(found)


@dataclass(frozen=True, eq=False)
class Layer:
    """Maps X, (n, D), to H, (n, L).

    For nodes that measure distances, X may have one more column: the summed variance of the row's
    filled gaps. An expected squared distance is larger by that much.
    """

    W: Array | None
    b: Array
    activation: str
    bounds: Bounds | None = None
    g: Callable[[Array], Array] | None = None
    """A user's own function travels with the layer, to workers that do not know its name."""

    @property
    def width(self) -> int:
        return len(self.b)

    @property
    def free_bias(self) -> bool:
        """Whether H is centred, so that the outputs get a constant without a penalty."""
        return self.W is None

    @property
    def nodes(self) -> Nodes:
        known = (
            nodes_named(self.activation) if not self.g or self.activation in ACTIVATIONS else None
        )
        return known if known and known.g is self.g else Nodes(self.g)

    @cached_property
    def _lengths(self) -> Array:
        return _lengths(np.asarray(self.W).T)

    def __call__(self, X: Array) -> Array:
        if (W := self.W) is None:
            return X
        H, radial = np.empty((len(X), self.width), X.dtype), self.nodes.radial
        X, doubt = X[:, : len(W)], X[:, len(W) :].sum(axis=1)
        x = np.hypot(_lengths(X), np.sqrt(doubt))[:, None].astype(X.dtype) if radial else X

        def fill(part: slice) -> None:
            Z, b = X @ W[:, part].astype(X.dtype, copy=False), self.b[part]
            if radial:
                H[:, part] = radial(Z, b, x, self._lengths[part].astype(X.dtype))
            else:
                H[:, part] = self.nodes(np.add(Z, b, out=Z))

        in_parallel(fill, self.width, NODES_AT_ONCE)
        return H

    def take(self, nodes: Array) -> "Layer":
        return replace(self, W=np.asarray(self.W)[:, nodes], b=self.b[nodes])

    def arrays(self) -> dict[str, Array]:
        return (
            {}
            if self.W is None
            else {"W": self.W, "b": self.b, "activation": np.array(self.activation)}
        )


def load_layer(arrays: Arrays, width: int) -> Layer:
    if "W" not in arrays:
        return no_layer(width, (0, 1))
    return named_layer(arrays["W"], arrays["b"], str(arrays["activation"]))


def named_layer(W: Array | None, b: Array, name: str) -> Layer:
    nodes = nodes_named(name)
    return Layer(W, b, name, nodes.bounds, nodes.g)


def draw_layer(name: str, d: Drawing, own: str | None = None) -> Layer:
    """`own` names an entry of DRAWS, in place of the way that such nodes are usually drawn."""
    if own:
        return named_layer(*_checked(own, d), name)
    draw = nodes_named(name).draw
    return named_layer(*draw(d), name) if draw else no_layer(d.width, (0, 1))


def _checked(own: str, d: Drawing) -> tuple[Array, Array]:
    W, b = (np.asarray(array, np.float32) for array in DRAWS[own](d))
    if (W.shape, b.shape) != ((d.inputs, d.width), (d.width,)) or not np.isfinite(W + b).all():
        raise UsageError(
            f"`draw: {own}` gave W of shape {W.shape} and b of shape {b.shape}. They must be "
            f"finite, and of the shapes {d.inputs, d.width} and {(d.width,)}."
        )
    return W, b


def random_layer(inputs: int, width: int, activation: str, weight_scale: float, seed: int) -> Layer:
    return draw_layer(activation, Drawing(inputs, width, seed, weight_scale))


def no_layer(width: int, bounds: Bounds | None = None) -> Layer:
    return Layer(None, np.zeros(width, np.float32), DIRECT, bounds)
