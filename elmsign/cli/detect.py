import json
import sys
from pathlib import Path

import click

from elmsign.cli import options
from elmsign.errors import DataError

classifier_option = click.option(
    "--classifier", type=options.PATH, metavar="RUN", help="Name a detector's boxes with this run."
)


@click.command("detect", epilog="\b\nExample:\n  elmsign detect street.jpg photos --draw drawn")
@click.argument("paths", metavar="PATH...", type=options.PATH, nargs=-1, required=True)
@click.option("--run", type=options.PATH, help="The run to use.  [default: the last from here]")
@click.option("--min-probability", metavar="P", help="The least sure box to list.  [default: 0.5]")
@click.option("--draw", type=options.PATH, metavar="DIR", help="Save copies with labelled boxes.")
@classifier_option
@options.json_option
@options.runs_dir_option
def command(
    paths: tuple[Path, ...],
    run: Path | None,
    min_probability: str | None,
    draw: Path | None,
    classifier: Path | None,
    as_json: bool,
    runs_dir: Path,
) -> None:
    """Find and name the signs in street scenes, given as files or folders."""
    from elmsign.datasets.pictures import find_pictures, read_scene
    from elmsign.datasets.rows import marks
    from elmsign.detection.detector import DEFAULT_PROBABILITY
    from elmsign.detection.drawing import copies_of, drawn, save_drawn
    from elmsign.detection.predictions import COLUMNS, as_rows
    from elmsign.files import print_csv
    from elmsign.progress import bar, log
    from elmsign.runs.detect import open_detector, open_namer
    from elmsign.runs.folder import open_run
    from elmsign.scoring.gates import parse_share

    least = parse_share("--min-probability", min_probability)
    least = DEFAULT_PROBABILITY if least is None else least
    detector = open_detector(opened := open_run(run, runs_dir))
    namer = open_namer(open_run(classifier, runs_dir)) if classifier else None
    files = list(dict.fromkeys(find_pictures(paths)))
    copies = copies_of(files, draw) if draw else {}
    trained_on = opened.dataset + marks(detector.origin)
    log.info("Using %s, trained on %s.", opened.folder, trained_on)
    everything, failed = [], False
    if not as_json:
        print_csv(sys.stdout, [COLUMNS])
    for file in bar("searching", len(files), "scenes", delay=1, iterable=files):
        try:
            pixels = read_scene(file)
        except DataError as error:
            log.error("Error: %s", error)
            failed = True
            continue
        found, classes = detector(pixels, least, namer), (namer or detector).classes
        rows = as_rows(str(file), found, classes)
        if as_json:
            everything += rows
        else:
            print_csv(sys.stdout, [list(row.values()) for row in rows])
        if draw:
            save_drawn(copies[file], drawn(pixels, found, classes))
    if as_json:
        click.echo(json.dumps(everything, indent=2))
    if failed:
        raise click.exceptions.Exit(DataError.exit_code)
