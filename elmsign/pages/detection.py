"""A detector's part of the report: its curves, and pictures of its misses and false alarms."""

import base64
import csv
import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from elmsign.arrays import Array
from elmsign.datasets.boxes import picture_finder
from elmsign.datasets.scenes import open_scenes
from elmsign.detection.drawing import COLOUR
from elmsign.errors import ElmsignError
from elmsign.files import reading
from elmsign.pages.section import Section
from elmsign.progress import log
from elmsign.runs import folder as runs
from elmsign.scoring.boxes import FALSE_ALARM
from elmsign.scoring.detection import MISSES, PLOT
from elmsign.scoring.results import FIX, Result

MOST_PICTURES, SIDE = 60, 128


def boxes_section(result: Result, data_dir: Path) -> Section:
    folder, least = result.folder, result.metrics.min_probability
    alarms = _rows(folder / runs.PREDICTIONS)
    alarms = [r for r in alarms if r.get("outcome") == FALSE_ALARM and r["probability"] >= least]
    errors = {
        "Misses": _rows(folder / MISSES),
        "False alarms": sorted(alarms, key=lambda row: -row["probability"]),
    }
    shown = {title: rows[:MOST_PICTURES] for title, rows in errors.items()}
    with reading(folder / PLOT, FIX):
        plot = _address("png", (folder / PLOT).read_bytes())
    listed = [row for rows in shown.values() for row in rows]
    details = {
        "plot": plot,
        "errors": [(title, shown[title], len(rows)) for title, rows in errors.items()],
        "trouble": _attach(listed, result.metrics.location, data_dir),
    }
    return Section(result, "detection.html", {}, {}, details)


def _rows(path: Path) -> list[dict[str, Any]]:
    with reading(path, FIX), path.open(encoding="utf-8", newline="") as stream:
        return [
            row
            | {key: row[key].removeprefix("'") for key in ("file", "name")}
            | {"box": np.array([float(row[key]) for key in ("x1", "y1", "x2", "y2")])}
            | {"probability": float(row.get("probability", "nan"))}
            for row in csv.DictReader(stream)
        ]


def _attach(rows: list[dict[str, Any]], location: str, data_dir: Path) -> str:
    """Give each row its image, or return why that failed."""
    try:
        source = open_scenes(location, data_dir)
        scenes = {scene.name: scene for scene in (*source.train, *source.test)}
        find = picture_finder(list(scenes))
        for row in rows:
            row["image"] = _thumbnail(scenes[find(row["file"])].read(), row["box"])
    except (ElmsignError, ValueError) as error:
        log.warning("The report lacks images of the scenes: %s", error)
        return f"Images are missing: {error}"
    return ""


def _thumbnail(pixels: Array, corners: Array) -> str:
    """The box, in the middle of twice its size."""
    box = (corners + np.array([0, 0, 1, 1])).reshape(2, 2)
    side = 2 * (box[1] - box[0]).max()
    start = box.mean(0) - side / 2
    window = (*start, *(start + side))
    image = Image.fromarray(pixels).transform(
        (SIDE, SIDE), Image.Transform.EXTENT, window, Image.Resampling.BICUBIC
    )
    ImageDraw.Draw(image).rectangle(((box - start) * SIDE / side).ravel().tolist(), outline=COLOUR)
    image.save(stream := io.BytesIO(), "WEBP", quality=85, method=2)
    return _address("webp", stream.getvalue())


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
