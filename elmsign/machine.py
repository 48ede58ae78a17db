"""What this machine has, and how work is spread over its cores."""

import os
import platform
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TypeVar

import psutil
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller below finds it)
from threadpoolctl import ThreadpoolController

MIB = 2**20
T = TypeVar("T")

_threads: ContextVar[int | None] = ContextVar("threads", default=None)


@cache
def cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def threads() -> int:
    """How many threads the current job may use."""
    return _threads.get() or cores()


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Hold BLAS and `in_parallel` to `count` threads. None keeps the present limit."""
    token = _threads.set(count or threads())
    try:
        with _pools().limit(limits=threads()):
            yield
    finally:
        _threads.reset(token)


def in_parallel(work: Callable[[slice], T], total: int, step: int) -> list[T]:
    """Call `work` on each slice of `step` items, on all threads, with one BLAS thread each.

    The slices do not depend on the thread count, so neither does the result.
    """
    parts = [slice(start, min(start + step, total)) for start in range(0, total, step)]
    with _pools().limit(limits=1):
        if threads() == 1 or len(parts) < 2:
            return [work(part) for part in parts]
        with ThreadPoolExecutor(threads(), "", _threads.set, (1,)) as pool:
            return list(pool.map(work, parts))


def _linux_value(file: str, pattern: str) -> str | None:
    path = Path(file)
    found = re.search(pattern, path.read_text(), re.MULTILINE) if path.exists() else None
    return found[1] if found else None


def free_memory() -> int:
    """Bytes that this process can have, with what it holds, within its container's limit."""
    free = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    limit = _linux_value("/sys/fs/cgroup/memory.max", r"^(\d+)")
    return int(min(free, int(limit)) if limit else free)


def peak_memory_mib() -> float:
    """The most resident memory that this process has held."""
    # On Linux, ru_maxrss starts at the size of the parent process.
    if kib := _linux_value("/proc/self/status", r"^VmHWM:\s*(\d+)"):
        return int(kib) / 1024
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / MIB
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MIB


def cpu_name() -> str:
    name = _linux_value("/proc/cpuinfo", r"^model name\s*:\s*(.+)")
    return name or platform.processor() or os.environ.get("PROCESSOR_IDENTIFIER", "unknown")


def blas_name() -> str:
    """The BLAS library, with the kernel that it chose for this CPU."""
    found = _pools().select(user_api="blas").info()
    names = {f"{lib['internal_api']} {lib.get('architecture', '')}".strip() for lib in found}
    return ", ".join(sorted(names)) or "unknown"
