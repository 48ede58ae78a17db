"""The sweep folder: which sweep it belongs to, and the fits that are done."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from elmsign import machine
from elmsign.config.grid import Grid, Written, as_word, as_written, understood
from elmsign.config.schema import DEFAULTS, MACHINE_KEYS
from elmsign.errors import DataError, UsageError
from elmsign.files import PARTIAL_SUFFIX, read_json, reading, write_json
from elmsign.migrations import sweeps as earlier
from elmsign.runs import folder as runs
from elmsign.sweeps.identity import by_source, difference, digest, identity
from elmsign.sweeps.plan import Study
from elmsign.sweeps.records import FORMAT_VERSION, Header, Outcome, Outcomes, Place, Record
from elmsign.version import VERSION

RECORD, FITS, SUMMARY = runs.SWEEP_RECORD, "fits", "summary.md"
FINISH = "Repeat the elmsign sweep command, which keeps the fits that are done."
_ANOTHER = "Choose another --out, or delete the folder."


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-") or "data"


def find(
    grid: Grid, plan: Callable[[Grid], Study], out: Path | None, runs_dir: Path
) -> tuple[Path, Study]:
    """The sweep's folder, and its study with the defaults that it began with there."""
    names = dict.fromkeys(cell.config.dataset for cell in grid.cells)
    stem = "sweep-" + slug("-".join(Path(name).stem for name in names))
    # Without `out`, the name ends in a digest, which an earlier release computed otherwise.
    for folder in [out] if out else sorted(runs_dir.glob(f"{stem}-{'?' * 10}")):
        try:
            found = _header(folder)
        except DataError:  # If this is the sweep's own folder, the last check says what is wrong.
            continue
        own = grid.with_defaults(found.defaults)
        if not _difference(folder, found, own, {}):
            study = plan(own)
            if not _difference(folder, found, own, study.checksums):
                return folder, study
    study = plan(grid)
    mark = digest(identity(grid, study.checksums).model_dump())[:10]
    check_target(folder := out or runs_dir / f"{stem}-{mark}", study)
    return folder, study


def _header(folder: Path) -> Header:
    content = read_json(folder / RECORD, FORMAT_VERSION, _ANOTHER)
    content |= {"defaults": earlier.DEFAULTS} if content["format_version"] == 1 else {}
    return Header.checked(content, folder / RECORD, _ANOTHER)


def _difference(
    folder: Path, found: Header, grid: Grid, checksums: dict[str, dict[str, str]]
) -> str | None:
    if found.format_version > 1:
        return difference(found, identity(grid, checksums))
    ways = (by_source, earlier.by_bytecode)
    by_ways = [difference(found, identity(grid, checksums, 1, way)) for way in ways]
    if all(by_ways):
        return by_ways[0]
    unscaled = all(cell.config.scale == "none" for cell in grid.cells)
    if "scale" not in grid.keys and earlier.was_unscaled(folder) == (not unscaled):
        theirs, ours = ("not set", "none") if unscaled else ("none", "not set")
        return f"`scale` is {theirs} there and {ours} here"
    return None


def check_target(folder: Path, study: Study) -> Header | None:
    """Refuse a folder that holds anything but this very sweep. Returns what it holds."""
    if not (entries := runs.contents(folder)):
        return None
    if not (folder / RECORD).exists():
        raise UsageError(
            f"{folder} holds other files, such as {entries[0].name}. Give --out an empty folder."
        )
    found = _header(folder)
    grid = study.grid.with_defaults(found.defaults)
    if words := _difference(folder, found, grid, study.checksums):
        raise UsageError(f"{folder} holds a different sweep: {words}. {_ANOTHER}")
    return found


def start(folder: Path, study: Study) -> tuple[Record, Outcomes]:
    """Claim the folder, which the caller has locked, and read the fits that succeeded."""
    found, record = check_target(folder, study), _record(study)
    if found:
        record = record.model_copy(
            update=found.model_dump(include={"cpu", "blas", "versions", "defaults"})
        )
    write_json(folder / RECORD, record.model_dump())
    (folder / FITS).mkdir(exist_ok=True)
    for leftover in (folder / FITS).glob(f".*{PARTIAL_SUFFIX}"):
        leftover.unlink()
    return record, {k: o for k, o in _outcomes(folder, record).items() if not o.error}


def _record(study: Study) -> Record:
    grid = study.grid
    data = {about: k for k, about in enumerate(dict.fromkeys(study.sources.values()))}

    def written(key: str, given: object) -> Written:
        return as_written(understood(key, given))

    places = [
        Place(point=c.point, seed=c.config.seed, fold=c.config.fold or "", data=data[about])
        for c, (_, about) in zip(grid.cells, sorted(study.sources.items()), strict=True)
    ]
    given = {k: v for k, v in grid.shared.items() if understood(k, v) is not None}
    return Record(
        **identity(grid, study.checksums).model_dump(),
        format_version=FORMAT_VERSION,
        grid_keys=grid.keys,
        cell_count=len(places),
        origins={about.name: about.origin for about in data},
        cpu=machine.cpu_name(),
        blas=machine.blas_name(),
        versions={"elmsign": VERSION, "numpy": np.__version__},
        shared={k: written(k, v) for k, v in given.items() if k not in MACHINE_KEYS},
        grid=[{k: [written(k, v) for v in axis] for k, axis in p.items()} for p in grid.parts],
        design=grid.design,
        data=list(data),
        places=places,
    )


def open_sweep(folder: Path) -> tuple[Record, Outcomes]:
    """A finished sweep of any release."""
    path, fix = folder / RECORD, "Run the sweep again, in an empty folder."
    content = read_json(path, FORMAT_VERSION, fix)
    if not (folder / SUMMARY).exists():
        raise DataError(f"The sweep {folder} is unfinished. {FINISH}")
    if content["format_version"] == 1:
        with reading(path, fix):
            words = {key: as_word(value) for key, value in DEFAULTS}
            content = {**earlier.record(folder, content, words, FINISH)}
    record = Record.checked(content, path, fix)
    if len(outcomes := _outcomes(folder, record)) < record.cell_count:
        raise DataError(f"The sweep {folder} is unfinished. {FINISH}")
    return record, outcomes


def _fit_file(folder: Path, number: int) -> Path:
    return folder / FITS / f"{number:05}.json"


def _outcomes(folder: Path, record: Record) -> Outcomes:
    outcomes, fix = {}, "Delete it, and run the sweep again."
    for number in range(record.cell_count):
        if (path := _fit_file(folder, number)).exists():
            content = read_json(path, FORMAT_VERSION, fix)
            with reading(path, fix):
                if digest(stored := content["outcome"]) != content["digest"]:
                    raise ValueError("its figures have changed")
            stored = earlier.outcome(stored) if content["format_version"] == 1 else stored
            outcomes[number] = Outcome.checked(stored, path, fix)
    return outcomes


def save(folder: Path, outcomes: Outcomes) -> None:
    for number, outcome in outcomes.items():
        figures = outcome.model_dump()
        content = {"format_version": FORMAT_VERSION, "outcome": figures, "digest": digest(figures)}
        write_json(_fit_file(folder, number), content)
