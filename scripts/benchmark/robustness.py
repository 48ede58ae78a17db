"""The table of docs/results/robustness.md: runs and CNNs on the same corrupted pictures."""

import argparse
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets import open_dataset
from elmsign.features.corruptions import CORRUPTIONS
from elmsign.machine import threads
from elmsign.runs.folder import open_run
from elmsign.scoring.robustness import CLEAN, corrupted, sample


def classifier(path: Path) -> Callable[[Array], Array]:
    if path.is_dir():
        return open_run(path).model().predict
    import cnn

    cnn.torch.set_num_threads(threads())
    return partial(cnn.predict, cnn.load(path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="runs, or weights from cnn.py --out")
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--data-dir", type=Path, default=Path("data"))
    options = parser.parse_args()
    models = [classifier(path) for path in options.models]
    test = open_dataset("gtsrb-images", data_dir=options.data_dir).rows_to_score()
    right = defaultdict(list)
    for name, _, pictures, labels in corrupted(sample(test, options.rows)):
        right[name].append([model(pictures) == labels for model in models])
    shares = {name: 100 * np.hstack(parts).mean(axis=1) for name, parts in right.items()}
    lines = {"as they are": shares.pop(CLEAN)}
    for like_jitter, title in (False, "the unseen kinds"), (True, "the kinds like the jitter"):
        kinds = {
            f"`{k}`": v for k, v in shares.items() if CORRUPTIONS[k].like_jitter == like_jitter
        }
        lines |= kinds | {f"**mean of {title}**": np.mean([*kinds.values()], axis=0)}
    print("| |", " | ".join(path.stem for path in options.models), "|")
    print("|---" * (len(models) + 1) + "|")
    for title, values in lines.items():
        print("|", title, "|", " | ".join(f"{value:.1f}" for value in values), "|")


if __name__ == "__main__":
    main()
