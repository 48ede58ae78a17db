import json
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from elmsign.cli import options


@click.command("compare", epilog="\b\nExample:\n  elmsign compare runs/old runs/new results/cnn")
@click.argument("folders", metavar="RUN...", type=options.PATH, nargs=-1, required=True)
@options.json_option
@options.data_dir_option
@options.runs_dir_option
def command(folders: tuple[Path, ...], as_json: bool, data_dir: Path, runs_dir: Path) -> None:
    """Test whether runs differ from the first, and show where.

    A RUN may also be a folder of results from eval, such as another model's.
    """
    if len(folders) < 2:
        raise click.UsageError("Give two or more runs. The first is the one to compare with.")
    from elmsign.scoring.compare import compare
    from elmsign.scoring.results import open_results

    comparison = compare(open_results(folders, data_dir, runs_dir))
    click.echo(json.dumps(comparison, indent=2) if as_json else describe(comparison))


def describe(comparison: dict[str, Any]) -> str:
    from elmsign.progress import printable
    from elmsign.scoring.compare import side_by_side, verdict

    first, *others = comparison["runs"]
    table = [["", *(run["name"] for run in comparison["runs"])]]
    for rows in side_by_side(comparison).values():
        table += [[""] * len(table[0]), *rows]
    lines = []
    for claim, figures in (verdict(run, first) for run in others):
        lines += [claim, f"  {figures}", ""]
    lines += [f"Scored on the same {comparison['test_rows']:,} rows.", "", *_aligned(table)]
    for run in others:
        moved = [
            [
                f"  {c['name']}",
                f"{c['first_accuracy']:.1%} to {c['accuracy']:.1%}",
                f"{c['rows_gained']:+,} of {c['support']:,}",
            ]
            for c in run["against_first"].get("moved_classes", ())
        ]
        title = f"The classes that moved most from {first['name']} to {run['name']}, in rows:"
        lines += ["", title, *_aligned(moved)] if moved else []
    return "\n".join(map(printable, [*lines, "", *textwrap.wrap(comparison["assumption"], 96)]))


def _aligned(table: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in table]
