"""A detector's part of the report: its curves, and pictures of its misses and false alarms."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from elmsign.arrays import Array
from elmsign.datasets.boxes import picture_finder
from elmsign.datasets.scenes import open_scenes
from elmsign.detection.boxes import edges, jaccard
from elmsign.detection.drawing import COLOUR, UNKNOWN_COLOUR, embedded
from elmsign.errors import ElmsignError
from elmsign.files import reading
from elmsign.pages.section import Section
from elmsign.progress import log
from elmsign.scoring.boxes import FALSE_ALARM, HIT
from elmsign.scoring.detection import MISSES, PLOT, Listed, read_listed
from elmsign.scoring.records import percent
from elmsign.scoring.results import FIX, Result

MOST_PICTURES, SIDE = 60, 128
THRESHOLDS = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
SAME_PLACE = 0.1
"""From this overlap on, a miss and a false alarm are shown together."""


@dataclass
class Card:
    box: Listed
    partners: list[Listed]
    """The false alarms on a missed sign, or the missed signs under a false alarm."""
    image: str = ""


class Details(NamedTuple):
    plot: str
    errors: list[tuple[str, list[Card], int]]
    """A title, the first cards, and how many there would be."""
    trouble: str


def boxes_section(result: Result, data_dir: Path) -> Section:
    m, misses = result.metrics, read_listed(result.folder / MISSES)
    hits, wrong = ([box for box in result.scores if box.outcome == o] for o in (HIT, FALSE_ALARM))
    alarms = [box for box in wrong if box.probability >= m.min_probability]
    alarms.sort(key=lambda box: -box.probability)
    lines = [["Probability", "Recall", "False alarms", "A scene"]]
    for least in THRESHOLDS:
        found, false = (sum(box.probability >= least for box in some) for some in (hits, wrong))
        recall, rate = percent(found / m.test_rows), f"{false / m.test_scenes:.3f}"
        lines.append([str(least), recall, f"{false:,}", rate])
    errors = [
        (title, [Card(box, _partners(box, others)) for box in own[:MOST_PICTURES]], len(own))
        for title, own, others in (("Misses", misses, alarms), ("False alarms", alarms, misses))
    ]
    trouble = _attach([card for _, cards, _ in errors for card in cards], m.location, data_dir)
    with reading(result.folder / PLOT, FIX), Image.open(result.folder / PLOT) as plot:
        details = Details(embedded(plot, "PNG"), errors, trouble)
    return Section(result, "detection.html", {}, {"probabilities": lines}, details)


def _partners(box: Listed, others: list[Listed]) -> list[Listed]:
    near, own = (other for other in others if other.file == box.file), edges(box.corners)
    return [other for other in near if jaccard(own, edges(other.corners)).item() > SAME_PLACE]


def _attach(cards: list[Card], location: str, data_dir: Path) -> str:
    """Give each card its image, or return why that failed."""
    try:
        source = open_scenes(location, data_dir)
        scenes = {scene.name: scene for scene in (*source.train, *source.test)}
        find = picture_finder(list(scenes))
        pixels = lru_cache(1)(lambda file: scenes[find(file)].read())
        for card in sorted(cards, key=lambda card: card.box.file):
            card.image = _thumbnail(pixels(card.box.file), [*card.partners, card.box])
    except (ElmsignError, ValueError) as error:
        log.warning("The report lacks images of the scenes: %s", error)
        return f"Images are missing: {error}"
    return ""


def _thumbnail(pixels: Array, boxes: list[Listed]) -> str:
    """The boxes, in the middle of twice their size."""
    points = edges(np.array([box.corners for box in boxes])).reshape(-1, 2)
    side = 2 * np.ptp(points, axis=0).max()
    start = (points.min(0) + points.max(0) - side) / 2
    image = Image.fromarray(pixels).transform(
        (SIDE, SIDE), Image.Transform.EXTENT, (*start, *(start + side)), Image.Resampling.BICUBIC
    )
    for box, span in zip(boxes, ((points - start) * SIDE / side).reshape(-1, 4), strict=True):
        # Of two widths, so that both show where they lie on each other.
        colour, width = (UNKNOWN_COLOUR, 1) if box.outcome else (COLOUR, 2)
        grown = span + np.array([-1, -1, 1, 1]) * 2 * (width - 1)
        ImageDraw.Draw(image).rectangle(grown.tolist(), outline=colour, width=width)
    return embedded(image)
