"""Work spread over an existing Dask cluster, whose workers share no disk with this machine."""

import asyncio
import io
import logging
import math
import pickle
import pkgutil
import re
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from elmsign.arrays import Array, Arrays
from elmsign.elm.statistics import Statistics
from elmsign.errors import DataError, UsageError
from elmsign.fit.feed import Feed
from elmsign.machine import MIB, threads, using_threads
from elmsign.progress import log
from elmsign.version import VERSION

CONNECT_SECONDS = 5.0
LOST_SECONDS = 30.0
"""How long a job bears a silent scheduler, or no worker: enough for Dask to restart one."""
PART_BYTES = 256 * MIB
"""The most rows that travel at once. Each such part comes back as one matrix."""
_ADDRESS = re.compile(r"((?:tcp|tls|wss?)://)?(\[[\da-f:]+\]|[\w.-]+):(\d{1,5})/?")
_one_task = threading.Lock()
Task = TypeVar("Task")
Result = TypeVar("Result")


@contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    """The cluster of this scheduler, once it has a worker and runs this version of elmsign."""
    found = _ADDRESS.fullmatch(address.strip().lower())
    if not found or not 0 < int(found[3]) < 2**16:
        raise UsageError(
            f"--scheduler {address!r} is not an address. "
            "Give the one that `dask scheduler` prints, such as tcp://10.0.0.5:8786."
        )
    address = found[0].removesuffix("/")
    try:
        from distributed import Client
    except ImportError:
        raise UsageError(
            "--scheduler needs Dask. Install elmsign with its dask extra: "
            'pip install ".[dask]" in a clone.'
        ) from None
    with _quiet_dask():
        started = futures.Future[Any]()

        def start() -> None:
            try:
                started.set_result(Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
            except Exception as error:  # whatever listens there may answer anything
                started.set_exception(error)

        # Dask's timeout does not cover a port that opens and stays silent, such as its dashboard's.
        threading.Thread(target=start, daemon=True).start()
        try:
            client = started.result(2 * CONNECT_SECONDS)
        except Exception as error:
            raise DataError(
                f"No Dask scheduler answers at {address}. Start `dask scheduler` there and give "
                "the address that it prints, or leave out --scheduler."
            ) from error
        try:
            cluster = Cluster(client, address)
            cluster.check_scheduler()
            log.info("Workers at %s: %d.", address, len(cluster.workers(CONNECT_SECONDS)))
            yield cluster
        finally:
            with suppress(OSError):
                client.close()


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask logs a traceback for every broken connection, also for those that it gets over."""
    with ExitStack() as undo:
        undo.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module=r"distributed\.")
        for logger in map(logging.getLogger, ("distributed", "tornado.application")):
            for name, value in ("handlers", [logging.NullHandler()]), ("propagate", False):
                undo.callback(setattr, logger, name, getattr(logger, name))
                setattr(logger, name, value)
        yield


@dataclass
class Cluster:
    client: Any
    address: str
    _checked: set[str] = field(default_factory=set)

    def share(self, value: Any) -> Any:
        """Send a value once. Wherever a task holds the returned token, its worker sees the value.

        The scheduler keeps the bytes while the token lives, so no worker's death loses them.
        """
        return self._submit(pickle.loads, _pack(value)[0])

    def map(
        self, function: Callable[[Task], Result], tasks: Iterable[Task], *, in_order: bool = False
    ) -> Iterator[Result]:
        """Yield `function(task)` for each task as it finishes. Takes tasks only as they are due."""
        tasks, workers = iter(tasks), self.workers()
        sent: dict[Any, str] = {}
        fetching: dict[Any, futures.Future[Result]] = {}
        while True:
            # Tasks in order are the large ones. Of the others, a worker has its next at hand.
            for task in islice(tasks, max(0, len(workers) * (1 if in_order else 2) - len(sent))):
                worker = min(workers, key=Counter(sent.values()).__getitem__)
                where = {"workers": [worker], "allow_other_workers": True}
                sent[self._submit(_work, *_pack((function, task)), **where)] = worker
                del task
            if not sent:
                return
            for future in islice(sent, 1 if in_order else None):
                if future not in fetching:
                    fetch = self.client.gather(future, asynchronous=True)
                    loop = self.client.loop.asyncio_loop
                    fetching[future] = asyncio.run_coroutine_threadsafe(fetch, loop)
            done, _ = futures.wait(fetching.values(), 0.5, futures.FIRST_COMPLETED)
            workers = self.workers()
            for future in [future for future in fetching if fetching[future] in done]:
                del sent[future]
                yield self._result(fetching.pop(future))

    def sum_rows(
        self, empty: Callable[[], Statistics], feed: Feed, chunks: list[Array]
    ) -> Iterator[tuple[int, Arrays]]:
        """Sum the chunks on the workers. Yields, in order, a count of chunks and their state."""
        sample = feed.rows.take(slice(None, None, math.ceil(len(feed) / 200))).in_memory()
        chunk_bytes = len(pickle.dumps(sample)) / len(sample) * len(chunks[0])
        workers = len(self.workers())
        rounds = math.ceil(len(chunks) / workers / max(1, PART_BYTES // chunk_bytes))
        parts = np.array_split(np.arange(len(chunks)), min(len(chunks), rounds * workers))
        token = self.share(empty)

        def task(part: Array) -> tuple[Any, Feed, list[int]]:
            own = [chunks[number] for number in part]
            return token, feed.portable(np.concatenate(own)), [len(chunk) for chunk in own]

        return self.map(_sum_part, map(task, parts), in_order=True)

    def workers(self, patience: float | None = None) -> list[str]:
        """The workers' addresses. One that joins later is checked before its first result."""
        deadline = time.monotonic() + (LOST_SECONDS if patience is None else patience)
        while not (workers := list(self._ask(self.client.nthreads))):
            if time.monotonic() > deadline:
                raise DataError(
                    f"The scheduler at {self.address} has no workers"
                    f"{' left' if self._checked else ''}. Start some, and try again: "
                    f"dask worker {self.address}"
                )
            time.sleep(0.2)
        if new := [worker for worker in workers if worker not in self._checked]:
            answers = self._ask(self.client.run, *_VERSION_CALL, workers=new, on_error="return")
            for worker, answer in answers.items():
                if not isinstance(answer, OSError):  # one that has just died is asked no more
                    _check_version(f"The worker at {worker}", answer)
                    self._checked.add(worker)
        return workers

    def check_scheduler(self) -> None:
        """The scheduler unpickles each task's function, so it needs elmsign too."""
        try:
            answer = self._ask(self.client.run_on_scheduler, *_VERSION_CALL)
        except ImportError as error:
            answer = error
        _check_version(f"The scheduler at {self.address}", answer)

    def _ask(self, call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        async def ask() -> Any:
            return await call(*arguments, **options)

        if self.client.status != "running":
            raise self._lost()
        try:
            return self.client.sync(ask, callback_timeout=LOST_SECONDS)
        except (OSError, RuntimeError) as error:
            raise self._lost() from error

    def _submit(self, *call: Any, **options: Any) -> Any:
        if self.client.status != "running":
            raise self._lost()
        return self.client.submit(*call, pure=False, **options)

    def _result(self, fetched: futures.Future[Result]) -> Result:
        from distributed import KilledWorker

        try:
            return fetched.result()
        except futures.CancelledError as error:
            raise self._lost() from error
        except KilledWorker as error:
            raise DataError(
                f"Workers at {self.address} died again and again on one task, most likely for "
                "lack of memory. Raise their --memory-limit, or lower `hidden`."
            ) from error

    def _lost(self) -> DataError:
        return DataError(
            f"The connection to the scheduler at {self.address} was lost. "
            "Check that the scheduler and its workers run, and try again."
        )


_VERSION_CALL = (pkgutil.resolve_name, "elmsign.version:VERSION")
"""From the standard library, so that it also runs where elmsign is missing."""


def _check_version(who: str, answer: object) -> None:
    if answer != VERSION:
        has = f"elmsign {answer}" if isinstance(answer, str) else f"no usable elmsign ({answer})"
        raise DataError(f"{who} has {has}. Install elmsign {VERSION} there, and start it again.")


def _pack(value: Any) -> tuple[Any, ...]:
    """The value as bytes, which Dask does not search or rewrite, and then the tokens in it."""
    from cloudpickle import Pickler
    from distributed import Future

    stream, tokens = io.BytesIO(), []

    class Packer(Pickler):
        def persistent_id(self, part: object) -> int | None:
            if not isinstance(part, Future):
                return None
            tokens.append(part)
            return len(tokens) - 1

    Packer(stream).dump(value)
    return stream.getvalue(), *tokens


def _work(packed: bytes, *shared: Any) -> Any:
    """Run a task on all of the worker's threads, and alone: BLAS has one thread limit a process."""
    from distributed import get_worker

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, position: int) -> Any:
            return shared[position]

    with _one_task, using_threads(min(get_worker().state.nthreads, threads())):
        function, task = Unpacker(io.BytesIO(packed)).load()
        return function(task)


def _sum_part(task: tuple[Callable[[], Statistics], Feed, list[int]]) -> tuple[int, Arrays]:
    empty, feed, sizes = task
    statistics = empty()
    for chunk in np.split(np.arange(len(feed)), np.cumsum(sizes[:-1], dtype=int)):
        statistics.add(*feed.chunk(chunk))
    return len(sizes), statistics.state()
