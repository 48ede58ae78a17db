"""How often the check of a split flags generated data, and its verdicts on a folder of tables.

    python scripts/benchmark/split_check.py [FOLDER]

FOLDER is one that public_tables.py wrote. Times are the CPU's, over all threads.
"""

import csv
import logging
import sys
import time
from collections.abc import Callable
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from elmsign.config.loading import load_config
from elmsign.runs.data import Shelf, open_data
from elmsign.runs.record import SplitCheck
from elmsign.runs.split_check import check_split

sys.path.append(str(Path(__file__).parents[2] / "tests"))
generated = import_module("dependent_rows")


def checked(keys: dict[str, Any]) -> tuple[list[SplitCheck], float]:
    data, start = open_data(load_config(keys), Shelf(Path("data"))), time.process_time()
    return check_split(data), time.process_time() - start


def count(make: Callable[[np.random.Generator], dict[str, Any]], seeds: range) -> None:
    fixes, slowest = [], 0.0
    for seed in seeds:
        with TemporaryDirectory() as folder, chdir(folder):
            checks, seconds = checked(make(np.random.default_rng(seed)) | {"seed": seed})
        fixes += [check.fix for check in checks[:1] if check.suspect]
        slowest = max(slowest, seconds)
    named = ", ".join(sorted(set(fixes)))
    print(f"| {make.__name__} | {len(fixes)} of {len(seeds)} | {named} | {slowest:.2f} s |")


def verdicts(folder: Path) -> None:
    with (folder / "index.csv").open(encoding="utf-8") as index:
        for name, task, label, *_ in list(csv.reader(index))[1:]:
            keys = {"task": task, "label_column": label, "categories": "auto"}
            (first, *_), seconds = checked(keys | {"dataset": folder / f"{name}.csv"})
            verdict = "suspect" if first.suspect else "passes"
            scores = f"{first.shuffled:.3f} | {first.apart:.3f}"
            print(f"| {name} | {verdict} | {first.by} | {scores} | {seconds:.2f} s |")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for kind in generated.DEPENDENT:
        count(kind, range(100, 120))
    count(generated.independent, range(1000, 1200))
    for folder in sys.argv[1:]:
        verdicts(Path(folder))
