"""Measure detectors on outside data: docs/results/detection.md has the commands and the figures.

italy      a run of `road` on one half of the Italian scenes
added      the same run, after it has been given new classes from five crops each
roadsigns  `detector`, trained on Road Sign Detection
"""

import argparse
import json
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from fits import assignments, python
from PIL import Image

from elmsign.arrays import Array
from elmsign.datasets.scenes import Scene, open_scenes
from elmsign.detection.boxes import edges, jaccard, moved, sides, slants
from elmsign.detection.detector import Detector, Found
from elmsign.detection.examples import side_by_side
from elmsign.runs.detect import open_detector
from elmsign.runs.folder import open_run

STRETCH = 50
"""The halves take turns by this many picture numbers, since neighbours may show one sign."""
LIMITS = (10, 100, 110, 20, 30, 40, 50, 60, 70, 80, 90)
# The three tables are model-labelled. Their keys are the Italian class ids.
NAMES = {
    0: "general danger",
    1: "cattle",
    2: "wild animals",
    3: "cyclists",
    5: "children",
    13: "bend to the right",
    14: "bend to the left",
    15: "give way",
    16: "turn right",
    17: "turn left",
    18: "straight ahead only",
    20: "straight ahead or right",
    21: "straight ahead or left",
    22: "priority road",
    25: "no stopping",
    26: "no overtaking",
    27: "no overtaking by trucks",
    28: "no parking",
    29: "no vehicles",
    30: "double bend to the right",
    31: "double bend",
    32: "give way to oncoming traffic|priority over oncoming traffic",
    33: "speed bump",
    34: "stop",
    **dict.fromkeys((35, 36, 37), "priority at next junction"),
    38: "junction with priority to the right",
    39: "road works",
    **{40 + k: f"speed limit {limit}" for k, limit in enumerate(LIMITS)},
    54: "level crossing with gates",
    55: "keep right",
    56: "keep left",
    59: "shared path",
    60: "cycle path",
    61: "segregated path",
    62: "turn right ahead",
    63: "roundabout",
    65: "traffic signals",
    69: "no entry",
    71: "uneven road",
    72: "slippery road",
    74: "road narrows on the right",
    75: "road narrows on the left",
    76: "road narrows",
    81: "height limit",
    82: "width limit",
    83: "weight limit|no trucks",
    84: "no bicycles",
    86: "end of all restrictions",
}
"""What `road` calls them. The ids that are neither here nor RECTANGLES have no class in it."""
RECTANGLES = (4, 23, 52, 57, 66, 67, 68, 70, 73)
ADDED = {7: "falling rocks", 8: "snow chains", 77: "no buses", 70: "sos", 78: "no walking"}


def half_of(folder: Path, which: str) -> list[Scene]:
    """The scenes that have a file of labels. Their labels are the Italian ids."""
    source = open_scenes(folder, ".")
    ids, half = np.array(source.classes.ids), ["tuning", "reported"].index(which)
    return [
        Scene(scene.name, scene.boxes, ids[scene.labels], scene.read)
        for scene in source.train
        if int(Path(scene.name).stem) // STRETCH % 2 == half
        and (folder / scene.name).with_suffix(".txt").exists()
    ]


def searched(detector: Detector, scenes: list[Scene]) -> Iterator[tuple[Scene, Found]]:
    return side_by_side("searching", scenes, lambda scene: (scene, detector(scene.read(), 0.5)))


def sightings(scene: Scene, found: Found, names: tuple[str, ...]) -> list[tuple[object, ...]]:
    """Each sign from 16 pixels: its id, whether it is at a slant, its name if found, `known`."""
    true, rows = edges(scene.boxes), []
    overlaps = jaccard(true, edges(found.corners))
    for k in np.flatnonzero(sides(true).max(1) >= 16):
        best = overlaps[k].argmax() if overlaps[k].max(initial=0) >= 0.5 else None
        said = ("", False) if best is None else (names[found.labels[best]], found.known[best])
        rows.append((scene.labels[k], slants(true)[k] < np.log(0.7), *said))
    return rows


def share(title: str, marks: Array) -> None:
    print(f"{title}: {marks.mean():.1%} of {len(marks):,}")


def italy(o: argparse.Namespace) -> None:
    detector, scenes = open_detector(open_run(o.run)), half_of(o.folder, o.half)
    rows, strays = [], 0
    for scene, found in searched(detector, scenes):
        rows += sightings(scene, found, detector.classes.names)
        boxes = edges(found.corners)
        for box in boxes[jaccard(boxes, edges(scene.boxes)).max(1, initial=0) < 0.5]:
            crop(scene, box, 0.5).save(o.out / f"stray-{(strays := strays + 1):04}.png")
    ids, slanted, names, known = map(np.array, zip(*rows, strict=True))
    counted, found = ~np.isin(ids, RECTANGLES), names != ""
    right = np.array([n in NAMES.get(i, "-").split("|") for i, n in zip(ids, names, strict=True)])
    classless = counted & ~np.isin(ids, list(NAMES))
    share("found", found[counted])
    share("found, at a slant", found[counted & slanted])
    share("found, rectangles", found[~counted])
    share("named right, of the found signs with a class", right[found & counted & ~classless])
    share("known, of those named right", known[right])
    share("not known, of the found signs without a class", ~known[found & classless])
    print(
        f"boxes on no labelled sign: {strays / len(scenes):.3f} a scene, in {len(scenes):,} scenes"
    )
    print(f"Many of those are signs without a label. Their crops are in {o.out}.")


def crop(scene: Scene, box: Array, margin: float) -> Image.Image:
    (grown,) = moved(box[None], np.log([[1, 1, 1 + 2 * margin, 1 + 2 * margin]]))
    return Image.fromarray(scene.read()).crop(tuple(grown))


def added(o: argparse.Namespace) -> None:
    """Five random crops a class from the tuning half, of signs with 32 pixels or more."""
    tuning, rng = half_of(o.folder, "tuning"), np.random.default_rng(0)
    for label, name in ADDED.items():
        signs = [(s, box) for s in tuning for box in edges(s.boxes[s.labels == label])]
        signs = [(scene, box) for scene, box in signs if (box[2:] - box[:2]).min() >= 32]
        (o.out / "crops" / name).mkdir(parents=True)
        for k in rng.permutation(len(signs))[:5]:
            scene, box = signs[k]
            crop(scene, box, 0.1).save(o.out / "crops" / name / f"{k}.png")
    options = f"--continue-from={o.run}", f"--out={o.out / 'run'}", f"--data-dir={o.data_dir}"
    python("-m", "elmsign", "train", *options, *assignments(dataset=o.out / "crops"))
    detector = open_detector(open_run(o.out / "run"))
    scenes = [s for s in half_of(o.folder, o.half) if np.isin(s.labels, list(ADDED)).any()]
    each = (sightings(*pair, detector.classes.names) for pair in searched(detector, scenes))
    ids, _, names, known = map(np.array, zip(*(r for rows in each for r in rows), strict=True))
    right = names == [ADDED.get(i, "-") for i in ids]
    for label, name in ADDED.items():
        share(f"{name}, found and named", right[ids == label])
    share("all, found and named", right[np.isin(ids, list(ADDED))])
    share("known, of those", known[right])


def roadsigns(o: argparse.Namespace) -> None:
    """Split at random, each picture is a group. By default, stretches of neighbours are."""
    for name, pattern in ("random", "(.*)"), ("neighbours-together", "none"):
        if name in o.splits:
            run, settings = o.out / name, {"test_fraction": 0.3, "group_pattern": pattern}
            options = assignments(dataset=o.folder, **settings)
            python("-m", "elmsign", "train", "--config=detector", f"--out={run}", *options)
            metrics = json.loads(python("-m", "elmsign", "eval", run, "--json"))
            print(name, {key: metrics[key] for key in ("map50", "map50_95", "average_precision")})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    measures, option = {f.__name__: f for f in (italy, added, roadsigns)}, parser.add_argument

    def path(text: str) -> Path:
        return Path(text).resolve()

    option("measure", choices=measures)
    option("folder", type=path, help="a clone of the data's repository")
    option("--run", type=path, help="a run of road")
    option("--half", choices=["tuning", "reported"], default="reported")
    option("--splits", nargs="+", default=["random", "neighbours-together"])
    option("--data-dir", type=path, default=os.environ.get("ELMSIGN_DATA_DIR", "data"))
    option("--out", type=path, required=True, help="a new folder")
    o = parser.parse_args()
    o.out.mkdir(parents=True)
    measures[o.measure](o)


if __name__ == "__main__":
    main()
