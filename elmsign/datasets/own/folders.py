"""A user's folder of images as a data set: a folder a class, a table of labels, or boxes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from elmsign.datasets.digests import file_digest, files_digest
from elmsign.datasets.labels import first_seen
from elmsign.datasets.own.answers import Answers, texts
from elmsign.datasets.own.idx_folders import open_idx_folder
from elmsign.datasets.own.listed import listed_pictures
from elmsign.datasets.own.parts import part_of, parts_among, split_names, split_paths
from elmsign.datasets.own.picture_groups import clues, named_groups, usual_groups
from elmsign.datasets.own.scene_folders import Boxed, Signs, find_scenes
from elmsign.datasets.picture_files import PictureFiles, SignFiles
from elmsign.datasets.pictures import SUFFIXES, entries, pictures_under, relative_names, subfolders
from elmsign.datasets.rows import Dataset, Reading, Rows, Schema, rows_of
from elmsign.datasets.tables import clean, examples
from elmsign.errors import DataError, UsageError
from elmsign.progress import log

MAX_IMAGES = 5_000_000

_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")


@dataclass(frozen=True)
class _Part:
    folder: Path
    paths: list[Path]
    answers: Answers
    sheet: Path | None = None

    @property
    def places(self) -> list[str]:
        return [path.relative_to(self.folder).as_posix() for path in self.paths]


def _has_loose_pictures(folder: Path) -> bool:
    return any(Path(entry.name).suffix.lower() in SUFFIXES for entry in entries(folder))


def _class_folders(folder: Path, reading: Reading) -> list[Path]:
    """Without the folder in which elmsign keeps its runs, and their plots."""
    is_class = "runs" in reading.known_classes
    return [f for f in subfolders(folder) if f.name != "runs" or is_class or _has_loose_pictures(f)]


def _by_folder(folder: Path, reading: Reading) -> _Part:
    """Each image with the name of its class's folder."""
    if reading.needs_table:
        raise UsageError(
            f"{folder} is a folder, which has no columns. Name a table of its images with "
            "label_file, or leave out label_column, group_column, weight_column and task."
        )
    labels: dict[Path, str] = {}
    empty = []
    for subfolder in _class_folders(folder, reading):
        pictures = pictures_under(subfolder)
        labels |= dict.fromkeys(pictures, subfolder.name)
        if not pictures:
            empty.append(subfolder.name)
        if len(labels) > MAX_IMAGES:
            raise DataError(f"{folder} is past the limit of {MAX_IMAGES:,} images. Split it.")
    files = [entry.name for entry in entries(folder) if not entry.is_dir()]
    if not labels:
        holds = f" It holds {examples(files, 3)}." if files else ""
        raise DataError(
            f"{folder} has no folders of images.{holds} Put each class's images in a folder of "
            "its own, such as stop/1.png, or name a table of their labels with label_file."
        )
    if loose := [name for name in files if Path(name).suffix.lower() in SUFFIXES]:
        log.warning(f"{folder}: left out the images outside a class's folder: {examples(loose)}.")
    if empty:
        log.warning(f"{folder}: left out the folders without images: {examples(empty)}.")
    if not reading.like and all(p.parent.parent != folder for p in labels):
        pairs = {p.relative_to(folder).parts[:2] for p in labels}
        outer, inner = (sorted(set(names)) for names in zip(*pairs, strict=True))
        if len(pairs) == len(outer) * len(inner) and (inner[1:] or not outer[1:]):
            log.warning(
                f"{folder}: the classes are {examples(outer)}, and each holds {examples(inner)}. "
                f"If those are the classes, name {folder / outer[0]} as `dataset`."
            )
    return _Part(folder, list(labels), Answers(folder, texts(list(labels.values()))))


def _sheet(folder: Path, reading: Reading) -> Path | None:
    """The table of labels of a folder that has none for its classes."""
    classes = [f for f in _class_folders(folder, reading) if part_of(f.name) is None]
    if len(classes) > 1 and not reading.needs_table:
        return None
    inside = [folder / e.name for e in entries(folder) if Path(e.name).suffix.lower() in _TABLES]
    beside = [folder.with_name(folder.name + suffix) for suffix in _TABLES if folder.name]
    roboflows = [p for p in inside if p.name == "_classes.csv"]
    found = roboflows or inside or [*filter(Path.is_file, beside)]
    # One folder of pictures is a class that a model is to add, unless its name says otherwise.
    one_class = classes and not re.match("im(age|g)|pic|photo|data", classes[0].name, re.I)
    return found[0] if len(found) == 1 and (reading.needs_table or not one_class) else None


def _part(folder: Path, reading: Reading, sheet: Path | None = None) -> _Part:
    if sheet := sheet or _sheet(folder, reading):
        log.info(f"{folder}: the labels are those in {sheet.name}.")
        return _Part(folder, *listed_pictures(folder, sheet, reading), sheet)
    inner = _class_folders(folder, reading)
    # As in Final_Training/Images and seg_train/seg_train.
    if len(inner) == 1 and not _has_loose_pictures(inner[0]):
        name = inner[0].name.lower()
        if name in ("images", folder.name.lower(), folder.name.lower().split("_")[-1]):
            return _by_folder(inner[0], reading)
    return _by_folder(folder, reading)


def _split_folders(folder: Path, reading: Reading) -> tuple[Path, Path | None] | None:
    """The folder of training classes, and that of test classes, where there are such."""
    inner = _class_folders(folder, reading)
    # A class may be called train, too. Its folder holds images, not folders or their labels.
    parts = parts_among(f.name for f in inner)
    train, test = split_names(
        name for name in parts if subfolders(folder / name) or _sheet(folder / name, reading)
    )
    nested = any(f.name not in parts and subfolders(f) for f in inner)
    if train is None or (nested and not all(split_names(f.name for f in inner))):
        return None
    if unused := [f.name for f in inner if f.name not in (train, test)]:
        log.warning(f"{folder}: training on {train}, and leaving out {examples(unused)}.")
    return folder / train, folder / test if test else None


def _parts(folder: Path, reading: Reading) -> list[_Part]:
    """The training images, and the test images if there are some."""
    sheet = Path(reading.label_file) if reading.label_file else None
    if not sheet and (split := _split_folders(folder, reading)):
        tested = replace(reading, weight_column=None, for_test=True)
        return [_part(f, how) for f, how in zip(split, (reading, tested), strict=True) if f]
    whole = _part(folder, reading, sheet)
    if whole.sheet:
        names = whole.places
        sides = [np.flatnonzero(np.isin(names, side)) for side in split_paths(folder, names, names)]
        return [
            replace(whole, paths=[whole.paths[k] for k in s], answers=whole.answers.take(s))
            for s in sides
            if len(s)
        ]
    if all(named := split_names(set(whole.answers.values))):
        raise DataError(
            f"In {folder}, {examples(named)} look like a split, but have no classes. Put a folder "
            "for each class into them, or name a table of labels with label_file."
        )
    return [whole]


def _grouped(rows: Rows, places: Sequence[str], labels: Sequence[str], reading: Reading) -> Rows:
    if not reading.group_pattern:
        return replace(rows, groups=first_seen(usual_groups(places, labels))[rows.index])
    names = named_groups(places, labels, reading.group_pattern, required=not reading.like)
    groups = first_seen(name or place for name, place in zip(names, places, strict=True))
    return replace(rows, groups=groups[rows.index], group_names=texts(names)[rows.index])


def _labels(part: _Part, schema: Schema) -> list[str]:
    """The name of each picture's class, or "" where it has none."""
    names = (*schema.classes.names, "")
    return [names[k] for k in rows_of(schema, np.empty(0), part.answers.positions(schema)).labels]


def _rows(root: Path, part: _Part, schema: Schema, reading: Reading) -> Rows:
    if reading.for_test and reading.new_classes == "errors":
        own = part.answers.schema("images", reading)
        schema = replace(schema, classes=schema.classes.joined(own.classes))
    rows = part.answers.rows(schema, PictureFiles(part.paths), relative_names(root, part.paths))
    if part.answers.group_names is not None:
        return rows
    return _grouped(rows, part.places, _labels(part, schema), reading)


def _boxes_as_rows(folder: Path, found: Boxed, reading: Reading) -> Dataset:
    """Each box is a row, and the boxes of one picture are a group."""
    names = dict(zip(found.labels, found.classes.names, strict=True))
    # The order of folders, so that the same pictures give the same splits in either layout.
    order = sorted(zip(found.classes.names, found.classes.ids, found.labels, strict=True))
    classes, labels = found.classes, found.labels
    if labels != classes.names:
        words, ids, labels = zip(*order, strict=True)
        classes = replace(classes, ids=ids, names=words)

    def rows(signs: Signs, how: Reading) -> Rows:
        each = sorted((names[s.label], n, k, s) for n in signs for k, s in enumerate(signs[n], 1))
        paths = [folder / name for _, name, _, _ in each]
        positions = np.array([labels.index(sign.label) for *_, sign in each])
        source = SignFiles(paths, boxes=[sign.box for *_, sign in each])
        listed = np.array([clean(f"{name}#{k}") for _, name, k, _ in each])
        plain = replace(rows_of(Schema("images", classes), source, positions), names=listed)
        return _grouped(plain, [name for _, name, _, _ in each], [""] * len(each), how)

    train = rows(found.train, reading)
    testing = replace(reading, like=reading.like or train.schema)
    test = (lambda: rows(found.test, testing)) if any(found.test.values()) else None
    places = [name.rpartition("#")[0] for name in train.names]
    hints = partial(clues, places, [""] * len(places))
    return Dataset(folder.name, found.origin, train, test, found.checksums, clues=hints)


def open_folders(folder: Path, reading: Reading) -> Dataset:
    if not (reading.label_file or reading.needs_table):
        if like_mnist := open_idx_folder(folder, reading):
            return like_mnist
        # Beside folders of classes, a gt.txt may be any list.
        found = find_scenes(folder, with_gt=not subfolders(folder))
        if found and any(found.train.values()):
            return _boxes_as_rows(folder, found, reading)
    train, *test = parts = _parts(folder, reading)
    schema = train.answers.schema("images", reading)
    paths = [path for part in parts for path in part.paths]
    checksums = {"images": files_digest(paths, relative_names(folder, paths))}
    checksums |= {f"labels {k + 1}": file_digest(p.sheet) for k, p in enumerate(parts) if p.sheet}
    rows = _rows(folder, train, schema, reading)
    testing = replace(reading, like=reading.like or schema, for_test=True)
    tested = (lambda: _rows(folder, test[0], schema, testing)) if test else None
    return Dataset(
        folder.name,
        "own",
        rows,
        tested,
        checksums,
        clues=lambda: clues(train.places, _labels(train, schema)),
    )
