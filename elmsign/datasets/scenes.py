"""Whole pictures with the boxes of their signs: GTSDB, or a user's folder."""

import os
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.boxes import FORMATS
from elmsign.datasets.catalog import BUILT_IN, TASKS
from elmsign.datasets.class_names import read_class_names, renamed
from elmsign.datasets.classes import Classes
from elmsign.datasets.digests import files_digest
from elmsign.datasets.own.scene_folders import Boxed, find_scenes
from elmsign.datasets.pictures import read_scene
from elmsign.datasets.prepared import Prepared
from elmsign.datasets.rows import Origin
from elmsign.datasets.store import Store
from elmsign.datasets.tables import examples
from elmsign.errors import DataError
from elmsign.files import PathLike
from elmsign.progress import log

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
    folder: Path | None = None
    """Where the pictures of a user's set lie."""


def _stored(store: Store) -> tuple[Scene, ...]:
    def pixels(row: int) -> Array:
        return store[np.array([row])][0].pixels

    signs = store.index["signs"]
    return tuple(
        Scene(name, mine[:, 2:], mine[:, 1], partial(pixels, row))
        for row, name in enumerate(store.index["names"].tolist())
        for mine in [signs[signs[:, 0] == row]]
    )


def holds_scenes(dataset: str) -> bool:
    """Whether this names a built-in set of scenes."""
    return TASKS.get(dataset) == "detection"


def open_scenes(
    dataset: PathLike,
    data_dir: PathLike,
    class_names: object = None,
    find: Callable[[Path], Boxed | None] = find_scenes,
) -> Scenes:
    """A built-in set, or the folder at that path as `find` reads it. No pixel is decoded yet."""
    if holds_scenes(dataset := os.fspath(dataset)):
        prepared, entry = Prepared(Path(data_dir).absolute(), dataset), BUILT_IN[dataset]
        sums = prepared.read_sums()
        train, test = map(_stored, prepared.stores("images", sums))
        origin, digests = prepared.origin(sums), prepared.digests(sums)
        return Scenes(dataset, train, test, entry.schema.classes, origin, digests)
    folder = Path(dataset).absolute()
    found = find(folder) if dataset not in TASKS and folder.is_dir() else None
    if found is None:
        raise DataError(
            f"{dataset} holds no scenes with boxes. Name {', '.join(filter(holds_scenes, TASKS))}, "
            f"or a folder of pictures with one of these: {', '.join(FORMATS)}."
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
    checksums = dict(found.checksums)
    if bare := found.unlabelled:
        homes = examples(sorted({posixpath.dirname(name) for name in bare}))
        log.info(f"{folder}: the {len(bare):,} pictures in {homes} count as scenes without signs.")
        checksums["scenes without labels"] = files_digest([folder / name for name in bare], bare)
    classes = renamed(found.classes, read_class_names(class_names), folder)
    return Scenes(folder.name, train, test, classes, found.origin, checksums, folder=folder)
