import json
from pathlib import Path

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
    from elmsign.scoring.compare import comparison_of
    from elmsign.scoring.results import open_results

    comparison = comparison_of(open_results(folders, data_dir, runs_dir))
    click.echo(json.dumps(comparison.plain(), indent=2) if as_json else str(comparison))
