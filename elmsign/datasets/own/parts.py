"""Which of a user's folders hold the training pictures, and which the test pictures."""

import re
from collections.abc import Iterable
from pathlib import Path

from elmsign.datasets.tables import examples, key
from elmsign.progress import log

# A part's word, alone or as in train_set, Final_Test, seg_train or val2017.
_AROUND = (
    r"(?:final|seg|data|images?|imgs?|gtsdb)?(?:{})(?:set|data|images|imgs|split|dir|ijcnn)?\d*"
)
_WORDS = ("train|training", "test|testing", "val|valid|validation|dev|eval")
_ORDER = ("train", "training", "test", "testing", "val", "valid", "validation")
TRAIN, TEST, VALIDATION = range(3)


def part_of(name: str) -> int | None:
    """TRAIN, TEST or VALIDATION, if a folder's name says so."""
    plain = key(name)
    return next((k for k, w in enumerate(_WORDS) if re.fullmatch(_AROUND.format(w), plain)), None)


def split_paths(folder: Path, names: list[str], labelled: list[str]) -> tuple[list[str], list[str]]:
    """Pictures to train and to test on, by a folder such as train or val in their paths."""
    parts = {n: next((p for p in n.split("/")[:-1] if part_of(p) is not None), "") for n in names}
    train, test = split_names({parts[name] for name in labelled})
    if train is None:
        return names, []
    if unused := sorted({parts[n] or n.split("/")[0] for n in names} - {train, test}):
        log.warning(f"{folder}: training on {train}, and leaving out {examples(unused)}.")
    return [n for n in names if parts[n] == train], [n for n in names if parts[n] == test]


def split_names(names: Iterable[str]) -> tuple[str | None, str | None]:
    """The folder to train on, and the one to test on, which is for validation if no other is."""
    ranked = sorted(names, key=lambda name: ((*_ORDER, name.lower()).index(name.lower()), name))
    train, test, validation = ([name for name in ranked if part_of(name) == k] for k in range(3))
    return next(iter(train), None), next(iter(test + validation), None)
