"""`inventory`: footage in, and a folder out with the signs' table, their crops and a page."""

import os
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from elmsign.arrays import Array
from elmsign.datasets.places import Route, read_gpx
from elmsign.datasets.video import is_video, recording
from elmsign.detection.detector import DEFAULT_PROBABILITY
from elmsign.detection.drawing import embedded
from elmsign.errors import DataError
from elmsign.files import PathLike, replacing
from elmsign.pages.page import templates
from elmsign.progress import log
from elmsign.runs import folder as runs
from elmsign.runs.detect import find_footage, open_search
from elmsign.runs.inventory import CROPS, Clip, Inventory, check_times, clips_of, survey

THUMBNAIL, MAP_SIDE, ROUTE_POINTS = 128, 1000, 2000
METRES_A_DEGREE = 111_195


def inventory(
    run: PathLike | None,
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    gpx: PathLike | None = None,
    start: str | datetime | None = None,
    every: int = 1,
    min_probability: float = DEFAULT_PROBABILITY,
    classifier: PathLike | None = None,
    runs_dir: PathLike | None = None,
) -> list[dict[str, Any]]:
    """List each physical sign in these videos or photos once, and return the rows of signs.csv.

    `run` is a detector's folder, or None for the last run. The folder `out` gets signs.csv, the
    crops and report.html. Positions are the camera's: from the photos' EXIF, or from the track
    `gpx` and the `start` of the first frame, which is in UTC unless it has a zone. `every`,
    `min_probability` and `classifier` are as for `detect`.

    After a damaged file or Ctrl-C, `out` holds the signs so far, and the error is raised.
    """
    search = open_search(run, min_probability, classifier, every, runs_dir)
    files = _files([paths] if isinstance(paths, str | os.PathLike) else paths, out := Path(out))
    clips, route = clips_of(files, start), read_gpx(Path(gpx)) if gpx else None
    if route:
        check_times(clips, route)
    found, faults, stopped = Inventory(out, search.classes), list[DataError](), True
    with runs.locked(out):
        found.begin()
        try:
            for clip in clips:
                survey(clip, search, route, found, faults)
            stopped = False
        finally:
            found.write_map()
            notices = [*map(str, faults), *["The search was stopped before the end."] * stopped]
            _write_page(found, clips, route, notices)
            unknown, page = sum(not sign.known for sign in found.signs), out / runs.REPORT
            log.info(f"Signs: {len(found.signs):,}, of which unknown: {unknown:,}. See {page}.")
    if unplaced := [sign for sign in found.signs if route and sign.latitude is None]:
        log.warning(f"{gpx} does not cover the time of {len(unplaced):,} of the signs.")
    if faults:
        raise DataError("\n".join(map(str, faults)))
    return [vars(sign) for sign in found.signs]


def _files(paths: Iterable[PathLike], out: Path) -> list[Path]:
    """What plainly cannot be read is refused before an earlier inventory is cleared."""
    own = (out / CROPS).resolve()
    files = [f for f in find_footage(paths, mixed=True) if not f.resolve().is_relative_to(own)]
    if not files:
        raise DataError(f"{own} holds only earlier crops. Name a video, or a folder of photos.")
    for file in (file for file in files if not file.exists()):
        raise DataError(f"{file} is missing. Check the path.")
    if len(files) == 1 and is_video(files[0]):
        recording(files[0])
    return files


def _write_page(
    found: Inventory, clips: Sequence[Clip], route: Route | None, notices: list[str]
) -> None:
    def thumbnail(picture: str) -> str:
        with Image.open(found.folder / picture) as image:
            image.thumbnail((THUMBNAIL, THUMBNAIL))
            return embedded(image)

    placed = [sign for sign in found.signs if sign.latitude is not None]
    way = _way(clips, route)
    spots = np.array([(sign.latitude, sign.longitude) for sign in placed], float).reshape(-1, 2)
    points, metres = _on_map(np.vstack([way, spots]))
    page = templates().get_template("inventory.html")
    parts = page.stream(
        signs=found.signs,
        files=[clip.files[0].parent if clip.seconds else clip.files[0] for clip in clips],
        notices=notices,
        thumbnail=thumbnail,
        way=points[: len(way)].tolist(),
        marks=list(zip(placed, points[len(way) :].tolist(), strict=True)),
        height=points[:, 1].max(initial=0),
        metres=metres,
    )
    with replacing(found.folder / runs.REPORT) as scratch:
        parts.dump(str(scratch), "utf-8", "backslashreplace")


def _way(clips: Sequence[Clip], route: Route | None) -> Array:
    """Where the camera went while it was recording."""
    points = []
    for clip in clips:
        steps = np.linspace(0, clip.length, min(int(clip.length) + 2, ROUTE_POINTS))
        points += [clip.position(k, time, route) for k, time in enumerate(clip.seconds or steps)]
    way = np.reshape([point for point in points if point], (-1, 2))
    return way[:: len(way) // ROUTE_POINTS + 1]


def _on_map(positions: Array) -> tuple[Array, float]:
    """Points with north up, within a square of MAP_SIDE, and that square's side in metres."""
    if not len(positions):
        return positions, 0
    north, east = positions[:, 0], np.unwrap(positions[:, 1], period=360)
    metres = np.column_stack([east * np.cos(np.radians(north.mean())), -north]) * METRES_A_DEGREE
    metres -= metres.min(0)
    side = max(metres.max(), 10)
    points = metres / side * MAP_SIDE
    points[:, 0] += (MAP_SIDE - points[:, 0].max()) / 2
    return points.round(1), side
