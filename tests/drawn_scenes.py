"""Small generated street scenes, and a detector of few nodes that learns them in a second."""

from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image, ImageDraw

from elmsign.datasets.classes import Classes
from elmsign.datasets.scenes import Scene
from elmsign.detection import examples, finding, learning, regressions
from elmsign.features.banks import Bank
from elmsign.features.fields import Fields

CLASSES = Classes((0, 1, 2), ("ring", "=disc", "<b>triangle"))


def draw_scene(seed, signs=3):
    """256×144 pixels of clutter, and a sign of each class in one of three strips."""
    rng = np.random.default_rng(seed)
    image = Image.fromarray(rng.integers(70, 130, (9, 16, 3), np.uint8)).resize((256, 144))
    pen, boxes, labels = ImageDraw.Draw(image), [], rng.permutation(3)[:signs]
    for _ in range(8):
        x, y, width, height = rng.integers([0, 0, 3, 3], [250, 140, 60, 40]).tolist()
        pen.rectangle((x, y, x + width, y + height), tuple(rng.integers(30, 200, 3).tolist()))
    for strip, label in enumerate(labels):
        side = int(rng.integers(20, 60))
        x, y = 85 * strip + int(rng.integers(2, 83 - side)), int(rng.integers(2, 142 - side))
        boxes.append(box := (x, y, x + side - 1, y + side - 1))
        if label == 2:
            corners = [(x + side // 2, y), box[2:], (x, box[3])]
            pen.polygon(corners, "yellow", "black", side // 8)
        else:
            pen.ellipse(box, *[("white", "red"), ("blue", "white")][label], side // 7)
    pixels = np.asarray(image)
    return Scene(f"{seed:03}.png", np.array(boxes, int).reshape(-1, 4), labels, lambda: pixels)


def write_yolo(folder, scenes):
    (folder := Path(folder)).mkdir(parents=True)
    (folder / "classes.txt").write_text("\n".join(CLASSES.names))
    for scene in scenes:
        Image.fromarray(scene.read()).save(folder / scene.name)
        starts, ends = scene.boxes[:, :2] / (256, 144), (scene.boxes[:, 2:] + 1) / (256, 144)
        lines = np.column_stack([scene.labels, (starts + ends) / 2, ends - starts])
        np.savetxt((folder / scene.name).with_suffix(".txt"), lines, "%d %f %f %f %f")
    return folder


@contextmanager
def few_nodes():
    banks = (Bank((Fields(5, 16, 5, 0.6),), 24, zoom=1, colour=True),)
    with (
        patch.multiple(examples, MOST_COPIES=3000),
        patch.multiple(regressions, SAMPLE=200),
        patch.multiple(finding, ALIGNER_BANKS=banks, MINED_SCENES=(3, 6)),
        patch.multiple(learning, VERIFIER_BANKS=banks, NEGATIVES=0),
    ):
        yield
