"""`train`: from a config to a finished run folder, for any task."""

import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from elmsign import machine
from elmsign.config.loading import ConfigSource
from elmsign.engines import native
from elmsign.errors import UsageError
from elmsign.files import PathLike, fingerprint, replacing, write_arrays, write_json, write_text
from elmsign.fit.problems import Spread
from elmsign.progress import log, printable
from elmsign.runs import folder as runs
from elmsign.runs import target
from elmsign.runs.checkpoints import Checkpoints
from elmsign.runs.job import Job, Learned, prepare
from elmsign.runs.online import STATISTICS_VERSION
from elmsign.runs.record import Record, split_warning
from elmsign.version import VERSION


def train(
    config: ConfigSource = None,
    *,
    out: PathLike | None = None,
    data_dir: PathLike | None = None,
    runs_dir: PathLike | None = None,
    overwrite: bool = False,
    resume: bool = False,
    scheduler: str | None = None,
    **settings: Any,
) -> Path:
    """Train a run and return its folder.

    `config` is a YAML file, a preset's name or a mapping, and `settings` override its keys.
    """
    runs.withdraw_default()
    if out is not None:
        target.check_target(Path(out), overwrite or resume)
    folders = runs.data_folder(data_dir), runs.runs_folder(runs_dir)
    job = prepare(config, settings, *folders)
    if resume and (defaults := target.earlier_defaults(job.config, out, folders[1])):
        job = prepare(config, defaults | settings, *folders)
    c = job.config
    if out is not None and c.continue_from and Path(out).resolve() == Path(c.continue_from):
        raise UsageError(f"{out} is the run to continue, which stays as it is. Change --out.")
    job.check(resume, scheduler is not None)

    folder = target.folder_for(c, out, folders[1], resume)
    with _cluster(scheduler) as spread, runs.locked(folder):
        checkpoints = Checkpoints(folder)
        if not target.is_finished(folder, c, job.checksums, overwrite, resume):
            checksums = dict(job.checksums)
            if c.continue_from:
                checksums["continued"] = runs.open_run(c.continue_from).fingerprint
            checkpoints.start(c, checksums, resume)
            for line in job.facts().lines():
                log.info("%s", line)
            if notice := native.slow_path_notice():
                log.warning("%s", notice)
            _announce(_save(folder, job, job.learn(checkpoints, spread)))
        checkpoints.clear()
    runs.remember(folder)
    return folder


@contextmanager
def _cluster(address: str | None) -> Iterator[Spread | None]:
    if address is None:
        yield None
        return
    from elmsign.runs.cluster import connect

    with connect(address) as cluster:
        yield cluster.sum_rows


def _save(folder: Path, job: Job, learned: Learned) -> Record:
    prints: dict[str, Any] = {}
    # An earlier run in this folder goes only when the large files of the new one are on disk.
    with ExitStack() as stack:

        def staged(name: str) -> Path:
            return stack.enter_context(replacing(folder / name))

        prints["model_fingerprint"] = learned.save(staged(runs.MODEL))
        prints["seen_fingerprint"] = learned.seen.save(staged(runs.ROWS))
        if learned.state:
            write_arrays(staged(runs.STATISTICS), learned.state, STATISTICS_VERSION)
            prints["statistics_fingerprint"] = fingerprint(learned.state)
        target.remove_results(folder)
    settings = dict(learned.settings)
    write_text(folder / runs.CONFIG, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))
    record = Record(
        **learned.fitted.plain(),
        **prints,
        format_version=runs.FORMAT_VERSION,
        peak_memory_mib=round(machine.peak_memory_mib(), 1),
        official_data=learned.fitted.origin == "official",
        data_checksums=job.checksums,
        cpu=machine.cpu_name(),
        threads=job.config.threads or machine.threads(),
        blas=machine.blas_name(),
        versions={
            "elmsign": VERSION,
            "python": platform.python_version(),
            **{name: version(name) for name in ("numpy", "scipy")},
        },
        config=settings,
    )
    write_json(folder / runs.RECORD, record.plain())
    return record


def _announce(record: Record) -> None:
    chosen = record.parameters[0] if record.parameters else {}
    values = "".join(f"{key} = {float(value):g}, " for key, value in chosen.items())
    log.info(
        "Fitted in %.1f s%s, with %sa peak of %s MiB.",
        record.fit_seconds,
        f" by {record.engine}" if record.engine else "",
        values and values.removesuffix(", ") + " and ",
        f"{record.peak_memory_mib:,.0f}",
    )
    if warning := split_warning(record.split_checks):
        log.warning("%s", printable(warning))
