import json
import sys
from pathlib import Path

import click

from elmsign.cli import options
from elmsign.errors import DataError


@click.command(
    "predict",
    epilog="\b\nExample:\n  elmsign predict sign.jpg photos --top 3\n  elmsign predict new.csv",
)
@click.argument("paths", metavar="PATH...", type=options.PATH, nargs=-1, required=True)
@click.option("--run", type=options.PATH, help="The run to use.  [default: the last from here]")
@click.option("--top", type=click.IntRange(1), default=1, metavar="K", help="Classes a row.")
@options.json_option
@options.runs_dir_option
def command(
    paths: tuple[Path, ...], run: Path | None, top: int, as_json: bool, runs_dir: Path
) -> None:
    """Classify pictures of signs, as files or folders, or apply a run to a table or an array."""
    from elmsign.files import print_csv, with_words
    from elmsign.runs.folder import open_run
    from elmsign.runs.predict import predict

    columns, results = predict(open_run(run, runs_dir), paths, top)
    found, failed = [], False
    if not as_json:
        print_csv(sys.stdout, [columns])
    for result in results:
        if isinstance(result, DataError):
            click.echo(f"Error: {result}", err=True)
            failed = True
        elif as_json:
            found.append(dict(zip(columns, result, strict=True)))
        else:
            print_csv(sys.stdout, [with_words(result)])
    if as_json:
        click.echo(json.dumps(found, indent=2))
    if failed:
        raise click.exceptions.Exit(DataError.exit_code)
