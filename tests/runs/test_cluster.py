import csv
import operator
import os
import socket
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest
from loopback_cluster import kill, running, wait_for

from elmsign import machine
from elmsign.elm.statistics import Statistics
from elmsign.errors import DataError, UsageError
from elmsign.fit import feed
from elmsign.runs import cluster
from elmsign.runs.cluster import Cluster, connect

FITS = {
    "float32": "dataset: synthetic\nhidden: 200\nC: auto",
    "int8": "dataset: synthetic\nhidden: 200\nC: auto\nprecision: int8",
    "weighted": "dataset: synthetic\nhidden: 200\nC: 10\nmethod: weighted\nactivation: relu",
    "images": "dataset: gtsrb-images\nfeatures: hog1\nhidden: 300\naugment: 2200\nC: auto",
}
TRAIN = ("train", "--set", "dataset=synthetic", "--set", "hidden=20", "--out", "run", "--scheduler")


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with running(tmp_path_factory.mktemp("cluster"), workers=0) as started:
        yield started


@pytest.fixture
def two_workers(processes):
    while len(processes.living_workers()) < 2:
        processes.add_worker()
    return processes


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(feed, "CHUNK_ROWS", 256)
    monkeypatch.setattr(cluster, "PART_BYTES", 1)


def kill_midway(monkeypatch, at):
    """Kill the worker that holds task number `at`. It is frozen first, so it cannot finish it."""
    submit, tasks = Cluster._submit, []

    def submit_and_kill(self, *call, **options):
        tasks.extend(options.get("workers", []))
        if len(tasks) != at or not options:
            return submit(self, *call, **options)
        victim = psutil.Process(self.client.run(os.getpid, workers=tasks[-1:])[tasks[-1]])
        victim.suspend()
        future = submit(self, *call, **options)
        wait_for(lambda: future.key in self.client.processing()[tasks[-1]])
        victim.kill()
        return future

    monkeypatch.setattr(Cluster, "_submit", submit_and_kill)
    return tasks


def column(path, name):
    with Path(path).open(encoding="utf-8") as stream:
        return [row[name] for row in csv.DictReader(stream)]


def assert_same_fit(cli, monkeypatch, name, address):
    Path("fit.yaml").write_text(FITS[name])
    alone = cli("train", "--config", "fit.yaml", "--out", "local")
    monkeypatch.setattr(Statistics, "add", lambda *_: pytest.fail("rows were summed here"))
    called = cli("train", "--config", "fit.yaml", "--out", "spread", "--scheduler", address)
    assert len(called.err.splitlines()) == len(alone.err.splitlines()) + 1, called.err
    cli("eval", "local"), cli("eval", "spread")
    files = ["local/predictions.csv", "spread/predictions.csv"]
    local, spread = (np.array(column(file, "predicted")) for file in files)
    assert len(set(local)) >= 10
    assert np.mean(local == spread) >= 0.999
    local, spread = (np.array(column(file, "score"), float) for file in files)
    np.testing.assert_allclose(spread, local, rtol=0, atol=0 if name == "int8" else 5e-3)


@pytest.mark.parametrize("name", FITS)
def test_a_fit_equals_the_local_one(cli, tiny_data, two_workers, monkeypatch, name):
    assert_same_fit(cli, monkeypatch, name, two_workers.address)


@pytest.mark.parametrize("name", ["float32", "int8", "images"])
def test_a_fit_outlives_a_worker(cli, tiny_data, two_workers, small_parts, monkeypatch, name):
    tasks = kill_midway(monkeypatch, at=5)
    assert_same_fit(cli, monkeypatch, name, two_workers.address)
    assert len(tasks) > 8
    assert len(two_workers.living_workers()) == 1


@pytest.mark.parametrize("killed", [False, True])
def test_a_sweep_equals_the_local_one(cli, tiny_data, two_workers, monkeypatch, killed):
    Path("grid.yaml").write_text(
        "{per_class: 3, repeats: 3, grid: {dataset: [orl, yale], hidden: [5, 40], C: [1, auto]}}"
    )
    cli("sweep", "--config", "grid.yaml", "--out", "local")
    tasks = kill_midway(monkeypatch, at=6 if killed else None)
    cli("sweep", "--config", "grid.yaml", "--out", "spread", "--scheduler", two_workers.address)
    assert len(tasks) > 8
    assert len(set(tasks)) == 2
    assert len(two_workers.living_workers()) == 2 - killed
    assert len(set(column("local/results.csv", "accuracy"))) > 3
    for name in ("dataset", "hidden", "C", "seed", "accuracy", "balanced_accuracy", "error"):
        assert column("spread/results.csv", name) == column("local/results.csv", name)


def test_each_worker_returns_one_matrix_for_each_stretch_of_rows(cli, two_workers, monkeypatch):
    monkeypatch.setattr(feed, "CHUNK_ROWS", 64)
    tasks = kill_midway(monkeypatch, at=None)
    cli(*TRAIN, two_workers.address, "--set", "C=1")
    assert len(tasks) == 4 and len(set(tasks[:2])) == len(set(tasks[2:])) == 2


def test_map_takes_tasks_as_they_are_due_and_can_keep_their_order(two_workers):
    tasks = iter(range(20))
    with connect(two_workers.address.removeprefix("tcp://")) as connected:
        results = connected.map(operator.neg, tasks)
        first = next(results)
        assert operator.length_hint(tasks) == 16
        assert sorted([first, *results]) == list(range(-19, 1))

        def pause(seconds):
            threading.Event().wait(seconds)
            return seconds

        assert list(connected.map(pause, [0.3, 0, 0.1], in_order=True)) == [0.3, 0, 0.1]


def test_a_task_keeps_its_error(two_workers):
    def fail(text):
        raise UsageError(text)

    with connect(two_workers.address) as connected, pytest.raises(UsageError, match=r"^why$"):
        list(connected.map(fail, ["why"]))


def test_a_shared_value_outlives_the_worker_that_holds_it(two_workers):
    with connect(two_workers.address) as connected:
        token = connected.share({"rows": np.arange(5)})
        (holder,) = wait_for(lambda: connected.client.who_has([token])[token.key])
        psutil.Process(connected.client.run(os.getpid)[holder]).kill()
        sums = connected.map(lambda t: t[0]["rows"].sum() + t[1], [(token, n) for n in range(4)])
        assert sorted(sums) == [10, 11, 12, 13]


def test_a_cluster_from_its_start_to_its_end(cli, tmp_path, monkeypatch, capfd):
    """One test, since each process takes seconds to start."""
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    with running(tmp_path / "cluster", workers=0) as started:
        address = started.address
        assert f"no workers. Start some, and try again: dask worker {address}" in (
            cli(*TRAIN, address, code=3).err
        )

        Path("other/elmsign").mkdir(parents=True)
        Path("other/elmsign/__init__.py").write_text("raise ModuleNotFoundError('not here')")
        worker = started.add_worker(PYTHONPATH=str(tmp_path / "other"))
        assert "has no usable elmsign (not here). Install" in cli(*TRAIN, address, code=3).err
        Path("other/elmsign/__init__.py").write_text("")
        Path("other/elmsign/version.py").write_text("VERSION = '0.0.7'")
        assert "has elmsign 0.0.7. Install elmsign" in cli(*TRAIN, address, code=3).err
        assert not Path("run").exists()
        kill(worker)

        def threads_and_span(_):
            from time import monotonic, sleep

            begun = monotonic()
            sleep(0.1)
            return begun, monotonic(), {machine.threads()}

        worker = started.add_worker(threads=2, OPENBLAS_NUM_THREADS="1")
        with connect(address) as connected:
            first, second = sorted(connected.map(threads_and_span, range(2)))
            assert first[1] <= second[0]
            assert first[2] == second[2] == {min(2, machine.cores())}

            results = connected.map(operator.neg, range(100))
            next(results)
            kill(worker)
            with monkeypatch.context() as patch, pytest.raises(DataError, match="no workers left"):
                patch.setattr(cluster, "LOST_SECONDS", 2)
                list(results)

            started.add_worker()
            assert next(connected.map(threads_and_span, [0]))[2] == {1}
            results = connected.map(operator.neg, range(100))
            next(results)
            kill(started.processes[0])
            with pytest.raises(DataError, match=f"the scheduler at {address} was lost"):
                list(results)
    assert set(capfd.readouterr().err.splitlines()) <= {f"Workers at {address}: 1."}


@pytest.mark.parametrize("address", ["", "head", "8786", "http://head:8787", "head:0", "a:70000"])
def test_a_malformed_address_is_refused(cli, address):
    assert "is not an address. Give the one that" in cli(*TRAIN, address, code=2).err


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert '".[dask]"' in cli(*TRAIN, "127.0.0.1:1", code=2).err


def test_what_is_no_scheduler_is_refused(cli, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
        closed.bind(("127.0.0.1", 0))
        for port in (closed.getsockname()[1], silent.getsockname()[1]):
            (line,) = cli(*TRAIN, f"127.0.0.1:{port}", code=3).err.splitlines()
            assert f"No Dask scheduler answers at 127.0.0.1:{port}" in line
