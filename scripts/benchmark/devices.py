"""Time one config on each device and precision, and compare its predictions with float64's.

python scripts/benchmark/devices.py --device cuda half [KEY=VALUE]...
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

import pandas as pd

import elmsign
from elmsign.config.loading import parse_assignments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="torch-cpu")
    parser.add_argument("--repeats", type=int, default=1, help="fits after the first")
    parser.add_argument("config")
    parser.add_argument("settings", nargs="*")
    arguments = parser.parse_args()

    reference = None
    on_cpu = [("cpu", precision) for precision in ("float64", "float32", "int8")]
    for device, precision in [*on_cpu, (arguments.device, "float32")]:
        settings = parse_assignments(arguments.settings)
        settings.update(device=device, precision=precision)
        with tempfile.TemporaryDirectory() as out:
            records = []
            for _ in range(1 + arguments.repeats):
                elmsign.train(arguments.config, out=out, overwrite=True, **settings)
                records.append(json.loads(Path(out, "train.json").read_bytes()))
            accuracy = elmsign.evaluate(out).metrics["accuracy"]
            predicted = pd.read_csv(Path(out, "predictions.csv"))["predicted"]
        reference = predicted if reference is None else reference
        seconds = [record["fit_seconds"] for record in records]
        line = {key: records[-1][key] for key in ("engine", "cpu", "threads", "phase_seconds")}
        line |= {
            "first_seconds": seconds[0],
            "later_seconds": statistics.median(seconds[1:]) if seconds[1:] else None,
            "accuracy": accuracy,
            "agreement_with_float64": (predicted == reference).mean(),
        }
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
