from pathlib import Path

import click

from elmsign.cli import options
from elmsign.cli.detect import (
    classifier_option,
    every_option,
    least_option,
    least_probability,
    run_option,
)


@click.command(
    "inventory",
    epilog="\b\nExample:\n  elmsign inventory photos --out signs\n"
    "  elmsign inventory drive.mp4 --out signs --gpx drive.gpx --start 2024-05-17T14:03:20+02:00",
)
@click.argument("paths", metavar="PATH...", type=options.PATH, nargs=-1, required=True)
@run_option
@click.option("--out", type=options.PATH, metavar="DIR", required=True, help="For the results.")
@click.option("--gpx", type=options.PATH, metavar="FILE", help="The camera's track.")
@click.option(
    "--start",
    metavar="TIME",
    help="Of the first frame, in UTC unless it has a zone.  [default: the file's own]",
)
@every_option
@least_option
@classifier_option
@options.runs_dir_option
def command(
    paths: tuple[Path, ...],
    run: Path | None,
    out: Path,
    gpx: Path | None,
    start: str | None,
    every: int,
    min_probability: str | None,
    classifier: Path | None,
    runs_dir: Path,
) -> None:
    """List each physical sign along a road once, from videos or sequences of photos.

    A sign's position is the camera's, at the last sighting.
    """
    from elmsign.pages.inventory import inventory

    inventory(
        run,
        paths,
        out,
        gpx=gpx,
        start=start,
        every=every,
        min_probability=least_probability(min_probability),
        classifier=classifier,
        runs_dir=runs_dir,
    )
    click.echo(out)
