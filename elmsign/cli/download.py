"""elmsign download"""

from pathlib import Path

import click

from elmsign.cli.options import PATH, data_dir_option

EXAMPLES = """\b
Examples:
  elmsign download
  elmsign download gtsrb-images yale orl
  elmsign download --mirror /mnt/gtsrb --checksums /mnt/gtsrb/SHA256SUMS
"""


class Download(click.Command):
    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # The catalogue takes NumPy, which the list of commands should not wait for.
        from elmsign.datasets.catalog import BUILT_IN, DEFAULT_SET, FORM_OWNERS

        super().format_help_text(ctx, formatter)
        with formatter.section("Data sets"):
            formatter.write_text(f"{', '.join(BUILT_IN)}. The default is {DEFAULT_SET}.")
        with formatter.section("Features"):
            formatter.write_text(", ".join(f"{k} ({name})" for k, name in FORM_OWNERS.items()))


@click.command("download", cls=Download, epilog=EXAMPLES)
@click.argument("names", metavar="[DATASET]...", nargs=-1)
@click.option(
    "--mirror",
    metavar="URL|DIR",
    envvar="ELMSIGN_MIRROR",
    show_envvar=True,
    help="Get the files from here instead of from their publishers.",
)
@click.option(
    "--checksums",
    metavar="FILE",
    type=PATH,
    envvar="ELMSIGN_CHECKSUMS",
    show_envvar=True,
    help="A sha256sum list that replaces the built-in checksums of the files that it names.",
)
@click.option(
    "--features",
    metavar="NAME",
    multiple=True,
    help="Prepare these features now, not on first use. May be repeated.",
)
@data_dir_option
def command(
    names: tuple[str, ...],
    mirror: str | None,
    checksums: Path | None,
    features: tuple[str, ...],
    data_dir: Path,
) -> None:
    """Download, verify and prepare data sets.

    Run it again to resume a download or to repair damaged data.
    """
    from elmsign.datasets import download

    forms = [form.strip().lower() for given in features for form in given.split(",")]
    download(names, data_dir=data_dir, mirror=mirror, checksums=checksums, features=forms)
