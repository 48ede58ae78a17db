"""Options that several commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path, readable=False)

data_dir_option = click.option(
    "--data-dir",
    type=PATH,
    default="data",
    envvar="ELMSIGN_DATA_DIR",
    show_default=True,
    show_envvar=True,
    help="Folder of the downloaded data.",
)
runs_dir_option = click.option(
    "--runs-dir",
    type=PATH,
    default="runs",
    envvar="ELMSIGN_RUNS_DIR",
    show_default=True,
    show_envvar=True,
    help="Folder that holds the runs.",
)
config_option = click.option(
    "--config", metavar="FILE|PRESET", help="A YAML file, or the name of a preset."
)
set_option = click.option(
    "--set", "settings", metavar="KEY=VALUE", multiple=True, help="Override a key; may repeat."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Spread the work over this Dask cluster."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
