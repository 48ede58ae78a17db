import json
from pathlib import Path

import click

from elmsign.cli import options


@click.command(
    "inspect",
    epilog="\b\nExample:\n  elmsign inspect wine.csv --set label_column=cultivar\n"
    "  elmsign inspect --config half --json",
)
@click.argument("path", required=False)
@options.config_option
@options.set_option
@options.json_option
@options.data_dir_option
@options.runs_dir_option
def command(
    path: str | None,
    config: str | None,
    settings: tuple[str, ...],
    as_json: bool,
    data_dir: Path,
    runs_dir: Path,
) -> None:
    """Say what train would read: the classes, the rows on each side, and the groups."""
    if not (path or config or settings):
        raise click.UsageError("Give the PATH or name of a data set, or --config FILE|PRESET.")
    from elmsign.config.loading import parse_assignments
    from elmsign.runs.job import prepare

    overrides = parse_assignments(settings) | ({"dataset": path} if path else {})
    facts = prepare(config, overrides, data_dir, runs_dir).facts()
    click.echo(json.dumps(facts.plain(), indent=2) if as_json else "\n".join(facts.lines()))
