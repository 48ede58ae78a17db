"""Users' own methods, and the processes that run them."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from loopback_cluster import kill, running, wait_for
from tables import read_csv

import elmsign
from elmsign import machine
from elmsign.config.grid import load_grid
from elmsign.elm import hidden, methods
from elmsign.sweeps import schedule as sweep_schedule
from elmsign.sweeps.plan import plan_study

ROOT = Path(__file__).parents[2]
BASE = {"dataset": "synthetic", "subset": 0.1, "hidden": 20, "C": 10, "precision": "float64"}


@pytest.fixture(autouse=True)
def own_tables(monkeypatch):
    """Entries that a test registers end with it. The plots have tests of their own."""
    monkeypatch.setattr("elmsign.sweeps.write_plots", lambda _, ps: [[] for _ in ps])
    saved = [(table, dict(table)) for table in (methods.METHODS, hidden.ACTIVATIONS, hidden.DRAWS)]
    yield
    for table, entries in saved:
        table.clear()
        table.update(entries)


def results(folder, column):
    return [row[column] for row in read_csv(folder / "results.csv")]


def test_the_manuals_example_runs(capsys):
    manual = (ROOT / "docs/guides/comparing.md").read_text(encoding="utf-8")
    example = "\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL))
    Path("example.py").write_text(example, encoding="utf-8")
    scores = results(runpy.run_path("example.py")["folder"], "accuracy")
    assert "| diagonal |" in capsys.readouterr().out
    assert len(scores) == 9 and scores[6:] != scores[:3] and min(map(float, scores)) > 0.3


def test_a_penalty_that_raises_spares_the_others_of_its_pass():
    elmsign.METHODS["broken"] = elmsign.Method(lambda s, p: s.H.withn)
    with pytest.raises(elmsign.ElmsignError, match="1 of 3 cells failed") as caught:
        elmsign.sweep(BASE, grid={"method": ["elm", "broken", "gelm"]})
    errors = results(caught.value.folder, "error")
    assert [error.partition(":")[0] for error in errors] == ["", "AttributeError", ""]


def test_an_edited_penalty_is_another_sweep():
    def register(body, factor):
        text = f"K = {factor}\ndef helper(s): return {body}\ndef f(s, p): return K * helper(s)"
        Path("mine.py").write_text(text)
        elmsign.METHODS["mine"] = elmsign.Method(runpy.run_path("mine.py")["f"])
        return elmsign.sweep(BASE, method="mine", repeats=1)

    first = register("s.I", 1)
    assert register("s.I", 1) == first
    assert len({first, register("s.I", 2), register("s.H.within", 1)}) == 3
    with pytest.raises(elmsign.UsageError, match="the code of method mine has changed"):
        elmsign.sweep(BASE, method="mine", repeats=1, out=first)


def test_workers_run_lambdas_on_one_thread_and_a_crash_costs_one_cell(monkeypatch):
    parent = os.getpid()

    def checked(s, p):
        from threadpoolctl import threadpool_info

        assert {pool["num_threads"] for pool in threadpool_info()} == {1}
        return s.I / p.C

    elmsign.METHODS["mine"] = elmsign.Method(checked)
    elmsign.METHODS["crash"] = elmsign.Method(lambda s, p: parent == os.getpid() or os._exit(9))
    elmsign.ACTIVATIONS["softsign"] = lambda Z: Z / (1 + abs(Z))
    hidden.DRAWS["small"] = lambda d: tuple(0.1 * part for part in hidden.DRAWS["uniform"](d))
    settings = BASE | {"activation": "softsign", "draw": "small", "threads": 2}
    here = elmsign.sweep(settings, grid={"hidden": [10, 20]})
    monkeypatch.setattr(sweep_schedule, "WORTH_WORKERS", 0)
    grid = [{"method": "mine", "hidden": [10, 20]}, {"method": "crash", "hidden": 5}]
    with pytest.raises(elmsign.ElmsignError, match=r"1 of 3 cells failed.*died twice"):
        elmsign.sweep(settings, grid=grid, out="there")
    assert results(Path("there"), "accuracy") == [*results(here, "accuracy"), ""]


def test_workers_stay_within_the_threads_and_the_memory(monkeypatch):
    monkeypatch.setattr(sweep_schedule, "WORTH_WORKERS", 0)

    def count(**settings):
        study = plan_study(load_grid(BASE, {"repeats": 5, **settings}), Path(), local=True)
        return sweep_schedule.worker_count(study.jobs)

    assert count(threads=3, memory="8GiB") == 3
    assert count(threads=8, memory="8GiB") == 5
    assert count(threads=8, memory="400MiB") == 2
    assert count(memory="8GiB") == min(5, machine.threads())


def test_one_large_fit_gives_its_whole_data_set_all_threads(monkeypatch):
    settings = BASE | {"grid": {"hidden": [5, 50]}, "threads": 2}
    assert results(elmsign.sweep(settings, out="small"), "fit_threads") == ["1", "1"]
    monkeypatch.setattr(sweep_schedule, "SMALL_WORK", 1e5)
    assert results(elmsign.sweep(settings, out="large"), "fit_threads") == ["2", "2"]


SCRIPT = """
import os, pathlib, time
import elmsign
from elmsign.sweeps import schedule as sweep_schedule

def penalty(s, p):
    if len(s.I) > 10:
        pathlib.Path(f"{os.getpid()}.busy").touch()
        while not pathlib.Path("go").exists():
            time.sleep(0.05)
    return s.I

sweep_schedule.WORTH_WORKERS = 0
elmsign.METHODS["mine"] = elmsign.Method(penalty)
grid = {"hidden": [5, 10, 15, 20]}
elmsign.sweep(dataset="synthetic", method="mine", C=1, grid=grid, threads=THREADS, out="out")
"""


def test_workers_end_with_a_killed_parent_and_its_results_are_kept():
    Path("study.py").write_text(SCRIPT.replace("THREADS", "2"))
    parent = subprocess.Popen([sys.executable, "study.py"], stderr=subprocess.DEVNULL)
    try:
        wait_for(lambda: len(list(Path().glob("*.busy"))) == 2)
        children = psutil.Process(parent.pid).children(recursive=True)
    finally:
        kill(parent)

    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    try:
        wait_for(lambda: all(map(gone, children)))
    finally:
        Path("go").touch()
    kept = {path: path.read_bytes() for path in Path("out/fits").glob("*.json")}
    Path("study.py").write_text(SCRIPT.replace("THREADS", "1").replace("WORTH_WORKERS", "_"))
    runpy.run_path("study.py")
    assert len(kept) == 2 and all(path.read_bytes() == text for path, text in kept.items())
    assert results(Path("out"), "error") == [""] * 4


def test_a_cluster_gives_the_same_results(tmp_path, tiny_data):
    pytest.importorskip("distributed")
    elmsign.METHODS["mine"] = elmsign.Method(lambda s, p: s.H.within + s.I)
    sets = [
        {"dataset": "gtsrb-hog", "fold": ["none", "1/2"]},
        {"dataset": "yale", "per_class": 4},
        {"dataset": "orl", "test_dataset": "orl"},
    ]
    grid = [part | {"method": ["elm", "mine"]} for part in sets]
    settings = {"hidden": 20, "C": 10, "grid": grid}
    here = elmsign.sweep(settings, out="here")
    with running(tmp_path / "cluster", workers=1) as cluster:
        there = elmsign.sweep(settings, out="there", scheduler=cluster.address)
    assert results(there, "accuracy") == results(here, "accuracy")
