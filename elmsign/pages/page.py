"""`report`: one HTML page that holds its own style, script and images."""

import base64
import hashlib
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from elmsign.datasets.catalog import BUILT_IN
from elmsign.datasets.gtsrb import GTSRB
from elmsign.errors import UsageError
from elmsign.files import PathLike, write_text
from elmsign.pages import curves
from elmsign.pages.images import PAGE_BYTES
from elmsign.pages.repeat import run_config
from elmsign.pages.section import Section
from elmsign.pages.sweep import sweep_section
from elmsign.pages.thesis import write_thesis
from elmsign.runs import folder as runs
from elmsign.runs.fingerprints import same_rows
from elmsign.scoring.compare import comparison_of, shown
from elmsign.scoring.gates import MOST_SEEN, describe_gate
from elmsign.scoring.plots import styled
from elmsign.scoring.records import percent
from elmsign.scoring.results import Result, open_results, short_names
from elmsign.version import VERSION

PAGE = runs.REPORT
_PARTS = Path(__file__).parent


def report(
    *given: PathLike | Iterable[PathLike],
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
    located = [runs.locate(folder, runs_dir) for folder in runs.each_of(given)]
    folders = list({f.resolve(): f for f in located}.values()) or [runs.open_run().folder]
    path = _target(out, folders)
    swept = [folder for folder in folders if (folder / runs.SWEEP_RECORD).exists()]
    sweeps = [sweep_section(*pair) for pair in zip(short_names(swept), swept, strict=True)]
    results = open_results([f for f in folders if f not in swept], data_dir, runs_dir)
    row_sets = _by_rows(results)
    comparisons = [comparison_of(same) for same in row_sets if len(same) > 1]
    with styled():
        sections = [
            _section(result, runs.data_folder(data_dir), PAGE_BYTES // len(results))
            for result in results
        ]
        if thesis:
            write_thesis(Path(thesis), sections, sweeps, comparisons)
        page = _render(comparisons=comparisons, row_sets=row_sets, sweeps=sweeps, sections=sections)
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


def _by_rows(results: Sequence[Result]) -> list[list[Result]]:
    """The sets of results that share their test rows."""
    sets: list[list[Result]] = [[] for _ in results]
    for r in results:
        next(s for s in sets if all(same_rows(o.metrics, r.metrics) for o in s)).append(r)
    return [same for same in sets if same]


def _section(result: Result, data_dir: Path, budget: int) -> Section:
    """The task's own section, with the plots that any fit has."""
    section = result.task.section(result, data_dir, budget)
    if not (fit := result.training):
        return section
    plots = {
        "inputs": curves.input_chart(fit.importance, result.title),
        "validation": curves.validation_curve(fit.validation, fit.parameters, result.title),
    }
    return replace(section, plots=section.plots | {k: plot for k, plot in plots.items() if plot})


def templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_PARTS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "number": "{:,}".format,
        "shown": shown,
        "gate": describe_gate,
        "quoted": shlex.quote,
        "embedded": curves.embedded,
        "curve": curves.run_curve,
        "config": run_config,
    }
    environment.globals |= {"most_seen": MOST_SEEN, "gtsrb": GTSRB, "built_in": BUILT_IN}
    return environment


def _render(**content: Any) -> str:
    style, script = ((_PARTS / f"report.{e}").read_text(encoding="utf-8") for e in ("css", "js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = templates().get_template(PAGE)
    return page.render(content, style=style, script=script, script_digest=digest, version=VERSION)
