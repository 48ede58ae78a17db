"""Combinations of keys that cannot work, and the defaults that depend on other keys."""

import math
from collections.abc import Callable
from typing import TypeVar

from elmsign.datasets.rows import Kind, Rows
from elmsign.elm.goals import CLASSES, NUMBERS, Goal, goal_for
from elmsign.elm.hidden import AUTO, TEXTBOOK
from elmsign.elm.methods import METHODS
from elmsign.errors import UsageError
from elmsign.fit.settings import LAYER_KEYS, METHOD_KEYS, PLAIN, Settings

S = TypeVar("S", bound=Settings)
FEATURES: dict[Kind, tuple[str | None, ...]] = {
    "hog": ("hog1", "hog2", "hog3"),
    "images": ("fields", "hog1", "hog2", "hog3", "pixels", "backbone"),
    "pixels": ("pixels",),
    "table": (None,),
}
"""What each kind of data offers, its usual features first."""

Rule = tuple[Callable[[Settings], object], str]


def _needs_random_layer(c: Settings) -> bool:
    return (
        bool(c.formula.layer and not c.nodes.kernel) or c.formula.needs_inputs or c.formula.prunes
    )


NOT_INT8: list[Rule] = [
    (lambda c: c.dual_only, "the dual solver forms no HᵀH"),
    (lambda c: not c.nodes.bounds, "{activation} is unbounded"),
    (lambda c: c.weighted, "it needs equal row weights"),
    (lambda c: math.inf == c.C, "it needs a finite C"),
    (lambda c: c.device != "cpu", "it runs on the CPU engine only"),
    (lambda c: c.leaves_out, "leave-one-out needs float64"),
]
NOT_DUAL: list[Rule] = [
    (lambda c: not c.formula.plain, "the penalty of {method} is a matrix"),
    (lambda c: c.formula.prunes, "the ranking of nodes needs HᵀH"),
    (lambda c: c.online, "online learning keeps primal statistics"),
    (lambda c: c.device != "cpu", "`device: {device}` runs the primal solver only"),
]
NOT_SUITED: list[Rule] = [
    (lambda c: not c.formula.takes_any_nodes, "`method: {method}` is made for other nodes"),
    (lambda c: c.draw, "`draw` names the way to draw the nodes"),
    (lambda c: c.precision == "int8", "int8 is too coarse for such nodes"),
    (lambda c: math.inf == c.C, "such nodes need a penalty"),
]
"""Where `activation: auto` stands for the textbook layer."""
CONFLICTS: list[Rule] = [
    (
        lambda c: c.draw and "draw" in c.nodes.keys and c.nodes.by_distance,
        "`activation: {activation}` draws its own centres. Remove `draw`.",
    ),
    (
        lambda c: c.nodes.kernel and c.solver == "primal",
        "`method: {method}` has no primal form. Remove `solver`.",
    ),
    (
        lambda c: c.has_fields and _needs_random_layer(c),
        "`method: {method}` needs a random layer, and fields have none. Set `features: hog1`.",
    ),
    (
        lambda c: c.has_fields and c.layers,
        "`layers` need a random layer, and fields have none. Set `features: hog1`.",
    ),
    (
        lambda c: c.has_fields and c.scale not in (None, "none"),
        "Fields are scaled and centred already. Remove `scale`.",
    ),
    (
        lambda c: c.online and c.formula.needs_all_rows,
        "New rows would change the weights, the graph or the choice of nodes, so "
        "`method: {method}` cannot learn online. Use `method: elm`.",
    ),
    (
        lambda c: c.mirror and not c.augment,
        "`mirror` applies to jittered rows. Set `augment` to their number.",
    ),
    (
        lambda c: c.formula.needs_inputs and c.nodes.by_distance,
        "`method: {method}` is for nodes that weigh their inputs, and `activation: {activation}` "
        "measures distances. Use `activation: sigmoid`.",
    ),
    (
        lambda c: c.device != "cpu" and c.nodes.by_distance and not c.nodes.kernel,
        "PyTorch has no version of `activation: {activation}`. Set `device: cpu`.",
    ),
    (
        lambda c: c.validation == "loo" and not c.formula.plain,
        "`validation: loo` needs the plain penalty I / C, which `method: {method}` does not have. "
        "Remove `validation`.",
    ),
    (
        lambda c: c.validation == "loo" and math.inf == c.C,
        "`validation: loo` needs a finite C. Use `C: auto`.",
    ),
]
NOT_REGRESSION: list[Rule] = [
    (
        lambda c: c.weighted or c.formula.needs_classes,
        "`method: {method}` works with classes, and a regression has none. Use `method: elm`.",
    ),
    (
        lambda c: c.augment or c.views > 1,
        "Jitter may change what a regression's target should be. Remove `augment` and `views`.",
    ),
    (
        lambda c: c.labelled,
        "`labelled` counts by class, and a regression has none. Use `subset` for fewer rows.",
    ),
    (
        lambda c: c.precision == "int8",
        "`precision: int8` cannot apply: its sums count classes, and a regression has none. "
        "Use `precision: auto`.",
    ),
]
_GOALS: dict[bool, tuple[Goal, list[Rule]]] = {
    False: (CLASSES, []),
    True: (NUMBERS, NOT_REGRESSION),
}


def reason(rules: list[Rule], c: Settings) -> str | None:
    """The text of the first rule that applies."""
    return next((text.format(**dict(c)) for applies, text in rules if applies(c)), None)


def foreign_keys(c: Settings) -> list[str]:
    """The keys that only other methods read."""
    return [key for key in METHOD_KEYS if key not in c.formula.keys]


def unread_keys(c: Settings) -> list[str]:
    """The keys that other kinds of hidden layer read."""
    read = {*c.nodes.keys} - {c.formula.layer and "activation"}
    return [key for key in LAYER_KEYS if key not in read]


def without_foreign_keys(c: S) -> S:
    return c.changed(**{key: getattr(PLAIN, key) for key in foreign_keys(c)})


def check(c: S) -> S:
    """Refuse what cannot work, as far as that shows without the data."""
    for key in foreign_keys(c):
        if getattr(c, key) != getattr(PLAIN, key):
            users = ", ".join(name for name, other in METHODS.items() if key in other.keys)
            raise UsageError(f"`{key}` is for {users}, not for `method: {c.method}`. Remove it.")
    if c.activation == AUTO and reason(NOT_SUITED, c):
        c = c.changed(activation=TEXTBOOK)
    if text := reason(CONFLICTS, c):
        raise UsageError(text)
    if c.dual_only and (why := reason(NOT_DUAL, c)):
        fix = "Use `method: elm`" if c.nodes.kernel else "Remove `solver`"
        raise UsageError(f"The dual solver cannot apply: {why}. {fix}.")
    if c.precision == "int8" and (why := reason(NOT_INT8, c)):
        raise UsageError(f"`precision: int8` cannot apply: {why}. Use `precision: auto`.")
    return c


def _with_backbone(c: S, kind: Kind, name: str) -> S:
    """The network takes the place of any banks, so that it can be set on top of a preset."""
    if not c.backbone:
        raise UsageError("`features: backbone` needs `backbone`: a file, or timm/NAME.")
    if kind != "images":
        raise UsageError(f"`backbone` needs pictures, and {name} holds vectors. Remove it.")
    if c.features not in (None, "fields", "backbone"):
        raise UsageError(f"`backbone` and `features: {c.features}` both give features. Remove one.")
    usual = {"scale": c.scale or "contrast", "activation": c.activation or "relu"}
    return c.changed(features="backbone", banks=PLAIN.banks, **usual)


def for_kind(c: S, kind: Kind, name: str = "X", regression: bool = False) -> S:
    """The settings with the defaults for this kind of rows, checked."""
    offered = FEATURES[kind]
    if c.backbone or c.features == "backbone":
        c = _with_backbone(c, kind, name)
    if c.features and c.features not in offered:
        fix = f"Use {' or '.join(map(str, offered))}" if offered[0] else "Remove `features`"
        other = ", or set `dataset` to pictures" if kind != "images" else ""
        raise UsageError(f"{name} does not offer `features: {c.features}`. {fix}{other}.")
    for key in ("augment", "drawings", "views"):
        if kind != "images" and getattr(c, key) != getattr(PLAIN, key):
            raise UsageError(
                f"`{key}` needs images, and {name} holds vectors. "
                "Remove it, or use `dataset: gtsrb-images`."
            )
    features, (goal, refusals) = c.features or offered[0], _GOALS[regression]
    if text := reason(refusals, c):
        raise UsageError(text)
    scale = goal.scale if kind == "table" else "none"
    if features != "fields" and c.banks != PLAIN.banks:
        raise UsageError("`banks` needs images and `features: fields`. Remove it.")
    activation = c.activation or (AUTO if kind == "table" else TEXTBOOK)
    return check(c.changed(features=features, scale=c.scale or scale, activation=activation))


def for_rows(c: S, rows: Rows) -> S:
    if rows.weights is not None and c.precision == "int8":
        raise UsageError(
            "`precision: int8` cannot apply: it needs equal row weights. Use `precision: auto`."
        )
    return for_kind(c, rows.schema.kind, regression=bool(rows.schema.targets))


def precision(c: Settings, rows: Rows) -> str:
    """The precision that runs. A system that may be singular needs float64 sums."""
    counted = not goal_for(rows.schema.targets).in_shares and rows.weights is None
    if c.precision == "int8" or (c.precision == "auto" and counted and not reason(NOT_INT8, c)):
        return "int8"
    exact = c.precision == "float64" or c.may_be_singular or c.leaves_out or c.nodes.suited
    return "float64" if exact else "float32"
