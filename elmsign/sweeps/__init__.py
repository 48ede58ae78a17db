"""`sweep`: from a grid with repeats to a folder of results, tables and plots."""

import math
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from elmsign.config.grid import Grid, describe, load_grid
from elmsign.config.loading import ConfigSource
from elmsign.errors import DataError, ElmsignError
from elmsign.files import PathLike, write_text
from elmsign.progress import bar, log
from elmsign.runs import folder as runs
from elmsign.sweeps import folder as sweep_folder
from elmsign.sweeps import schedule
from elmsign.sweeps.account import account_of
from elmsign.sweeps.folder import FITS, SUMMARY
from elmsign.sweeps.markdown import summary_text
from elmsign.sweeps.plan import Job, Study, plan_study
from elmsign.sweeps.plots import write_plots
from elmsign.sweeps.records import Outcomes, Record
from elmsign.sweeps.summary import panels_of
from elmsign.sweeps.tables import RESULTS, write_results, write_tables

Runner = Callable[[list[Job]], Generator[Outcomes, None, None]]
SECONDS_A_MESSAGE = 15


class FailedCellsError(ElmsignError):
    """Some cells failed. The sweep's files are written all the same, in `folder`."""

    folder: Path


def sweep(
    config: ConfigSource | Grid = None,
    *,
    out: PathLike | None = None,
    data_dir: PathLike | None = None,
    runs_dir: PathLike | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> Path:
    """Run the fits that the sweep's folder lacks, write its tables and plots, and return it.

    `config` is a YAML file, a preset's name or a mapping, and `settings` override its keys.
    """
    data = runs.data_folder(data_dir)
    grid = config if isinstance(config, Grid) else load_grid(config, settings, data)
    plan = partial(plan_study, data_dir=data, local=scheduler is None)
    given = Path(out) if out else None
    folder, study = sweep_folder.find(grid, plan, given, runs.runs_folder(runs_dir))
    with ExitStack() as stack:
        run: Runner = partial(schedule.on_this_machine, study)
        if scheduler is not None:
            from elmsign.runs.cluster import connect

            run = partial(schedule.on_cluster, stack.enter_context(connect(scheduler)))
        stack.enter_context(runs.locked(folder))
        record, done = sweep_folder.start(folder, study)
        log.info("%s", _announcement(record, len(done), folder))
        is_mixed = record.defaults and 0 < len(done) < record.cell_count
        if is_mixed and not _come_out_alike(study, done, run):
            done = _set_aside(folder, record)
        numbers = set(done)
        jobs = [left for job in study.jobs if (left := job.without(numbers)).plans]
        _collect(folder, record, done, run(jobs))
        panels = panels_of(record, done)
        write_tables(folder, record, done, panels)
        account = account_of(record, done, panels, write_plots(folder, panels))
        write_text(folder / SUMMARY, summary_text(account))
    for part in account.parts:
        for text in (*part.verdict[:1], *part.warnings):
            log.info("%s: %s", part.title, text)
    log.info("The tables are in %s.", folder / SUMMARY)
    _raise_failures(folder, record, done)
    return folder


def _announcement(record: Record, done: int, folder: Path) -> str:
    names = ", ".join(dict.fromkeys(about.name + about.marks for about in record.data))
    earlier = f", where {done:,} are done already" if done else ""
    return f"Sweeping {record.size} on {names} in {folder}{earlier}."


def _come_out_alike(study: Study, done: Outcomes, run: Runner) -> bool:
    """Repeat each data set's cheapest stored fit: this release may read or split it otherwise."""
    missing = set(range(len(study.grid.cells))) - set(done)
    cheapest: dict[str, Job] = {}
    for job in sorted(study.jobs, key=lambda job: job.work):
        if (stored := job.without(missing)).plans:
            cheapest.setdefault(job.config.dataset, stored)
    return all(
        # Another machine may change a prediction in a thousand.
        math.isclose(outcome.value(key) or 0, figure or 0, rel_tol=2e-3, abs_tol=1e-3)
        for outcomes in run(list(cheapest.values()))
        for number, outcome in outcomes.items()
        if number in done
        for key, figure in done[number].figures.items()
    )


def _set_aside(folder: Path, record: Record) -> Outcomes:
    kept = (folder / FITS).rename(folder / f"{FITS}-until-{time.strftime('%Y%m%d-%H%M%S')}")
    (folder / FITS).mkdir()
    log.warning(
        "A fit by elmsign %s comes out otherwise now. So as not to mix the two, all cells are "
        "fitted again. The earlier fits are in %s.",
        record.versions["elmsign"],
        kept,
    )
    return {}


def _collect(
    folder: Path, record: Record, done: Outcomes, results: Generator[Outcomes, None, None]
) -> None:
    """Store each result as it comes, and keep results.csv and the user up to date."""
    total, told, due = record.cell_count, time.monotonic(), 0.0
    try:
        with closing(results), bar("sweep", total, "cells", initial=len(done)) as progress:
            for outcomes in results:
                new = {number: o for number, o in outcomes.items() if number not in done}
                sweep_folder.save(folder, new)
                done |= new
                progress.update(len(new))
                if (now := time.monotonic()) > due:
                    # On Windows, a look at it in Excel must not end the sweep.
                    with suppress(DataError):
                        write_results(folder, record, done)
                    # Rewriting a long file may take a fiftieth of the time, and no more.
                    due = now + 50 * (time.monotonic() - now)
                if progress.disable and now > told + SECONDS_A_MESSAGE:
                    log.info("%s of %s cells are done.", f"{len(done):,}", f"{total:,}")
                    told = now
    except KeyboardInterrupt:
        with suppress(DataError):
            write_results(folder, record, done)
        log.info("%d of %d cells are kept. The same command does the rest.", len(done), total)
        raise


def _raise_failures(folder: Path, record: Record, done: Outcomes) -> None:
    if numbers := sorted(number for number, outcome in done.items() if outcome.error):
        place = record.places[numbers[0]]
        name = describe((*record.grid_keys, "seed"), (*place.point, str(place.seed)))
        error = FailedCellsError(
            f"{len(numbers):,} of {len(done):,} cells failed, and {folder / RESULTS} has each "
            f"error. The first is {name}: {done[numbers[0]].error}"
        )
        error.folder = folder
        raise error
