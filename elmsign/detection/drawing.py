"""Copies of scenes with their boxes on them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from elmsign.arrays import Array
from elmsign.files import replacing

COLOUR = "#39ff88"


def save_drawn(path: Path, pixels: Array, rows: Sequence[Mapping[str, Any]]) -> None:
    """Each name stands beside its box, since signs often hang above one another."""
    image = Image.fromarray(pixels)
    pen, size = ImageDraw.Draw(image), max(max(image.size) // 70, 11)
    font, line = ImageFont.load_default(size), max(size // 8, 1)
    for row in reversed(rows):
        x1, y1, x2, y2 = (row[corner] for corner in ("x1", "y1", "x2", "y2"))
        pen.rectangle((x1 - line, y1 - line, x2 + line, y2 + line), outline=COLOUR, width=line)
        text = f"{' '.join(row['name'][:60].split())} ({row['probability']:.0%})"
        width, gap = pen.textlength(text, font), 3 * line
        x = x2 + gap if x2 + gap + width < image.width else max(x1 - gap - width, 0)
        y = min(y1, image.height - size - line)
        pen.rectangle((x - line, y - line, x + width + line, y + size + line), fill="black")
        pen.text((x, y - line), text, COLOUR, font)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        image.save(scratch, "JPEG", quality=90)
