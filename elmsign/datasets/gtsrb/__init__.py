"""GTSRB's 43 classes, their six official groups and their mirror images."""

from elmsign.datasets.classes import Classes, mirror_table

CLASS_NAMES: tuple[str, ...] = (
    "speed limit 20",
    "speed limit 30",
    "speed limit 50",
    "speed limit 60",
    "speed limit 70",
    "speed limit 80",
    "end of speed limit 80",
    "speed limit 100",
    "speed limit 120",
    "no overtaking",
    "no overtaking by trucks",
    "priority at next junction",
    "priority road",
    "give way",
    "stop",
    "no vehicles",
    "no trucks",
    "no entry",
    "general danger",
    "bend to the left",
    "bend to the right",
    "double bend",
    "uneven road",
    "slippery road",
    "road narrows on the right",
    "road works",
    "traffic signals",
    "pedestrians",
    "children",
    "cyclists",
    "snow or ice",
    "wild animals",
    "end of all restrictions",
    "turn right ahead",
    "turn left ahead",
    "straight ahead only",
    "straight ahead or right",
    "straight ahead or left",
    "keep right",
    "keep left",
    "roundabout",
    "end of no overtaking",
    "end of no overtaking by trucks",
)

GROUPS: dict[str, tuple[int, ...]] = {
    "speed limits": (0, 1, 2, 3, 4, 5, 7, 8),
    "other prohibitions": (9, 10, 15, 16),
    "derestriction": (6, 32, 41, 42),
    "mandatory": tuple(range(33, 41)),
    "danger": (11, *range(18, 32)),
    "unique": (12, 13, 14, 17),
}
_SYMMETRIC = (11, 12, 13, 15, 17, 18, 22, 26, 30, 35)
_MIRRORS = mirror_table(_SYMMETRIC, [(19, 20), (33, 34), (36, 37), (38, 39)])
GTSRB = Classes(tuple(range(len(CLASS_NAMES))), CLASS_NAMES, True, GROUPS, _MIRRORS)
HOG_WIDTHS = {"hog1": 1568, "hog2": 1568, "hog3": 2916}


def recognized(ids: tuple[int, ...], names: tuple[str, ...]) -> Classes:
    """The classes of a stored file that holds only their ids and names."""
    if names[: len(GTSRB)] == GTSRB.names:
        return Classes(ids, names, True, GROUPS, _MIRRORS)
    return Classes(ids, names)
