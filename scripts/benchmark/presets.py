"""Time the image presets and a CNN, and write benchmark.md, benchmark.jsonl and presets.png.

Fits that --out holds already are not repeated, so a long benchmark can be run in pieces.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean, median
from timeit import repeat

import numpy as np
from fits import Bench, Result, python
from inside import peak_rates
from measure import middle, percent
from PIL import Image

from elmsign import load
from elmsign.datasets import open_dataset
from elmsign.features.banks import Bank, FittedBank
from elmsign.features.crops import crop_signs
from elmsign.features.extractor import CROP_MARGIN, CROP_SIDE
from elmsign.features.jitter import no_warps
from elmsign.machine import cores, cpu_name, using_threads
from elmsign.scoring.plots import COLOURS, new_figure, styled

GTSRB = ["instant", "fast", "best"]
PEOPLE = 98.84


def recorded(b: Bench, name: str) -> list[Result]:
    file = b.out / "benchmark.jsonl"
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    return [result for result in map(json.loads, lines) if result["name"] == name]


def missing(b: Bench, name: str) -> list[int]:
    return sorted(set(b.seeds) - {result["seed"] for result in recorded(b, name)})


def fits(b: Bench, presets: list[str]) -> None:
    for seed in missing(b, "hpelm")[: b.repeats - len(recorded(b, "hpelm"))]:
        b.half("hpelm", seed)
    for preset in presets:
        for seed in missing(b, preset):
            b.record(preset, b.train(preset, {}, b.out / f"{preset}-{seed}", seed=seed), seed=seed)


def cnn(b: Bench, presets: list[str]) -> None:
    for preset in presets:
        for seed in missing(b, name := f"CNN in the time of {preset}"):
            seconds, out = middle(recorded(b, preset)), b.out / f"cnn-{preset}-{seed}.npz"
            result = b.script("cnn.py", f"--seconds={seconds}", f"--seed={seed}", f"--out={out}")
            b.record(name, result, seed=seed)


def summary(b: Bench, presets: list[str]) -> None:
    hpelm = middle(recorded(b, "hpelm"))
    columns = ["model", "seeds", "accuracy, %", "fit, s", "hpelm half fits", "peak MiB"]
    b.table(f"{cpu_name()}, {cores()} threads; hpelm's half fit takes {hpelm:.1f} s", columns)
    for name in [*presets, *(f"CNN in the time of {preset}" for preset in presets)]:
        if found := recorded(b, name):
            seconds, memory = middle(found), middle(found, "peak_memory_mib")
            cost = f"{seconds:.3g}", f"{seconds / hpelm:.2f}", f"{memory:,.0f}"
            b.row(name, len(found), percent(found), *cost)


def stretched(accuracy: np.ndarray) -> np.ndarray:
    """An axis on which equal steps divide the errors by the same factor."""
    return -np.log(np.maximum(100 - accuracy, 1e-3))


@styled()
def plot(b: Bench, presets: list[str]) -> None:
    figure = new_figure(6.4, 4)
    axes = figure.subplots()
    series = ("elmsign", "{}"), ("a small CNN, in the same time", "CNN in the time of {}")
    for (label, name), colour in zip(series, COLOURS, strict=False):
        found = {p: results for p in presets if (results := recorded(b, name.format(p)))}
        seconds = [middle(results) for results in found.values()]
        scores = [[100 * r["accuracy"] for r in results] for results in found.values()]
        axes.plot(seconds, list(map(mean, scores)), "o-", color=colour, label=label)
        axes.vlines(seconds, list(map(min, scores)), list(map(max, scores)), colour)
        for preset, x, y in zip(found, seconds, scores, strict=True):
            text, away = (f"{preset}\n", (0, 8)) if name == "{}" else ("", (16, -16))
            text, at = f"{text}{mean(y):.2f}", (x, mean(y))
            axes.annotate(text, at, away, textcoords="offset points", ha="center", color=colour)
    axes.axhline(PEOPLE, color="grey", linestyle="--", label=f"people, {PEOPLE}")
    axes.set(xscale="log", xlabel=f"seconds to train, on {cores()} cores of an {cpu_name()}")
    axes.set(ylabel="test accuracy, % (errors on a log scale)")
    axes.set_title("GTSRB (unofficial data): mean and range of seeds")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yscale("function", functions=(stretched, lambda y: 100 - np.exp(-y)))
    axes.set_yticks([70, 90, 97, 99, 99.7, 99.9])
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_ylim(45, 99.9)
    axes.margins(x=0.1)
    axes.legend(loc="lower right")
    figure.savefig(b.out / "presets.png")


def times(work: Callable[[], object], count: int) -> list[float]:
    return repeat(work, number=1, repeat=count)


def some_pictures(b: Bench, count: int) -> np.ndarray:
    rows = open_dataset("gtsrb-images", data_dir=b.data_dir).train
    return rows.read(np.random.default_rng(0).permutation(len(rows))[:count])


def prediction(b: Bench, presets: list[str]) -> None:
    images, file = [picture.pixels for picture in some_pictures(b, 8000)], b.out / "sign.png"
    Image.fromarray(images[0]).save(file)
    columns = ["preset", "images a second", "one image, ms", "`predict`, s", "`import pandas`, s"]
    b.table("Prediction", columns)
    for preset in presets:
        model = load(run := b.out / f"{preset}-{b.seeds[0]}")
        rate = len(images) / median(times(partial(model.predict, images), 3))
        one = median(times(partial(model.predict, [image]), 1)[0] for image in images[:300])
        commands = ("-m", "elmsign", "predict", file, "--run", run), ("-c", "import pandas")
        rounds = [[times(partial(python, *c), 1)[0] for c in commands] for _ in range(7)]
        b.row(preset, f"{rate:,.0f}", f"{1e3 * one:.2f}", *np.median(rounds, 0).round(2))


def operations(bank: Bank) -> list[int]:
    """The multiplications and additions in each layer's products, done the cheaper way."""
    side, channels, counts = bank.side, 3 if bank.colour else 1, []
    for layer in bank.layers:
        size, filters = layer.patch**2 * channels, layer.filters
        products = min(size * filters, layer.components * (size + filters))
        counts.append(2 * (side - layer.patch + 1) ** 2 * products)
        side, channels = layer.grid, filters
    return counts


def phases(b: Bench, _: list[str]) -> None:
    """Where `fast` spends its time: in the fit, and on one picture."""
    extractor = load(run := b.out / f"fast-{b.seeds[0]}").members[0].encoder.extractor
    assert extractor and extractor.aligner
    (bank,), aligner, pictures = extractor.banks, extractor.aligner, some_pictures(b, 256)
    warps = no_warps(len(pictures))
    crops = crop_signs(pictures, warps, CROP_SIDE, CROP_MARGIN)
    (finding,), (edges, shapes) = operations(aligner.fields.bank), operations(bank.bank)

    def row(name: str, shown: float, seconds: float, count: float, peak: float) -> None:
        rate = count / seconds / 1e9
        rates = f"{rate:.0f}", f"{peak:.0f}", f"{rate / peak:.0%}"
        b.row(name, f"{shown:.3g}", *(rates if count else ["", "", ""]))

    def each(work: Callable[..., object], *arguments: object) -> float:
        return min(times(partial(work, *arguments), 15)) / len(pictures)

    columns = ["GOP/s", "measured peak, GOP/s", "share of the peak"]
    b.table("One picture on one core", ["step", "µs", *columns])
    with using_threads(1):
        # An instruction multiplies half as many 16-bit integers as bytes.
        peak = peak_rates()["int8"] / 2
        first = each(FittedBank(bank.bank, bank.weights[:1]).maps, crops)
        steps = {
            "aligner, with its crop": (each(aligner, pictures), finding),
            "crop": (each(crop_signs, pictures, warps, CROP_SIDE, CROP_MARGIN), 0),
            "view and first layer": (first, edges),
            "second layer": (each(bank, crops) - first, shapes),
            "all, fused": (each(extractor.levels, pictures, warps, 63), finding + edges + shapes),
        }
    for name, (seconds, count) in steps.items():
        row(name, 1e6 * seconds, seconds, count, peak)

    trained, peak = json.loads((run / "train.json").read_text("utf-8")), peak_rates()["int8"]
    spent = {
        phase: median(fit["phase_seconds"][phase] for fit in recorded(b, "fast"))
        for phase in trained["phase_seconds"]
    }
    rows = trained["train_rows"] + trained["jittered_rows"]
    b.table("The fit on all cores", ["phase", "s", *columns])
    features = spent.pop("rows") + spent.pop("held-out rows")
    row("reading and features", features, features, rows * (finding + edges + shapes), peak / 2)
    for phase, seconds in spent.items():
        row(phase, seconds, seconds or 1, rows * extractor.width**2 * (phase == "statistics"), peak)


SECTIONS = {s.__name__: s for s in (fits, cnn, summary, plot, prediction, phases)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="default: all")
    option("--presets", nargs="+", default=GTSRB, help="belgium suits only fits and summary")
    option("--seeds", nargs="+", type=int, default=[0, 1, 2])
    option("--data-dir", type=Path, default=os.environ.get("ELMSIGN_DATA_DIR", "data"))
    option("--out", type=Path, default=time.strftime("runs/presets-%Y%m%d-%H%M%S"))
    o = parser.parse_args()
    o.out.mkdir(parents=True, exist_ok=True)
    b = Bench(o.data_dir.resolve(), o.out.resolve(), 9000, 3, o.seeds)
    for name in o.sections:
        SECTIONS[name](b, o.presets)


if __name__ == "__main__":
    main()
