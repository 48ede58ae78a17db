"""Time a sweep on one and on two one-thread Dask workers, started here on 127.0.0.1.

The arguments go to `elmsign sweep`. Without any, it runs the faces preset's Yale B part.
"""

import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from elmsign.machine import cores, cpu_name

GRID = "{dataset: [yaleb], per_class: [25, 30, 35, 40], method: [elm, mcvelm, gelm, raf, ielm]}"
DEFAULT = ["--config", "faces", "--set", f"grid={GRID}", "--set", "repeats=6"]


def timed_sweep(folder: Path, *options: str) -> tuple[float, float, list[str]]:
    """The seconds of the whole command and of its fits alone, and each cell's accuracy."""
    command = [sys.executable, "-m", "elmsign", "sweep", "--out", str(folder), *options]
    begun = time.perf_counter()
    if code := subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
        sys.exit(code)
    whole = time.perf_counter() - begun
    fits = (folder / "fits").stat().st_mtime - (folder / "sweep.json").stat().st_mtime
    with (folder / "results.csv").open(encoding="utf-8") as stream:
        return whole, fits, [row["accuracy"] for row in csv.DictReader(stream)]


def main() -> None:
    if {"-h", "--help"} & set(sys.argv):
        return print(__doc__)
    sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
    from loopback_cluster import running

    results = []
    with tempfile.TemporaryDirectory() as root, running(Path(root, "dask"), workers=0) as cluster:
        for name in ("one", "two"):
            cluster.add_worker()
            options = [*(sys.argv[1:] or DEFAULT), "--scheduler", cluster.address]
            results.append(timed_sweep(Path(root, name), *options))
    whole, fits, (cells, again) = zip(*results, strict=True)
    print(f"{cpu_name()}, {cores()} cores. {len(cells)} cells; equal accuracy: {cells == again}.")
    for name, (one, two) in {"Whole command": whole, "Fits alone": fits}.items():
        print(
            f"{name}: {one:.1f} s on one worker, {two:.1f} s on two, {one / two:.2f} times as fast."
        )


if __name__ == "__main__":
    main()
