"""Which of a user's folders hold the training pictures, and which the test pictures."""

import re
from collections.abc import Iterable

from elmsign.datasets.tables import key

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


def split_names(names: Iterable[str]) -> tuple[str | None, str | None]:
    """The folder to train on, and the one to test on, which is for validation if no other is."""
    ranked = sorted(names, key=lambda name: (*_ORDER, name.lower()).index(name.lower()))
    train, test, validation = ([name for name in ranked if part_of(name) == k] for k in range(3))
    return next(iter(train), None), next(iter(test + validation), None)
