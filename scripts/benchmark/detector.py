"""Train, score and time the detector on GTSDB, and write benchmark.md and benchmark.jsonl.

Runs that --out holds already are not repeated, so the benchmark can be run in pieces.
"""

import argparse
import json
import os
import time
from pathlib import Path
from statistics import mean

from detector_costs import scene_seconds
from fits import Bench, Result, assignments, python

from elmsign.machine import cores, cpu_name
from elmsign.runs.folder import open_run

CATEGORIES = ("prohibitory", "danger", "mandatory", "other")


def measure(b: Bench, name: str, seed: int, fold: str) -> Result:
    run, data = b.out / name.replace(" ", "-").replace("/", "-of-"), f"--data-dir={b.data_dir}"
    options = "--config=detector", f"--out={run}", "--resume", *assignments(seed=seed, fold=fold)
    python("-m", "elmsign", "train", *options, data)
    seconds, trained = scene_seconds(run, b.data_dir), open_run(run).record.plain()
    metrics = json.loads(python("-m", "elmsign", "eval", run, "--json", data))
    costs = {key: trained[key] for key in ("fit_seconds", "peak_memory_mib")}
    return metrics | costs | {"scene_seconds": seconds}


def summary(b: Bench, results: dict[str, Result], hpelm: float) -> None:
    columns = [*CATEGORIES, "`map`", "recall", "named right", "false alarms a scene", "fit, s"]
    title = f"{cpu_name()}, {cores()} threads; hpelm's half fit takes {hpelm:.1f} s"
    b.table(title, ["run", *columns, "hpelm half fits", "peak MiB", "a scene, ms"])
    figures = {
        name: [
            *(100 * r["average_precision"][category] for category in CATEGORIES),
            *(100 * r[key] for key in ("map", "recall", "named_right")),
            *(r["false_alarms_per_scene"], r["fit_seconds"], r["fit_seconds"] / hpelm),
            *(r["peak_memory_mib"], 1e3 * r["scene_seconds"]),
        ]
        for name, r in results.items()
    }
    figures["mean"] = list(map(mean, zip(*figures.values(), strict=True)))
    for name, values in figures.items():
        digits = [2] * 7 + [3, 1, 1, 0, 0]
        b.row(name, *(f"{v:.{d}f}" for v, d in zip(values, digits, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("--seeds", nargs="+", type=int, default=[0, 1, 2])
    option("--folds", nargs="+", default=["none"], help="such as 1/4, instead of the test scenes")
    option("--data-dir", type=Path, default=os.environ.get("ELMSIGN_DATA_DIR", "data"))
    option("--out", type=Path, default=time.strftime("runs/detector-%Y%m%d-%H%M%S"))
    o = parser.parse_args()
    o.out.mkdir(parents=True, exist_ok=True)
    b = Bench(o.data_dir.resolve(), o.out.resolve(), 9000, 1, o.seeds)
    file = b.out / "benchmark.jsonl"
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    earlier, results = {result["name"]: result for result in map(json.loads, lines)}, {}
    hpelm = earlier.get("hpelm") or b.half("hpelm", 0)
    for seed, fold in ((seed, fold) for seed in o.seeds for fold in o.folds):
        name = f"seed {seed}" + f" fold {fold}" * (fold != "none")
        results[name] = earlier.get(name) or b.record(name, measure(b, name, seed, fold))
    summary(b, results, hpelm["fit_seconds"])


if __name__ == "__main__":
    main()
