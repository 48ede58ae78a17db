"""The sweep folder: which sweep it belongs to, and the fits that are done."""

import re
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from elmsign import machine
from elmsign.errors import UsageError
from elmsign.files import PARTIAL_SUFFIX, read_json, reading, write_json
from elmsign.runs import folder as runs
from elmsign.sweeps.fits import Outcome, Outcomes
from elmsign.sweeps.identity import by_bytecode, digest, identity
from elmsign.sweeps.plan import Study
from elmsign.version import VERSION

FORMAT_VERSION = 1
RECORD, FITS = runs.SWEEP_RECORD, "fits"


def find(study: Study, out: Path | None, runs_dir: Path) -> tuple[Path, dict[str, Any]]:
    """The sweep's folder and identity. Without `out`, the folder is named after the identity."""
    wanted = identity(study)
    names = slug("-".join(Path(name).stem for name in wanted["settings"]["dataset"]))

    def folder(of: dict[str, Any]) -> Path:
        return out or runs_dir / f"sweep-{names}-{digest(of)[:10]}"

    earlier = identity(study, by_bytecode)
    if earlier != wanted and (folder(earlier) / RECORD).exists():
        with suppress(UsageError):
            check_target(folder(earlier), earlier)
            return folder(earlier), earlier
    check_target(folder(wanted), wanted)
    return folder(wanted), wanted


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-") or "data"


def check_target(folder: Path, wanted: dict[str, Any]) -> None:
    """Refuse a folder that holds anything but this very sweep."""
    if not (entries := runs.contents(folder)):
        return
    if not (folder / RECORD).exists():
        raise UsageError(
            f"{folder} holds other files, such as {entries[0].name}. Give --out an empty folder."
        )
    fix = "Choose another --out, or delete the folder."
    found = read_json(folder / RECORD, FORMAT_VERSION, fix)
    with reading(folder / RECORD, fix):
        difference = _difference(found, wanted)
    if difference:
        raise UsageError(f"{folder} holds a different sweep: {difference}. {fix}")


def _difference(found: dict[str, Any], wanted: dict[str, Any]) -> str | None:
    # The seeds come last, since a change of `repeats` or `seed` shows there.
    for key in sorted(wanted["settings"] | found["settings"], key="seed".__eq__):
        theirs, ours = found["settings"].get(key, []), wanted["settings"].get(key, [])
        if theirs != ours:
            name = "the seeds, from `seed` and `repeats`, are" if key == "seed" else f"`{key}` is"
            return f"{name} {_brief(theirs)} there and {_brief(ours)} here"
    if found["cells"] != wanted["cells"]:
        return "its grid combines the values in another way"
    for part, what in ("code", "the code of"), ("data_checksums", "the data of"):
        for name, value in wanted[part].items():
            if found[part].get(name) != value:
                return f"{what} {name} has changed"
    return None


def _brief(words: list[str]) -> str:
    return ", ".join(words if len(words) < 9 else [*words[:3], "…", words[-1]]) or "not set"


def start(folder: Path, study: Study, wanted: dict[str, Any]) -> Outcomes:
    """Claim the folder, which the caller has locked, and read the fits that succeeded."""
    check_target(folder, wanted)
    if not (folder / RECORD).exists():
        record = {
            "format_version": FORMAT_VERSION,
            "grid_keys": study.grid.keys,
            "cell_count": len(study.grid.cells),
            **wanted,
            "origins": {s.name: s.origin for s in study.sources.values()},
            "cpu": machine.cpu_name(),
            "blas": machine.blas_name(),
            "versions": {"elmsign": VERSION, "numpy": np.__version__},
        }
        write_json(folder / RECORD, record)
    (folder / FITS).mkdir(exist_ok=True)
    for leftover in (folder / FITS).glob(f".*{PARTIAL_SUFFIX}"):
        leftover.unlink()
    done, fix = {}, "Delete it, and run the sweep again."
    for number in range(len(study.grid.cells)):
        if (path := _fit_file(folder, number)).exists():
            content = read_json(path, FORMAT_VERSION, fix)
            with reading(path, fix):
                if digest(content["outcome"]) != content["digest"]:
                    raise ValueError("its figures have changed")
                done[number] = Outcome(**content["outcome"])
    return {number: outcome for number, outcome in done.items() if not outcome.error}


def _fit_file(folder: Path, number: int) -> Path:
    return folder / FITS / f"{number:05}.json"


def save(folder: Path, outcomes: Outcomes) -> None:
    for number, outcome in outcomes.items():
        figures = asdict(outcome)
        content = {"format_version": FORMAT_VERSION, "outcome": figures, "digest": digest(figures)}
        write_json(_fit_file(folder, number), content)
