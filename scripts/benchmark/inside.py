"""Fit the half run with a clock on each phase, and print the times and the peak rates as JSON."""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.config.loading import load_config, parse_assignments
from elmsign.engines import cholesky, rough
from elmsign.engines.blas import BlasSums
from elmsign.engines.integer import IntegerSums
from elmsign.engines.integer_layer import RoundedLayer
from elmsign.engines.integer_products import STRIP, chosen, packed
from elmsign.fit import fit
from elmsign.fit.feed import Feed
from elmsign.fit.observer import Observer
from elmsign.fit.plan import plan_fit
from elmsign.machine import in_parallel, peak_memory_mib, threads
from elmsign.runs.data import Shelf, open_data

PHASES: dict[str, list[tuple[object, str]]] = {
    "reading the rows": [(Feed, "read")],
    "XW and activation": [(RoundedLayer, "levels"), (BlasSums, "hidden")],
    "Gram matrix": [(IntegerSums, "_add_levels"), (BlasSums, "_add_square")],
    "copy for the solve": [(IntegerSums, "scatter"), (BlasSums, "scatter")],
    "Cholesky factor": [(rough.RoughCholesky, "factor"), (cholesky, "factor"), (rough, "factor")],
    "substitution": [
        (rough.RoughCholesky, "substitute"),
        (cholesky, "substitute"),
        (rough, "substitute"),
    ],
    "residual for refinement": [(IntegerSums, "_times_scatter")],
}


def clocked(function: Callable[..., Any], calls: list[float]) -> Callable[..., Any]:
    def timed(*args: Any, **keywords: Any) -> Any:
        start = time.perf_counter()
        result = function(*args, **keywords)
        calls.append(time.perf_counter() - start)
        return result

    return timed


def best_rate(work: Callable[[], object], operations: float) -> float:
    """The best of several tries, in 10⁹ operations a second."""
    calls: list[float] = []
    for _ in range(6):
        clocked(work, calls)()
    return operations / min(calls) / 1e9


def peak_rates() -> dict[str, float]:
    """On all threads: `sgemm`, and the integer product on operands in the cache."""
    rng, products, repeats = np.random.default_rng(0), chosen(), 20
    A = rng.random((1536, 1536), np.float32)
    levels = rng.integers(0, 64, (2048, 4 * STRIP), np.uint8)
    operands = (
        packed(products, levels, right=False),
        packed(products, levels[:, :STRIP], right=True),
    )

    def multiply(_: slice) -> None:
        out = np.zeros((4 * STRIP, STRIP), np.int32)
        for _repeat in range(repeats):
            products.multiply(*operands, out)

    tasks = 4 * threads()
    operations = tasks * repeats * 2 * levels.size * STRIP
    return {
        "int8": best_rate(lambda: in_parallel(multiply, tasks, 1), operations),
        "float32": best_rate(
            lambda: in_parallel(lambda _: A @ A, tasks, 1), tasks * 2 * A.size * len(A)
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True)
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--times", type=int, default=1, help="read each row this many times")
    parser.add_argument("--peaks", action="store_true")
    options = parser.parse_args()
    config = load_config("half", parse_assignments(options.set))
    data = open_data(config, Shelf(options.data_dir))
    data = replace(data, train=data.train.take(np.tile(np.arange(len(data.train)), options.times)))
    calls: dict[str, list[float]] = defaultdict(list)
    for phase, places in PHASES.items():
        for owner, name in places:
            setattr(owner, name, clocked(getattr(owner, name), calls[phase]))

    plan, clock = plan_fit(data.train, config), Observer()
    fitted = fit(data.train, config, observer=clock)
    N, D, L = plan.rows, plan.inputs, plan.width
    result = {
        "engine": fitted.engine,
        "rows": N,
        "C": fitted.parameters[0]["C"],
        "fit_seconds": clock.seconds()[0],
        "peak_memory_mib": peak_memory_mib(),
        "calls": calls,
        "operations": {
            "XW and activation": 2 * N * D * L,
            "Gram matrix": N * L**2,
            "Cholesky factor": L**3 / 3,
            "substitution": len(calls["substitution"]) * 2 * L**2 * (data.train.schema.outputs + 1),
        },
    }
    print(json.dumps(result | ({"peaks": peak_rates()} if options.peaks else {})))


if __name__ == "__main__":
    main()
