"""Check the recovery of GTSRB's tracks on shuffled training tracks, whose numbers are known.

A third of the tracks is as large as the test set. The recovery's settings were chosen on third 0.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy.stats.contingency import crosstab

from elmsign.datasets import open_dataset
from elmsign.features.tracks import looks, recover_tracks
from elmsign.runs.folder import open_run
from elmsign.scoring.groups import group_interval
from elmsign.scoring.metrics import wilson_interval


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a run on a small subset, which supplies errors")
    parser.add_argument("--data-dir", type=Path, default=Path("data"))
    options = parser.parse_args()
    train = open_dataset("gtsrb-images", data_dir=options.data_dir).train
    model = open_run(options.run).model()
    print("third,rows,seconds,in_own_track,accuracy,width_true,width_recovered,width_rows")
    for third in (1, 2):
        chosen = np.flatnonzero(train.groups % 3 == third)
        rows, start = train.take(np.random.default_rng(0).permutation(chosen)), time.process_time()
        tracks = recover_tracks(looks(rows.read()), rows.labels)
        seconds = time.process_time() - start
        purity = crosstab(tracks, rows.groups).count.max(axis=1).sum() / len(rows)
        right = model.outputs(rows.read, len(rows)).argmax(axis=1) == rows.labels
        intervals = [group_interval(right, groups) for groups in (rows.groups, tracks)]
        widths = np.diff([*intervals, wilson_interval(right.sum(), len(rows))])[:, 0]
        figures = (f"{value:.4f}" for value in (seconds, purity, right.mean(), *widths))
        print(third, len(rows), *figures, sep=",")


if __name__ == "__main__":
    main()
