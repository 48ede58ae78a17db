"""A real `dask scheduler` and `dask worker` processes on 127.0.0.1, each in its own folder."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

# Without a host, Dask listens on every interface and asks the system for its route outward.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


@dataclass
class Loopback:
    folder: Path
    address: str = ""
    processes: list[subprocess.Popen] = field(default_factory=list)
    """The scheduler, then the workers."""

    def start(self, *arguments, ready, **environment):
        home = self.folder / str(len(self.processes))
        home.mkdir(parents=True)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("ELMSIGN_")}
        # By default, a worker tries for 30 s to fetch from one that has just been killed.
        inherited["DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"] = "3s"
        with (home / "log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *LOOPBACK],
                cwd=home,
                env={**inherited, "DASK_TEMPORARY_DIRECTORY": str(home), **environment},
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        wait_for(lambda: ready in (home / "log").read_text() or process.poll() is not None)
        assert process.poll() is None, (home / "log").read_text()
        return process

    def add_worker(self, threads=1, **environment):
        """Without a nanny, so that a killed worker stays dead."""
        options = [self.address, "--nthreads", str(threads), "--no-nanny", "--memory-limit", "0"]
        return self.start("worker", *options, ready="Registered to", **environment)

    def living_workers(self):
        return [worker for worker in self.processes[1:] if worker.poll() is None]


def kill(process):
    process.kill()
    process.wait()


@contextmanager
def running(folder, workers):
    cluster, card = Loopback(folder), folder / "scheduler.json"
    try:
        cluster.start("scheduler", "--port", "0", "--scheduler-file", card, ready="Scheduler at")
        wait_for(lambda: card.exists() and card.read_text().endswith("}"))
        cluster.address = json.loads(card.read_text())["address"]
        for _ in range(workers):
            cluster.add_worker()
        yield cluster
    finally:
        for process in reversed(cluster.processes):
            kill(process)
