"""`detect`: a run's detector, and the boxes that it finds."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.pictures import find_pictures, read_scene
from elmsign.detection.detector import DEFAULT_PROBABILITY, Detector
from elmsign.detection.predictions import as_rows
from elmsign.detection.stored import load_detector
from elmsign.errors import UsageError
from elmsign.files import PathLike
from elmsign.model import Model
from elmsign.runs import folder as runs


def open_detector(run: runs.Run) -> Detector:
    if not run.is_detector:
        raise UsageError(
            f"{run.folder} is not a detector, so use it with elmsign predict. To find signs in "
            "scenes, train one: elmsign train --config detector.yaml"
        )
    return load_detector(run.folder / runs.MODEL, run.fingerprint)


def open_namer(run: runs.Run) -> Model:
    if run.is_detector or (model := run.model()).kind != "images" or not model.class_ids:
        raise UsageError(
            f"{run.folder} cannot name a picture of a sign. Give --classifier a run that can, "
            "such as one of fast.yaml."
        )
    return model


def detect(
    run: PathLike | None,
    pictures: PathLike | Array | Iterable[PathLike | Array],
    *,
    min_probability: float = DEFAULT_PROBABILITY,
    classifier: PathLike | None = None,
) -> list[dict[str, Any]]:
    """The rows of `elmsign detect`, for files, folders or (height, width, 3) byte arrays.

    The `file` of an array is its position. A `classifier` run names the boxes instead.
    """
    if not 0 <= min_probability <= 1:
        raise UsageError(f"min_probability is {min_probability}, but it must be from 0 to 1.")
    detector = open_detector(runs.open_run(run))
    namer = open_namer(runs.open_run(classifier)) if classifier else None
    single = not isinstance(pictures, Iterable) or isinstance(pictures, str)
    given: Any = [pictures] if single or getattr(pictures, "ndim", 0) in (2, 3) else pictures
    classes, rows = (namer or detector).classes, []
    for name, pixels in _scenes(given):
        rows += as_rows(name, detector(pixels, min_probability, namer), classes)
    return rows


def _scenes(given: Iterable[Any]) -> Iterator[tuple[str | int, Array]]:
    for position, one in enumerate(given):
        if isinstance(one, str | os.PathLike):
            yield from ((str(path), read_scene(path)) for path in find_pictures([Path(one)]))
        elif (a := np.asarray(one)).shape[2:] == (3,) and a.dtype == np.uint8 and a.size:
            yield position, a
        else:
            raise UsageError("detect needs paths, or uint8 arrays (height, width, 3) with pixels.")
