from inspect import signature
from pathlib import Path

import click

from elmsign.cli import options


@click.command(
    "train",
    epilog="\b\nExample:\n  elmsign train --config half.yaml\n"
    "  elmsign train --config full --set hidden=4000 --set seed=1 --out runs/small",
)
@options.config_option
@options.set_option
@click.option("--out", type=options.PATH, help="The run's folder.  [default: a new one]")
@click.option("--overwrite", is_flag=True, help="Replace a finished run in --out.")
@click.option("--resume", is_flag=True, help="Go on from the last checkpoint, if there is one.")
@click.option("--continue-from", metavar="RUN", help="Add rows to a run with keep_statistics.")
@options.scheduler_option
@options.data_dir_option
@options.runs_dir_option
def command(
    config: str | None,
    settings: tuple[str, ...],
    out: Path | None,
    overwrite: bool,
    resume: bool,
    continue_from: str | None,
    scheduler: str | None,
    data_dir: Path,
    runs_dir: Path,
) -> None:
    """Fit a model, and print its run folder."""
    if not (config or settings or continue_from):
        raise click.UsageError("Give --config FILE|PRESET, such as half.yaml, or --set KEY=VALUE.")
    from elmsign.config.loading import parse_assignments
    from elmsign.runs.folder import open_run
    from elmsign.runs.train import train

    overrides = parse_assignments(settings)
    if continue_from:
        overrides["continue_from"] = open_run(continue_from, runs_dir).folder
    for key in overrides.keys() & signature(train).parameters.keys() - {"settings"}:
        raise click.UsageError(f"--set: unknown key `{key}`. It is an option: see --help.")
    folder = train(
        config,
        out=out,
        data_dir=data_dir,
        runs_dir=runs_dir,
        overwrite=overwrite,
        resume=resume,
        scheduler=scheduler,
        **overrides,
    )
    click.echo(folder)
