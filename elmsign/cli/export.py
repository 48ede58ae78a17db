from pathlib import Path

import click

from elmsign.cli import options


@click.command("export", epilog="\b\nExample:\n  elmsign export --out signs.onnx")
@click.argument("run", type=options.PATH, required=False)
@click.option("--out", type=options.PATH, required=True, metavar="FILE.onnx", help="The file.")
@click.option("--size", metavar="HxW", help="Take pictures of this size only, as OpenCV needs.")
@options.runs_dir_option
def command(run: Path | None, out: Path, size: str | None, runs_dir: Path) -> None:
    """Write a model as one ONNX file, and print its path.

    By default it is that of the last run trained from this folder.
    """
    from elmsign.runs.export import export

    click.echo(export(run, out, size=size, runs_dir=runs_dir))
