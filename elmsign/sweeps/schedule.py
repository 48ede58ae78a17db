"""Where a sweep's jobs run: here one at a time, side by side, or on a Dask cluster."""

from collections.abc import Generator
from dataclasses import replace
from functools import partial
from typing import Any

from elmsign import machine
from elmsign.datasets.rows import Dataset, Reading, Rows
from elmsign.runs.data import Shelf
from elmsign.sweeps.fits import failed, parcel_of, run_parcel
from elmsign.sweeps.plan import Job, Study
from elmsign.sweeps.pool import side_by_side
from elmsign.sweeps.records import Outcomes

SMALL_WORK = 5e10
"""About two seconds on one core. Above it, BLAS makes good use of all threads."""
SMALL_DATA_BYTES = 64 * machine.MIB
"""A table in memory travels to a worker with every job."""
WORTH_WORKERS = 3e10
"""With less work than this in all, starting the workers takes longer than they save."""
WORK_A_FIT = 2e8
"""What even the smallest fit costs, in the same unit."""


def _is_small(job: Job) -> bool:
    held = sum(getattr(dataset.train.source, "nbytes", 0) for dataset in job.shelf.opened.values())
    return job.work < SMALL_WORK and held < SMALL_DATA_BYTES and job.config.device == "cpu"


def on_this_machine(study: Study, jobs: list[Job]) -> Generator[Outcomes, None, None]:
    """Small fits get one thread each and run side by side; the others get all threads in turn.

    One large fit makes its whole data set large, so that the times within a table compare.
    """
    varies_threads = "threads" in study.grid.keys
    large = {job.config.dataset for job in study.jobs if varies_threads or not _is_small(job)}
    if small := [job for job in jobs if job.config.dataset not in large]:
        parcels, workers = [parcel_of(job, 1) for job in small], worker_count(small)
        if workers > 1:
            yield from side_by_side(run_parcel, parcels, workers, failed)
        else:
            yield from map(run_parcel, parcels)
    yield from (run_parcel(parcel_of(job)) for job in jobs if job.config.dataset in large)


def worker_count(jobs: list[Job]) -> int:
    """As many as there are threads, jobs and room for."""
    if sum(job.work + WORK_A_FIT * len(job.plans) for job in jobs) < WORTH_WORKERS:
        return 1
    memory = min(job.config.memory_bytes or machine.free_memory() for job in jobs)
    room = memory // max(job.memory() for job in jobs)
    return max(1, min(jobs[0].config.threads or machine.threads(), len(jobs), room))


def on_cluster(cluster: Any, jobs: list[Job]) -> Generator[Outcomes, None, None]:
    """The workers share no disk with this machine, so each data set is sent, once."""
    for shelf in dict.fromkeys(job.shelf for job in jobs):
        own = [job for job in jobs if job.shelf is shelf]
        tested = any(not (job.config.fold or job.config.per_class) for job in own)
        token = cluster.share(_in_memory(shelf, tested))
        yield from cluster.map(run_parcel, (parcel_of(replace(job, shelf=token)) for job in own))


def _in_memory(shelf: Shelf, tested: bool) -> Shelf:
    """The data without its files. Test rows that no fit is scored on are not read."""
    opened, last = dict[Reading, Dataset](), list(shelf.opened.values())[-1]
    for reading, dataset in shelf.opened.items():
        nothing = replace(dataset.train.take(slice(0)), source=dataset.train.index[:0])
        test = (
            dataset.test().in_memory() if dataset.test and tested and dataset is last else nothing
        )
        train = nothing if opened and dataset.test else dataset.train.in_memory()
        opener = partial(_same, test) if dataset.test else None
        opened[reading] = replace(dataset, train=train, test=opener)
    return Shelf(shelf.data_dir, opened)


def _same(rows: Rows) -> Rows:
    return rows
