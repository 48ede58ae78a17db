"""The folder that `train` writes to: which it is, and what in it may be replaced."""

import shutil
from contextlib import suppress
from pathlib import Path

from elmsign.config.loading import stored_config
from elmsign.config.schema import Config
from elmsign.errors import DataError, UsageError
from elmsign.files import PathLike
from elmsign.migrations.checkpoints import begun_with
from elmsign.progress import log
from elmsign.runs import checkpoints
from elmsign.runs import folder as runs
from elmsign.runs.record import Started


def _is_result(entry: Path) -> bool:
    if entry.name.startswith(runs.EVAL_PREFIX) and entry.is_dir():
        return all(file.name in runs.EVAL_FILES for file in runs.contents(entry))
    return entry.name in (
        runs.RECORD,
        runs.CONFIG,
        runs.MODEL,
        runs.STATISTICS,
        runs.ROWS,
        *runs.EVAL_FILES,
    )


def check_target(folder: Path, may_be_finished: bool) -> None:
    """Refuse a folder in which training would overwrite something of value."""
    entries, saved = runs.contents(folder), checkpoints.Checkpoints(folder)
    started = saved.folder.is_dir() and (saved.job.exists() or not runs.contents(saved.folder))
    finished = (folder / runs.RECORD).exists()
    for entry in entries:
        ours = started if entry == saved.folder else (started or finished) and _is_result(entry)
        if not ours:
            raise UsageError(
                f"{folder} holds other files, such as {entry.name}. Give --out an empty folder."
            )
    if finished and not may_be_finished:
        raise UsageError(
            f"{folder} holds a finished run. Add --overwrite, or choose another --out."
        )


def folder_for(config: Config, out: PathLike | None, runs_dir: Path, resume: bool) -> Path:
    """`out`, or else the run to resume, or else a new folder."""
    found = out if out is not None else unfinished_run(runs_dir, config) if resume else None
    if resume and found is None:
        log.info("No unfinished run in %s has this config, so a new one starts.", runs_dir)
    return runs.new_folder(runs_dir, runs.label(config.dataset)) if found is None else Path(found)


def is_finished(
    folder: Path, config: Config, checksums: dict[str, str], overwrite: bool, resume: bool
) -> bool:
    """Whether the locked folder holds this very job, done. Refuses one that may not be used."""
    check_target(folder, overwrite or resume)
    if overwrite or not (folder / runs.RECORD).exists():
        return False
    record, fix = runs.open_run(folder).record, "Add --overwrite to replace that run."
    record.check_same(folder / runs.RECORD, config, checksums, fix)
    log.info("%s is finished already.", folder)
    return True


def remove_results(folder: Path) -> None:
    """Remove a run's files, the mark that it is finished first."""
    (folder / runs.RECORD).unlink(missing_ok=True)
    for entry in filter(_is_result, runs.contents(folder)):
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def _started(folder: Path) -> Started:
    finished = (folder / runs.RECORD).exists()
    return runs.open_run(folder).record if finished else checkpoints.Checkpoints(folder).read_job()


def _unfinished(runs_dir: Path) -> list[Path]:
    """The newest first."""
    jobs = sorted(runs_dir.glob(f"*/{runs.CHECKPOINT}/job.json"), reverse=True)
    return [job.parents[1] for job in jobs if not (job.parents[1] / runs.RECORD).exists()]


def unfinished_run(runs_dir: Path, config: Config) -> Path | None:
    """The newest unfinished run with this config that no job is working on."""
    for folder in _unfinished(runs_dir):
        with suppress(DataError, UsageError, OSError):
            if not config.differences(stored_config(_started(folder).config, folder)):
                with runs.locked(folder):
                    return folder
    return None


def earlier_defaults(config: Config, out: PathLike | None, runs_dir: Path) -> dict[str, object]:
    """What makes `config` that of a job to resume which an earlier release began."""
    for folder in _unfinished(runs_dir) if out is None else [Path(out)]:
        with suppress(DataError, UsageError, OSError):
            stored = _started(folder).config
            changed = config.differences(stored_config(stored, folder))
            if changed and changed == list(values := begun_with(stored)):
                return values
    return {}
