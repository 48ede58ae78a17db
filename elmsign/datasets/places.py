"""Where the camera was: by a photo's EXIF, or by a GPX track and the time."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeAlias
from xml.etree import ElementTree

import numpy as np
from PIL.ExifTags import GPS, IFD, Base

from elmsign.arrays import Array
from elmsign.datasets.pictures import picture_exif
from elmsign.errors import DataError
from elmsign.files import reading

Position: TypeAlias = tuple[float, float]
"""Latitude and longitude, in degrees."""

SLACK = 1.0
"""A track's first and last point hold for this many seconds more."""


def timestamp(time: str | datetime) -> float:
    """A time without a zone is in UTC, as those of GPX are."""
    moment = datetime.fromisoformat(time.strip().upper()) if isinstance(time, str) else time
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def in_utc(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _on_earth(latitude: float, longitude: float) -> bool:
    """A receiver without a fix writes zeros."""
    return abs(latitude) <= 90 and abs(longitude) <= 180 and bool(latitude or longitude)


def photo_facts(path: Path) -> tuple[float | None, Position | None]:
    """When and where a photo was taken, as far as its EXIF says."""
    time = position = None
    with suppress(DataError):  # reading its pixels will name a damaged photo
        exif = picture_exif(path)
        tags, gps = {**exif, **exif.get_ifd(IFD.Exif)}, exif.get_ifd(IFD.GPSInfo)
        with suppress(KeyError, TypeError, ValueError):
            whole = (tags.get(Base.DateTimeOriginal) or tags[Base.DateTime]).replace(":", "-", 2)
            rest = tags.get(Base.SubsecTimeOriginal) or 0, tags.get(Base.OffsetTimeOriginal, "")
            part, zone = (str(text).strip(": \0") for text in rest)
            time = timestamp(f"{whole[:19]}.{part or 0}{zone}")
        with suppress(KeyError, TypeError, ValueError):
            north = _degrees(gps[GPS.GPSLatitude], gps.get(GPS.GPSLatitudeRef))
            east = _degrees(gps[GPS.GPSLongitude], gps.get(GPS.GPSLongitudeRef))
            position = (north, east) if _on_earth(north, east) else None
    return time, position


def _degrees(parts: tuple[float, ...], side: str | None) -> float:
    degrees = sum(float(part) / 60**k for k, part in enumerate(parts))
    return -degrees if side in ("S", "W") else degrees


@dataclass(frozen=True)
class Route:
    segments: tuple[Array, ...]
    """Rows of time, latitude and longitude, in the order of time. No fix lies between two."""

    @property
    def span(self) -> tuple[float, float]:
        return min(s[0, 0] for s in self.segments), max(s[-1, 0] for s in self.segments)

    def at(self, time: float) -> Position | None:
        for times, north, east in (segment.T for segment in self.segments):
            if times[0] - SLACK <= time <= times[-1] + SLACK:
                longitude = np.interp(time, times, np.unwrap(east, period=360))
                return float(np.interp(time, times, north)), float((longitude + 180) % 360 - 180)
        return None


def read_gpx(path: Path) -> Route:
    with reading(path, "Export the track again, as GPX."):
        root = ElementTree.fromstring(path.read_bytes().lstrip())
        tracks = [
            [
                (timestamp(time), *position)
                for point in segment
                if (time := point.findtext("{*}time"))
                and _on_earth(
                    *(position := (float(point.attrib["lat"]), float(point.attrib["lon"])))
                )
            ]
            for segment in root.iterfind(".//{*}trkseg")
        ]
    if not any(tracks):
        raise DataError(f"{path} has no track points with a time. Export a recorded track as GPX.")
    return Route(tuple(np.array(sorted(points)) for points in tracks if points))
