"""`detect`: a run's detector, and the boxes that it finds."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.classes import Classes
from elmsign.datasets.pictures import SUFFIXES, files_under, find_pictures, read_scene
from elmsign.datasets.rows import marks
from elmsign.datasets.scene_groups import in_natural_order
from elmsign.datasets.video import Frame, is_video, read_frames, recording
from elmsign.detection.detector import DEFAULT_PROBABILITY, Detector, Found
from elmsign.detection.predictions import as_rows
from elmsign.detection.stored import load_detector
from elmsign.detection.tracking import Tracker
from elmsign.errors import DataError, UsageError
from elmsign.files import PathLike
from elmsign.machine import in_parallel, threads
from elmsign.model import Model
from elmsign.progress import bar, log
from elmsign.runs import folder as runs

VIDEO_COLUMNS = ("frame", "seconds", "track")
MOST_FRAMES_AT_ONCE = 16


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


@dataclass(frozen=True, eq=False)
class Look:
    """The boxes in one picture or frame."""

    file: str | int
    frame: Frame
    found: Found
    tracks: Sequence[int] = ()

    def rows(self, classes: Classes) -> list[dict[str, Any]]:
        rows = as_rows(self.file, self.found, classes)
        for row, known in zip(rows, self.found.known.tolist(), strict=True):
            row["known"] = known
        for row, track in zip(rows, self.tracks, strict=False):
            row |= zip(VIDEO_COLUMNS, (self.frame.number, self.frame.seconds, track), strict=True)
        return rows


@dataclass(frozen=True, eq=False)
class Search:
    """A detector at work on pictures and videos."""

    detector: Detector
    namer: Model | None = None
    least: float = DEFAULT_PROBABILITY
    every: int = 1
    numbers: Iterator[int] = field(default_factory=lambda: count(1))
    """For the tracks of all files."""

    def __post_init__(self) -> None:
        if not 0 <= self.least <= 1:
            raise UsageError(f"min_probability is {self.least}, but it must be from 0 to 1.")
        if not isinstance(self.every, Integral) or self.every < 1:
            raise UsageError(f"every is {self.every!r}, but it must be a whole number from 1.")

    @property
    def classes(self) -> Classes:
        return (self.namer or self.detector).classes

    def boxes(self, pixels: Array) -> Found:
        return self.detector(pixels, self.least, self.namer)

    def looks(self, path: Path, tracker: Tracker | None = None) -> Iterator[Look]:
        """At a picture, or at a video's frames. Those before a fault come before its DataError."""
        if not is_video(path):
            yield Look(str(path), Frame(pixels := read_scene(path)), self.boxes(pixels))
            return
        tracker = tracker or Tracker(self.numbers)
        with bar(path.name, round(recording(path)[1], 1) or None, "s", delay=1) as progress:
            for batch in _batches(read_frames(path, self.every)):
                for frame, found in zip(batch, self._side_by_side(batch), strict=True):
                    tracks = tracker(found, frame.seconds or 0, frame.pixels.shape)
                    yield Look(str(path), frame, found, tracks)
                    progress.update(round(frame.seconds or 0) - progress.n)

    def _side_by_side(self, frames: list[Frame]) -> list[Found]:
        return in_parallel(lambda one: self.boxes(frames[one.start].pixels), len(frames), 1)


def open_search(
    run: PathLike | None,
    least: float,
    classifier: PathLike | None,
    every: int,
    runs_dir: PathLike | None = None,
) -> Search:
    detector = open_detector(opened := runs.open_run(run, runs_dir))
    namer = open_namer(runs.open_run(classifier, runs_dir)) if classifier else None
    trained_on = opened.dataset + marks(detector.origin)
    log.info("Using %s, trained on %s.", opened.folder, trained_on)
    return Search(detector, namer, least, every)


def _batches(frames: Iterator[Frame]) -> Iterator[list[Frame]]:
    batch, size = [], min(2 * threads(), MOST_FRAMES_AT_ONCE)
    try:
        for frame in frames:
            batch.append(frame)
            if len(batch) == size:
                yield batch
                batch = []
    except DataError:
        yield batch
        raise
    yield batch


def find_footage(paths: Iterable[PathLike], mixed: bool = False) -> list[Path]:
    """Files as given, and each folder's pictures. Its videos count if it has none, or `mixed`."""
    found: list[Path] = []
    for path in map(Path, paths):
        inside = files_under(path) if path.is_dir() else []
        videos = sorted(filter(is_video, inside), key=lambda file: in_natural_order(str(file)))
        if any(file.suffix.lower() in SUFFIXES for file in inside) or not videos:
            found += find_pictures([path])
            if videos and not mixed:
                log.warning(f"{path}: left out its videos, such as {videos[0].name}. Name them.")
                continue
        found += videos
    return list(dict.fromkeys(found))


def detect(
    run: PathLike | None,
    pictures: PathLike | Array | Iterable[PathLike | Array],
    *,
    min_probability: float = DEFAULT_PROBABILITY,
    classifier: PathLike | None = None,
    every: int = 1,
) -> list[dict[str, Any]]:
    """The rows of `elmsign detect`, for pictures, videos, folders or (height, width, 3) bytes.

    `run` is a detector's folder, or None for the last run. Each box from `min_probability` on is
    a dictionary, and the `file` of an array is its position. A `classifier` run names the boxes
    instead. With `every=3`, every third frame of a video is searched.
    """
    search = open_search(run, min_probability, classifier, every)
    single = not isinstance(pictures, Iterable) or isinstance(pictures, str)
    given: Any = [pictures] if single or getattr(pictures, "ndim", 0) in (2, 3) else pictures
    return [row for look in _looks(search, given) for row in look.rows(search.classes)]


def _looks(search: Search, given: Iterable[Any]) -> Iterator[Look]:
    for position, one in enumerate(given):
        if isinstance(one, str | os.PathLike):
            for path in find_footage([one]):
                yield from search.looks(path)
        elif (a := np.asarray(one)).shape[2:] == (3,) and a.dtype == np.uint8 and a.size:
            yield Look(position, Frame(a), search.boxes(a))
        else:
            raise UsageError("detect needs paths, or uint8 arrays (height, width, 3) with pixels.")
