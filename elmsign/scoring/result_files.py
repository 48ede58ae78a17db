"""Write an evaluation's files, and never over files that are not elmsign's."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from elmsign.errors import UsageError
from elmsign.files import write_csv, write_json, write_text
from elmsign.runs import folder as runs
from elmsign.scoring.metrics import Table
from elmsign.scoring.records import Metrics

Content = Table | str | Callable[[Path], None]
"""A CSV file's rows, a text, or a function that writes the file."""

_BEGINNINGS = {
    runs.METRICS: rb'(?s).*"test_fingerprint"',
    runs.PREDICTIONS: rb"file,(true[^\n]*,predicted|x1,[^\n]*,outcome)",
    "misses.csv": rb"file,x1,",
    "precision_recall.csv": rb"category,probability,",
    runs.COMPETITION: rb"\d+\.ppm; \d",
    "per_class_accuracy.csv": rb"class_id,name,support,correct,",
    "group_accuracy.csv": rb"group,support,correct,",
    "confusion_matrix.csv": rb"class_id,-?\d",
    "confusion_matrix_normalized.csv": rb"class_id,-?\d",
}


def check_out(folder: Path) -> None:
    names = [entry.name for entry in runs.contents(folder)]
    if runs.RECORD in names or runs.CHECKPOINT in names:
        raise UsageError(f"{folder} holds a run, with results of its own. Choose another --out.")
    # An evaluation writes its predictions first, so its other files never stand alone.
    ours = runs.PREDICTIONS in names or runs.METRICS in names
    for name in (name for name in runs.EVAL_FILES if name in names and name != runs.REPORT):
        if not (ours and re.match(_BEGINNINGS.get(name, b""), (folder / name).read_bytes())):
            raise UsageError(
                f"{folder / name} is not a result of elmsign eval. Choose another --out."
            )


def write_results(folder: Path, metrics: Metrics, files: Mapping[str, Content]) -> None:
    """metrics.json vouches for the other files, so it never stands beside another result's."""
    path = folder / runs.METRICS
    earlier = path.read_bytes() if path.exists() else b""
    prints = metrics.model_fingerprint, metrics.test_fingerprint
    if earlier and not all(fingerprint.encode() in earlier for fingerprint in prints):
        path.unlink()
        # The predictions go last, since `check_out` knows the other files by them.
        for name in *{*runs.EVAL_FILES} - {runs.REPORT, runs.PREDICTIONS}, runs.PREDICTIONS:
            (folder / name).unlink(missing_ok=True)
    for name, content in files.items():
        if isinstance(content, str):
            write_text(folder / name, content)
        elif callable(content):
            content(folder / name)
        else:
            write_csv(folder / name, content)
    write_json(path, metrics.plain())
