"""`report`: one HTML page that holds its own style, script and images."""

import base64
import hashlib
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from elmsign.datasets.catalog import BUILT_IN
from elmsign.datasets.gtsrb import GTSRB
from elmsign.errors import UsageError
from elmsign.files import PathLike, write_text
from elmsign.pages import detection
from elmsign.pages.curves import run_curve
from elmsign.pages.images import PAGE_BYTES
from elmsign.pages.run import run_section
from elmsign.pages.sweep import sweep_section
from elmsign.pages.thesis import write_thesis
from elmsign.runs import folder as runs
from elmsign.runs.fingerprints import same_rows
from elmsign.scoring.compare import ABSENT, compare, shown, side_by_side, verdict
from elmsign.scoring.gates import MOST_SEEN, describe_gate
from elmsign.scoring.groups import intervals_text
from elmsign.scoring.plots import significant, styled
from elmsign.scoring.results import Result, open_results, short_names
from elmsign.sweeps import folder as sweep_folder
from elmsign.version import VERSION

PAGE = runs.REPORT
_PARTS = Path(__file__).parent


def report(
    given: Sequence[PathLike] = (),
    *,
    out: PathLike | None = None,
    data_dir: PathLike | None = None,
    runs_dir: PathLike | None = None,
    thesis: PathLike | None = None,
) -> Path:
    """Write the page about these runs, result folders and sweeps, and return its path.

    The folder `thesis` gets the figures and tables as files.
    """
    if thesis and Path(thesis).is_file():
        raise UsageError(f"--thesis is the file {thesis}. Give it a folder.")
    located = [runs.locate(folder, runs_dir) for folder in given] or [runs.open_run().folder]
    folders = list({folder.resolve(): folder for folder in located}.values())
    path = _target(out, folders)
    swept = [folder for folder in folders if (folder / sweep_folder.RECORD).exists()]
    sweeps = [sweep_section(*pair) for pair in zip(short_names(swept), swept, strict=True)]
    boxed = [folder for folder in folders if detection.holds_boxes(folder)]
    detectors = [
        detection.section(name, folder, runs.data_folder(data_dir))
        for name, folder in zip(short_names(boxed), boxed, strict=True)
    ]
    results = open_results([f for f in folders if f not in swept + boxed], data_dir, runs_dir)
    groups: list[list[Result]] = [[] for _ in results]
    for r in results:
        fitting = (g for g in groups if all(same_rows(vars(o.metrics), vars(r.metrics)) for o in g))
        next(fitting).append(r)
    with styled():
        comparisons = [_comparison(group) for group in groups if len(group) > 1]
        sections = [
            run_section(result, runs.data_folder(data_dir), PAGE_BYTES // len(results))
            for result in results
        ]
        if thesis:
            write_thesis(Path(thesis), sections, sweeps, comparisons)
    page = _render(
        names=[section["name"] for section in (*sections, *sweeps, *detectors)],
        detectors=detectors,
        comparisons=comparisons,
        row_sets=[[result.name for result in group] for group in groups if group],
        sweeps=sweeps,
        results=sections,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, page)
    return path


def _target(out: PathLike | None, folders: Sequence[Path]) -> Path:
    if out is None:
        return folders[0] / PAGE if len(folders) == 1 else Path(PAGE)
    path = Path(out) / PAGE if Path(out).is_dir() else Path(out)
    # A slip such as --out run/metrics.json must not replace a result.
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--out is {path}. Give it a folder, or a name that ends in .html.")
    return path


def _percent(share: float | None, digits: int = 2) -> str:
    return ABSENT if share is None else f"{share:.{digits}%}"


def _render(**content: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader(_PARTS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": _percent,
        "number": "{:,}".format,
        "figure": significant,
        "shown": shown,
        "verdict": verdict,
        "gate": describe_gate,
        "intervals": intervals_text,
        "quoted": shlex.quote,
    }
    environment.globals |= {"most_seen": MOST_SEEN, "gtsrb": GTSRB, "built_in": BUILT_IN}
    style, script = ((_PARTS / f"report.{e}").read_text(encoding="utf-8") for e in ("css", "js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template(PAGE).render(
        content, style=style, script=script, script_digest=digest, version=VERSION
    )


def _comparison(results: Sequence[Result]) -> dict[str, Any]:
    comparison = compare(results)
    marks = "".join(dict.fromkeys(result.mark for result in results))
    return comparison | {
        "table": side_by_side(comparison),
        "mark": marks,
        "curve": run_curve(comparison, marks),
    }
