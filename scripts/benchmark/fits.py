"""Runs each fit in a process of its own, and records each result as it comes."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from elmsign.errors import ElmsignError
from elmsign.machine import cores

HERE = Path(__file__).parent
C = 0.01
"""The peers' float32 solves fail at the published C = 1000."""
Result = dict[str, Any]
# Each of these would slow one side down.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE", "ELMSIGN_KERNEL")
THREADS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")


def python(*arguments: object, pinned: Mapping[str, str] | None = None) -> str:
    """The standard output of a new Python process."""
    env = {name: value for name, value in os.environ.items() if name not in UNSET}
    env |= dict.fromkeys(THREADS, str(cores())) | dict(pinned or {})
    command = [sys.executable, *map(str, arguments)]
    # A folder of its own keeps these fits from becoming the user's last run.
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, env=env, cwd=folder, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise ElmsignError(f"{' '.join(command)} failed:\n{done.stderr.strip()}")
    return done.stdout.strip()


def last_json(output: str) -> Result:
    return dict(json.loads(output.splitlines()[-1]))


def assignments(**settings: object) -> list[str]:
    return [f"--set={key}={value}" for key, value in settings.items()]


@dataclass
class Bench:
    data_dir: Path
    out: Path
    hidden: int
    repeats: int
    seeds: list[int]
    _half_fits: dict[str, Result] = field(default_factory=dict)

    def say(self, *lines: str) -> None:
        self._append("benchmark.md", "\n".join(lines))
        print(*lines, sep="\n", flush=True)

    def row(self, *cells: object) -> None:
        self.say(f"| {' | '.join(map(str, cells))} |")

    def table(self, title: str, columns: Iterable[str]) -> None:
        names = list(columns)
        self.say("", f"## {title}", "")
        self.row(*names)
        self.say("|---" * len(names) + "|")

    def record(self, name: str, result: Result, **details: object) -> Result:
        self._append("benchmark.jsonl", json.dumps({"name": name, **details, **result}))
        if "fit_seconds" in result:
            print(f"{name}: {result['fit_seconds']:.1f} s", file=sys.stderr, flush=True)
        return result

    def _append(self, name: str, text: str) -> None:
        with (self.out / name).open("a", encoding="utf-8") as file:
            print(text, file=file)

    def train(
        self, config: str, pinned: Mapping[str, str], keep: Path | None = None, **settings: object
    ) -> Result:
        """`elmsign train` and `elmsign eval`, as a user runs them. The run stays in `keep`."""
        with tempfile.TemporaryDirectory() as folder:
            run, data = keep or Path(folder, "run"), f"--data-dir={self.data_dir}"
            options = [f"--config={config}", f"--out={run}", *assignments(**settings), data]
            python("-m", "elmsign", "train", *options, pinned=pinned)
            metrics = json.loads(python("-m", "elmsign", "eval", run, "--json", data))
            trained = json.loads((run / "train.json").read_text(encoding="utf-8"))
        kept = ("fit_seconds", "peak_memory_mib", "engine", "phase_seconds")
        return {key: trained[key] for key in kept} | {"accuracy": metrics["accuracy"]}

    def script(self, name: str, *options: str, pinned: Mapping[str, str] | None = None) -> Result:
        return last_json(
            python(HERE / name, *options, f"--data-dir={self.data_dir}", pinned=pinned)
        )

    def half(self, who: str, seed: int, pinned: Mapping[str, str] | None = None) -> Result:
        """The half run by a peer, or by elmsign in a precision. Sections share these fits."""
        pinned = pinned or {}
        if (key := f"{who} {seed} {pinned}") not in self._half_fits:
            settings = {"hidden": self.hidden, "C": C, "seed": seed}
            if who in ("int8", "float32"):
                result = self.train("half", pinned, None, precision=who, **settings)
            else:
                options = [f"--{name}={value}" for name, value in settings.items()]
                result = self.script("peers.py", who, *options, pinned=pinned)
            self._half_fits[key] = self.record(who, result, seed=seed, pinned=pinned)
        return self._half_fits[key]

    def inside(self, *options: str, kernel: str = "", **settings: object) -> Result:
        """The half run with a clock on each phase."""
        settings = {"hidden": self.hidden, "C": C, "precision": "int8"} | settings
        pinned = {"ELMSIGN_KERNEL": kernel}
        result = self.script("inside.py", *options, *assignments(**settings), pinned=pinned)
        return self.record("phases", result, settings=settings)
