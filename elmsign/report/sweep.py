"""A sweep's part of the report, from the tables and plots in its folder."""

import io
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL.PngImagePlugin import PngImageFile

from elmsign.datasets.rows import Origin, marks
from elmsign.errors import DataError
from elmsign.files import read_json, reading
from elmsign.report.curves import png_address
from elmsign.scoring.compare import ABSENT
from elmsign.scoring.results import Stored, csv_rows, validated
from elmsign.sweeps.folder import FORMAT_VERSION, RECORD

MOST_ROWS = 2000
MOST_ERRORS = 5
_FIX = "Repeat the elmsign sweep command, which keeps the fits that are done."
_PLOTS = {"accuracy": "Accuracy", "time": "Fit time"}
# A column's title, with its format and the CSV columns that fill it.
_SUMMARY = {
    "Accuracy": ("{:.2%}", "accuracy_mean"),
    "sd": ("{:.2%}", "accuracy_sd"),
    "95% t interval": ("{:.2%} to {:.2%}", "accuracy_low", "accuracy_high"),
    "Balanced": ("{:.2%}", "balanced_accuracy_mean"),
    "Fit time": ("{:,.2f} s", "fit_seconds_mean"),
    "Repeats": ("{:.0f}", "repeats"),
}
_DIFFERENCES = {
    "Accuracy": ("{:+.2%}", "accuracy_mean"),
    "95% t interval": ("{:+.2%} to {:+.2%}", "accuracy_low", "accuracy_high"),
    "Pairs": ("{:.0f}", "pairs"),
}


class Record(Stored):
    """The keys of sweep.json that are read here."""

    grid_keys: list[str]
    cell_count: int
    settings: dict[str, list[str]]
    origins: dict[str, Origin]
    cpu: str


def sweep_section(name: str, folder: Path) -> dict[str, Any]:
    path, fix = folder / RECORD, "Run the sweep again, in an empty folder."
    record = validated(Record, read_json(path, FORMAT_VERSION, fix), path, fix)
    if not (folder / "summary.md").exists():
        raise DataError(f"The sweep {folder} is unfinished. {_FIX}")
    errors = [error for _, error in csv_rows(folder / "results.csv", ["seed", "error"], _FIX)]
    if len(errors) != record.cell_count:
        raise DataError(
            f"{folder / 'results.csv'} has {len(errors):,} of {record.cell_count:,} fits. {_FIX}"
        )
    origins = dict.fromkeys(record.origins.values())
    marked = [
        (data if len(origins) > 1 else "") + marks(origin)
        for data, origin in record.origins.items()
        if marks(origin)
    ]
    keys, labels = record.grid_keys, ["origin"] if len(origins) > 1 else []
    folds, features = (record.settings.get(key, []) for key in ("fold", "features"))
    scored_on = dict.fromkeys("held-out folds" if "/" in fold else "test rows" for fold in folds)
    return {
        "name": name,
        "mark": ", ".join(dict.fromkeys(marked)),
        "about": f"A sweep of {len(errors):,} fits on {', '.join(record.origins)}, run on "
        f"{record.cpu} and scored on {' or '.join(scored_on)}. "
        "Figures are means over the repeats.",
        "failures": Counter(filter(None, errors)).most_common(MOST_ERRORS),
        "summary": _table(folder / "summary.csv", [*keys, *labels], _SUMMARY),
        "differences": _table(folder / "differences.csv", [*keys, "minus", *labels], _DIFFERENCES),
        "plots": [
            _plot(file, f"{title} on {file.stem.removeprefix(f'{start}-')}.")
            for start, title in _PLOTS.items()
            for file in sorted(folder.glob(f"{start}-*.png"))
        ],
        "settings": {
            key: words
            for key, words in record.settings.items()
            if words != ["none"] and (key != "banks" or "fields" in features)
        },
    }


def _table(path: Path, labels: Sequence[str], figures: dict[str, Any]) -> dict[str, Any]:
    """Each cell as its text and the value to sort it by."""
    columns = [*labels, *(column for _, *sources in figures.values() for column in sources)]
    rows = []
    for cells in csv_rows(path, columns, _FIX):
        named = dict(zip(columns, cells, strict=True))
        row = [(named[label] or ABSENT, named[label]) for label in labels]
        for form, *sources in figures.values():
            with reading(path, _FIX):
                values = [float(named[source]) for source in sources if named[source]]
                if sources[0].endswith("accuracy_mean") and values and not abs(values[0]) <= 1:
                    raise ValueError(f"{sources[0]} is {values[0]}, which is no fraction")
            whole = len(values) == len(sources)
            row.append((form.format(*values), str(values[0])) if whole else (ABSENT, ""))
        rows.append(row)
    return {
        "file": path.name,
        "labels": labels,
        "figures": list(figures),
        "rows": rows[:MOST_ROWS],
        "row_count": len(rows),
    }


def _plot(path: Path, caption: str) -> dict[str, str]:
    with reading(path, _FIX):
        content = path.read_bytes()
        PngImageFile(io.BytesIO(content)).verify()
    return {"image": png_address(content), "caption": caption}
