"""How many signs get exactly one row of the inventory, on drives generated from GTSDB's scenes.

A drive zooms into a scene as a camera would that moves ahead at a steady speed, and shakes. Each
is saved as H.264 at 30 frames a second, and searched. The tracker gets the drives one after the
other, once with every frame and once with every sixth. The videos and their boxes stay in --out, so
a change to the tracker is tried at once.
"""

import argparse
import os
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from elmsign.arrays import Array
from elmsign.datasets.scenes import Scene, open_scenes
from elmsign.datasets.video import Frame, writing
from elmsign.detection.boxes import edges, jaccard
from elmsign.detection.detector import Found
from elmsign.detection.tracking import Tracker
from elmsign.runs.detect import Look, Search, open_detector
from elmsign.runs.folder import open_run
from elmsign.runs.inventory import Clip, Inventory, Sightings, survey

RATE, FRAMES, LAST_ZOOM, SHAKE = 30, 30, 1.7, 3
SIZE = np.array([1224, 720])
"""Nine tenths of a scene."""


def windows(seed: int) -> Array:
    """The part of a scene that each frame of its drive shows."""
    rng, whole = np.random.default_rng(seed), np.array([1360, 800])
    ahead = whole * rng.uniform([0.4, 0.5], [0.6, 0.65])
    # The distance falls steadily, and the zoom is its inverse.
    distance = np.linspace(1, 1 / LAST_ZOOM, FRAMES)[:, None]
    seconds = np.arange(FRAMES)[:, None] / RATE
    shake = SHAKE * np.sin(2 * np.pi * (rng.uniform(1, 3, 2) * seconds + rng.random(2)))
    starts = (ahead * (1 - distance) + shake).clip(0, whole * (1 - distance))
    return np.hstack([starts, starts + whole * distance])


def boxes_of(scene: Scene, seed: int, search: Search, kept: Path) -> list[Found]:
    """For each frame of the scene's drive, which is filmed and searched unless they were `kept`."""
    if not kept.exists():
        image = Image.fromarray(scene.read())
        with writing(video := kept.with_suffix(".mp4"), "generated from GTSDB") as add:
            for step, window in enumerate(windows(seed)):
                add(
                    image.resize(tuple(SIZE), Image.Resampling.BILINEAR, tuple(window)), step / RATE
                )
        lines = [
            np.column_stack([np.full(len(f.labels), step), f.corners, f.labels, f.probabilities])
            for step, f in enumerate(look.found for look in search.looks(video))
        ]
        np.save(kept, np.vstack(lines))
    table = np.load(kept)
    parts = (table[table[:, 0] == step] for step in range(FRAMES))
    return [Found(a[:, 1:5].astype(int), a[:, 5].astype(int), a[:, 6]) for a in parts]


@dataclass(frozen=True, eq=False)
class Replay(Search):
    """The search, with the boxes that it gave before. The crops are blank."""

    found: list[Found] = field(default_factory=list)
    shown: dict[int, list[tuple[int, Array]]] = field(default_factory=dict)
    """Each track's frames and boxes."""

    def looks(self, path: Path, tracker: Tracker | None = None) -> Iterator[Look]:
        assert tracker
        blank = np.zeros((*SIZE[::-1], 3), np.uint8)
        for number in range(0, len(self.found), self.every):
            frame, found = Frame(blank, number, number / RATE), self.found[number]
            tracks = tracker(found, number / RATE, blank.shape)
            for track, corners in zip(tracks, found.corners, strict=True):
                self.shown.setdefault(track, []).append((number, corners))
            yield Look(str(path), frame, found, tracks)


@dataclass(eq=False)
class Listed(Inventory):
    tracks: list[int] = field(default_factory=list)

    def add(self, seen: Sightings, position: None) -> None:  # type: ignore[override]
        super().add(seen, position)
        self.tracks.append(seen.track)


def sign_at(scenes: list[Scene], frame: int, corners: Array) -> tuple[int, int] | None:
    """The drive and the sign in its scene that a box is on."""
    drive, step = divmod(frame, FRAMES)
    start, end = windows(drive)[step].reshape(2, 2)
    box = edges(corners) * np.tile((end - start) / SIZE, 2) + np.tile(start, 2)
    overlaps = jaccard(box, edges(scenes[drive].boxes))[0]
    return (drive, int(overlaps.argmax())) if overlaps.max() > 0.4 else None


def score(scenes: list[Scene], replay: Replay, out: Path) -> str:
    """A row belongs to the sign that most of its sightings are on."""
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    survey(Clip([out], None, 0), replay, None, listed := Listed(out, replay.classes), [])
    owners = [
        Counter(sign_at(scenes, *seen) for seen in replay.shown[track]).most_common(1)[0][0]
        for track in listed.tracks
    ]
    rows = Counter(owners)
    counts = [rows[k, n] for k, scene in enumerate(scenes) for n in range(len(scene.labels))]
    right = [
        sign.class_id == scenes[owner[0]].labels[owner[1]]
        for sign, owner in zip(listed.signs, owners, strict=True)
        if owner
    ]
    one, none = counts.count(1), counts.count(0)
    cells = f"{one} ({one / len(counts):.1%})", none, len(counts) - one - none, rows[None]
    return " | ".join(
        map(str, (RATE // replay.every, len(counts), *cells, f"{np.mean(right):.1%}"))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("run", type=Path, help="a run of the preset detector")
    option("--test", action="store_true", help="take the test scenes, not the training scenes")
    option("--scenes", type=int, default=40, help="how many, drawn from those with signs")
    option("--data-dir", type=Path, default=os.environ.get("ELMSIGN_DATA_DIR", "data"))
    option("--out", type=Path, default="runs/drives")
    o = parser.parse_args()
    gtsdb, run = open_scenes("gtsdb", o.data_dir), open_run(o.run)
    signed = [scene for scene in (gtsdb.test if o.test else gtsdb.train) if len(scene.labels)]
    scenes = [signed[k] for k in np.random.default_rng(0).permutation(len(signed))[: o.scenes]]
    detector, found = open_detector(run), []
    for k, scene in enumerate(scenes):
        kept = o.out / run.fingerprint[:8] / f"{Path(scene.name).stem}.npy"
        found += boxes_of(scene, k, Search(detector), kept)
    print("frames a second | signs | one row | none | several | rows of no sign | named right")
    for every in (1, 6):
        print(score(scenes, Replay(detector, every=every, found=found), o.out / "inventory"))


if __name__ == "__main__":
    main()
