"""Tiny generated videos of coloured squares, and a stand-in for a detector that finds those."""

from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
from scipy import ndimage

from elmsign.datasets.classes import Classes
from elmsign.detection.detector import Found
from elmsign.runs import detect

CLASSES = Classes((4, 7, 9), ("Straße", "green", "../<b>blue"))


class Squares:
    """Red and blue squares are known signs, and green ones are unknown."""

    classes, origin = CLASSES, "own"

    def __call__(self, pixels, least, namer=None):
        parts = ndimage.find_objects(ndimage.label(pixels.max(2) > 128)[0])
        corners = np.array([(x.start, y.start, x.stop - 1, y.stop - 1) for y, x in parts], int)
        labels = np.array([pixels[part].sum((0, 1)).argmax() for part in parts], int)
        return Found(corners.reshape(-1, 4), labels, np.full(len(labels), 0.99), labels != 1)


def use_squares(monkeypatch):
    run = SimpleNamespace(folder="run", dataset="squares")
    monkeypatch.setattr(detect.runs, "open_run", lambda *_: run)
    monkeypatch.setattr(detect, "open_detector", lambda _: Squares())


def drive(frames=20):
    """A square of each colour. The red one leaves after half of the frames."""
    for k in range(frames):
        pixels = np.zeros((96, 160, 3), np.uint8)
        step = 2 * (10 * k // frames)
        pixels[10:26, 40 - step : 56 - step, 0] = 255 * (k < frames // 2)
        pixels[60:76, 40 - step : 56 - step, 1] = 255
        pixels[30:50, 90 + step : 110 + step, 2] = 255
        yield pixels


def film(path, frames, times=None, rotation=0, made=None, codec="h264", **options):
    """At 10 frames a second, unless `times` are given in milliseconds."""
    frames = list(frames)
    with av.open(str(path), "w", options=options) as container:
        container.metadata.update({"creation_time": made} if made else {})
        stream = container.add_stream(codec, 10, options={"preset": "ultrafast"})
        stream.height, stream.width = frames[0].shape[:2]
        stream.codec_context.time_base = Fraction(1, 1000 if times else 10)
        stream.set_display_rotation(rotation)
        for pixels, time in zip(frames, times or range(len(frames)), strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))
            frame.pts, frame.time_base = time, stream.codec_context.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
