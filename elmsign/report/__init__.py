"""`report`: one HTML page that holds its own style, script and images."""

import base64
import hashlib
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from elmsign.errors import UsageError
from elmsign.files import PathLike, write_text
from elmsign.report.curves import run_curve
from elmsign.report.images import PAGE_BYTES, misread
from elmsign.report.repeat import run_config
from elmsign.report.sweep import sweep_section
from elmsign.runs import folder as runs
from elmsign.runs.fingerprints import same_rows
from elmsign.scoring import published
from elmsign.scoring.compare import ABSENT, compare, shown, side_by_side, verdict
from elmsign.scoring.metrics import Scores, wilson_interval
from elmsign.scoring.results import Result, open_results, short_names
from elmsign.sweeps import folder as sweep_folder
from elmsign.version import VERSION

PAGE = runs.REPORT
MATRIX_CLASSES = 64
CONFUSIONS = 8
_PARTS = Path(__file__).parent


def report(
    given: Sequence[PathLike] = (),
    *,
    out: PathLike | None = None,
    data_dir: PathLike | None = None,
    runs_dir: PathLike | None = None,
) -> Path:
    """Write the page about these runs, result folders and sweeps, and return its path."""
    located = [runs.locate(folder, runs_dir) for folder in given] or [runs.open_run().folder]
    folders = list({folder.resolve(): folder for folder in located}.values())
    path = _target(out, folders)
    swept = [folder for folder in folders if (folder / sweep_folder.RECORD).exists()]
    sweeps = [sweep_section(*pair) for pair in zip(short_names(swept), swept, strict=True)]
    results = open_results([f for f in folders if f not in swept], data_dir, runs_dir)
    groups: list[list[Result]] = [[] for _ in results]
    for r in results:
        fitting = (g for g in groups if all(same_rows(vars(o.metrics), vars(r.metrics)) for o in g))
        next(fitting).append(r)
    page = _render(
        names=[result.name for result in results] + [sweep["name"] for sweep in sweeps],
        comparisons=[_comparison(group) for group in groups if len(group) > 1],
        row_sets=[[result.name for result in group] for group in groups if group],
        sweeps=sweeps,
        results=[
            _section(result, runs.data_folder(data_dir), PAGE_BYTES // len(results))
            for result in results
        ],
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
        "shown": shown,
        "verdict": verdict,
        "quoted": shlex.quote,
    }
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


def _section(result: Result, data_dir: Path, budget: int) -> dict[str, Any]:
    m, scores = result.metrics, result.scores
    classes = _matrix_classes(scores)
    errors = misread(result, classes, data_dir, budget)
    confusions = [
        (true, said, count)
        for true, said, count in scores.commonest_confusions(CONFUSIONS)
        if true in classes and said in classes
    ]
    figures = [*published.PUBLISHED.items(), (None, m.accuracy)] if m.published else []
    return {
        "result": result,
        "interval": wilson_interval(m.correct, m.test_rows),
        "published": sorted(figures, key=lambda figure: -figure[1]),
        "groups": scores.group_lines(),
        "classes": scores.class_lines(),
        "matrix_classes": classes,
        "matrix": scores.confusion[np.ix_(classes, classes)].tolist(),
        "support": scores.support.tolist(),
        "confusions": confusions,
        "config": run_config(result.settings or {}),
        "for_script": {
            "names": {str(c): scores.class_names[c] for c in classes},
            "support": {str(c): int(scores.support[c]) for c in classes},
            "cells": errors.cells,
            "note": errors.note,
            "mark": result.mark,
        },
    }


def _matrix_classes(scores: Scores) -> list[int]:
    """Every class, or as many of those in the commonest confusions as a page can show."""
    everyone = range(len(scores.class_ids))
    confused = [c for pair in scores.commonest_confusions(MATRIX_CLASSES**2) for c in pair[:2]]
    return sorted(list(dict.fromkeys([*confused, *everyone]))[:MATRIX_CLASSES])
