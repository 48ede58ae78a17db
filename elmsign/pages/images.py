"""The misread rows behind each cell of a confusion matrix, with small copies of their images."""

import base64
import io
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np
from PIL import Image

from elmsign.arrays import Picture
from elmsign.datasets import open_dataset
from elmsign.datasets.catalog import KINDS
from elmsign.datasets.gtsrb import CLASS_NAMES
from elmsign.datasets.rows import Dataset, Rows, marks
from elmsign.errors import DataError, ElmsignError
from elmsign.progress import bar, log
from elmsign.runs import folder as runs
from elmsign.runs.fingerprints import fingerprints, same_rows
from elmsign.scoring.results import Result
from elmsign.scoring.rows import scored_rows

PAGE_BYTES = 6 * 2**20
"""What the images of one page may take, shared equally by its results."""
ROWS_A_CELL = 48
SIDE = 64


@dataclass(frozen=True)
class Misread:
    cells: dict[str, list[list[str]]]
    """By "true,predicted" position: for each listed row its name and, if it fits, its image."""
    note: str
    """Where the images come from, or how to get them."""


def misread(result: Result, classes: Collection[int], data_dir: Path, budget: int) -> Misread:
    """The errors among `classes`. Every cell gets one image before any gets a second."""
    scores, cells = result.scores, defaultdict[str, list[list[str]]](list)
    among = np.isin(scores.true, list(classes)) & np.isin(scores.predicted, list(classes))
    for row in np.flatnonzero(among & ~scores.right):
        listed = cells[f"{scores.true[row]},{scores.predicted[row]}"]
        if len(listed) < ROWS_A_CELL:
            listed.append([str(result.files[row])])
    fullest_first = sorted(cells.values(), key=len, reverse=True)
    queue = [entry for turn in zip_longest(*fullest_first) for entry in turn if entry]
    if not queue:
        return Misread({}, "No row was misread.")
    try:
        found = _pictures(result, data_dir)
        note = _attach(queue, *found, budget) if found else "A cell lists its misread rows."
    except ElmsignError as error:
        note = f"Images are missing: {error} Then write the report again."
        log.warning("The report of %s lacks the misread images: %s", result.folder, error)
    return Misread(dict(cells), note)


def _attach(queue: list[list[str]], dataset: Dataset, rows: Rows, budget: int) -> str:
    positions = {name: position for position, name in enumerate(rows.names.tolist())}
    note = f"Images from {dataset.name}{marks(dataset.origin, dataset.note)}."
    with bar("Images", len(queue), "images") as progress:
        for entry in queue:
            image = _thumbnail(rows.read(np.array([positions[entry[0]]]))[0])
            if (budget := budget - len(image)) < 0:
                return f"{note} To keep the page small, some rows are only named."
            entry.append(image)
            progress.update()
    return note


def _pictures(result: Result, data_dir: Path) -> tuple[Dataset, Rows] | None:
    """The scored rows as images, or None where they are only numbers."""
    m, run = result.metrics, result.run
    signs = result.scores.class_names == CLASS_NAMES
    if m.dataset in KINDS and (signs or m.pixel_fingerprint):
        dataset = open_dataset("gtsrb-images" if signs else m.dataset, data_dir=data_dir)
        split = m.own_rows and "per_class" in (result.settings or ())
        held_out = split or m.scored_on.startswith("fold ")
        rows = dataset.train if held_out else dataset.rows_to_score()
    elif m.dataset in KINDS or _only_numbers(result):
        return None
    elif not m.own_rows:
        dataset = open_dataset(m.scored_on, data_dir=data_dir)
        rows = dataset.rows_to_score()
    elif run:
        scored = scored_rows(run, run.model(), data_dir)
        dataset, rows = scored.dataset, scored.rows
    else:
        raise DataError(
            f"these results do not say where {m.dataset} lies. Score its test folder by path."
        )
    if rows.schema.kind != "images":
        return None
    rows = rows.take(np.isin(rows.names, result.files))
    if not same_rows(fingerprints(rows), m):
        raise DataError(
            f"{dataset.name} does not hold the rows that {runs.PREDICTIONS} lists. "
            "Restore the data, or run elmsign eval again."
        )
    return dataset, rows


def _only_numbers(result: Result) -> bool:
    """Tells a table from images without reading it: rows of images are named after their files."""
    named_by_number = str(result.files[0]).isdecimal()
    return named_by_number and result.scores.class_names != CLASS_NAMES


def _thumbnail(picture: Picture) -> str:
    image, stream = Image.fromarray(picture.pixels), io.BytesIO()
    image.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS)
    image.save(stream, "WEBP", quality=90, method=2)
    return f"data:image/webp;base64,{base64.b64encode(stream.getvalue()).decode()}"
