"""`report --thesis`: figures as PDF and PNG, and tables as LaTeX."""

from collections.abc import Sequence
from pathlib import Path

from elmsign.files import write_text
from elmsign.pages.section import Section
from elmsign.pages.sweep import SweepSection
from elmsign.scoring import plots
from elmsign.scoring.compare import Comparison, result_lines
from elmsign.scoring.latex import Table, tabular
from elmsign.sweeps.folder import slug


def write_thesis(
    folder: Path,
    runs: Sequence[Section],
    sweeps: Sequence[SweepSection],
    compared: Sequence[Comparison],
) -> None:
    """Each file is named after its run or sweep, and says which data it is about."""
    folder.mkdir(parents=True, exist_ok=True)
    names = [slug(section.name) for section in runs] + [slug(sweep.name) for sweep in sweeps]
    names = [f"{k}-{n}" if names.count(n) > 1 else n for k, n in enumerate(names, 1)]
    tables: dict[str, Table] = {}
    for name, section in zip(names, runs, strict=False):
        result = section.result
        figures = [["", result.name], *result_lines([result.metrics])]
        note = ". ".join(filter(None, [result.title, result.metrics.warning]))
        tables[f"{name}-result"] = Table(figures, note)
        for kind, lines in section.tables.items():
            tables[f"{name}-{kind}"] = Table(lines, result.title)
        for kind, figure in (section.plots | section.printed()).items():
            plots.save(figure, folder / f"{name}-{kind}")
    for name, sweep in zip(names[len(runs) :], sweeps, strict=True):
        tables |= {f"{name}-table-{k}": table for k, table in enumerate(sweep.tables, 1)}
    for k, comparison in enumerate(compared, 1):
        header = ["", *(result.name for result in comparison.results)]
        lines = [line for part in comparison.table.values() for line in part]
        note = " ".join([*(claim for claim, _ in comparison.verdicts), comparison.warning]).strip()
        tables[f"comparison-{k}"] = Table([header, *lines], note)
    for name, table in tables.items():
        write_text(folder / f"{name}.tex", tabular(table))
