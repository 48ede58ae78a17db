"""Whole pictures with the boxes of their signs: GTSDB, or a user's folder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.classes import Classes
from elmsign.datasets.pictures import read_scene
from elmsign.datasets.rows import Origin
from elmsign.datasets.store import Store
from elmsign.errors import DataError

__all__ = ["Scene", "Scenes", "open_scenes", "read_scene"]


@dataclass(frozen=True, eq=False)
class Scene:
    name: str
    boxes: Array
    """(k, 4): x1, y1, x2 and y2, from 0 and inclusive, in the upright picture at full size."""
    labels: Array
    """Each box's position among the classes."""
    read: Callable[[], Array]
    """The (height, width, 3) bytes. It keeps nothing, and any thread may call it."""


@dataclass(frozen=True, eq=False)
class Scenes:
    name: str
    train: tuple[Scene, ...]
    """In the order of their names."""
    test: tuple[Scene, ...]
    """Empty where the data has no split of its own."""
    classes: Classes
    origin: Origin
    checksums: Mapping[str, str]
    note: str = ""


def _stored(store: Store) -> tuple[Scene, ...]:
    def pixels(row: int) -> Array:
        return store[np.array([row])][0].pixels

    signs = store.index["signs"]
    return tuple(
        Scene(name, mine[:, 2:], mine[:, 1], partial(pixels, row))
        for row, name in enumerate(store.index["names"].tolist())
        for mine in [signs[signs[:, 0] == row]]
    )


def open_scenes(dataset: str, data_dir: Path, class_names: object = None) -> Scenes:
    """`gtsdb`, or the folder at that path. No pixel is decoded yet."""
    from elmsign.datasets.catalog import BUILT_IN, KINDS
    from elmsign.datasets.own.scene_folders import find_scenes
    from elmsign.datasets.prepared import Prepared

    if dataset == "gtsdb":
        prepared = Prepared(Path(data_dir).absolute(), dataset)
        sums = prepared.read_sums()
        train, test = map(_stored, prepared.stores("images", sums))
        classes, origin = BUILT_IN[dataset].schema.classes, prepared.origin(sums)
        return Scenes(dataset, train, test, classes, origin, prepared.digests(sums))
    folder = Path(dataset).absolute()
    found = find_scenes(folder, class_names) if dataset not in KINDS and folder.is_dir() else None
    if found is None:
        raise DataError(
            f"{dataset} holds no scenes with boxes. Name gtsdb, or a folder of pictures with a "
            "gt.txt or with YOLO's text files."
        )
    positions = {label: position for position, label in enumerate(found.labels)}
    train, test = (
        tuple(
            Scene(
                name,
                np.array([sign.box for sign in signs], np.int64).reshape(-1, 4),
                np.array([positions[sign.label] for sign in signs], np.int64),
                partial(read_scene, folder / name),
            )
            for name, signs in part.items()
        )
        for part in (found.train, found.test)
    )
    return Scenes(folder.name, train, test, found.classes, found.origin, found.checksums)
