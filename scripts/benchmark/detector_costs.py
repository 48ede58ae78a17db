"""What a detector costs.

time     a scene of GTSDB, here and in a built checkout of an earlier release that trained --run
memory   training on 240 generated scenes with 5,760 large signs, under `memory: 1GiB`
scoring  `eval --predictions` on 90,000 random boxes in GTSDB's test scenes
"""

import argparse
import json
import os
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
from fits import assignments, python
from PIL import Image

from elmsign.features import drawings
from elmsign.machine import cores, cpu_name

TURNS = 3
TIMER = """
import statistics, sys, time
from pathlib import Path
from elmsign.datasets.scenes import open_scenes
from elmsign.runs.detect import open_detector
from elmsign.runs.folder import open_run

detector, seconds = open_detector(open_run(sys.argv[1])), []
for scene in open_scenes("gtsdb", Path(sys.argv[2])).train[:30]:
    pixels = scene.read()[: int(sys.argv[4]), : int(sys.argv[3])].copy()
    start = time.perf_counter()
    detector(pixels, 0.5)
    seconds.append(time.perf_counter() - start)
print(statistics.median(seconds))
"""


def scene_seconds(run: Path, data_dir: Path, size: str = "1360x800", **pinned: str) -> float:
    """From pixels to boxes, one scene at a time on all cores."""
    return float(python("-c", TIMER, run, data_dir, *size.split("x"), pinned=pinned))


def time(o: argparse.Namespace) -> None:
    """The two take turns, so that both meet the same state of the machine."""
    earlier = {"PYTHONPATH": str(o.earlier)}
    turns = [[scene_seconds(o.run, o.data_dir, **k) for k in ({}, earlier)] for _ in range(TURNS)]
    now, then = map(median, zip(*turns, strict=True))
    print(f"{cpu_name()}, {cores()} threads")
    print(f"1360x800: {1e3 * now:.1f} ms, or {now / then:.2f} of the earlier {1e3 * then:.1f} ms")
    print(f"1280x720: {1 / scene_seconds(o.run, o.data_dir, '1280x720'):.1f} scenes a second")


def memory(_: argparse.Namespace) -> None:
    rng, lines = np.random.default_rng(0), []
    signs = [drawings.nameless(family, rng).resize((120, 120)) for family in drawings.FAMILIES]
    with tempfile.TemporaryDirectory() as temporary:
        (scenes := Path(temporary, "scenes")).mkdir()
        for number in range(240):
            scene = Image.fromarray(rng.integers(0, 256, (20, 30, 3), np.uint8)).resize((960, 640))
            for place, label in enumerate(rng.integers(len(signs), size=24)):
                x, y = 20 + 160 * (place % 6), 20 + 160 * (place // 6)
                scene.paste(signs[label], (x, y), signs[label])
                lines.append(f"{number:03}.jpg;{x};{y};{x + 119};{y + 119};{label}")
            scene.save(scenes / f"{number:03}.jpg")
        (scenes / "gt.txt").write_text("\n".join(lines), encoding="utf-8")
        options = assignments(dataset=scenes, test_dataset=scenes, memory="1GiB")
        run = Path(temporary, "run")
        python("-m", "elmsign", "train", "--config=detector", f"--out={run}", *options)
        trained = json.loads((run / "train.json").read_text(encoding="utf-8"))
    print(f"{trained['train_rows']:,} signs: a peak of {trained['peak_memory_mib']:,.0f} MiB")


def scoring(o: argparse.Namespace) -> None:
    rng, lines = np.random.default_rng(0), ["file,x1,y1,x2,y2,class_id,probability"]
    for scene in np.arange(600, 900).repeat(300):
        x, y, label = rng.integers([1300, 750, 43])
        lines.append(f"{scene:05}.ppm,{x},{y},{x + 40},{y + 40},{label},{rng.random():.6f}")
    with tempfile.TemporaryDirectory() as folder:
        (boxes := Path(folder, "boxes.csv")).write_text("\n".join(lines), encoding="utf-8")
        options = f"--predictions={boxes}", f"--out={folder}/out", f"--data-dir={o.data_dir}"
        start = perf_counter()
        python("-m", "elmsign", "eval", "--dataset=gtsdb", *options)
        print(f"{cpu_name()}: {len(lines) - 1:,} boxes in {perf_counter() - start:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    measures, option = {f.__name__: f for f in (time, memory, scoring)}, parser.add_argument

    def path(text: str) -> Path:
        return Path(text).resolve()

    option("measure", choices=measures)
    option("--run", type=path, help="a run of `detector` that both releases open")
    option("--earlier", type=path, help="the checkout")
    option("--data-dir", type=path, default=os.environ.get("ELMSIGN_DATA_DIR", "data"))
    o = parser.parse_args()
    measures[o.measure](o)


if __name__ == "__main__":
    main()
