"""`sweep`: from a grid with repeats to a folder of results, tables and plots."""

import time
from collections.abc import Generator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from elmsign.config.grid import Grid, describe, load_grid
from elmsign.config.loading import ConfigSource
from elmsign.errors import ElmsignError
from elmsign.files import PathLike, write_text
from elmsign.progress import bar, log
from elmsign.runs import folder as runs
from elmsign.sweeps import folder as sweep_folder
from elmsign.sweeps import schedule as sweep_schedule
from elmsign.sweeps.fits import Outcomes
from elmsign.sweeps.markdown import summary_text
from elmsign.sweeps.plan import Study, plan_study
from elmsign.sweeps.plots import write_plots
from elmsign.sweeps.summary import panels_of
from elmsign.sweeps.tables import RESULTS, write_results, write_tables

SUMMARY = "summary.md"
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
    grid = config if isinstance(config, Grid) else load_grid(config, settings)
    study = plan_study(grid, runs.data_folder(data_dir), local=scheduler is None)
    folder, wanted = sweep_folder.find(
        study, Path(out) if out else None, runs.runs_folder(runs_dir)
    )
    with ExitStack() as stack:
        if scheduler is not None:
            from elmsign.runs.cluster import connect

            cluster = stack.enter_context(connect(scheduler))
        stack.enter_context(runs.locked(folder))
        done = sweep_folder.start(folder, study, wanted)
        numbers = set(done)
        jobs = [left for job in study.jobs if (left := job.without(numbers)).plans]
        log.info("%s", _announcement(study, len(done), folder))
        if scheduler is None:
            _collect(folder, study, done, sweep_schedule.on_this_machine(study, jobs))
        else:
            _collect(folder, study, done, sweep_schedule.on_cluster(cluster, jobs))
        panels = panels_of(study, done)
        write_tables(folder, study, done, panels)
        plots = write_plots(folder, panels)
        write_text(folder / SUMMARY, summary_text(study, done, panels, plots))
    log.info("The tables are in %s.", folder / SUMMARY)
    _raise_failures(folder, grid, done)
    return folder


def _announcement(study: Study, done: int, folder: Path) -> str:
    names = dict.fromkeys(s.name + s.marks for s in study.sources.values())
    earlier = f", where {done:,} are done already" if done else ""
    return f"Sweeping {len(study.grid.cells):,} cells on {', '.join(names)} in {folder}{earlier}."


def _collect(
    folder: Path, study: Study, done: Outcomes, results: Generator[Outcomes, None, None]
) -> None:
    """Store each result as it comes, and keep results.csv and the user up to date."""
    total, told, due = len(study.grid.cells), time.monotonic(), 0.0
    try:
        with closing(results), bar("sweep", total, "cells", initial=len(done)) as progress:
            for outcomes in results:
                new = {number: o for number, o in outcomes.items() if number not in done}
                sweep_folder.save(folder, new)
                done |= new
                progress.update(len(new))
                if (now := time.monotonic()) > due:
                    write_results(folder, study, done)
                    # Rewriting a long file may take a fiftieth of the time, and no more.
                    due = now + 50 * (time.monotonic() - now)
                if progress.disable and now > told + SECONDS_A_MESSAGE:
                    log.info("%s of %s cells are done.", f"{len(done):,}", f"{total:,}")
                    told = now
    except KeyboardInterrupt:
        write_results(folder, study, done)
        log.info("%d of %d cells are kept. The same command does the rest.", len(done), total)
        raise


def _raise_failures(folder: Path, grid: Grid, done: Outcomes) -> None:
    if numbers := sorted(number for number, outcome in done.items() if outcome.error):
        cell = grid.cells[numbers[0]]
        name = describe((*grid.keys, "seed"), (*cell.point, str(cell.config.seed)))
        error = FailedCellsError(
            f"{len(numbers):,} of {len(done):,} cells failed, and {folder / RESULTS} has each "
            f"error. The first is {name}: {done[numbers[0]].error}"
        )
        error.folder = folder
        raise error
