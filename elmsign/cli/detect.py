import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain, repeat
from pathlib import Path
from textwrap import indent
from typing import TypeAlias

import click

from elmsign.cli import options
from elmsign.errors import DataError

Printer: TypeAlias = Callable[[Sequence[Mapping[str, object]]], None]

classifier_option = click.option(
    "--classifier", type=options.PATH, metavar="RUN", help="Name a detector's boxes with this run."
)
run_option = click.option(
    "--run", type=options.PATH, help="The run to use.  [default: the last from here]"
)
least_option = click.option(
    "--min-probability", metavar="P", help="The least sure box to take.  [default: 0.5]"
)
every_option = click.option(
    "--every", type=click.IntRange(1), default=1, metavar="N", help="Search every Nth frame."
)


def least_probability(given: str | None) -> float:
    from elmsign.detection.detector import DEFAULT_PROBABILITY
    from elmsign.scoring.gates import parse_share

    least = parse_share("--min-probability", given)
    return DEFAULT_PROBABILITY if least is None else least


@click.command(
    "detect",
    epilog="\b\nExample:\n  elmsign detect street.jpg photos --draw drawn\n"
    "  elmsign detect drive.mp4 --every 3",
)
@click.argument("paths", metavar="PATH...", type=options.PATH, nargs=-1, required=True)
@run_option
@least_option
@click.option("--draw", type=options.PATH, metavar="DIR", help="Save copies with labelled boxes.")
@every_option
@classifier_option
@options.json_option
@options.runs_dir_option
def command(
    paths: tuple[Path, ...],
    run: Path | None,
    min_probability: str | None,
    draw: Path | None,
    every: int,
    classifier: Path | None,
    as_json: bool,
    runs_dir: Path,
) -> None:
    """Find and name the signs in street scenes: pictures, folders or videos."""
    from elmsign.datasets.video import is_video
    from elmsign.detection.drawing import copies_of, drawing
    from elmsign.detection.predictions import COLUMNS
    from elmsign.progress import bar, log
    from elmsign.runs.detect import VIDEO_COLUMNS, find_footage, open_search

    search = open_search(run, least_probability(min_probability), classifier, every, runs_dir)
    files, failed = find_footage(paths), False
    copies = copies_of(files, draw) if draw else {}
    columns = (*COLUMNS, "known", *VIDEO_COLUMNS * any(map(is_video, files)))
    with _json_list(columns) if as_json else _csv_table(columns) as print_rows:
        for file in bar("searching", len(files), "files", delay=1, iterable=files):
            with drawing(copies[file], search.classes) if draw else nullcontext() as add:
                try:
                    for look in search.looks(file):
                        print_rows(look.rows(search.classes))
                        if add:
                            add(look.frame, look.found)
                except DataError as error:
                    log.error("Error: %s", error)
                    failed = True
    if failed:
        raise click.exceptions.Exit(DataError.exit_code)


@contextmanager
def _csv_table(columns: Sequence[str]) -> Iterator[Printer]:
    from elmsign.files import print_csv, with_words

    def print_rows(rows: Sequence[Mapping[str, object]]) -> None:
        print_csv(sys.stdout, [with_words(map(row.get, columns)) for row in rows])
        sys.stdout.flush()

    print_csv(sys.stdout, [columns])
    yield print_rows


@contextmanager
def _json_list(columns: Sequence[str]) -> Iterator[Printer]:
    """An object at a time, so that memory does not grow. The list is closed however it ends."""
    separators = chain([""], repeat(","))

    def print_rows(rows: Sequence[Mapping[str, object]]) -> None:
        for row in rows:
            text = json.dumps({column: row.get(column) for column in columns}, indent=2)
            click.echo(f"{next(separators)}\n{indent(text, '  ')}", nl=False)

    click.echo("[", nl=False)
    try:
        yield print_rows
    finally:
        click.echo("\n]" if next(separators) else "]")
