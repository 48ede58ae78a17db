"""`train`: from a config to a finished run folder."""

import math
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from elmsign import machine
from elmsign.config.loading import ConfigSource, as_settings, as_yaml, is_detection, load_config
from elmsign.datasets.rows import marks, origin_of
from elmsign.engines import native
from elmsign.errors import UsageError
from elmsign.files import PathLike, fingerprint, replacing, write_arrays, write_json, write_text
from elmsign.fit import Earlier, Fit, fit
from elmsign.fit.observer import Observer
from elmsign.fit.plan import Plan, plan_fit
from elmsign.fit.problems import Spread
from elmsign.progress import log, printable
from elmsign.runs import folder as runs
from elmsign.runs import online, target
from elmsign.runs.checkpoints import Checkpoints
from elmsign.runs.data import Data
from elmsign.runs.prepare import in_words, prepare, understood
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
    if is_detection(config, settings):
        from elmsign.runs.detector import prepare_scenes, train_detector

        if scheduler:
            raise UsageError("A detector trains on one machine. Run it without --scheduler.")
        c = load_config(config, settings)
        split = prepare_scenes(c, runs.data_folder(data_dir))
        return train_detector(c, split, out, runs.runs_folder(runs_dir), overwrite, resume)
    job = prepare(config, settings, data_dir, runs_dir)
    data, earlier, c = job.data, job.earlier, job.data.config
    if (resume or scheduler) and c.dual_only:
        raise UsageError(
            "The dual solver holds all rows at once, so it cannot be resumed or distributed. "
            "Run it without --resume and --scheduler."
        )
    if out is not None and c.continue_from and Path(out).resolve() == Path(c.continue_from):
        raise UsageError(f"{out} is the run to continue, which stays as it is. Change --out.")
    plan = plan_fit(data.train, c, primal=scheduler is not None, earlier=earlier)
    plan.check_machine()

    folder = target.folder_for(c, out, runs.runs_folder(runs_dir), resume)
    with _cluster(scheduler) as spread, runs.locked(folder):
        checkpoints = Checkpoints(folder)
        if not target.is_finished(folder, c, data.checksums, overwrite, resume):
            checksums = dict(data.checksums)
            if c.continue_from:
                checksums["continued"] = runs.open_run(c.continue_from).record["model_fingerprint"]
            checkpoints.start(c, checksums, resume)
            for line in *in_words(understood(job)), _announcement(plan, data):
                log.info("%s", printable(line))
            if notice := native.slow_path_notice():
                log.warning("%s", notice)
            fitted = fit(data.train, c, earlier=earlier, observer=checkpoints, spread=spread)
            _save(folder, plan, data, fitted, checkpoints, earlier)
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


def _announcement(plan: Plan, data: Data) -> str:
    dataset, c = data.dataset, data.config
    jitter = f" and {c.augment:,} jittered ones" if c.augment else ""
    size = f"{len(c.banks)} ELMs of up to" if len(c.banks) > 1 else "with"
    return (
        f"Training {c.method} on {len(data.train):,} rows{jitter} of {dataset.name}"
        f"{marks(dataset.origin, dataset.note)}, {size} {plan.width:,} nodes, "
        f"in about {plan.memory() / machine.MIB:,.0f} MiB."
    )


def _save(
    folder: Path, plan: Plan, data: Data, fit: Fit, observer: Observer, earlier: Earlier | None
) -> None:
    config, (seconds, phases) = data.config, observer.seconds()
    origin = origin_of(data.dataset.origin, earlier.model.origin if earlier else "official")
    model = replace(fit.model, origin=origin)
    # An earlier run in this folder goes only when the large files of the new one are on disk.
    with ExitStack() as staged:
        prints = {
            "model_fingerprint": model.save(staged.enter_context(replacing(folder / runs.MODEL))),
            "seen_fingerprint": data.seen.save(staged.enter_context(replacing(folder / runs.ROWS))),
        }
        if fit.state:
            path = staged.enter_context(replacing(folder / runs.STATISTICS))
            write_arrays(path, fit.state, online.STATISTICS_VERSION)
            prints["statistics_fingerprint"] = fingerprint(fit.state)
        target.remove_results(folder)
    write_text(folder / runs.CONFIG, as_yaml(config))
    members = [{k: "inf" if v == math.inf else v for k, v in p.items()} for p in fit.parameters]
    record = {
        "format_version": runs.FORMAT_VERSION,
        "train_rows": len(data.train),
        "jittered_rows": config.augment,
        "earlier_rows": round(float(earlier.state["H.counts"].sum()), 6) if earlier else 0,
        "resumed_rows": observer.resumed_rows,
        **members[0],
        "parameters": members,
        "validation": fit.validation,
        "temperature": fit.model.temperature,
        "hidden": max(member.layer.width for member in model.members),
        "solver": "dual" if plan.dual else "primal",
        "engine": fit.engine,
        "fit_seconds": seconds,
        "phase_seconds": phases,
        "peak_memory_mib": round(machine.peak_memory_mib(), 1),
        "origin": origin,
        "official_data": origin == "official",
        "data_checksums": data.checksums,
        **prints,
        "cpu": machine.cpu_name(),
        "threads": config.threads or machine.threads(),
        "blas": machine.blas_name(),
        "versions": {
            "elmsign": VERSION,
            "python": platform.python_version(),
            **{name: version(name) for name in ("numpy", "scipy")},
        },
        "config": as_settings(config),
    }
    write_json(folder / runs.RECORD, record)
    log.info(
        "Fitted in %.1f s by %s, with %s and a peak of %s MiB.",
        seconds,
        fit.engine,
        ", ".join(f"{key} = {value:g}" for key, value in fit.parameters[0].items()) or "no keys",
        f"{record['peak_memory_mib']:,.0f}",
    )
