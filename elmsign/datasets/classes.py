"""A data set's classes: their ids, names, groups and mirror images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from elmsign.arrays import Array


def mirror_table(symmetric: Sequence[int], pairs: Sequence[tuple[int, int]]) -> dict[int, int]:
    return {c: c for c in symmetric} | dict(pairs) | {b: a for a, b in pairs}


def _is_whole(name: str) -> bool:
    return name.removeprefix("-").isdecimal() and len(name) < 20


@dataclass(frozen=True)
class Classes:
    ids: tuple[int, ...] = ()
    names: tuple[str, ...] = ()
    numbered: bool = False
    """Whether the ids are the data's own. Otherwise the id of a word is just its position."""
    groups: Mapping[str, tuple[int, ...]] = field(default_factory=dict, hash=False)
    """Ids by the name of their group."""
    mirrors: Mapping[int, int] = field(default_factory=dict, hash=False)
    """The id of each class's mirror image, where that is a class too."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def mirrored(self) -> Array:
        """The position of each class's mirror image, or -1."""
        at: dict[int | None, int] = {i: position for position, i in enumerate(self.ids)}
        return np.array([at.get(self.mirrors.get(i), -1) for i in self.ids])

    def _numbers(self) -> list[int | None]:
        return [
            int(name) if _is_whole(name) else i if self.numbered else None
            for i, name in zip(self.ids, self.names, strict=True)
        ]

    def among(self, others: Self) -> Array:
        """Each class's position among `others`, by name or else by number, or -1.

        Two classes that have different words for names are never one, whatever their numbers.
        """
        by_name = {name: position for position, name in enumerate(others.names)}
        by_number = {n: position for position, n in enumerate(others._numbers()) if n is not None}

        def position(name: str, number: int | None) -> int:
            at = -1 if number is None else by_number.get(number, -1)
            bare = at >= 0 and (_is_whole(name) or _is_whole(others.names[at]))
            return by_name.get(name, at if bare else -1)

        return np.array(list(map(position, self.names, self._numbers())), int)

    def joined(self, others: Self) -> Self:
        """These classes, followed by those of `others` that are new."""
        ids, names = list(self.ids), list(self.names)
        for new in np.flatnonzero(others.among(self) < 0):
            number = others._numbers()[new]
            ids.append(max(ids) + 1 if number is None or number in ids else number)
            names.append(others.names[new])
        both = replace(self, ids=tuple(ids), names=tuple(names))
        ours = {
            i: ids[position] for i, position in zip(others.ids, others.among(both), strict=True)
        }
        mirrors = {ours[i]: ours[j] for i, j in others.mirrors.items() if {i, j} <= ours.keys()}
        return replace(both, mirrors={**mirrors, **self.mirrors})
