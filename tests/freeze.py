"""Write tiny generated examples of every stored format: python tests/freeze.py tests/frozen/NAME

Run it when a format's version rises, and commit the new folder beside the earlier ones.
"""

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import tiny_mirror
from drawn_scenes import draw_scene, few_nodes, write_yolo
from PIL import Image

import elmsign
from elmsign.datasets import download
from elmsign.features import BANKS
from elmsign.features.banks import Bank
from elmsign.features.fields import Fields
from elmsign.runs.checkpoints import Checkpoints

TINY = Bank((Fields(3, 4, 8, 0.3), Fields(3, 6, 2, 0.3)), side=16, colour=True, aligned=True)
SMALL = {"dataset": "synthetic", "hidden": 24}
RUNS = {
    "online": {**SMALL, "fold": "1/40", "keep_statistics": True},
    "banks": {
        "dataset": "gtsrb-images",
        "banks": "tiny,tiny",
        "precision": "int8",
        "keep_statistics": True,
    },
    "regression": {"dataset": "abalone", "hidden": 12, "layers": [4], "keep_statistics": True},
    "table": {
        "dataset": "table.csv",
        "hidden": 12,
        "categories": "auto",
        "group_column": "patient",
        "keep_statistics": True,
    },
    "boxes": {"dataset": "steps.csv", "hidden": 30},
    "continued": {"dataset": "table.csv", "continue_from": "run-table", "seed": 1},
    "folders": {"dataset": "./folders", "features": "pixels", "hidden": 2},
}


def write_own_data():
    """A table with a counter, words, a gap and a wild cell; near copies of pictures; scenes."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 3)).round(3), columns=[*"abc"])
    frame.loc[3, "b"], frame.loc[7, "c"] = np.nan, 9e7
    frame = frame.assign(No=range(1, 61), sex=rng.choice([*"FM"], 60), patient=np.arange(60) // 3)
    frame.assign(label=np.where(frame.a > 0, "yes", "no")).to_csv("table.csv", index=False)
    steps = pd.DataFrame(np.random.default_rng(1).random((150, 3)).round(2), columns=[*"abc"])
    steps.assign(label=(steps.a > 0.3) & (steps.b > 0.3)).to_csv("steps.csv", index=False)
    for label, number in np.ndindex(2, 10):
        (folder := Path("folders", "ab"[label])).mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(100, size=(4, 4, 3), dtype=np.uint8) + 100 * label
        Image.fromarray(pixels).save(folder / f"sign{number // 2}_{number % 2}.png")
    write_yolo("scenes", map(draw_scene, range(10)))


def save_and_stop(self, member, arrays):
    self.save(member, arrays())
    raise KeyboardInterrupt


def freeze():
    BANKS["tiny"] = TINY
    with tempfile.TemporaryDirectory() as scratch:
        mirror = tiny_mirror.build(Path(scratch), classes=2)
        sums = mirror / "SHA256SUMS"
        download(
            ["gtsrb-images", "abalone"], data_dir=Path("data"), mirror=str(mirror), checksums=sums
        )
    write_own_data()
    for name, settings in RUNS.items():
        elmsign.evaluate(elmsign.train(**settings, out=f"run-{name}"))
    with few_nodes():
        elmsign.evaluate(elmsign.train("detector", dataset="./scenes", out="detector"))
    for path in (*Path().glob("*/*.json"), *Path().glob("*/*.yaml")):
        path.write_text(path.read_text().replace(f"{Path.cwd()}/", "./"))
    for precision in ("float32", "int8"):
        with (
            patch.object(Checkpoints, "save_if_due", save_and_stop),
            contextlib.suppress(KeyboardInterrupt),
        ):
            elmsign.train(SMALL, precision=precision, out=f"checkpoint-{precision}")
    elmsign.sweep(SMALL, grid={"C": [0.01, 1]}, repeats=2, out="sweep")
    # What can be derived again is left out, to keep the folder small.
    for pattern in (
        "*.zip",
        "abalone.csv",
        "*lock",
        ".elmsign*",
        "accuracy*.png",
        "precision_recall.png",
        "*.pdf",
        "con*matrix*",
        "*accuracy.csv",
    ):
        for path in list(Path().rglob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    os.chdir(sys.argv[1])
    freeze()
