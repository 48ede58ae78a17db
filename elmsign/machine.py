"""What this machine has, and how work is spread over its cores."""

import os
import platform
import re
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

MIB = 2**20
T = TypeVar("T")

_threads: ContextVar[int | None] = ContextVar("threads", default=None)

# With Apple's Accelerate, NumPy raises these on sound products. Results are checked for overflow.
warnings.filterwarnings("ignore", ".* encountered in matmul", RuntimeWarning, r"elmsign\.")


@cache
def cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def threads() -> int:
    """How many threads the current job may use: by default, no more than the user allows BLAS."""
    if count := _threads.get():
        return count
    # Accelerate cannot be asked, so the variables are read too.
    names = "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
    limits = [*map(_number, names), *(blas.num_threads for blas in _blas())]
    return min(filter(None, [cores(), *limits]))


def _number(variable: str) -> int:
    return int(re.split(r"\D", "0" + os.environ.get(variable, "").strip())[0])


@cache
def _scan(with_scipy: bool) -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _blas() -> list[Any]:
    """The loaded BLAS libraries. SciPy brings its own, so that calls for a second look."""
    return _scan("scipy.linalg._fblas" in sys.modules)


@contextmanager
def using_threads(count: int | None, *, in_blas: bool = False) -> Iterator[None]:
    """Give `in_parallel` `count` threads. None keeps the present limit.

    BLAS gets them only with `in_blas`, for one long call. Its threads wait for each other by
    spinning, which on a busy machine makes a short call many times slower than one thread does.
    """
    count = count or threads()
    with ExitStack() as undo:
        undo.callback(_threads.reset, _threads.set(count))
        for blas in _blas():
            # Jobs in other threads share the limit, and must not put back each other's.
            if blas.num_threads != (wanted := count if in_blas else 1):
                undo.callback(blas.set_num_threads, blas.num_threads)
                blas.set_num_threads(wanted)
        yield


@cache
def _pool(size: int, process: int) -> "ThreadPoolExecutor":
    """Threads do not survive a fork, so each process has its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(size, "elmsign", _threads.set, (1,))


def in_parallel(work: Callable[[slice], T], total: int, step: int) -> list[T]:
    """Call `work` on each slice of `step` items, on all threads, with one BLAS thread each.

    A negative step begins at the end. The slices do not depend on the thread count, so neither
    does the result.
    """
    parts = [slice(start, min(start + abs(step), total)) for start in range(0, total, abs(step))]
    if len(parts) < 2 and not _threads.get():
        return [work(part) for part in parts]
    waiting, results, others = deque(parts if step > 0 else parts[::-1]), {}, threads() - 1

    def serve() -> None:
        try:
            while part := next_part():
                results[part.start] = work(part)
        finally:
            waiting.clear()

    def next_part() -> slice | None:
        with suppress(IndexError):
            return waiting.popleft()
        return None

    with using_threads(1):
        helpers = [_pool(others, os.getpid()).submit(serve) for _ in parts[1 : others + 1]]
        try:
            serve()
        finally:
            # On a busy machine, a helper that has had no turn yet is not waited for.
            errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in filter(None, errors):
        raise error
    return [results[part.start] for part in parts]


def _linux_value(file: str, pattern: str) -> str | None:
    path = Path(file)
    found = re.search(pattern, path.read_text(), re.MULTILINE) if os.access(path, os.R_OK) else None
    return found[1] if found else None


def _memory_limits(root: str = "") -> Iterator[int]:
    """Those of a Slurm job, and of this process's cgroup and each one above it. 0 is no limit."""
    yield MIB * _number("SLURM_MEM_PER_NODE")
    yield MIB * _number("SLURM_MEM_PER_CPU") * _number("SLURM_CPUS_ON_NODE")
    for controller, file in ("", "memory.max"), ("memory", "memory.limit_in_bytes"):
        own = Path(_linux_value(f"{root}/proc/self/cgroup", rf"^\d+:{controller}:(.+)") or "/")
        for group in own, *own.parents:
            limit = _linux_value(f"{root}/sys/fs/cgroup/{controller}{group}/{file}", r"^(\d+)")
            yield int(limit or 0)


def free_memory() -> int:
    """Bytes that this process can have, with what it holds, within its job's limits."""
    import psutil

    free = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    return min(filter(None, [free, *_memory_limits()]))


def peak_memory_mib() -> float:
    """The most resident memory that this process has held."""
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / MIB
    # On Linux, ru_maxrss starts at the size of the parent process.
    if kib := _linux_value("/proc/self/status", r"^VmHWM:\s*(\d+)"):
        return int(kib) / 1024
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MIB


def cpu_name() -> str:
    name = _linux_value("/proc/cpuinfo", r"^model name\s*:\s*(.+)")
    return name or platform.processor() or os.environ.get("PROCESSOR_IDENTIFIER", "unknown")


def blas_name() -> str:
    """The BLAS library, with the kernel that it chose for this CPU."""
    import numpy as np

    names = {f"{lib.internal_api} {getattr(lib, 'architecture', '')}".strip() for lib in _blas()}
    return ", ".join(sorted(names)) or np.show_config("dicts")["Build Dependencies"]["blas"]["name"]
