import json
import sys
from pathlib import Path

import click

from elmsign.cli import options
from elmsign.errors import DataError


@click.command("predict", epilog="\b\nExample:\n  elmsign predict sign.jpg photos --top 3")
@click.argument("paths", metavar="PATH...", type=options.PATH, nargs=-1, required=True)
@click.option("--run", type=options.PATH, help="The run to use.  [default: the last from here]")
@click.option("--top", type=click.IntRange(1), default=1, metavar="K", help="Classes an image.")
@options.json_option
@options.runs_dir_option
def command(
    paths: tuple[Path, ...], run: Path | None, top: int, as_json: bool, runs_dir: Path
) -> None:
    """Classify images of cropped signs, given as files or folders."""
    from elmsign.files import print_csv
    from elmsign.runs.folder import open_run
    from elmsign.runs.predict import COLUMNS, predict

    results = predict(open_run(run, runs_dir), paths, top)
    found, failed = [], False
    if not as_json:
        print_csv(sys.stdout, [COLUMNS])
    for result in results:
        if isinstance(result, DataError):
            click.echo(f"Error: {result}", err=True)
            failed = True
        elif as_json:
            found.append(result)
        else:
            print_csv(sys.stdout, [list(result.values())])
    if as_json:
        click.echo(json.dumps(found, indent=2))
    if failed:
        raise click.exceptions.Exit(DataError.exit_code)
