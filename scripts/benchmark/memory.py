"""Whether `memory` holds: each shape of job runs under the least limit that it is allowed."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

JOBS = {
    "5,000 classes": "dataset=classes.npz hidden=500",
    "1,000 photos of 512 pixels, fields": "dataset=photos",
    "the same, with jitter in int8": "dataset=photos augment=2000 precision=int8 C=0.1",
    "the same, HOG": "dataset=photos features=hog1 hidden=500",
    "the same, scaled pixels": "dataset=photos features=pixels scale=standard hidden=500",
    "a CSV of 300,000 × 20": "dataset=long.csv hidden=100",
    "an array of 2,000 × 8,000": "dataset=wide.npz hidden=500",
    "2,000 rows, dual": "dataset=small.npz hidden=6000",
    "2,000 rows, kernel": "dataset=small.npz method=kernel",
    "2,000 rows, gelm": "dataset=small.npz method=gelm hidden=1000",
    "2,000 rows, leave-one-out": "dataset=small.npz validation=loo hidden=1000",
    "regression on 50 targets": "dataset=targets.npz task=regression hidden=1000",
    "kept, float64": "dataset=synthetic hidden=2500 keep_statistics=true precision=float64",
    "PyTorch": "dataset=synthetic hidden=2000 device=torch-cpu",
}


def write_data(folder: Path) -> None:
    rng = np.random.default_rng(0)
    np.savez(folder / "classes.npz", X=rng.random((20_000, 20)), y=rng.permutation(20_000) % 5000)
    for name, shape in ("wide", (2000, 8000)), ("small", (2500, 30)):
        np.savez(folder / f"{name}.npz", X=rng.random(shape), y=rng.integers(5, size=shape[0]))
    np.savez(folder / "targets.npz", X=rng.random((20_000, 30)), y=rng.random((20_000, 50)))
    table = np.c_[rng.random((300_000, 20)), rng.integers(3, size=300_000)]
    header = ",".join([*(f"x{k}" for k in range(20)), "label"])
    np.savetxt(folder / "long.csv", table, "%.5g", ",", header=header, comments="")
    for number in range(1000):
        (place := folder / "photos" / "abcd"[number % 4]).mkdir(parents=True, exist_ok=True)
        small = Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8))
        small.resize((512, 512), Image.Resampling.BILINEAR).save(place / f"{number}.jpg")


def train(folder: Path, settings: str) -> subprocess.CompletedProcess[str]:
    sets = [f"--set={setting}" for setting in settings.split()]
    command = [sys.executable, "-m", "elmsign", "train", *sets]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def main() -> None:
    print("| job | estimate, MiB | peak, MiB |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        write_data(folder := Path(scratch))
        for name, settings in JOBS.items():
            if not any(word in name for word in sys.argv[1:] or [""]):
                continue
            refusal = train(folder, f"{settings} memory=100").stderr
            if not (needs := re.search(r"needs about ([\d,]+) MiB", refusal)):
                sys.exit(f"{name}: {refusal}")
            done = train(folder, f"{settings} memory={int(needs[1].replace(',', '')) + 1}")
            if done.returncode:
                sys.exit(f"{name}: {done.stderr}")
            record = json.loads((folder / done.stdout.strip() / "train.json").read_bytes())
            print(f"| {name} | {needs[1]} | {record['peak_memory_mib']:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
