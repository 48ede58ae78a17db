"""Video files, frame by frame: upright, and with their own timestamps."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from elmsign.arrays import Array
from elmsign.datasets.extras import library
from elmsign.errors import DataError
from elmsign.files import reading, replacing

_VIDEO = re.compile(r"\.(mp4|m4v|mov|avi|mkv|webm|ts|m2?ts|mpe?g|wmv|flv|3gp)", re.I)
_FIX = "Copy it again, or save it as MP4."
_TICKS = 90_000
"""A second, in the timestamps of a video that is written."""


class Frame(NamedTuple):
    pixels: Array
    number: int | None = None
    """From 0. A picture has none."""
    seconds: float | None = None
    """Since the first frame."""


def is_video(path: Path) -> bool:
    return bool(_VIDEO.fullmatch(path.suffix))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    av = library("av", "video", path)
    with reading(path, _FIX):
        # FFmpeg would take a name with a colon for an address, and follow a playlist's.
        container = av.open(
            f"file:{path}", options={"protocol_whitelist": "file"}, metadata_errors="replace"
        )
    with container:
        if not container.streams.video:
            raise DataError(f"{path} holds no video. {_FIX}")
        yield container


def recording(path: Path) -> tuple[datetime | None, float]:
    """When the file says that it was made, and its length in seconds."""
    with _opened(path) as container, reading(path, _FIX):
        made = container.metadata.get("creation_time")
        return made and datetime.fromisoformat(made), _length(container)


def _length(container: Any) -> float:
    stream = container.streams.best("video")
    # FFmpeg shortens the duration of a cut AVI, but leaves its count of frames.
    counted = stream.frames * stream.time_base if container.format.name == "avi" else 0
    return float(max((container.duration or 0) / 1e6, counted))


def _decoded(path: Path, container: Any) -> Iterator[Any]:
    """Every frame that can be decoded. A DataError follows if that is not all of them."""
    av, stream = library("av", "video", path), container.streams.best("video")
    reached, faults = 0.0, 0
    try:
        for packet in container.demux():
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index == stream.index:
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    frames, faults = [], faults + 1
                faults += packet.is_corrupt + sum(frame.is_corrupt for frame in frames)
                yield from frames
    except av.FFmpegError as error:
        raise DataError(
            f"{path} is damaged after {reached:.1f} s ({error.strerror}). {_FIX}"
        ) from None
    if reached < (length := _length(container)) - 0.1 - 2 / (stream.guessed_rate or 1):
        raise DataError(f"{path} is cut off after {reached:.1f} of its {length:.1f} s. {_FIX}")
    if faults:
        raise DataError(f"{path} is damaged, and some of its frames are lost. {_FIX}")


def read_frames(path: Path, every: int = 1) -> Iterator[Frame]:
    with _opened(path) as container:
        stream, first = container.streams.best("video"), None
        stretch = stream.sample_aspect_ratio or 1
        for number, frame in enumerate(_decoded(path, container)):
            time = float(number / (stream.guessed_rate or 25)) if frame.time is None else frame.time
            first = time if first is None else first
            if number % every == 0:
                pixels = frame.to_ndarray(format="rgb24", width=round(frame.width * stretch))
                upright = np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))
                yield Frame(upright, number, round(time - first, 3))
        if first is None:
            raise DataError(f"{path} has no frames. {_FIX}")


@contextmanager
def writing(path: Path, comment: str) -> Iterator[Callable[..., None]]:
    """Yields what adds an image at some seconds. Ctrl-C leaves a whole video of those so far."""
    av, stopped = library("av", "video", path), None
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch, av.open(f"file:{scratch}", "w", "mp4") as container:
        container.metadata["comment"] = comment
        stream = container.add_stream("h264", options={"preset": "veryfast", "bf": "0"})
        stream.codec_context.time_base, last = Fraction(1, _TICKS), -1

        def add(image: Image.Image, seconds: float) -> None:
            nonlocal last
            if last < 0:
                stream.width, stream.height = (side + side % 2 for side in image.size)
            frame = av.VideoFrame.from_image(image)
            frame.pts = last = max(round(seconds * _TICKS), last + 1)
            frame.time_base = stream.codec_context.time_base
            container.mux(stream.encode(frame))

        try:
            yield add
        except KeyboardInterrupt as interrupt:
            stopped = interrupt
        container.mux(stream.encode())
    if stopped:
        raise stopped
