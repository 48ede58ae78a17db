"""`report --thesis`: figures as PDF and PNG, and tables as LaTeX."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from elmsign.files import write_text
from elmsign.pages import curves
from elmsign.pages.latex import Table, tabular
from elmsign.scoring import plots
from elmsign.scoring.compare import ABSENT, result_lines, summary, verdict
from elmsign.scoring.metrics import Scores
from elmsign.sweeps.folder import slug

Section = dict[str, Any]


def write_thesis(
    folder: Path, runs: Sequence[Section], sweeps: Sequence[Section], compared: Sequence[Section]
) -> None:
    """Each file is named after its run or sweep, and says which data it is about."""
    folder.mkdir(parents=True, exist_ok=True)
    names = [slug(section["name"]) for section in (*runs, *sweeps)]
    names = [f"{k}-{n}" if names.count(n) > 1 else n for k, n in enumerate(names, 1)]
    tables: dict[str, Table] = {}
    for name, section in zip(names, runs, strict=False):
        tables |= {f"{name}-{kind}": table for kind, table in _tables(section)}
        for kind, figure in _figures(section):
            plots.save(figure, folder / f"{name}-{kind}")
    for name, sweep in zip(names[len(runs) :], sweeps, strict=True):
        tables |= {f"{name}-table-{k}": table for k, table in enumerate(sweep["tables"], 1)}
    for k, comparison in enumerate(compared, 1):
        first, *others = entries = comparison["runs"]
        lines = [line for part in comparison["table"].values() for line in part]
        note = " ".join(verdict(other, first)[0] for other in others)
        tables[f"comparison-{k}"] = Table([["", *(e["name"] for e in entries)], *lines], note)
    for name, table in tables.items():
        write_text(folder / f"{name}.tex", tabular(table))


def _figures(section: Section) -> Iterator[tuple[str, Any]]:
    scores, title = section["result"].scores, section["title"]
    yield from section["figures"].items()
    if isinstance(scores, Scores):
        classes = section["matrix_classes"]
        part = f", the {len(classes)} most confused classes" * (len(classes) < len(scores.classes))
        yield "confusion", curves.confusion_matrix(scores, classes, title + part)
        yield "classes", curves.class_chart(scores, len(classes), title)


def _tables(section: Section) -> Iterator[tuple[str, Table]]:
    result, title = section["result"], section["title"]
    yield "result", Table([["", result.name], *result_lines([summary(result)])], title)
    if not isinstance(result.scores, Scores):
        yield "targets", Table(section["targets"], title)
        return
    header = ["Class", "Id", "Rows", "Accuracy, %", "Precision, %", "F1, %"]
    lines = [
        [name, str(i), f"{n:,}", *_shares(*rest)] for i, name, n, _, *rest in section["classes"]
    ]
    yield "classes", Table([header, *lines], title)
    if lines := [[name, f"{n:,}", *_shares(share)] for name, n, _, share in section["groups"]]:
        yield "groups", Table([["Group", "Rows", "Accuracy, %"], *lines], title)
    if robustness := section["robustness"]:
        note = f"{robustness.rows:,} pictures{result.mark}. * Like the jitter."
        yield "robustness", Table(robustness.table, note)


def _shares(*values: float | None) -> list[str]:
    return [ABSENT if value is None else f"{100 * value:.1f}" for value in values]
