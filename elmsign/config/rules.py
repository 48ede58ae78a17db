"""Combinations of keys that cannot work, and the defaults that depend on other keys."""

import math
from collections.abc import Callable

from elmsign.config.schema import DEFAULTS, METHOD_KEYS, Config
from elmsign.datasets.catalog import KINDS
from elmsign.datasets.rows import Kind
from elmsign.elm.hidden import BOUNDS
from elmsign.elm.methods import METHODS, Method
from elmsign.errors import UsageError

FEATURES: dict[Kind, tuple[str | None, ...]] = {
    "hog": ("hog1", "hog2", "hog3"),
    "images": ("fields", "hog1", "hog2", "hog3", "pixels"),
    "pixels": ("pixels",),
    "table": (None,),
}
"""What each kind of data offers, its usual features first."""

Rule = tuple[Callable[[Config], object], str]


def method(c: Config) -> Method:
    return METHODS[c.method]


def activation(c: Config) -> str:
    """The hidden layer's name."""
    return method(c).layer or ("none" if c.features == "fields" else c.activation)


def is_weighted(c: Config) -> bool:
    return "weighting" in method(c).keys


def is_online(c: Config) -> bool:
    return c.keep_statistics or c.continue_from is not None


def is_dual_only(c: Config) -> bool:
    return activation(c) == "rbf" or c.solver == "dual"


NOT_INT8: list[Rule] = [
    (is_dual_only, "the dual solver forms no HᵀH"),
    (lambda c: activation(c) not in (*BOUNDS, "none"), "{activation} is unbounded"),
    (is_weighted, "it needs equal row weights"),
    (lambda c: math.inf == c.C, "it needs a finite C"),
    (is_online, "kept statistics are floats, so that they can be scaled"),
    (lambda c: c.device != "cpu", "it runs on the CPU engine only"),
]
NOT_DUAL: list[Rule] = [
    (lambda c: not method(c).plain, "the penalty of {method} is a matrix"),
    (is_online, "online learning keeps primal statistics"),
    (lambda c: c.device != "cpu", "`device: {device}` runs the primal solver only"),
]
CONFLICTS: list[Rule] = [
    (
        lambda c: activation(c) == "rbf" and c.solver == "primal",
        "`method: {method}` has no primal form. Remove `solver`.",
    ),
    (
        lambda c: c.features == "fields" and (activation(c) == "raf" or method(c).needs_inputs),
        "`method: {method}` needs a random layer, and fields have none. Set `features: hog1`.",
    ),
    (
        lambda c: c.features == "fields" and c.scale not in (None, "none"),
        "Fields are scaled and centred already. Remove `scale`.",
    ),
    (
        lambda c: is_online(c) and is_weighted(c),
        "New rows would change the weights of old ones, so `method: {method}` cannot learn "
        "online. Use `method: elm`.",
    ),
    (
        lambda c: is_online(c) and len(c.banks) > 1,
        "Online learning keeps the statistics of one ELM. Give `banks` one entry.",
    ),
    (
        lambda c: c.forget and not c.continue_from,
        "`forget` applies to an earlier run's rows. Add --continue-from RUN, or remove `forget`.",
    ),
    (
        lambda c: c.per_class and c.test_dataset,
        "`per_class` and `test_dataset` both choose the test rows. Remove one.",
    ),
    (
        lambda c: c.mirror and not c.augment,
        "`mirror` applies to jittered rows. Set `augment` to their number.",
    ),
]


def reason(rules: list[Rule], c: Config) -> str | None:
    """The text of the first rule that applies."""
    return next((text.format(**dict(c)) for applies, text in rules if applies(c)), None)


def foreign_keys(c: Config) -> list[str]:
    """The keys that only other methods read."""
    return [key for key in METHOD_KEYS if key not in method(c).keys]


def without_foreign_keys(c: Config) -> Config:
    return c.changed(**{key: getattr(DEFAULTS, key) for key in foreign_keys(c)})


def check(c: Config) -> Config:
    """Refuse what cannot work, as far as that shows without the data."""
    for key in foreign_keys(c):
        if getattr(c, key) != getattr(DEFAULTS, key):
            users = ", ".join(name for name, other in METHODS.items() if key in other.keys)
            raise UsageError(f"`{key}` is for {users}, not for `method: {c.method}`. Remove it.")
    if c.dataset in KINDS:
        c = _with_defaults(c, KINDS[c.dataset])
    if text := reason(CONFLICTS, c):
        raise UsageError(text)
    if is_dual_only(c) and (why := reason(NOT_DUAL, c)):
        fix = "Use `method: elm`" if activation(c) == "rbf" else "Remove `solver`"
        raise UsageError(f"The dual solver cannot apply: {why}. {fix}.")
    if c.precision == "int8" and (why := reason(NOT_INT8, c)):
        raise UsageError(f"`precision: int8` cannot apply: {why}. Use `precision: auto`.")
    return c


def for_data(c: Config, kind: Kind) -> Config:
    """The config with the defaults for this kind of data, checked again."""
    return check(_with_defaults(c, kind))


def _with_defaults(c: Config, kind: Kind) -> Config:
    offered = FEATURES[kind]
    if c.features and c.features not in offered:
        fix = f"Use {' or '.join(map(str, offered))}" if offered[0] else "Remove `features`"
        raise UsageError(f"{c.dataset} does not offer `features: {c.features}`. {fix}.")
    for key in ("augment", "views"):
        if kind != "images" and getattr(c, key) != getattr(DEFAULTS, key):
            raise UsageError(
                f"`{key}` needs images, and {c.dataset} holds vectors. "
                "Remove it, or use `dataset: gtsrb-images`."
            )
    features, scale = c.features or offered[0], "range" if kind == "table" else "none"
    if features != "fields" and c.banks != DEFAULTS.banks:
        raise UsageError("`banks` needs images and `features: fields`. Remove it.")
    return c.changed(features=features, scale=c.scale or scale)


def precision(c: Config) -> str:
    """The precision that runs. A system that may be singular needs float64 sums."""
    if c.precision == "int8" or (c.precision == "auto" and not reason(NOT_INT8, c)):
        return "int8"
    exact = c.precision == "float64" or math.inf == c.C or not method(c).plain
    return "float64" if exact else "float32"
