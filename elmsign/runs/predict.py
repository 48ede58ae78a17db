"""`predict`: apply a run to pictures, going on past those that cannot be read, or to a table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.pictures import SUFFIXES, find_pictures, read_picture
from elmsign.datasets.rows import marks
from elmsign.errors import DataError, UsageError
from elmsign.machine import in_parallel
from elmsign.model import Model
from elmsign.progress import log, slices
from elmsign.runs.folder import Run

if TYPE_CHECKING:
    from elmsign.datasets.own.files import NewRows

FILES_AT_ONCE, JOBS = 64, 32
_CLASS = ("class_id", "name", "probability", "rank")
Lines = Iterator[Sequence[Any] | DataError]


@dataclass(frozen=True)
class _Output:
    """What is printed of a model's outputs."""

    columns: tuple[str, ...]
    lines: Callable[[Array], Sequence[Sequence[Sequence[Any]]]]
    """For each row of outputs, one or more lines."""
    known: tuple[str, ...] = ()
    """The column that a model of pictures adds."""

    @classmethod
    def of(cls, model: Model, top: int) -> Self:
        if targets := model.schema.targets:
            return cls(
                targets if len(targets) > 1 else ("predicted",), lambda Y: Y[:, None].tolist()
            )
        return cls(_CLASS, partial(_classes, model, top=top), ("known",))


def predict(run: Run, paths: Sequence[Path], top: int) -> tuple[Sequence[str], Lines]:
    """The columns, and a line for each of a row's `top` classes or the reason why it has none."""
    output = _Output.of(model := run.model(), top)
    mark = marks(model.origin, run.outside)
    log.info("Using %s, trained on %s%s.", run.folder, run.dataset, mark)
    if model.kind == "images":
        columns = *output.columns, *output.known
        if len(paths) == 1 and _holds_arrays(paths[0]):
            return ("row", *columns), _of_array(model, _new_rows(model, paths[0]), output)
        return ("file", *columns), _of_pictures(model, find_pictures(paths), output)
    if any(path.is_dir() or path.suffix.lower() in SUFFIXES for path in paths):
        learned = "downloaded HOG vectors" if model.kind == "hog" else "rows of numbers"
        raise UsageError(
            f"{run.folder} was trained on {learned}, and holds no way to make those from an "
            "image. Give it a table, or train on images: elmsign download gtsrb-images, then "
            "elmsign train --config fast.yaml"
        )
    if len(paths) > 1:
        raise UsageError("Give one table at a time, since the output numbers its rows.")
    new = _new_rows(model, paths[0])
    header = ("row", *output.columns)
    if new.ids is None:
        return header, _of_rows(model, new, output)
    name = f"table's {new.id_name}" if new.id_name in header else new.id_name
    return (*header, name), _of_rows(model, new, output)


def _holds_arrays(path: Path) -> bool:
    if not path.is_file() or path.suffix.lower() in SUFFIXES:
        return False
    from elmsign.datasets.own.formats import holds_arrays

    return holds_arrays(path)


def _new_rows(model: Model, path: Path) -> "NewRows":
    from elmsign.datasets.own import new_rows

    new = new_rows(path, model.schema)
    if new.inputs != model.inputs:
        raise DataError(
            f"{path} has rows of {new.inputs:,} values, and the model reads {model.inputs:,}. "
            "Give it data like its training data."
        )
    return new


def _classes(model: Model, outputs: Array, top: int) -> list[list[tuple[Any, ...]]]:
    """For each row, the values of `_CLASS` for its best classes."""
    chances, ranked = model.probabilities(outputs), np.argsort(-outputs, kind="stable")[:, :top]
    return [
        [
            (
                model.class_ids[c],
                model.class_names[c],
                None if chances is None else round(float(chances[row, c]), 6),
                rank,
            )
            for rank, c in enumerate(best, 1)
        ]
        for row, best in enumerate(ranked)
    ]


def _of_rows(model: Model, new: "NewRows", output: _Output) -> Lines:
    number = 0
    for Y in model.batches(new.read, new.count):
        for lines in output.lines(Y):
            ids = () if new.ids is None else (new.ids[number],)
            number += 1
            yield from ((number, *line, *ids) for line in lines)


def _of_array(model: Model, new: "NewRows", output: _Output) -> Lines:
    for part in slices("reading", new.count, FILES_AT_ONCE, "images"):
        yield from _looked_at(model, range(1, new.count + 1)[part], new.read(part), output)


def _of_pictures(model: Model, files: list[Path], output: _Output) -> Lines:
    """Each thread reads and then looks, so that one's decoding overlaps another's kernels."""
    step = min(len(files) // JOBS + 1, FILES_AT_ONCE)

    def lines(some: list[Path], job: slice) -> list[Sequence[Any] | DataError]:
        return list(_of_files(model, some[job], output))

    for part in slices("reading", len(files), JOBS * step, "images"):
        for done in in_parallel(partial(lines, files[part]), len(files[part]), step):
            yield from done


def _of_files(model: Model, files: list[Path], output: _Output) -> Lines:
    names, pictures = [], []
    for file in files:
        try:
            pictures.append(read_picture(file))
            names.append(str(file))
        except DataError as error:
            yield error
    if pictures:
        yield from _looked_at(model, names, np.array(pictures, object), output)


def _looked_at(model: Model, names: Sequence[object], pictures: Array, output: _Output) -> Lines:
    outputs, known = model.look(pictures)
    for name, lines, sure in zip(names, output.lines(outputs), known, strict=True):
        yield from ((name, *line, *(sure for _ in output.known)) for line in lines)
