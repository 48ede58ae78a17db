"""The config keys, with their types, ranges and defaults."""

import re
from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ByteSize, ConfigDict, Field
from pydantic import TypeAdapter as Adapter

from elmsign.elm.hidden import ACTIVATIONS
from elmsign.elm.methods import METHODS
from elmsign.features import BANKS, DEFAULT_BANK, MAX_VIEWS
from elmsign.machine import MIB


def _word(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    word = value.strip().lower()
    if re.fullmatch(r"\d+(\.\d*)?e\+?\d{1,2}", word):
        return float(word)
    return "inf" if word == ".inf" else word


def _optional(value: Any) -> Any:
    return None if _word(value) in ("", "none", "null", "~") else value


def _name_in(table: Collection[str]) -> AfterValidator:
    def check(name: str) -> str:
        for known in table:
            if known.lower() == name.lower():
                return known
        raise ValueError(f"one of {', '.join(table)}")

    return AfterValidator(check)


def _fold(text: str) -> str:
    found = re.fullmatch(r"(\d+) */ *(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]) or int(found[2]) < 2:
        raise ValueError("K/N, such as 1/5, with K from 1 to N and N at least 2")
    return f"{int(found[1])}/{int(found[2])}"


def _banks(value: Any) -> tuple[str, ...]:
    entries = value if isinstance(value, list | tuple) else str(value).split(",")
    banks = tuple(e.replace(" ", "").lower() if isinstance(e, str) else "" for e in entries)
    if not banks or any(name not in BANKS for entry in banks for name in entry.split("+")):
        raise ValueError(f"a list of banks, alone or joined by +, from {', '.join(BANKS)}")
    return banks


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


class Config(BaseModel):
    """One training run. docs/config.md describes the keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    dataset: str = key("gtsrb-hog", "the name of a data set, or a path")
    test_dataset: Annotated[str | None, OPTIONAL] = key(None, "a data set's name, or a path")
    label_column: Annotated[str | None, OPTIONAL] = key(None, "the name of a column")
    group_column: Annotated[str | None, OPTIONAL] = key(None, "the name of a column")
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = key(0.2, "above 0 and below 1")
    subset: Annotated[Literal["all", "even-frames"] | Annotated[Share, Field(gt=0)], WORD] = key(
        "all", "all, even-frames, or a fraction above 0 and at most 1"
    )
    per_class: Annotated[Count | None, OPTIONAL] = key(None, "a whole number from 1")
    fold: Annotated[Annotated[str, AfterValidator(_fold)] | None, OPTIONAL] = key(None, "K/N")

    features: Annotated[
        Literal["hog1", "hog2", "hog3", "pixels", "fields"] | None, WORD, OPTIONAL
    ] = key(None, "hog1, hog2, hog3, pixels or fields")
    banks: Annotated[tuple[str, ...], BeforeValidator(_banks)] = key((DEFAULT_BANK,), "a list")
    augment: Annotated[int, Field(ge=0, le=10**7), WORD] = key(0, "a count up to 10,000,000")
    mirror: bool = key(False, "true or false")
    views: Annotated[int, Field(ge=1, le=MAX_VIEWS)] = key(1, f"a count from 1 to {MAX_VIEWS}")
    scale: Annotated[Literal["none", "center", "range", "standard"] | None, WORD] = key(
        None, "none, center, range or standard"
    )

    method: Annotated[str, _name_in(METHODS)] = key("elm", "the name of a method")
    hidden: Annotated[Count | Literal["input"], WORD] = key(2000, "a whole number from 1, or input")
    activation: Annotated[str, _name_in(ACTIVATIONS)] = key("sigmoid", "an activation's name")
    weight_scale: Positive = key(1.0, "a number above 0")
    C: Annotated[Auto | Annotated[float, Field(ge=1e-30)], WORD] = key(
        "auto", "auto, a number above 0, or inf"
    )
    eta: Annotated[Auto | Share, WORD] = key(0.5, "auto, or a number from 0 to 1")
    graph_weight: Annotated[Auto | NotNegative, WORD] = key(1.0, "auto, or a number from 0")
    ridge: Annotated[Auto | NotNegative | None, WORD, OPTIONAL] = key(
        None, "auto, or a number from 0"
    )
    gamma: Annotated[Positive | None, OPTIONAL] = key(None, "a number above 0")
    weighting: Annotated[Literal["inverse", "golden"], WORD] = key("inverse", "inverse or golden")

    precision: Annotated[Literal["float32", "float64", "int8", "auto"], WORD] = key(
        "float32", "float32, float64, int8 or auto"
    )
    solver: Annotated[Literal["auto", "primal", "dual"], WORD] = key("auto", "auto, primal or dual")
    seed: Annotated[int, Field(ge=0, lt=2**63)] = key(0, "a whole number from 0")

    keep_statistics: bool = key(False, "true or false")
    continue_from: Annotated[str | None, OPTIONAL] = key(None, "the folder of a run")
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

    def changed(self, **values: Any) -> "Config":
        """A copy with other values, which are taken as valid."""
        return self.model_copy(update=values)

    def differences(self, other: "Config") -> list[str]:
        """The keys that differ, apart from those about the machine."""
        return [k for k in KEYS if k not in MACHINE_KEYS and getattr(self, k) != getattr(other, k)]

    @property
    def memory_bytes(self) -> int | None:
        return int(self.memory.split()[0]) * MIB if self.memory else None


KEYS = tuple(Config.model_fields)
DEFAULTS = Config()
MACHINE_KEYS = ("memory", "threads", "device")
METHOD_KEYS = ("eta", "graph_weight", "ridge", "gamma", "weighting")
"""The keys that only some methods read."""
PENALTY_KEYS = ("C", "eta", "graph_weight", "ridge")
