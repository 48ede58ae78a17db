"""Folders of flat-coloured images and results on them, with errors chosen by the test."""

import csv
from pathlib import Path

from PIL import Image

HOSTILE = (
    "=1+1",
    "a & b; \"c\", 'd' {{ 7*7 }} $x^$",
    "<img src=x onerror=alert(1)><!--",
    "W" * 100,
)


def colour(label, number):
    return (40 + 50 * (label % 4), 20 + 20 * (number % 10), 200)


def write_folders(root, names, count):
    for label, name in enumerate(names):
        (root / name).mkdir(parents=True)
        for number in range(count):
            Image.new("RGB", (24, 24), colour(label, number)).save(root / name / f"{number}.png")
    return root


def score_answers(cli, root, out, wrong):
    """Score a model that is right except on `wrong`, a map from file to the class that it says."""
    files = sorted(path.relative_to(root).as_posix() for path in root.glob("*/*.png"))
    answers = Path(f"{Path(out).name}-answers.csv")
    with answers.open("w", encoding="utf-8", newline="") as stream:
        lines = [[file, wrong.get(file, file.split("/")[0])] for file in files]
        csv.writer(stream).writerows([["file", "predicted"], *lines])
    cli("eval", "--predictions", answers, "--dataset", root, "--out", out)
    return Path(out)
