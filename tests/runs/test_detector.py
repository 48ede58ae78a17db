"""A detector learns more classes, from crops or from scenes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from drawn_scenes import draw_scene, few_nodes, write_yolo
from PIL import Image, ImageDraw

import elmsign
from elmsign.detection.boxes import edges, jaccard
from elmsign.errors import DataError


def with_a_mast(seed):
    """A scene with one sign, and beside it a tall green thing with three lamps."""
    scene, rng = draw_scene(seed, 1), np.random.default_rng(seed)
    image, side = Image.fromarray(scene.read()), int(rng.integers(14, 28))
    x, y, pen = int(rng.integers(110, 210)), int(rng.integers(12, 50)), ImageDraw.Draw(image)
    pen.rectangle(box := (x, y, x + side - 1, y + 3 * side - 1), "darkgreen", "white", 2)
    for top in range(y, y + 3 * side, side):
        pen.ellipse((x + 4, top + 4, x + side - 5, top + side - 5), "orange")
    pixels = np.asarray(image)
    return replace(scene, boxes=np.array([box]), labels=np.array([0]), read=lambda: pixels)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    scenes = write_yolo(folder / "scenes", [draw_scene(seed) for seed in range(12)])
    with few_nodes(), pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return elmsign.train("detector", dataset=scenes, out=folder / "run")


def crops_in(folder):
    Path(folder).mkdir(parents=True)
    for scene in map(with_a_mast, range(20, 25)):
        box = edges(scene.boxes)[0]
        grown = box + 0.1 * np.tile(box[2:] - box[:2], 2) * [-1, -1, 1, 1]
        Image.fromarray(scene.read()).crop(tuple(grown)).save(Path(folder, scene.name))
    return Path(folder)


def from_crops():
    crops_in("crops/unknown")
    return crops_in("crops/mast").parent


def from_scenes():
    folder = write_yolo("more", map(with_a_mast, range(20, 30)))
    (folder / "classes.txt").write_text("mast")
    return folder


@pytest.mark.parametrize("source", [from_crops, lambda: crops_in("mast"), from_scenes])
def test_a_tall_class_is_added_and_the_earlier_ones_stay(first, source):
    with few_nodes():
        run = elmsign.train(continue_from=first, dataset=source())
    scenes, hits, old = [with_a_mast(seed) for seed in range(40, 50)], 0, 0
    rows = elmsign.detect(run, [scene.read() for scene in scenes])
    for row in rows:
        box = edges(np.array([row[key] for key in ("x1", "y1", "x2", "y2")]))
        if row["name"] == "mast":
            hits += row["class_id"] == 3 and jaccard(box, edges(scenes[row["file"]].boxes)) > 0.6
        else:
            old += row["class_id"] == draw_scene(40 + row["file"], 1).labels[0]
    assert hits >= 9 and old >= 9 and sum(row["probability"] > 0.9 for row in rows) <= 23
    assert elmsign.evaluate(run).metrics["recall"] > 0.8


def test_data_without_anything_new_is_refused(first):
    with pytest.raises(DataError, match="has learned all signs"):
        elmsign.train(continue_from=first)
    with pytest.raises(DataError, match="named crops"):
        elmsign.train(continue_from=first, dataset=crops_in("crops/unknown").parent)
