"""From footage to one row for each physical sign, with its best crop and its place."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, field, fields, replace
from datetime import datetime
from itertools import count, groupby
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from elmsign.arrays import Array
from elmsign.datasets.classes import Classes
from elmsign.datasets.places import Position, Route, in_utc, photo_facts, timestamp
from elmsign.datasets.scene_groups import in_natural_order
from elmsign.datasets.video import Frame, is_video, recording
from elmsign.detection.boxes import edges, sides
from elmsign.detection.drawing import save_image
from elmsign.detection.tracking import Tracker, evidence
from elmsign.errors import DataError, UsageError
from elmsign.features.crops import BORDER_SHARE, LEAST_BORDER
from elmsign.files import print_csv, reading, with_words, write_json
from elmsign.progress import bar, log
from elmsign.runs import folder as runs
from elmsign.runs.detect import Look, Search

SIGNS, MAP, CROPS, UNKNOWN = "signs.csv", "signs.geojson", "crops", "unknown"
PHOTO_STEP = 0.4
"""The seconds between two photos, as the tracker takes them: their own times are too coarse."""


@dataclass(frozen=True)
class Sign:
    """A row of signs.csv. The file and the position are those of the last sighting."""

    sign: int
    file: str
    first_seconds: float | None
    last_seconds: float | None
    sightings: int
    class_id: int
    name: str
    probability: float
    known: bool
    latitude: float | None
    longitude: float | None
    picture: str


COLUMNS = tuple(column.name for column in fields(Sign))


@dataclass(frozen=True)
class Clip:
    """A video, or the photos of one folder."""

    files: Sequence[Path]
    began: float | None
    """As a Unix time."""
    length: float
    seconds: Sequence[float | None] = ()
    """Of each photo."""
    positions: Sequence[Position | None] = ()

    @classmethod
    def of_photos(cls, files: Iterable[Path]) -> Self:
        """In the order of their times if all have one, and otherwise of their names."""
        facts = {file: photo_facts(file) for file in files}
        order = sorted(facts, key=lambda file: in_natural_order(file.name))
        times = {file: time for file, (time, _) in facts.items() if time is not None}
        if len(times) == len(order):
            order.sort(key=times.__getitem__)
        began = min(times.values(), default=0)
        seconds = [round(times[file] - began, 3) if file in times else None for file in order]
        length = max(times.values(), default=0) - began
        return cls(order, began if times else None, length, seconds, [facts[f][1] for f in order])

    @classmethod
    def of_video(cls, file: Path) -> Self:
        try:
            made, length = recording(file)
        except DataError:  # reading its frames will name the fault
            return cls([file], 0, 0)
        return cls([file], timestamp(made) if made else None, length)

    def position(self, frame: int, seconds: float | None, route: Route | None) -> Position | None:
        """The camera's. A photo's own comes before the track's."""
        if self.positions and self.positions[frame]:
            return self.positions[frame]
        if route and self.began and seconds is not None:
            return route.at(self.began + seconds)
        return None


def clips_of(files: Sequence[Path], start: str | datetime | None) -> list[Clip]:
    """From a `start` on, videos follow each other, and photos keep their gaps."""
    clips = [
        Clip.of_video(key) if is_video(first) else Clip.of_photos([first, *others])
        for key, (first, *others) in groupby(files, lambda f: f if is_video(f) else f.parent)
    ]
    if start is None:
        return clips
    try:
        time = timestamp(start)
    except ValueError:
        raise UsageError(f"--start is {start!r}. Write it as 2024-05-17T14:03:20+02:00.") from None
    shift = time - (clips[0].began or time)
    for k, clip in enumerate(clips):
        began = clip.began + shift if clip.seconds and clip.began else time
        clips[k], time = replace(clip, began=began), began + clip.length
    return clips


def check_times(clips: Sequence[Clip], route: Route) -> None:
    """Before the long search, see that the track can place the footage."""
    first, last = route.span
    for clip in clips:
        if clip.began is None and not clip.seconds:
            raise UsageError(f"{clip.files[0]} does not say when it began. Give --start.")
    timed = [(clip.began, clip.began + clip.length) for clip in clips if clip.began]
    if not any(began <= last and ended >= first for began, ended in timed):
        began = in_utc(timed[0][0]) if timed else "no known time"
        raise UsageError(
            f"The track goes from {in_utc(first)} to {in_utc(last)}, and the footage begins at "
            f"{began}. Give its true start with --start, with the time zone, such as +02:00."
        )
    log.info("The footage is taken to begin at %s.", in_utc(timed[0][0]))


@dataclass(eq=False)
class Sightings:
    """What is kept of a track while it lasts."""

    track: int
    first_seconds: float | None
    votes: Array
    """For each class. A sighting's weight is its probability times its side."""
    file: str = ""
    last_seconds: float | None = None
    frame: int = 0
    count: int = 0
    evidence: float = 0
    known: float = 0
    """The weight of the sightings that were known."""
    probability: float = 0
    best: float = -1
    crop: Image.Image = field(default_factory=Image.Image)

    def add(self, look: Look, box: int) -> None:
        found, pixels = look.found, look.frame.pixels
        span, probability = edges(found.corners[box]), float(found.probabilities[box])
        side = float(np.sqrt(sides(span).prod()))
        weight = probability * side
        self.file, self.last_seconds = str(look.file), look.frame.seconds
        self.frame = look.frame.number or 0
        self.count, self.evidence = self.count + 1, self.evidence + evidence(probability, side)
        self.probability = max(self.probability, probability)
        # With the border that pictures of single signs have, so that a detector can learn from it.
        border = np.maximum(sides(span)[0] * BORDER_SHARE / (1 - 2 * BORDER_SHARE), LEAST_BORDER)
        wanted = np.rint(span[0] + [*-border, *border]).astype(int)
        x1, y1, x2, y2 = inside = wanted.clip(0, pixels.shape[1::-1] * 2)
        weight *= 1 if (inside == wanted).all() else 0.1  # the frame's edge may cut the sign
        self.votes[found.labels[box]] += weight
        self.known += weight * found.known[box]
        if weight > self.best:
            self.best, self.crop = weight, Image.fromarray(pixels[y1:y2, x1:x2].copy())


@dataclass(eq=False)
class Inventory:
    """The folder that is being written. Each row reaches the disk as soon as its sign is passed."""

    folder: Path
    classes: Classes
    signs: list[Sign] = field(default_factory=list)

    def begin(self) -> None:
        """Clear an earlier inventory, and nothing else."""
        table, names = self.folder / SIGNS, {entry.name for entry in runs.contents(self.folder)}
        header, *earlier = _lines(table) if SIGNS in names else [[]]
        if names & {SIGNS, MAP, runs.REPORT} and tuple(header) != COLUMNS:
            raise UsageError(f"{self.folder} holds results of its own. Choose another --out.")
        pictures = {row[-1] for row in earlier if row}
        for crop in self.folder.glob(f"{CROPS}/*/*.png"):
            if crop.relative_to(self.folder).as_posix() in pictures:
                crop.unlink()
                if not any(crop.parent.iterdir()):
                    crop.parent.rmdir()
        for name in (MAP, runs.REPORT):
            (self.folder / name).unlink(missing_ok=True)
        self._write(COLUMNS, "w")

    def add(self, seen: Sightings, position: Position | None) -> None:
        label, number = int(seen.votes.argmax()), len(self.signs) + 1
        class_id, name = self.classes.ids[label], self.classes.names[label]
        known = bool(2 * seen.known >= seen.votes.sum())
        plain = re.fullmatch(r'[^\\/:*?"<>|.\x00-\x1f][^\\/:*?"<>|\x00-\x1f]{0,80}', name)
        home = self.folder / CROPS / ((name if plain else str(class_id)) if known else UNKNOWN)
        # A user may have sorted earlier crops into this folder.
        paths = (home / f"{number:05}{f'-{k}' if k else ''}.png" for k in count())
        path = next(path for path in paths if not path.exists())
        save_image(path, seen.crop, "PNG")
        north, east = (round(x, 7) for x in position) if position else (None, None)
        times = seen.first_seconds, seen.last_seconds, seen.count
        picture = path.relative_to(self.folder).as_posix()
        sign = Sign(
            number, seen.file, *times, class_id, name, seen.probability, known, north, east, picture
        )
        self._write(astuple(sign), "a")
        self.signs.append(sign)

    def _write(self, row: Sequence[object], mode: str) -> None:
        path = self.folder / SIGNS
        with path.open(mode, encoding="utf-8", errors="backslashreplace", newline="") as stream:
            print_csv(stream, [with_words(row)])

    def write_map(self) -> None:
        features = [
            {
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": [sign.longitude, sign.latitude]},
                "properties": vars(sign),
            }
            for sign in self.signs
            if sign.latitude is not None
        ]
        if features:
            write_json(self.folder / MAP, {"type": "FeatureCollection", "features": features})


def _lines(path: Path) -> list[list[str]]:
    with reading(path, "Choose another --out."), path.open(encoding="utf-8", newline="") as stream:
        return list(csv.reader(stream)) or [[]]


def _looks(clip: Clip, search: Search, tracker: Tracker, faults: list[DataError]) -> Iterator[Look]:
    chosen = range(0, len(clip.files), search.every)
    for step, k in enumerate(bar("searching", len(chosen), "files", delay=1, iterable=chosen)):
        try:
            for look in search.looks(clip.files[k], tracker):
                if clip.seconds:
                    tracks = tracker(look.found, step * PHOTO_STEP, look.frame.pixels.shape)
                    frame = Frame(look.frame.pixels, k, clip.seconds[k])
                    look = replace(look, frame=frame, tracks=tracks)
                yield look
        except DataError as error:
            faults.append(error)


def survey(
    clip: Clip, search: Search, route: Route | None, into: Inventory, faults: list[DataError]
) -> None:
    """Add the clip's signs. Those that are still in view are added too, however it ends."""
    tracker, following = Tracker(), dict[int, Sightings]()

    def finish(numbers: Iterable[int]) -> None:
        for seen in map(following.pop, list(numbers)):
            if seen.evidence >= tracker.least_evidence:
                into.add(seen, clip.position(seen.frame, seen.last_seconds, route))

    try:
        for look in _looks(clip, search, tracker, faults):
            for box, number in enumerate(look.tracks):
                fresh = Sightings(number, look.frame.seconds, np.zeros(len(search.classes)))
                following.setdefault(number, fresh).add(look, box)
            alive = {track.number for track in tracker.alive}
            finish(number for number in following if number not in alive)
    finally:
        finish(sorted(following, key=lambda number: following[number].frame))
