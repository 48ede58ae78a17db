"""Which pictures show one object, by their names or their subfolders.

A *place* is a picture's path within its folder, such as stop/pole7/1.jpg. A group lies within one
class, so every function takes a label for each place, which may be "".
"""

import re
from collections.abc import Sequence

from elmsign.datasets.labels import class_name, first_seen
from elmsign.datasets.rows import Clue
from elmsign.datasets.tables import examples
from elmsign.errors import UsageError
from elmsign.progress import log

# Frames named as GTSRB's, and Roboflow's altered copies.
_USUAL = re.compile(r"((?:\d{5}_)?\d{5})_\d{5}\.\w+|(.+)\.rf\.\w+\.\w+")
_LIKELY = ("(.*)/", "(.*)_", "(.*?)_", "(.*)-", "(.*?)-", r"(.*)\s")
"""Patterns for a subfolder, and for a name's stem up to its last or first separator."""


def usual_groups(places: Sequence[str], labels: Sequence[str]) -> list[str]:
    """A text for each picture's group, where no pattern names them."""

    def group(place: str) -> str:
        folder, _, name = place.rpartition("/")
        found = _USUAL.fullmatch(name)
        return f"{folder}/{found[1] or found[2]}" if found else place

    return [f"{label}:{group(place)}" for place, label in zip(places, labels, strict=True)]


def _matches(
    pattern: re.Pattern[str], places: Sequence[str], labels: Sequence[str]
) -> list[str | None]:
    """What the first bracket holds: in the names or, if none matches, in paths with subfolders."""
    folders, _, names = zip(*(place.rpartition("/") for place in places), strict=True)
    found = [pattern.search(name) for name in names]
    nested = (f and class_name(f) != label for f, label in zip(folders, labels, strict=True))
    if not any(found) and any(nested):
        found = [pattern.search(place) for place in places]
    return [match[1] if match else None for match in found]


def _within_classes(found: Sequence[str | None], labels: Sequence[str]) -> list[str]:
    return ["" if f is None else f"{label}:{f}" for f, label in zip(found, labels, strict=True)]


def named_groups(
    places: Sequence[str], labels: Sequence[str], pattern: str, required: bool = True
) -> list[str]:
    """The name that `pattern` gives each picture's group, or "" where it does not match.

    Unless a match is `required`, all pictures may be named in another way, as test pictures are.
    """
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise UsageError(
            f"`group_pattern` is no regular expression: {error}. Correct it."
        ) from None
    names = _within_classes(_matches(compiled, places, labels), labels) if compiled.groups else []
    if not names or (required and not any(names)):
        raise UsageError(
            f"`group_pattern` needs a group in brackets that matches {examples(places[:1])} or "
            "the others. For sign7_3.png it might be (.*)_, and for a/pole7/1.jpg (.*)/."
        )
    others = [place for place, name in zip(places, names, strict=True) if not name]
    if others and any(names):
        log.warning(f"`group_pattern` does not match {examples(others, 3)}: each is its own group.")
    return names


def clues(places: Sequence[str], labels: Sequence[str]) -> list[Clue]:
    """The likely patterns that put pictures together, and yet leave groups to hold out."""
    distinct: dict[bytes, Clue] = {}
    for pattern in _LIKELY:
        names = _within_classes(_matches(re.compile(pattern), places, labels), labels)
        groups = first_seen(name or row for row, name in enumerate(names))
        if 2 * len(set(labels)) <= groups.max() + 1 < len(places):
            distinct.setdefault(groups.tobytes(), Clue("group_pattern", pattern, groups))
    return list(distinct.values())
