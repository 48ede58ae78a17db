"""Worker processes that end with their parent, and whose crash costs only one task."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent import futures
from typing import Any, TypeVar

import psutil
from tqdm import tqdm

from elmsign.errors import DataError

Task = TypeVar("Task")
Result = TypeVar("Result")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def side_by_side(
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    workers: int,
    failed: Callable[[Task, Exception], Result],
) -> Generator[Result, None, None]:
    """Yield `function(task)` as each finishes, or `failed(task, error)` where it cannot."""
    waiting = deque(tasks)
    while waiting:
        suspects = yield from _until_crash(function, waiting, workers, failed)
        # A crash takes the whole pool down, so only a second run, alone, shows whose it was.
        for task in suspects:
            if (yield from _until_crash(function, deque([task]), 1, failed)):
                cause = "The process of this fit died twice, by a crash or for lack of memory."
                yield failed(task, DataError(f"{cause} Run it with elmsign train to see which."))


def _until_crash(
    function: Callable[[Task], Result],
    waiting: deque[Task],
    workers: int,
    failed: Callable[[Task, Exception], Result],
) -> Generator[Result, None, list[Task]]:
    """Work `waiting` off in one pool. Returns the tasks that were running if a worker died."""
    # Loky sends functions by value, so lambdas from a script or a notebook arrive.
    from joblib.externals.loky import ProcessPoolExecutor

    environment = dict.fromkeys((*_THREAD_VARIABLES, "VECLIB_MAXIMUM_THREADS"), "1")
    pool = ProcessPoolExecutor(
        workers, initializer=_serve, initargs=(os.getpid(),), env=environment
    )
    running: dict[futures.Future[Any], Task] = {}
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                future = pool.submit(function, waiting[0])
                running[future] = waiting.popleft()
            for future in futures.wait(running, 1, futures.FIRST_COMPLETED).done:
                try:
                    result = future.result()
                except futures.BrokenExecutor:
                    raise
                except Exception as error:
                    result = failed(running[future], error)
                del running[future]
                yield result
    except futures.BrokenExecutor:
        return list(running.values()) or [waiting.popleft()]
    finally:
        pool.shutdown(kill_workers=bool(running))
    return []


def _serve(parent_id: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does: a killed one cannot tell its workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Its own lock is a semaphore, which a worker that is stopped would leak with a warning.
    tqdm.set_lock(threading.RLock())

    def watch() -> None:
        try:
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
