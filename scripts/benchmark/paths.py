"""Time the half run, `fast` and `predict` on each native path, beside hpelm and a past release."""

import argparse
import csv
import os
import time
from pathlib import Path

from fits import Bench, python

from elmsign.engines.native import available
from elmsign.machine import cpu_name


def fits(b: Bench, paths: list[str]) -> None:
    hpelm = b.half("hpelm", 0)["fit_seconds"]
    columns = ["path", "half, s", "times as fast as hpelm", "`fast`, s", "hpelm's half fits"]
    b.table(f"{cpu_name()}: hpelm's half fit takes {hpelm:.1f} s", columns)
    for path in paths:
        pinned = {"ELMSIGN_KERNEL": path}
        half, fast = (
            fit["fit_seconds"] for fit in (b.half("int8", 0, pinned), b.train("fast", pinned))
        )
        b.row(path, *(f"{value:.2f}" for value in (half, hpelm / half, fast, fast / hpelm)))


def predictions(b: Bench, earlier: Path, pictures: Path) -> None:
    """Both releases get the same model, and are timed from start to end."""
    releases, run = [{"PYTHONPATH": str(earlier)}, {}], b.out / "fast"
    b.train("fast", releases[0], run)
    b.table("`predict`, pictures a second", ["path", "earlier", "now", "ratio", "same class"])
    for path in available()[-1], "avx2":
        rates, classes = [], []
        for release in releases:
            start, pinned = time.perf_counter(), release | {"ELMSIGN_KERNEL": path}
            rows = python("-m", "elmsign", "predict", pictures, "--run", run, pinned=pinned)
            classes.append([row["class_id"] for row in csv.DictReader(rows.splitlines())])
            rates.append(len(classes[-1]) / (time.perf_counter() - start))
        same = sum(then == now for then, now in zip(*classes, strict=True))
        b.row(path, *map(round, rates), f"{rates[1] / rates[0]:.2f}", same)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("--earlier", type=Path, help="a built checkout of an earlier release")
    option("--pictures", type=Path, help="with --earlier: GTSRB's unpacked test images")
    option("--data-dir", type=Path, default=os.environ.get("ELMSIGN_DATA_DIR", "data"))
    option("--out", type=Path, default=time.strftime("runs/paths-%Y%m%d-%H%M%S"))
    o = parser.parse_args()
    o.out.mkdir(parents=True)
    b = Bench(o.data_dir.resolve(), o.out.resolve(), 9000, 1, [0])
    fits(b, [path for path in available() if path != "blas"])
    if o.earlier:
        predictions(b, o.earlier.resolve(), o.pictures.resolve())


if __name__ == "__main__":
    main()
