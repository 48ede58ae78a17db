"""The config keys: those about the rows, and the learner's. See docs/reference/keys.md."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from elmsign.fit.settings import OPTIONAL, WORD, Count, Settings, Share, key


def _fold(text: str) -> str:
    found = re.fullmatch(r"(\d+) */ *(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]) or int(found[2]) < 2:
        raise ValueError("K/N, such as 1/5, with K from 1 to N and N at least 2")
    return f"{int(found[1])}/{int(found[2])}"


def _pattern(text: str) -> str:
    try:
        if re.compile(text).groups:
            return text
    except re.error:
        pass
    raise ValueError(r"a regular expression with the group in brackets, such as (.*)_\d+")


def _names(value: Any) -> Any:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",")]
    return [value] if isinstance(value, int | float) else value


def _one_or_more(value: Any) -> Any:
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 else value


def _pairs(value: Any) -> Any:
    return list(value.items()) if isinstance(value, Mapping) else value


PATH, LIST = "a path, from the config file's folder", "a list or a map, also in --set"
"""Marks on a key's type, which tell the loader how to read its value."""
Text = Annotated[str | None, OPTIONAL]
Location = Annotated[Text, PATH]
Names = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_names)]
Listed = Annotated[Names | None, OPTIONAL, LIST]


class _Rows(BaseModel):
    dataset: Annotated[str, PATH] = key("gtsrb-hog", "the name of a data set, or a path")
    test_dataset: Location = key(None, "a data set's name, or a path")
    task: Annotated[Literal["classification", "regression", "detection"], WORD] = key(
        "classification", "classification, regression or detection"
    )
    label_column: Annotated[
        str | tuple[str, ...] | None, BeforeValidator(_one_or_more), OPTIONAL, LIST
    ] = key(None, "a column's name or position, or for a regression a list of them")
    label_file: Location = key(None, "a path")
    test_label_file: Location = key(None, "a path")
    new_classes: Annotated[Literal["refuse", "errors"], WORD] = key("refuse", "refuse or errors")
    group_column: Text = key(None, "the name of a column")
    group_pattern: Annotated[Annotated[str, AfterValidator(_pattern)] | None, OPTIONAL] = key(
        None, "a regular expression"
    )
    weight_column: Text = key(None, "the name of a column")
    order_column: Text = key(None, "the name of a column of dates or numbers, or row")
    order_gap: Annotated[int, Field(ge=0, le=10**9)] = key(0, "a whole number from 0")
    ignore_columns: Listed = key(None, "a list of columns")
    input_columns: Listed = key(None, "a list of columns")
    categories: Annotated[
        Annotated[Literal["auto"], WORD] | Names | None,
        Field(union_mode="left_to_right"),
        OPTIONAL,
        LIST,
    ] = key(None, "auto, or a list of columns")
    giveaways: Annotated[Literal["drop", "keep"], WORD] = key("drop", "drop or keep")
    missing_values: Listed = key(None, "a list of codes, such as [-999]")
    class_names: Annotated[
        str | tuple[tuple[int, str], ...] | None, BeforeValidator(_pairs), OPTIONAL, PATH, LIST
    ] = key(None, "a map from ids to names, or the path of a table of both")
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = key(0.2, "above 0 and below 1")
    subset: Annotated[Literal["all", "even-frames"] | Annotated[Share, Field(gt=0)], WORD] = key(
        "all", "all, even-frames, or a fraction above 0 and at most 1"
    )
    frames: Annotated[Count | None, OPTIONAL] = key(None, "a whole number from 1")
    per_class: Annotated[Count | None, OPTIONAL] = key(None, "a whole number from 1")
    fold: Annotated[Annotated[str, AfterValidator(_fold)] | None, OPTIONAL] = key(None, "K/N")
    continue_from: Location = key(None, "the folder of a run")
    crops: Listed = key(None, "a list of data sets of cropped signs")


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
PATH_KEYS = tuple(name for name, field in Config.model_fields.items() if PATH in field.metadata)
LIST_KEYS = tuple(name for name, field in Config.model_fields.items() if LIST in field.metadata)
DEFAULTS = Config()
MACHINE_KEYS = ("memory", "threads", "device")
