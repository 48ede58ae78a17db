"""The two face studies of docs/results/faces.md that choose on training rows before they test.

    python scripts/ielm_study.py common-c       which one C suits all five methods
    python scripts/ielm_study.py fair-chance    IELM with its scale, parameters and other readings

Both are sweeps, so they go on where they were stopped.
"""

import argparse
import logging
from pathlib import Path
from typing import Any

import pandas as pd

import elmsign
from elmsign.arrays import Array
from elmsign.elm.methods import Parameters
from elmsign.elm.statistics import Statistics

SIZES = {"yale": 5, "orl": 5, "yaleb": 30}
PROTOCOL = {"hidden": "input", "activation": "sigmoid", "precision": "float64"}
FOLDS = ["1/3", "2/3", "3/3"]
INPUTS = [("none", 1), ("none", 0.1), ("center", 1), ("center", 0.1), ("standard", 0.1)]
"""`scale` and `weight_scale`. Multiplying W has the same effect on H as multiplying the pixels."""


def on_hidden(s: Statistics, p: Parameters) -> Array:
    """S is taken from H, the space that β acts on."""
    return (s.H.within - (1 - p.eta) * s.H.between) / p.C


def averaged(s: Statistics, p: Parameters) -> Array:
    """The lost `within` is a sum of class covariances. All classes here have the same size."""
    return (s.X.within / s.X.counts.mean() - (1 - p.eta) * s.X.between) / p.C


def swapped(s: Statistics, p: Parameters) -> Array:
    """The paper's names S_B and S_W mean what they commonly do, so the two terms change places."""
    return (s.X.between - (1 - p.eta) * s.X.within) / p.C


KEYS = ("C", "eta", "ridge")
READINGS = {
    "ielm-hidden": elmsign.Method(on_hidden, KEYS),
    "ielm-averaged": elmsign.Method(averaged, KEYS, needs_inputs=True),
    "ielm-swapped": elmsign.Method(swapped, KEYS, needs_inputs=True),
}


def results(config: dict[str, Any], out: Path) -> pd.DataFrame:
    return pd.read_csv(elmsign.sweep(PROTOCOL | config, out=out) / "results.csv")


def common_c(out: Path) -> None:
    """Held-out accuracy within the first repeat's training rows."""
    axes = {"method": ["elm", "mcvelm", "gelm", "raf", "ielm"], "C": [0.01, 0.1, 1, 10, 100]}
    grid = [{"dataset": name, "per_class": n, "fold": FOLDS, **axes} for name, n in SIZES.items()]
    table = 100 * results({"grid": grid}, out).pivot_table("accuracy", "method", "C")
    table.loc["mean"] = table.mean()
    print(table.round(2).to_string())


def best_inputs(out: Path, repeats: int) -> pd.DataFrame:
    """For each set and repeat, the inputs on which IELM did best in that repeat's own folds."""
    penalties = {"C": [0.1, 10], "ridge": ["none", 1]}
    grid = [
        {"dataset": name, "per_class": n, "scale": scale, "weight_scale": w, "fold": FOLDS}
        | penalties
        for name, n in SIZES.items()
        for scale, w in INPUTS
    ]
    held_out = results({"method": "ielm", "repeats": repeats, "grid": grid}, out)
    keys = ["dataset", "seed", "per_class", "scale", "weight_scale", *penalties]
    means = held_out.groupby(keys, sort=False, as_index=False)["accuracy"].mean()
    return means.loc[means.groupby(keys[:2], sort=False)["accuracy"].idxmax(), keys[:5]]


def fair_chance(out: Path, repeats: int) -> None:
    from elmsign.sweeps.account import difference_text, mean_text
    from elmsign.sweeps.statistics import estimate
    from elmsign.sweeps.summary import metrics_of

    elmsign.METHODS.update(READINGS)
    inputs = best_inputs(out / "inputs", repeats)
    print(inputs.value_counts(["dataset", "scale", "weight_scale"]).sort_index().to_string())
    methods = ["elm", "raf", "ielm", "ielm-projected", *READINGS]
    grid = [choice | {"method": methods} for choice in inputs.to_dict("records")]
    tested = results(dict.fromkeys(KEYS, "auto") | {"grid": grid}, out / "test")
    metric = metrics_of("classification")[0]
    # The repeats differ in their inputs, so the sweep's own summary does not pool them.
    for name, rows in tested.groupby("dataset", sort=False):
        accuracy = rows.pivot(index="seed", columns="method", values="accuracy")
        print(f"\n{name} ({rows['origin'].iloc[0]} data): accuracy, and the difference from elm")
        for method in methods:
            gain = estimate(list(accuracy[method] - accuracy["elm"]))
            mean = estimate(list(accuracy[method]))
            print(f"{method:16}{mean_text(mean, metric):16}{difference_text(gain, metric)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Face studies that choose on training rows.")
    parser.add_argument("study", choices=["common-c", "fair-chance"])
    parser.add_argument("--repeats", type=int, default=10, help="of fair-chance")
    parser.add_argument("--out", type=Path, default=Path("runs/ielm-study"))
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("elmsign").setLevel(logging.INFO)
    if arguments.study == "common-c":
        common_c(arguments.out / "common-c")
    else:
        fair_chance(arguments.out / "fair-chance", arguments.repeats)
