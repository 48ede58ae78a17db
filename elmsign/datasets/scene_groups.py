"""Which scenes may show one and the same sign, and so stay on one side of a split."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.labels import first_seen
from elmsign.datasets.scenes import Scene
from elmsign.datasets.tables import examples
from elmsign.errors import UsageError
from elmsign.progress import log

MOST_NEIGHBOURS = 25
_ENDING = re.compile(r"([_.](jpe?g|png|ppm|bmp|webp))?\.rf\.\w+\.\w+$|\.\w+$", re.I)
"""A suffix, and what Roboflow adds to the names of a picture's altered copies."""
_FRAME_NUMBER = re.compile(r"\d+[^\d/]*$")


def stretches(count: int) -> Array:
    """Each position's stretch of neighbours: a 25th of them all, and 25 at most."""
    return np.arange(count) // np.clip(count // MOST_NEIGHBOURS, 1, MOST_NEIGHBOURS)


def in_natural_order(name: str) -> list[str | int]:
    """A key that sorts frame9 before frame10."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", name))]


def scene_groups(scenes: Sequence[Scene], pattern: str | None = None) -> Array:
    """An integer for each scene: by the `pattern`, or else by its clip or among its neighbours."""
    originals = [_ENDING.sub("", scene.name) for scene in scenes]
    named = _by_pattern(scenes, pattern) if pattern else _clips(scenes, originals)
    loose = {original for original, name in zip(originals, named, strict=True) if name is None}
    stretch = dict(zip(sorted(loose, key=in_natural_order), stretches(len(loose)), strict=True))
    return first_seen(stretch[o] if n is None else n for o, n in zip(originals, named, strict=True))


def _clips(scenes: Sequence[Scene], originals: list[str]) -> list[str | None]:
    """The frames of a clip share a folder and a name, up to its last number."""
    series = [_FRAME_NUMBER.sub("", original) for original in originals]
    frames, holders = defaultdict(set), defaultdict(set)
    for scene, original, name in zip(scenes, originals, series, strict=True):
        frames[name].add(original)
        for label in scene.labels:
            holders[label].add(name)
    signed = set().union(*holders.values())
    # stop_1.jpg and stop_2.jpg are named for their class, which must get to both sides.
    of_a_class = {n for some in holders.values() if len(some) == 1 for n in some}
    clips = {n for n in signed if n not in of_a_class or re.search(r"\d", n)}
    half = len(set(originals)) / 2
    return [name if name in clips and 1 < len(frames[name]) <= half else None for name in series]


def _by_pattern(scenes: Sequence[Scene], pattern: str) -> list[str | None]:
    """The pattern is tried on the file's name, and then on its path."""
    search = re.compile(pattern).search
    found = [search(scene.name.split("/")[-1]) or search(scene.name) for scene in scenes]
    if not any(found):
        raise UsageError(
            "`group_pattern` matches none of the names, such as "
            f"{examples([scenes[0].name])}. For clip3_7.jpg it might be (.*)_."
        )
    if others := [scene.name for scene, match in zip(scenes, found, strict=True) if not match]:
        log.warning(f"`group_pattern` does not match {examples(others, 3)}.")
    return [match[1] if match else None for match in found]
