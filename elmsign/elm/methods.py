"""The ELM family. Every primal method solves β = (HᵀAH + P)⁻¹ HᵀAT, and names its P and A."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.elm.statistics import Statistics

GOLDEN = 0.618


@dataclass(frozen=True)
class Tunable:
    """A parameter that is a number from 0, or `auto`. Configs and estimators get it from here."""

    default: float
    meaning: str
    most: float | None = None
    steps: tuple[float, ...] = ()
    """The values that `auto` tries. Without any, it tries powers of ten."""


def tunable(default: float, meaning: str, **limits: Any) -> Any:
    return field(default=default, metadata={"is": Tunable(default, meaning, **limits)})


@dataclass(frozen=True)
class Parameters:
    """The penalty's parameters: the only settings that can change without a new pass."""

    C: float = 1.0
    eta: float = tunable(
        0.5,
        "From 0 to 1. In both IELM forms, the between-class scatter counts by 1 − eta.",
        most=1,
        steps=(0.0, 0.25, 0.5, 0.75, 1.0),
    )
    graph_weight: float = tunable(
        1.0, 'The weight of the graph\'s term in "gelm" and "semi-supervised".'
    )
    ridge: float = 0.0


PENALTY_KEYS = tuple(f.name for f in fields(Parameters))
TUNABLES: dict[str, Tunable] = {f.name: f.metadata["is"] for f in fields(Parameters) if f.metadata}


def elm(s: Statistics, p: Parameters) -> float:
    """P = I / C. A plain number stands for that multiple of I."""
    return 1 / p.C


def mcvelm(s: Statistics, p: Parameters) -> Array:
    return s.H.within / p.C


def gelm(s: Statistics, p: Parameters) -> Array:
    """The class graph's Laplacian term HᵀLH equals within(H)."""
    return p.graph_weight * s.H.within + s.I / p.C


def ielm(s: Statistics, p: Parameters) -> Array:
    """P = S / C. S is D×D, so this needs L = D."""
    return (s.X.within - (1 - p.eta) * s.X.between) / p.C


def ielm_projected(s: Statistics, p: Parameters) -> Array:
    """P = WᵀSW / C, for any L."""
    return (s.XW.within - (1 - p.eta) * s.XW.between) / p.C


def semi_supervised(s: Statistics, p: Parameters) -> Array:
    return (s.I + p.graph_weight * s.graph) / p.C


def class_weights(counts: Array, weighting: str) -> Array:
    """A_ii for each class: 1 / n_c, and with "golden" 0.618 / n_c above the mean size."""
    if weighting == "none":
        return np.ones(len(counts))
    large = (weighting == "golden") & (counts > counts[counts > 0].mean())
    return np.where(large, GOLDEN, 1) / np.where(counts > 0, counts, 1)


@dataclass(frozen=True)
class Method:
    """An entry of `METHODS`: a penalty, and what it needs."""

    penalty: Callable[[Statistics, Parameters], Array | float]
    """P, (L, L), from the statistics."""
    keys: tuple[str, ...] = ("C",)
    """The config keys that the method reads. With "ridge", the solver adds ridge·I to P."""
    needs_inputs: bool = False
    """Whether the penalty reads the moments of X."""
    layer: str | None = None
    """The hidden layer, where it is not the config's activation."""
    needs_graph: bool = False
    """Whether the penalty reads `graph`, which unlabelled rows take part in."""
    prunes: bool = False
    needs_square: bool = False
    """Whether there must be as many nodes as inputs."""
    needs_classes: bool = False
    """Whether the penalty reads moments by class. Then a regression is refused before its pass."""

    @property
    def plain(self) -> bool:
        """Whether P is I / C, which allows the dual and the in-place float32 solver."""
        return self.penalty is elm

    @property
    def weighted(self) -> bool:
        return "weighting" in self.keys

    @property
    def takes_any_nodes(self) -> bool:
        """Whether it leaves the nodes alone, and asks only for H of the labelled rows."""
        return not (self.layer or self.needs_inputs or self.needs_graph or self.prunes)

    @property
    def needs_all_rows(self) -> bool:
        """Whether new rows would change what the old ones added: weights, ranks or a graph."""
        return self.weighted or self.prunes or self.needs_graph


METHODS: dict[str, Method] = {
    "elm": Method(elm),
    "weighted": Method(elm, ("C", "weighting")),
    "mcvelm": Method(mcvelm, ("C", "ridge"), needs_classes=True),
    "gelm": Method(gelm, ("C", "graph_weight"), needs_classes=True),
    "ielm": Method(
        ielm, ("C", "eta", "ridge"), needs_inputs=True, needs_square=True, needs_classes=True
    ),
    "ielm-projected": Method(
        ielm_projected, ("C", "eta", "ridge"), needs_inputs=True, needs_classes=True
    ),
    "raf": Method(elm, layer="raf"),
    "kernel": Method(elm, ("C", "gamma"), layer="rbf"),
    "pruned": Method(elm, prunes=True),
    "semi-supervised": Method(
        semi_supervised,
        ("C", "graph_weight", "weighting", "neighbours", "laplacian", "graph_power"),
        needs_graph=True,
    ),
}
"""What `method` may name. Add a `Method` under a new name to use it in a config or a sweep."""
