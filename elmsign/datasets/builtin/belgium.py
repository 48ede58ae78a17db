"""BelgiumTSC. Its classes have no official names, so the names and mirrors are model-labelled."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from elmsign.datasets.builtin import Archive, BuiltIn
from elmsign.datasets.classes import Classes, mirror_table
from elmsign.datasets.rows import Schema
from elmsign.datasets.store import Contents

# Ten to a paragraph. A sign that GTSRB has too bears the same name.
_NAMES = """
uneven road, speed bump, slippery road, bend to the left, bend to the right, double bend,
double bend to the right, children, cyclists, cattle,

road works, traffic signals, level crossing with gates, general danger, road narrows,
road narrows on the left, road narrows on the right, priority at next junction,
junction with priority to the right, give way,

give way to oncoming traffic, stop, no entry, no bicycles, weight limit, no trucks, width limit,
height limit, no vehicles, no left turn,

no right turn, no overtaking, speed limit, shared path, straight ahead only, follow the arrow,
straight ahead or turn, roundabout, cycle path, segregated path,

no parking, no stopping, no parking on days 1 to 15, no parking on days 16 to 31,
priority over oncoming traffic, parking, parking for the disabled, parking for cars,
parking for trucks, parking for buses,

parking on the pavement, home zone, end of home zone, one-way street, dead end, end of road works,
pedestrian crossing, cycle crossing, way to a car park, raised section,

end of priority road, priority road
"""
_SYMMETRIC = (0, 1, 11, 12, 13, 14, 17, 18, 19, 22, 28, 34, 35, 41, 53, 54, 59, 61)
BELGIUM = Classes(
    ids=tuple(range(62)),
    names=tuple(name.strip() for name in _NAMES.split(",")),
    numbered=True,
    mirrors=mirror_table(_SYMMETRIC, [(3, 4), (5, 6), (15, 16), (29, 30)]),
)
NOT_IN_GTSRB = (9, 12, 18, 20, 23, 24, 26, 27, 29, 30, 33, *range(38, 61))
"""The ids of the signs that have no counterpart there."""


@contextmanager
def _read(_: str, *paths: Path) -> Iterator[list[Contents]]:
    from elmsign.datasets.gtsrb.archives import class_images
    from elmsign.datasets.gtsrb.zipped import Zip

    # The sheets give the height as Width, and y as X.
    columns = ("Height", "Width", "Roi.Y1", "Roi.X1", "Roi.Y2", "Roi.X2")
    with Zip(paths[0]) as training, Zip(paths[1]) as test:
        yield [class_images(part, columns, len(BELGIUM)) for part in (training, test)]


_URL = "https://btsd.ethz.ch/shareddata/BelgiumTSC"
_FILES = {
    "Training": (182513896, "e5f6a33c18716917d69989488b9f6af573821a7126ca1390af7e75403af1ee61"),
    "Testing": (81261857, "1811447452f02ede83c0237f2852fa8bd278f39e40ddcb1ba01c2ed212e735fa"),
}
_ARCHIVES = tuple(
    Archive(f"BelgiumTSC_{part}.zip", _URL, size, (f"sha256:{digest}",))
    for part, (size, digest) in _FILES.items()
)
_CREDIT = (
    "BelgiumTSC is by Timofte, Zimmermann and Van Gool, KU Leuven and ETH Zürich. "
    "The class names are model-labelled."
)
SETS = {"belgium": BuiltIn(Schema("images", BELGIUM), _ARCHIVES, _read, _CREDIT)}
