"""The learner's settings, with their types, ranges and defaults. See docs/reference/keys.md."""

import math
import re
import reprlib
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    ValidationError,
    create_model,
)
from pydantic import TypeAdapter as Adapter

from elmsign.elm.hidden import ACTIVATIONS, AUTO, DIRECT, DRAWS, TEXTBOOK, Nodes, nodes_named
from elmsign.elm.methods import METHODS, PENALTY_KEYS, TUNABLES, Method, Tunable
from elmsign.elm.search import Request
from elmsign.errors import UsageError
from elmsign.features import BANKS, DEFAULT_BANK, MAX_VIEWS
from elmsign.machine import MIB

NONE_WORDS = ("", "none", "null", "~")


def _word(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    word = value.strip().lower()
    if re.fullmatch(r"\d+(\.\d*)?e\+?\d{1,2}", word):
        return float(word)
    return "inf" if word == ".inf" else word


def _optional(value: Any) -> Any:
    return None if _word(value) in NONE_WORDS else value


def _name_in(table: Collection[str], *others: str) -> AfterValidator:
    def check(name: str) -> str:
        for known in (*table, *others):
            if known.lower() == name.lower():
                return known
        raise ValueError(f"one of {', '.join([*table, *others])}")

    return AfterValidator(check)


def _banks(value: Any) -> tuple[str, ...]:
    entries = value if isinstance(value, list | tuple) else str(value).split(",")
    banks = tuple(e.replace(" ", "").lower() if isinstance(e, str) else "" for e in entries)
    if not banks or any(name not in BANKS for entry in banks for name in entry.split("+")):
        raise ValueError(f"a list of banks, alone or joined by +, from {', '.join(BANKS)}")
    return banks


def _widths(value: Any) -> Any:
    if isinstance(value, list | tuple | np.ndarray):
        return tuple(value)
    return () if _optional(value) is None else re.findall(r"[^\s,\[\]]+", str(value))


def _memory(value: Any) -> str:
    text = f"{value} MiB" if re.fullmatch(r"[\d.]+", str(value)) else str(value)
    return f"{Adapter(ByteSize).validate_python(text) / MIB:.0f} MiB"


WORD, OPTIONAL = BeforeValidator(_word), BeforeValidator(_optional)
Count = Annotated[int, Field(ge=1, le=10**9)]
Positive = Annotated[float, Field(ge=1e-30, le=1e30)]
NotNegative = Annotated[float, Field(ge=0, le=1e30)]
Share = Annotated[float, Field(ge=0, le=1)]
Auto = Literal["auto"]


def key(default: Any, expected: str) -> Any:
    return Field(default, description=expected)


def _tunable_key(t: Tunable) -> tuple[Any, Any]:
    number = Annotated[NotNegative, Field(le=t.most or 1e30)]
    expected = "auto, or a number from 0" + (f" to {t.most:g}" if t.most else "")
    return Annotated[Auto | number, WORD], key(t.default, expected)


if TYPE_CHECKING:
    _Tunables = BaseModel
else:
    _Tunables = create_model("_Tunables", **{k: _tunable_key(t) for k, t in TUNABLES.items()})


class Settings(_Tunables):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    features: Annotated[
        Literal["hog1", "hog2", "hog3", "pixels", "fields", "backbone"] | None, WORD, OPTIONAL
    ] = key(None, "hog1, hog2, hog3, pixels, fields or backbone")
    banks: Annotated[tuple[str, ...], BeforeValidator(_banks)] = key((DEFAULT_BANK,), "a list")
    backbone: Annotated[str | None, OPTIONAL] = key(None, "an .onnx file, or timm/NAME")
    augment: Annotated[int, Field(ge=0, le=10**7), WORD] = key(0, "a count up to 10,000,000")
    drawings: Annotated[int, Field(ge=0, le=10**7), WORD] = key(0, "a count up to 10,000,000")
    mirror: bool = key(False, "true or false")
    views: Annotated[int, Field(ge=1, le=MAX_VIEWS)] = key(1, f"a count from 1 to {MAX_VIEWS}")
    scale: Annotated[
        Literal["none", "center", "range", "standard", "length", "contrast"] | None, WORD
    ] = key(None, "none, center, range, standard, length or contrast")
    wild_cells: Annotated[Literal["tame", "clip", "keep"], WORD] = key("tame", "tame, clip or keep")

    method: Annotated[str, _name_in(METHODS)] = key("elm", "the name of a method")
    hidden: Annotated[Count | Literal["input"], WORD] = key(2000, "a whole number from 1, or input")
    activation: Annotated[str, _name_in(ACTIVATIONS, AUTO)] | None = key(
        None, "an activation's name, or auto"
    )
    draw: Annotated[Annotated[str, _name_in(DRAWS)] | None, OPTIONAL] = key(None, "a draw's name")
    weight_scale: Positive = key(1.0, "a number above 0")
    C: Annotated[Auto | Annotated[float, Field(ge=1e-30)], WORD] = key(
        "auto", "auto, a number above 0, or inf"
    )
    ridge: Annotated[Auto | NotNegative | None, WORD, OPTIONAL] = key(
        None, "auto, or a number from 0"
    )
    gamma: Annotated[Positive | None, OPTIONAL] = key(None, "a number above 0")
    weighting: Annotated[Literal["inverse", "golden", "none"], WORD] = key(
        "inverse", "inverse, golden or none"
    )
    layers: Annotated[tuple[Count, ...], BeforeValidator(_widths)] = key((), "a list of widths")
    layer_ridge: Positive = key(0.5, "a number above 0")
    validation: Annotated[Literal["holdout", "loo"], WORD] = key("holdout", "holdout or loo")
    labelled: Annotated[Count | None, OPTIONAL] = key(None, "a whole number from 1")
    neighbours: Count = key(10, "a whole number from 1")
    laplacian: Annotated[Literal["plain", "normalized"], WORD] = key("plain", "plain or normalized")
    graph_power: Annotated[int, Field(ge=1, le=20)] = key(1, "a whole number from 1 to 20")

    precision: Annotated[Literal["float32", "float64", "int8", "auto"], WORD] = key(
        "float32", "float32, float64, int8 or auto"
    )
    solver: Annotated[Literal["auto", "primal", "dual"], WORD] = key("auto", "auto, primal or dual")
    seed: Annotated[int, Field(ge=0, lt=2**63)] = key(0, "a whole number from 0")

    keep_statistics: bool = key(False, "true or false")
    forget: Annotated[Share, Field(lt=1)] = key(0.0, "a share from 0 to below 1")

    memory: Annotated[Annotated[str, AfterValidator(_memory)] | None, OPTIONAL] = key(
        None, "a size, such as 2GiB or 800MB"
    )
    threads: Annotated[Annotated[int, Field(ge=1, le=1024)] | None, OPTIONAL] = key(
        None, "a whole number from 1 to 1024"
    )
    device: Annotated[Literal["cpu", "cuda", "torch-cpu"], WORD] = key(
        "cpu", "cpu, cuda or torch-cpu"
    )

    @classmethod
    def typed(cls, values: Mapping[str, Any], where: object) -> Self:
        """Settings whose single values are valid. `rules.check` looks at their combination."""
        try:
            return cls(**values)
        except ValidationError as failure:
            error = failure.errors(include_input=False)[0]
            key = str(error["loc"][0])
            own = error["type"] == "value_error"
            expected = error["ctx"]["error"] if own else cls.model_fields[key].description
            shown = reprlib.repr(values[key])
            raise UsageError(f"{where}: `{key}` is {shown}, but it must be {expected}.") from None

    def changed(self, **values: Any) -> Self:
        """A copy with other values, which are taken as valid."""
        return self.model_copy(update=values)

    def seed_of(self, member: int) -> int:
        """For one ELM's filters, jitter and autoencoders."""
        return int(np.random.SeedSequence([self.seed, member]).generate_state(1)[0])

    @property
    def formula(self) -> Method:
        return METHODS[self.method]

    @property
    def request(self) -> Request:
        keys = (key for key in PENALTY_KEYS if key in self.formula.keys)
        return Request(self.formula, {key: getattr(self, key) for key in keys})

    @property
    def has_fields(self) -> bool:
        return self.features == "fields" and not self.backbone

    @property
    def layer(self) -> str:
        """The name of the hidden layer's nodes."""
        named = DIRECT if self.has_fields else self.activation
        return self.formula.layer or named or TEXTBOOK

    @property
    def nodes(self) -> Nodes:
        return nodes_named(self.layer)

    @property
    def weighted(self) -> bool:
        return self.formula.weighted

    @property
    def unlabelled(self) -> bool:
        """Whether rows without a label are learned from."""
        return self.formula.needs_graph

    @property
    def leaves_out(self) -> bool:
        return self.validation == "loo" or self.formula.prunes

    @property
    def online(self) -> bool:
        return self.keep_statistics

    @property
    def dual_only(self) -> bool:
        return self.nodes.kernel or self.solver == "dual"

    @property
    def may_be_singular(self) -> bool:
        return math.inf == self.C or not self.formula.plain

    @property
    def memory_bytes(self) -> int | None:
        return int(self.memory.split()[0]) * MIB if self.memory else None


PLAIN = Settings()
LAYER_KEYS = ("hidden", "activation", "weight_scale", "draw")
METHOD_KEYS = tuple(dict.fromkeys(k for m in METHODS.values() for k in m.keys if k != "C"))
"""The keys that only some methods read."""
