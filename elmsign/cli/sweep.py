from pathlib import Path

import click

from elmsign.cli import options


@click.command(
    "sweep",
    epilog="\b\nExample:\n  elmsign sweep --config faces.yaml\n"
    "  elmsign sweep --config faces --set dataset=orl --set repeats=3 --out runs/orl",
)
@options.config_option
@options.set_option
@click.option(
    "--out", type=options.PATH, help="The sweep's folder.  [default: one named after the config]"
)
@options.scheduler_option
@options.data_dir_option
@options.runs_dir_option
def command(
    config: str | None,
    settings: tuple[str, ...],
    out: Path | None,
    scheduler: str | None,
    data_dir: Path,
    runs_dir: Path,
) -> None:
    """Run a grid with repeats, and print the folder of its tables and plots.

    Run again, the same command does only the fits that are missing.
    """
    if not (config or settings):
        raise click.UsageError("Give --config FILE|PRESET, such as faces.yaml.")
    from elmsign.config.grid import load_grid
    from elmsign.config.loading import parse_assignments
    from elmsign.sweeps import FailedCellsError, sweep

    grid = load_grid(config, parse_assignments(settings))
    try:
        click.echo(sweep(grid, out=out, data_dir=data_dir, runs_dir=runs_dir, scheduler=scheduler))
    except FailedCellsError as error:
        click.echo(error.folder)
        raise
