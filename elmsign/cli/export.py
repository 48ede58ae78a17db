from importlib.util import find_spec
from pathlib import Path

import click

from elmsign.cli import options
from elmsign.errors import UsageError


@click.command("export", epilog="\b\nExample:\n  elmsign export --out signs.onnx")
@click.argument("run", type=options.PATH, required=False)
@click.option("--out", type=options.PATH, required=True, metavar="FILE.onnx", help="The file.")
@options.runs_dir_option
def command(run: Path | None, out: Path, runs_dir: Path) -> None:
    """Write a model as one ONNX file, and print its path.

    By default it is that of the last run trained from this folder.
    """
    # A slip such as --out run/model.npz must not replace a model.
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise UsageError(f"--out is {out}. Give it a file's name that ends in .onnx.")
    if not find_spec("onnx"):
        raise UsageError(
            "The export needs the onnx package. Install elmsign with its onnx extra: "
            'pip install ".[onnx]" in a clone.'
        )
    from elmsign.model.export import export
    from elmsign.runs.folder import open_run

    opened = open_run(run, runs_dir)
    if opened.is_detector:
        raise UsageError(
            f"{opened.folder} is a detector, whose search of a scene is no ONNX graph. "
            "Use elmsign detect, or export a classifier."
        )
    if left_out := export(opened.model(), out):
        click.echo(f"The file leaves out {' and '.join(left_out)}.", err=True)
    click.echo(out)
