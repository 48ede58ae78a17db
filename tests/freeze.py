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

import tiny_mirror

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
    "kernel": {"dataset": "synthetic", "fold": "1/40", "subset": 0.02, "method": "kernel"},
    "raf": {**SMALL, "fold": "1/40", "method": "raf", "precision": "float64"},
    "hog": {"dataset": "gtsrb-images", "features": "hog1", "hidden": 6, "precision": "int8"},
    "pixels": {"dataset": "gtsrb-images", "features": "pixels", "hidden": 3},
    "fields": {"dataset": "gtsrb-images", "banks": "tiny", "augment": 20, "views": 3},
    "banks": {
        "dataset": "gtsrb-images",
        "banks": "tiny,tiny",
        "precision": "int8",
        "keep_statistics": True,
    },
    "regression": {"dataset": "abalone", "hidden": 12, "layers": [4], "keep_statistics": True},
    "pruned": {**SMALL, "fold": "1/40", "method": "pruned", "activation": "mixed"},
}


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
    for name, settings in RUNS.items():
        elmsign.evaluate(elmsign.train(settings, out=f"run-{name}"))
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
        "*.png",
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
