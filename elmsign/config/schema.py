"""The config keys: those about the rows, and the learner's. docs/config.md describes them."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from elmsign.fit.settings import OPTIONAL, WORD, Count, Settings, Share, key


def _fold(text: str) -> str:
    found = re.fullmatch(r"(\d+) */ *(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]) or int(found[2]) < 2:
        raise ValueError("K/N, such as 1/5, with K from 1 to N and N at least 2")
    return f"{int(found[1])}/{int(found[2])}"


class _Rows(BaseModel):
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
    continue_from: Annotated[str | None, OPTIONAL] = key(None, "the folder of a run")


class Config(Settings, _Rows):
    """One training run."""

    @property
    def online(self) -> bool:
        return self.keep_statistics or self.continue_from is not None

    def differences(self, other: "Config") -> list[str]:
        """The keys that differ, apart from those about the machine."""
        return [k for k in KEYS if k not in MACHINE_KEYS and getattr(self, k) != getattr(other, k)]


KEYS = tuple(Config.model_fields)
ROW_KEYS = tuple(_Rows.model_fields)
DEFAULTS = Config()
MACHINE_KEYS = ("memory", "threads", "device")
