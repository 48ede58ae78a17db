"""From a config to its training rows and the rows that it is scored on."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from elmsign.config.schema import Config
from elmsign.datasets import open_dataset, splits
from elmsign.datasets.gtsrb import CLASS_NAMES
from elmsign.datasets.rows import Dataset, Origin, Rows
from elmsign.errors import DataError, UsageError


@dataclass(frozen=True)
class Data:
    dataset: Dataset
    train: Rows
    scored: Callable[[], tuple[Dataset, Rows]]
    """Opens the rows to score on, with the data set whose classes their labels count."""
    scored_on: str
    checksums: dict[str, str]


def open_data(
    config: Config, data_dir: Path, name: str | None = None, columns: Sequence[str] = ()
) -> Dataset:
    """The config's data set, or one to test on, which needs no groups."""
    return open_dataset(
        name or config.dataset,
        data_dir=data_dir,
        features=config.features,
        label_column=config.label_column,
        group_column=None if name else config.group_column,
        columns=columns,
    )


def open_test_data(config: Config, dataset: Dataset, data_dir: Path) -> Dataset | None:
    if config.fold or not config.test_dataset:
        return None
    return open_data(config, data_dir, config.test_dataset, dataset.columns)


def rows_to_score(dataset: Dataset) -> Rows:
    """A data set that is given for testing: its own test set, or else all of it."""
    return dataset.test() if dataset.test else dataset.train


def inputs_of(dataset: Dataset, rows: Rows) -> int | None:
    """D, or None for images."""
    return None if dataset.kind == "images" else rows.read(slice(1)).shape[1]


def check_inputs(dataset: Dataset, rows: Rows, expected: int | None) -> None:
    """Refuse rows of another kind or width than the training rows."""
    if (found := inputs_of(dataset, rows)) != expected:
        theirs, ours = (f"rows of {n:,} values" if n else "images" for n in (found, expected))
        raise UsageError(
            f"{dataset.name} holds {theirs}, and the model reads {ours}. "
            "Give it data like its training data."
        )


def split(config: Config, dataset: Dataset, test_data: Dataset | None = None) -> Data:
    """Set the test rows aside, then the fold, and take the subset from what is left."""
    train, held, scored_on = dataset.train, None, "test"
    if len(np.unique(train.labels)) < 2 and not config.continue_from:
        raise DataError(
            f"{dataset.name} has one class only, {dataset.class_names[train.labels[0]]}. "
            "A classifier needs two or more: check the labels."
        )
    if config.per_class:
        train, held = splits.split_per_class(
            train, config.per_class, config.seed, dataset.class_names
        )
    elif not (config.test_dataset or dataset.test):
        train, held = splits.split_by_share(train, config.test_fraction, config.seed)
    if config.fold:
        number, folds = map(int, config.fold.split("/"))
        inside = splits.fold_numbers(train, folds, config.seed) == number - 1
        train, held, scored_on = train.take(~inside), train.take(inside), f"fold {config.fold}"
    if held is not None and not len(held):
        raise UsageError(
            f"{dataset.name} has too few rows or groups a class to hold any out for {scored_on}. "
            "Add rows, use fewer folds, or give `test_dataset`."
        )
    checksums = dict(dataset.checksums)
    if test_data:
        checksums |= {f"test: {name}": digest for name, digest in test_data.checksums.items()}
    other = test_data or dataset

    def scored() -> tuple[Dataset, Rows]:
        return (other, rows_to_score(other)) if held is None else (dataset, held)

    train = splits.subset(train, config.subset, config.seed)
    return Data(dataset, train, scored, scored_on, checksums)


def relabelled(rows: Rows, dataset: Dataset, ids: Sequence[int], names: Sequence[str]) -> Rows:
    """The rows, with labels that count a model's classes. Classes match by name, or else by id."""
    positions = class_positions(dataset, ids, names)
    for label in np.unique(rows.labels[positions[rows.labels] < 0]):
        known = ", ".join(names[:8]) + (", …" if len(names) > 8 else "")
        raise DataError(
            f"{dataset.name} has the label {dataset.class_names[label]}, which training never saw "
            f"(it saw {known}). Correct or remove those rows, or train with that class."
        )
    return replace(rows, labels=positions[rows.labels])


def class_positions(dataset: Dataset, ids: Sequence[int], names: Sequence[str]) -> np.ndarray:
    """Where each of the data set's classes stands among these, or -1."""
    by_name = {name: position for position, name in enumerate(names)}
    # Only GTSRB has both numbers and names. The id of any other named class is just its position.
    by_number: dict[int | None, int] = {
        int(name) if name.isdecimal() else i: position
        for position, (i, name) in enumerate(zip(ids, names, strict=True))
        if name.isdecimal() or tuple(names[: len(CLASS_NAMES)]) == CLASS_NAMES
    }
    numbers = [
        i if dataset.gtsrb else int(name) if name.isdecimal() else None
        for i, name in zip(dataset.class_ids, dataset.class_names, strict=True)
    ]
    pairs = zip(dataset.class_names, numbers, strict=True)
    return np.array([by_name.get(name, by_number.get(number, -1)) for name, number in pairs])


def origin_of(*origins: Origin) -> Origin:
    """The origin of a result: official only if all of its data is."""
    return min(origins, key=["synthetic", "unofficial", "own", "official"].index)


def marks(origin: str, note: str = "") -> str:
    """What goes after the name of a data set wherever a result appears."""
    words = [text for text in (origin != "official" and f"{origin} data", note) if text]
    return f" ({'; '.join(words)})" if words else ""


def fingerprint_rows(dataset: Dataset, rows: Rows) -> str:
    """A digest of the rows' names and classes, the same for every layout and feature set.

    Outside GTSRB a name says little, so there the rows count with their values too.
    """
    classes = np.array(dataset.class_names)[rows.labels]
    digest = hashlib.sha256("\n".join([*rows.names, *classes]).encode(errors="replace"))
    order = np.argsort(dataset.columns) if dataset.columns else slice(None)
    for start in () if dataset.gtsrb else range(0, len(rows), 512):
        values = rows.read(slice(start, start + 512))
        if dataset.kind == "images":
            digest.update(b"".join(picture.pixels.tobytes() for picture in values))
        else:
            digest.update(values[:, order].astype("<f8").tobytes())
    return digest.hexdigest()
