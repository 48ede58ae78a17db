from pathlib import Path

import click

from elmsign.cli import options


@click.command(
    "report",
    epilog="\b\nExample:\n  elmsign report\n  elmsign report runs/old runs/new --out both.html",
)
@click.argument("folders", metavar="[RUN|SWEEP]...", type=options.PATH, nargs=-1)
@click.option(
    "--out",
    type=options.PATH,
    metavar="FILE",
    help="The page.  [default: report.html in the one folder given, or else here]",
)
@click.option(
    "--thesis",
    type=options.PATH,
    metavar="DIR",
    help="Also write the figures as PDF and PNG, and the tables as LaTeX.",
)
@options.data_dir_option
@options.runs_dir_option
def command(
    folders: tuple[Path, ...], out: Path | None, thesis: Path | None, data_dir: Path, runs_dir: Path
) -> None:
    """Write one offline HTML page, and print its path.

    By default it is about the last run trained from this folder. A RUN may also be a folder of
    results from eval.
    """
    from elmsign.pages.page import report

    click.echo(report(folders, out=out, data_dir=data_dir, runs_dir=runs_dir, thesis=thesis))
