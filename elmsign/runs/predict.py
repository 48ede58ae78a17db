"""`predict`: classify image files, and go on past those that cannot be read."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Picture
from elmsign.datasets.pictures import find_pictures, read_picture
from elmsign.datasets.rows import marks
from elmsign.errors import DataError, UsageError
from elmsign.machine import in_parallel
from elmsign.progress import bar, log
from elmsign.runs.folder import Run

FILES_AT_ONCE = 256
COLUMNS = ("file", "class_id", "name", "probability", "rank")


def predict(run: Run, paths: Sequence[Path], top: int) -> Iterator[dict[str, Any] | DataError]:
    """The `top` classes of each image, or the reason why it cannot be read."""
    model = run.model()
    if model.kind != "images":
        learned = "downloaded HOG vectors" if model.kind == "hog" else "rows of numbers"
        raise UsageError(
            f"{run.folder} was trained on {learned}, and holds no way to make those from an "
            "image. Train on images: elmsign download gtsrb-images, then "
            "elmsign train --config fast.yaml"
        )
    files = find_pictures(paths)
    log.info("Using %s, trained on %s%s.", run.folder, run.config.dataset, marks(model.origin))

    def classify(batch: list[Path]) -> Iterator[dict[str, Any] | DataError]:
        read = in_parallel(lambda one: _read(batch[one.start]), len(batch), 1)
        yield from (item for item in read if isinstance(item, DataError))
        good = {i: item for i, item in enumerate(read) if isinstance(item, Picture)}
        outputs = model.decision_function(list(good.values()))
        probabilities = model.probabilities(outputs)
        for row, i in enumerate(good):
            for rank, c in enumerate(np.argsort(-outputs[row], kind="stable")[:top], 1):
                chance = None if probabilities is None else round(float(probabilities[row, c]), 6)
                values = str(batch[i]), model.class_ids[c], model.class_names[c], chance, rank
                yield dict(zip(COLUMNS, values, strict=True))

    starts = range(0, len(files), FILES_AT_ONCE)

    def results() -> Iterator[dict[str, Any] | DataError]:
        with bar("reading", len(files), "images", delay=1) as progress:
            for batch in (files[start : start + FILES_AT_ONCE] for start in starts):
                yield from classify(batch)
                progress.update(len(batch))

    return results()


def _read(path: Path) -> Picture | DataError:
    try:
        return read_picture(path)
    except DataError as error:
        return error
