"""Kill download, train, eval and sweep at seeded random moments, on generated data.

After each kill, earlier results must be as they were, each file must be whole, and nothing
unfinished may look finished. The next call must then leave what an undisturbed one leaves.
"""

import argparse
import csv
import hashlib
import json
import random
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from elmsign.cli import main as elmsign
from elmsign.runs.folder import LAST_RUN

LAUNCHER = """
import signal, sys
from importlib import import_module
from elmsign.runs import checkpoints
from elmsign.runs.folder import LAST_RUN
from elmsign.cli import main

# The moments should fall into the work, not into the imports.
for module in sys.argv[1].split():
    import_module(module)
checkpoints.INTERVAL_SECONDS, checkpoints.TIME_SHARE = 0.02, 0.5
# A shell makes its background jobs ignore SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
set_up = main.callback
main.callback = lambda: (set_up(), print("<begun>", flush=True))
main.result_callback()(lambda _: print("<ended>", flush=True))
main(sys.argv[2:])
"""
IMPORTS = {
    "download": "elmsign.datasets requests scipy.io",
    "train": "elmsign.runs.train elmsign.datasets.own joblib",
    "eval": "elmsign.scoring.evaluate elmsign.cli.summary joblib",
    "sweep": "elmsign.sweeps matplotlib.figure scipy.stats joblib",
}
FILES = {
    "table.yaml": "{dataset: table.npz, hidden: 500, C: auto}",
    "images.yaml": "{dataset: gtsrb-images, features: hog1, hidden: 300, augment: 3000, C: 1}",
    "grid.yaml": "{dataset: synthetic, repeats: 4, grid: {hidden: [200, 500, 700], C: [1, 100]}}",
}
MARKS = ("manifest.json", "train.json", "metrics.json", "summary.md")
"""Each says that the command which writes it has finished its folder."""
TIMINGS = ("seconds", "peak_memory_mib", "resumed_rows", "pass_fits", "digest")
"""Keys that tell how a result came about, and the checksum that covers them."""
Snapshot = dict[Path, set[str]]


class RecoveryError(Exception):
    pass


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise RecoveryError(otherwise)


def call(folder: Path, command: str, code: int = 0) -> None:
    with chdir(folder):
        result = CliRunner().invoke(elmsign, shlex.split(command))
    fine = result.exit_code == code and "ELMSIGN_DEBUG" not in result.output
    require(fine, f"elmsign {command} gave exit code {result.exit_code}:\n{result.output}")


def untimed(record: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in record.items() if not any(t in key for t in TIMINGS)}


def digest(path: Path) -> set[str]:
    """Equal for equal results, however fast they came. A growing table gives one entry a row."""
    content = path.read_bytes()
    if path.suffix == ".json":
        content = repr(json.loads(content, object_hook=untimed)).encode()
    elif path.name in ("results.csv", "summary.csv"):
        rows = [repr(untimed(row)) for row in csv.DictReader(content.decode().splitlines())]
        return set(rows) if path.name == "results.csv" else {repr(rows)}
    elif path.suffix in (".png", ".pdf"):  # they show times, so only their end marks compare
        content = content[-6:]
    elif path.name == "summary.md":
        content = bytes(content.count(b"\n"))
    elif path.name == LAST_RUN.name:  # a train that has begun puts an empty line first
        content = content.removeprefix(b"\n")
    return {hashlib.sha256(content).hexdigest()}


def snapshot(folder: Path) -> Snapshot:
    files = [path for path in folder.rglob("*") if path.is_file() and "lock" not in path.name]
    return {path.relative_to(folder): digest(path) for path in files}


@dataclass
class Case:
    start: Path
    """The working directory as each attempt finds it."""
    command: str
    recoveries: tuple[str, ...] = ("",)
    """Options that the next call may add."""
    replaces: str | None = None
    """The folder whose results the command is told to replace."""
    seconds: float = 0.0

    def attempt(self, delay: float | None, interrupt: bool = False) -> bool:
        """Run the command, and stop it `delay` seconds into its work. False if it ended first."""
        arguments = shlex.split(self.command)
        with subprocess.Popen(
            [sys.executable, "-c", LAUNCHER, IMPORTS[arguments[0]], *arguments],
            cwd=self.work,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        ) as process:
            assert process.stdout
            output, begun = process.stdout.readline(), time.monotonic()
            stop = partial(process.send_signal, signal.SIGINT) if interrupt else process.kill
            timers = [threading.Timer(120, process.kill), threading.Timer(delay or 120, stop)]
            for timer in timers:
                timer.start()
            for line in process.stdout:
                output += line
                if line == "<ended>\n":
                    self.seconds = time.monotonic() - begun
            for timer in timers:
                timer.cancel()
        if "<ended>" in output:
            return False
        codes = [130] if interrupt else [-9, 1] if sys.platform == "win32" else [-9]
        fine = delay and process.returncode in codes and not (interrupt and "Traceback" in output)
        require(fine, f"exit code {process.returncode}:\n{output}")
        return True

    @property
    def work(self) -> Path:
        return self.start.with_name("work")

    def reset(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)
        shutil.copytree(self.start, self.work)

    @cached_property
    def states(self) -> tuple[Snapshot, Snapshot]:
        """The files before and after an undisturbed call."""
        self.reset()
        before = snapshot(self.work)
        self.attempt(None)
        return before, snapshot(self.work)

    def check_remains(self) -> str:
        before, after = self.states
        now = snapshot(self.work)
        for path, earlier in before.items():
            spared = not (self.replaces and path.is_relative_to(self.replaces))
            if spared and after.get(path) == earlier:
                require(now.get(path) == earlier, f"{path} was harmed")
        for path in now.keys() & after.keys():
            whole = now[path] == before.get(path) or now[path] <= after[path]
            require(whole, f"{path} is not whole")
        marks = [p for p in after if p.name in MARKS and before.get(p) != after[p]]
        for mark in [mark for mark in marks if mark in now]:
            state = after if now[mark] == after[mark] else before
            for path in [path for path in state if path.parent == mark.parent]:
                require(now.get(path) == state[path], f"{mark} stands without its {path.name}")
        for mark in [mark for mark in marks if mark not in now and mark.name == "train.json"]:
            call(self.work, f"eval {mark.parent.as_posix()}", code=3)
        if now == before:
            return "nothing written"
        return "finished" if all(now.get(p) == after[p] for p in after) else "partly written"

    def kill_and_recover(self, chance: random.Random) -> list[str]:
        share, options = chance.random(), chance.choice(self.recoveries)
        interrupt = chance.random() < 0.25 and sys.platform != "win32"
        after = self.states[1]
        self.reset()
        # A call that outruns its moment does not count. It sets the pace for the next attempt.
        while not self.attempt(share * self.seconds, interrupt):
            share *= 0.95
            self.reset()
        notes = ["SIGINT" if interrupt else "SIGKILL", self.check_remains()]
        record = self.work / "runs/new/train.json"
        if record.exists() and "train" in self.command and not self.replaces:
            options = "--resume"  # without it, a finished run is rightly refused
        call(self.work, f"{self.command} {options}")
        now = snapshot(self.work)
        differing = sorted(str(p) for p in now.keys() | after.keys() if now.get(p) != after.get(p))
        require(not differing, f"after the next call, these differ: {', '.join(differing)}")
        if record.exists() and json.loads(record.read_bytes())["resumed_rows"]:
            notes.append("resumed from a checkpoint")
        return notes


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()


@contextmanager
def cases_in(root: Path) -> Iterator[dict[str, Case]]:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    from tiny_mirror import build

    mirror, start = build(root / "mirror", classes=12), root / "start"
    handler = partial(QuietHandler, directory=str(mirror))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        sums = shlex.quote(str(mirror / "SHA256SUMS"))
        download = f"download --mirror http://127.0.0.1:{server.server_port} --checksums {sums}"
        start.mkdir()
        for name, text in FILES.items():
            (start / name).write_text(text)
        X = np.random.default_rng(0).standard_normal((40_000, 8), np.float32)
        np.savez(start / "table.npz", X=X, y=np.abs(X[:, :4]).argmax(axis=1))
        call(start, f"{download} gtsrb-images")
        for run in ("runs/unscored", "runs/earlier"):
            call(start, f"train --config table.yaml --set seed=1 --set C=1 --out {run}")
        call(start, "eval runs/earlier")
        shutil.copytree(start, taken := root / "taken")
        shutil.copytree(start / "runs/earlier", taken / "runs/new")
        table, either = "train --config table.yaml --out runs/new", ("", "--resume")
        yield {
            "download": Case(start, f"{download} gtsrb-hog orl"),
            "train": Case(start, table, either),
            "eval": Case(start, "eval runs/unscored"),
            "sweep": Case(start, "sweep --config grid.yaml --out runs/grid"),
            "train --resume": Case(start, "train --config images.yaml --out runs/new --resume"),
            "train --overwrite": Case(taken, f"{table} --overwrite", either, "runs/new"),
        }
        server.shutdown()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="default: 100")
    parser.add_argument("--first", type=int, default=0, help="the first kill's seed; default: 0")
    options = parser.parse_args()
    counts, failures = Counter[str](), 0
    with tempfile.TemporaryDirectory() as root, cases_in(Path(root)) as cases:
        for seed in range(options.first, options.first + options.kills):
            name = list(cases)[seed % len(cases)]
            try:
                notes = cases[name].kill_and_recover(random.Random(seed))
            except RecoveryError as error:
                failures += 1
                print(f"{seed} {name}: FAILED: {error}", flush=True)
            else:
                counts.update([name, *notes])
                print(f"{seed} {name}: {', '.join(notes)}", flush=True)
    print(f"{options.kills - failures} of {options.kills} recovered.", json.dumps(counts))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
