"""Small generated tables, and what a run wrote about them."""

import csv
import json
from pathlib import Path

import numpy as np


def blobs(rows=120, inputs=6, classes=3, seed=0, noise=1.0):
    """Classes of unequal size around centres that do not depend on the seed."""
    centres = np.random.default_rng(99).normal(size=(10, inputs))
    rng = np.random.default_rng(seed)
    shares = np.arange(classes) + 2.0
    y = rng.choice(classes, rows, p=shares / shares.sum())
    return centres[y] + noise * rng.normal(size=(rows, inputs)), y


def write_table(path, X, y):
    with Path(path).open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow([*(f"x{i}" for i in range(X.shape[1])), "label"])
        writer.writerows([*row, label] for row, label in zip(X.tolist(), y, strict=True))
    return Path(path)


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def record(run):
    return json.loads((Path(run) / "train.json").read_text(encoding="utf-8"))


def sets(**values):
    return [part for key, value in values.items() for part in ("--set", f"{key}={value}")]
