"""Which of a user's folders hold the training pictures, and which the test pictures."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from elmsign.datasets.tables import examples, key
from elmsign.progress import log

# A part's word, alone or as in train_set, Final_Test, seg_train or val2017.
_AROUND = (
    r"(?:final|seg|data|images?|imgs?|gtsdb)?(?:{})(?:set|data|images|imgs|split|dir|ijcnn)?\d*"
)
_WORDS = ("train|training", "test|testing|holdout", "val|valid|validation|dev|eval")
_ANYWHERE = re.compile("(?<![a-z])(?:({})|({})|({}))(?![a-z])".format(*_WORDS), re.I)
_ORDER = ("train", "training", "test", "testing", "val", "valid", "validation")
TRAIN, TEST, VALIDATION = range(3)


def part_of(name: str) -> int | None:
    """TRAIN, TEST or VALIDATION, if a folder's name says so."""
    plain = key(name)
    return next((k for k, w in enumerate(_WORDS) if re.fullmatch(_AROUND.format(w), plain)), None)


def parts_among(names: Iterable[str]) -> dict[str, int]:
    """The same for the folders of one data set, where signs_train and signs_test are a pair."""
    parts, stems = {}, defaultdict[str, dict[str, int]](dict)
    for name in names:
        if (part := part_of(name)) is not None:
            parts[name] = part
        elif found := _ANYWHERE.search(name):
            stems[key(name.replace(found[0], ""))][name] = int(found.lastindex or 0) - 1
    pairs = (p for p in stems.values() if TRAIN in p.values() and len({*p.values()}) > 1)
    return parts if TRAIN in parts.values() else next(pairs, parts)


def split_paths(folder: Path, names: list[str], labelled: list[str]) -> tuple[list[str], list[str]]:
    """Pictures to train and to test on, by a folder such as train or val in their paths."""
    known = parts_among(sorted({part for name in names for part in name.split("/")[:-1]}))
    parts = {n: next((p for p in n.split("/")[:-1] if p in known), "") for n in names}
    train, test = split_names({parts[name] for name in labelled})
    if train is None:
        return names, []
    if unused := sorted({parts[n] or n.split("/")[0] for n in names} - {train, test}):
        log.warning(f"{folder}: training on {train}, and leaving out {examples(unused)}.")
    return [n for n in names if parts[n] == train], [n for n in names if parts[n] == test]


def split_names(names: Iterable[str]) -> tuple[str | None, str | None]:
    """The folder to train on, and the one to test on, which is for validation if no other is."""
    parts = parts_among(sorted(names))
    ranked = sorted(parts, key=lambda name: (*_ORDER, name.lower()).index(name.lower()))
    train, test, validation = ([name for name in ranked if parts[name] == k] for k in range(3))
    return next(iter(train), None), next(iter(test + validation), None)
