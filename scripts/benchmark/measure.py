"""Time elmsign against its peers, and write benchmark.md and benchmark.jsonl."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from statistics import mean, median, stdev
from typing import Any

from fits import Bench, C, Result, python

from elmsign.datasets import open_dataset
from elmsign.engines.native import available
from elmsign.errors import ElmsignError
from elmsign.machine import cores, cpu_name

CONTENDERS = {
    "int8": "elmsign, int8",
    "float32": "elmsign, float32",
    "hpelm": "hpelm, single precision",
    "sklearn": "random layer + `RidgeClassifier`",
}
AS_AVX2 = {"ELMSIGN_KERNEL": "avx2", "OPENBLAS_CORETYPE": "Haswell"}
SMALL_FITS: list[dict[str, Any]] = [
    {"hidden": 100, "precision": "float64", "C": "auto"},
    {"hidden": 500, "precision": "float32", "C": "auto"},
    {"hidden": 2500, "precision": "int8", "C": "auto"},
]


def middle(results: Iterable[Result], key: str = "fit_seconds") -> float:
    return float(median(result[key] for result in results))


def percent(results: list[Result]) -> str:
    values = [100 * result["accuracy"] for result in results]
    return f"{mean(values):.2f}" + (f" ± {stdev(values):.2f}" if len(values) > 1 else "")


def race(b: Bench, pinned: Mapping[str, str], contenders: Collection[str]) -> None:
    rounds = [{who: b.half(who, seed, pinned) for who in contenders} for seed in range(b.repeats)]
    blas = python("-c", "from elmsign.machine import *; print(blas_name())", pinned=pinned)
    b.table(
        f"The half run at C = {C}: {rounds[0]['int8']['engine']}, {blas}",
        ["trainer", "fit, s", "range, s", "times as fast as hpelm", "peak MiB", "accuracy, %"],
    )
    hpelm = middle(fits["hpelm"] for fits in rounds)
    for who in contenders:
        fits = [fits[who] for fits in rounds]
        seconds = [fit["fit_seconds"] for fit in fits]
        b.row(
            CONTENDERS[who],
            f"{median(seconds):.2f}",
            f"{min(seconds):.2f}–{max(seconds):.2f}",
            f"{hpelm / median(seconds):.2f}",
            f"{middle(fits, 'peak_memory_mib'):,.0f}",
            percent(fits),
        )


def peers(b: Bench) -> None:
    race(b, {}, CONTENDERS)
    if {"avx512", "vnni"} & set(available()):
        race(b, AS_AVX2, ["int8", "hpelm"])


def accuracy(b: Bench) -> None:
    b.table("Accuracy by seed, %", ["precision", *(f"seed {s}" for s in b.seeds), "mean ± sd"])
    for who in ("int8", "float32"):
        fits = [b.half(who, seed) for seed in b.seeds]
        b.row(who, *(percent([fit]) for fit in fits), percent(fits))


def phases(b: Bench) -> None:
    fits = {
        precision: b.inside("--peaks", precision=precision) for precision in ("int8", "float32")
    }
    # A busy host only ever lowers a rate, so the peak is the best that either process saw.
    peaks = {kind: max(fit["peaks"][kind] for fit in fits.values()) for kind in fits}
    for precision, fit in fits.items():
        columns = ["phase", "s", "GOP/s", "measured peak, GOP/s", "share of the peak"]
        b.table(f"Where the time goes: {fit['engine']}", columns)
        for phase, calls in fit["calls"].items():
            rates = ["", "", ""]
            if phase in fit["operations"]:
                rate = fit["operations"][phase] / sum(calls) / 1e9
                peak = peaks["float32" if phase == "substitution" else precision]
                if phase == "Cholesky factor" and precision == "int8":
                    # On x86, 16-bit products run at half the rate of 8-bit ones.
                    rough = fit["engine"] not in ("int8-blas", "int8-neon")
                    peak = peak / 2 if rough else peaks["float32"]
                rates = [f"{rate:.0f}", f"{peak:.0f}", f"{rate / peak:.0%}"]
            b.row(phase, f"{sum(calls):.2f}", *rates)
        rest = fit["fit_seconds"] - sum(map(sum, fit["calls"].values()))
        b.row("the rest", f"{rest:.2f}", "", "", "")
        b.row("whole fit", f"{fit['fit_seconds']:.2f}", "", "", "")


def paths(b: Bench) -> None:
    b.table("The integer paths", ["engine", "fit, s", "peak MiB"])
    for kernel in reversed(available()):
        fit = b.inside(kernel=kernel)
        b.row(fit["engine"], f"{fit['fit_seconds']:.1f}", f"{fit['peak_memory_mib']:,.0f}")


def growth(b: Bench) -> None:
    b.table("More rows, int8", ["rows", "fit, s", "times the first", "peak MiB"])
    fits = []
    for times in (1, 3, 10):
        fits.append(fit := b.inside(f"--times={times}"))
        seconds, ratio = fit["fit_seconds"], fit["fit_seconds"] / fits[0]["fit_seconds"]
        b.row(
            f"{fit['rows']:,}", f"{seconds:.1f}", f"{ratio:.1f}", f"{fit['peak_memory_mib']:,.0f}"
        )


def auto(b: Bench) -> None:
    rounds = [(b.inside(), b.inside(C="auto")) for _ in range(b.repeats)]
    fixed, chosen = zip(*rounds, strict=True)
    columns = ["C", "fit, s", "extra time", "factorizations", "peak MiB"]
    b.table("The cost of `C: auto`, int8", columns)
    for name, fits in (("", fixed), ("auto: ", chosen)):
        b.row(
            f"{name}{fits[0]['C']:g}",
            f"{middle(fits):.2f}",
            f"{middle(fits) / middle(fixed) - 1:.0%}",
            len(fits[0]["calls"]["Cholesky factor"]),
            f"{middle(fits, 'peak_memory_mib'):,.0f}",
        )


def busy(b: Bench) -> None:
    columns = ["fit", "one thread, s", "default threads, s", "ratio"]
    b.table(f"Beside {cores()} busy processes", columns)
    spin = [sys.executable, "-c", "while True: pass"]
    others = [subprocess.Popen(spin) for _ in range(cores())]
    try:
        for settings in SMALL_FITS:
            rounds = [
                (b.inside(**settings, threads=1), b.inside(**settings)) for _ in range(b.repeats)
            ]
            one, default = map(middle, zip(*rounds, strict=True))
            name = ", ".join(f"`{key}: {value}`" for key, value in settings.items())
            b.row(name, f"{one:.2f}", f"{default:.2f}", f"{default / one:.2f}")
    finally:
        for other in others:
            other.kill()


def start(b: Bench) -> None:
    commands = {
        "elmsign --help": ["-m", "elmsign", "--help"],
        'python -c "import pandas"': ["-c", "import pandas"],
    }
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(3 * b.repeats):
        for name, arguments in commands.items():
            begun = time.perf_counter()
            python(*arguments)
            seconds[name].append(time.perf_counter() - begun)
    b.record("start", seconds)
    b.table("Start-up", ["command", "s"])
    for name, times in seconds.items():
        b.row(f"`{name}`", f"{median(times):.2f}")


SECTIONS: dict[str, Callable[[Bench], None]] = {
    section.__name__: section
    for section in (peers, accuracy, phases, paths, growth, auto, busy, start)
}


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark.sh", description=__doc__)
    option = parser.add_argument
    option("--sections", nargs="*", choices=SECTIONS, default=list(SECTIONS), help="default: all")
    option("--seeds", nargs="+", type=int, default=list(range(5)), help="for accuracy")
    option("--repeats", type=int, choices=range(1, 10), default=3, help="fits for each median")
    option("--hidden", type=int, default=9000, help="nodes; fewer give a quick trial")
    option("--data-dir", type=Path, default=os.environ.get("ELMSIGN_DATA_DIR", "data"))
    option("--out", type=Path, default=time.strftime("runs/benchmark-%Y%m%d-%H%M%S"))
    o = parser.parse_args()

    data_dir = o.data_dir.resolve()
    origin = open_dataset("gtsrb-hog", data_dir=data_dir).origin
    libraries = ("elmsign", "hpelm", "scikit-learn", "numpy", "scipy")
    versions = ", ".join(f"{name} {version(name)}" for name in libraries)
    o.out.mkdir(parents=True, exist_ok=True)
    b = Bench(data_dir, o.out, o.hidden, o.repeats, o.seeds)
    b.say("# Benchmark", "", f"{cpu_name()}, {cores()} threads. {versions}.")
    b.say(f"gtsrb-hog: {origin} data. {o.hidden:,} nodes. Medians are of {o.repeats} fits.")
    for name in o.sections:
        SECTIONS[name](b)
    print(f"The results are in {o.out}.", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except ElmsignError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
