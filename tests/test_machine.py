import os
import subprocess
import sys
import threading
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from elmsign import machine
from elmsign.machine import MIB, in_parallel, threads, using_threads


def python(script, **variables):
    env = {k: v for k, v in os.environ.items() if not k.endswith("_THREADS")} | variables
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("name", ["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"])
def test_the_default_keeps_within_a_variable(name, monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 8)
    monkeypatch.setattr(machine, "_blas", list)
    monkeypatch.setattr(os, "environ", {name: "3,1"})
    assert threads() == 3
    with using_threads(4):
        assert threads() == 4


@pytest.mark.skipif(sys.platform == "darwin", reason="threadpoolctl does not see Accelerate")
def test_the_default_keeps_within_threadpoolctl(monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 8)
    with threadpool_limits(1), using_threads(None):
        assert (threads(), blas_threads()) == (1, {1})


def test_slices_come_back_in_order_from_either_end():
    for count in 1, 3:
        with using_threads(count):
            for step in 3, -3:
                assert in_parallel(lambda part: (part.stop, threads()), 7, step) == [
                    (3, 1),
                    (6, 1),
                    (7, 1),
                ]


def test_an_error_in_any_thread_is_raised_and_ends_the_work():
    both, begun = threading.Barrier(2, timeout=60), []

    def work(part):
        begun.append(part)
        if part.start < 2:
            both.wait()
        if threading.current_thread() is not threading.main_thread():
            raise KeyError
        time.sleep(0.01)

    with using_threads(2), pytest.raises(KeyError):
        in_parallel(work, 1000, 1)
    assert len(begun) < 1000


def test_work_does_not_wait_for_a_thread_that_gets_no_turn():
    freed = threading.Event()
    blocked = machine._pool(1, os.getpid()).submit(freed.wait, 60)
    with using_threads(2):
        assert in_parallel(lambda part: part.start, 3, 1) == [0, 1, 2]
    assert not blocked.done()
    freed.set()


@pytest.mark.skipif(sys.platform == "darwin", reason="threadpoolctl does not see Accelerate")
def test_blas_has_one_thread_unless_it_is_given_more():
    with using_threads(2):
        with using_threads(None, in_blas=True):
            assert blas_threads() == {2}
        assert blas_threads() == {1}


def test_jobs_that_overlap_leave_the_limit_as_it_was():
    from contextvars import copy_context

    before = blas_threads()
    jobs = [(copy_context(), using_threads(1)) for _ in range(2)]
    for context, job in jobs:
        context.run(job.__enter__)
    assert in_parallel(lambda part: part.start, 3, 1) == [0, 1, 2]
    for context, job in jobs:
        context.run(job.__exit__, None, None, None)
    assert blas_threads() == before


def test_one_slice_imports_nothing_and_limits_reach_a_later_scipy():
    script = """
import sys, numpy
from elmsign.machine import in_parallel, using_threads
in_parallel(str, 5, 5)
print(*{"scipy", "psutil", "joblib", "threadpoolctl", "concurrent.futures"} & set(sys.modules))
with using_threads(1):
    import scipy.linalg, threadpoolctl
    pools = in_parallel(lambda _: threadpoolctl.threadpool_info(), 2, 1)[0]
print(max((pool["num_threads"] for pool in pools), default=1))
"""
    assert python(script) == "1"


@pytest.mark.parametrize(
    ("groups", "file"),
    [
        ("0::/slurm/job/step", "slurm/job/memory.max"),
        ("0::/", "memory.max"),
        ("5:cpu:/other\n4:memory:/job/step\n0::/", "memory/job/memory.limit_in_bytes"),
        ("4:memory:/docker/unseen", "memory/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_a_cgroup_is_found(groups, file, tmp_path):
    files = {"sys/fs/cgroup/slurm/job/step/memory.max": "max", f"sys/fs/cgroup/{file}": "12345"}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert min(filter(None, machine._memory_limits(str(tmp_path)))) == 12345


@pytest.mark.parametrize("job", [{"MEM_PER_NODE": 60}, {"MEM_PER_CPU": 20, "CPUS_ON_NODE": 3}])
def test_a_slurm_job_limits_the_memory(job, monkeypatch):
    monkeypatch.setattr(os, "environ", {f"SLURM_{k}": str(v) for k, v in job.items()})
    assert machine.free_memory() == 60 * MIB


def test_a_blas_that_threadpoolctl_misses_has_a_name(monkeypatch):
    monkeypatch.setattr(machine, "_blas", list)
    assert machine.blas_name() not in ("", "unknown")


def test_matmul_warnings_are_silenced_in_elmsign_alone():
    script = """
import warnings, numpy as np
warnings.simplefilter("error")
import elmsign.machine
A = np.full((2, 2), 1e200)
exec("A @ A", {"A": A, "__name__": "elmsign.elm"})
try:
    A @ A
except RuntimeWarning:
    print("the user's stay")
"""
    assert python(script) == "the user's stay"
