"""The German Traffic Sign Detection Benchmark: street scenes, and the boxes of their signs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from elmsign.datasets.builtin import Archive, BuiltIn
from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.rows import Schema
from elmsign.datasets.store import FIX, Contents
from elmsign.errors import DataError

FIRST_TEST_SCENE = 600


@contextmanager
def _read(_: str, path: Path) -> Iterator[list[Contents]]:
    from elmsign.datasets.boxes import read_gt
    from elmsign.datasets.gtsrb.zipped import Zip

    with Zip(path) as archive:
        # The cut-out signs, in folders of their own, have such names too.
        scenes, sheets = archive.find(r"(?<!/\d\d/)(\d{5})\.ppm"), archive.find(r"gt\.txt")
        if not sheets:
            raise archive.error(None, "gt.txt is missing")
        sizes = {f"{number:05}.ppm": archive.ppm_size(m) for (number,), m in scenes.items()}
        content = archive.read(sheets[()], 2**23)
        signs = read_gt(path / "gt.txt", list(sizes), sizes.__getitem__, content)
        if not {sign.label for some in signs.values() for sign in some} <= {*map(str, GTSRB.ids)}:
            raise archive.error(sheets[()], "has a class that GTSRB does not have")

        def part(numbers: list[int]) -> Contents:
            if not numbers:
                raise DataError(f"{path} lacks the training or the test scenes. {FIX}")
            names = [f"{number:05}.ppm" for number in numbers]
            width, height = np.array([sizes[name] for name in names]).T
            zero = np.zeros_like(width)
            found = [(k, int(s.label), *s.box) for k, n in enumerate(names) for s in signs[n]]
            index = {
                "names": np.array(names),
                "boxes": np.column_stack([zero, zero, width - 1, height - 1]),
                "signs": np.array(found, np.int64).reshape(-1, 6),
            }
            files = [(scenes[n,], sizes[name]) for n, name in zip(numbers, names, strict=True)]
            shapes = np.column_stack([height, width, zero + 3])
            return Contents(index, shapes, lambda some: [archive.ppm(*f) for f in files[some]])

        yield [part([n for (n,) in scenes if (n >= FIRST_TEST_SCENE) == test]) for test in (0, 1)]


def _unpacked(folder: str, scenes: list[str]) -> list[str] | None:
    """Another country's class numbers are not GTSRB's, so it takes GTSDB's own name or size."""
    named = re.search("ijcnn|gtsdb", f"{folder}/{scenes[0]}", re.I) or len(scenes) == 900
    if not (named and all(re.fullmatch(r"(.*/)?\d{5}\.\w+", name) for name in scenes)):
        return None
    test = [name for name in scenes if int(Path(name).stem) >= FIRST_TEST_SCENE]
    return test if len(test) < len(scenes) else []


_PUBLISHED = {
    "the 2013 competition's best in each category": (1.0, 1.0, 1.0),
    "its Viola-Jones baseline": (0.9081, 0.4626, 0.4487),
}
_URL = "https://sid.erda.dk/public/archives/ff17dc924eba88d5d01a807357d6614c"
_ARCHIVE = Archive("FullIJCNN2013.zip", _URL, 1661866983, ("size:1661866983",))
_CREDIT = "GTSDB is by Houben, Stallkamp, Salmen, Schlipsing and Igel (IJCNN 2013)."
SETS = {
    "gtsdb": BuiltIn(
        Schema("images", GTSRB),
        (_ARCHIVE,),
        _read,
        _CREDIT,
        task="detection",
        published=_PUBLISHED,
        unpacked=_unpacked,
    )
}
