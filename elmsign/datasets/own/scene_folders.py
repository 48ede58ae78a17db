"""A user's folder of pictures whose signs are boxed: its scenes, its classes and its split."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias

import yaml

from elmsign.datasets.boxes import FORMATS, Folder, Labels, Layout, Signs, path_parts
from elmsign.datasets.catalog import BUILT_IN
from elmsign.datasets.class_names import read_class_names, renamed
from elmsign.datasets.classes import Classes
from elmsign.datasets.digests import files_digest
from elmsign.datasets.labels import find_classes, spelled_alike
from elmsign.datasets.own.parts import part_of, split_names, split_paths
from elmsign.datasets.pictures import SUFFIXES, files_under
from elmsign.datasets.rows import Origin
from elmsign.datasets.tables import clean, examples, text_lines
from elmsign.errors import DataError
from elmsign.files import reading
from elmsign.progress import log

__all__ = ["Boxed", "Signs", "find_scenes"]

Sides: TypeAlias = tuple[list[str], list[str]]
"""The scenes to train on, and those to test on."""

DRAWN_MARK = "drawn by elmsign detect"
NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
# Results of training, VOC's masks, and GTSDB's cut-out signs.
_NO_SCENE = re.compile(r"(.*/)?(runs/.*|Segmentation(Class|Object)/.*|\d\d/\d{5}\.\w+)")


@dataclass(frozen=True)
class Boxed:
    train: Signs
    test: Signs
    classes: Classes
    labels: tuple[str, ...]
    """Each class as the files write it."""
    origin: Origin
    checksums: dict[str, str]
    """Of the folders that have labels, which is all that a classifier reads."""
    unlabelled: list[str]
    """The scenes in the other folders."""


def is_drawn(path: Path) -> bool:
    """Whether `detect --draw` wrote this file, which then has a comment that says so."""
    with reading(path, "Check the path."), path.open("rb") as stream:
        start = stream.read(2**12)
        stream.seek(max(path.stat().st_size - 2**12, 0))  # where a video has it
        return DRAWN_MARK.encode() in start + stream.read()


def read_layout(path: Path) -> Layout:
    """Of a YAML file, or of a list with one name a line."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        return Layout(read_class_names(enumerate(filter(None, map(clean, text_lines(path))))))
    with reading(path, "Correct it, or move it out of the folder."):
        # Every value stays text, since a class may be called `no`.
        content = yaml.load("".join(text_lines(path)), yaml.BaseLoader)
    if not isinstance(content, dict) or not isinstance(names := content.get("names"), list | dict):
        return Layout()
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
    if not all(isinstance(name, str) for _, name in pairs):
        raise DataError(f"{path}: `names` must list the classes' names. Correct it.")
    given = {part: content[part] for part in ("train", "val", "test") if content.get(part)}
    parts = {
        part: [f"{content.get('path', '')}/{x}" for x in (v if isinstance(v, list) else [v])]
        for part, v in given.items()
    }
    return Layout(read_class_names(pairs), parts, "kpt_shape" in content)


def _layout(root: Path, files: Sequence[str]) -> Layout:
    """A YAML file comes before a list, since labelling tools leave stale lists behind."""
    yamls = [f for f in files if re.fullmatch(r"([^/]*|.*/data(set)?)\.ya?ml", f, re.I)]
    usual = [f for f in files if Path(f).name.lower() in NAME_LISTS]
    others = [f for f in files if f.lower().endswith(".names")]
    for kind in (yamls, usual, others):
        found = [(f, read_layout(root / f)) for f in sorted(kind, key=lambda f: f.count("/"))]
        if found := [(file, layout) for file, layout in found if layout.names]:
            first, layout = found[0]
            if differing := [file for file, other in found if other.names != layout.names]:
                log.warning(f"{root}: the names are those in {first}, not in {differing[0]}.")
            return layout
    return Layout()


def _listed(folder: Folder, files: Sequence[str], place: str) -> list[str]:
    """The pictures in a folder or a list. Its path may start on another machine."""
    parts = path_parts(place)
    top = posixpath.commonpath([posixpath.dirname(name) for name in (*folder.pictures, *files)])
    for tail in (posixpath.join(home, *parts[k:]) for k in range(len(parts)) for home in ("", top)):
        if inside := [name for name in folder.pictures if name.startswith(f"{tail}/")]:
            return inside
        if tail in files:
            try:
                return [*map(folder.find, filter(clean, text_lines(folder.root / tail)))]
            except ValueError as error:
                raise DataError(f"{folder.root / tail}: {error}. Correct the list.") from None
    log.warning(f"{folder.root} has no {examples([place.lstrip('/')])}, which its YAML file names.")
    return []


def _stated_parts(
    folder: Folder, files: Sequence[str], labels: Mapping[str, Labels]
) -> dict[str, set[str]]:
    """The pictures of each part, by data.yaml, VOC's ImageSets or files such as train.json."""
    sets = (re.fullmatch(r"(?:.*/)?ImageSets/Main/(train|val|test)\.txt", file) for file in files)
    places = folder.layout().parts or {found[1]: [found[0]] for found in sets if found}
    parts = {k: {n for p in v for n in _listed(folder, files, p)} for k, v in places.items()}
    return parts or {Path(f).stem: {*of.signs} for f, of in labels.items() if of.names}


def _scenes(folder: Folder, used: set[str]) -> list[str]:
    """Every picture is a scene, unless it lies apart from the labels and is something else."""
    above = {place for home in used for place in (Path(home), *Path(home).parents)}
    scenes, left_out = [], set()
    for name in folder.pictures:
        if posixpath.dirname(name) in used:
            scenes.append(name)
        elif not (_NO_SCENE.fullmatch(name) or is_drawn(folder.root / name)):
            unlabelled_part = any(
                part_of(p.name) is not None and p not in above for p in Path(name).parents
            )
            if "/" in name and not unlabelled_part:
                scenes.append(name)
            else:
                left_out.add(str(Path(name).parent))
    if left_out:
        log.warning(
            f"{folder.root}: left out the pictures without labels in {examples(sorted(left_out))}."
        )
    return scenes


def boxed(
    root: Path,
    labels: Mapping[str, Labels],
    signs: Signs,
    names: Mapping[str, str],
    sides: Sides | None = None,
) -> Boxed:
    """The scenes with their classes, split by the names of their folders unless `sides` say how."""
    written = {sign.label for some in signs.values() for sign in some}
    plain = find_classes(written, root)
    classes, known = renamed(plain, names, root), plain.names
    origin: Origin = "own"
    as_published = written and not names and all(f.lower().endswith("gt.txt") for f in labels)
    for entry in BUILT_IN.values() if as_published else ():
        ids = tuple(map(str, entry.schema.classes.ids))
        if written <= set(ids) and (held := entry.unpacked(root.name, list(signs))) is not None:
            classes, known, origin = entry.schema.classes, ids, "unofficial"
            sides = [name for name in signs if name not in held], held
    sides = sides or split_paths(root, list(signs), [name for name in signs if signs[name]])
    train, test = ({name: signs[name] for name in side} for side in sides)
    used = labelled_folders(labels)
    both = {n: some for n, some in (train | test).items() if posixpath.dirname(n) in used}
    digest = files_digest([root / name for name in both], [(n, *map(tuple, both[n])) for n in both])
    unlabelled = [name for name in train | test if name not in both]
    return Boxed(train, test, classes, known, origin, {"scenes": digest}, unlabelled)


def labelled_folders(labels: Mapping[str, Labels]) -> set[str]:
    return {posixpath.dirname(name) for of in labels.values() for name in of.signs}


def signs_of(scenes: Sequence[str], labels: Mapping[str, Labels]) -> Signs:
    signs: Signs = {name: [] for name in sorted(scenes)}
    for of in labels.values():
        for name, some in of.signs.items():
            signs[name] = list(dict.fromkeys(signs[name] + some))
    return signs


def contents(root: Path) -> tuple[list[str], list[str]]:
    """The paths within a folder of its pictures, and of its other files."""
    files = [file.relative_to(root).as_posix() for file in files_under(root)]
    pictures = [file for file in files if Path(file).suffix.lower() in SUFFIXES]
    return pictures, sorted(set(files) - set(pictures))


def find_scenes(root: Path, with_gt: bool = True) -> Boxed | None:
    """None unless some files give boxes. Among folders of classes, a gt.txt may be any list."""
    pictures, files = contents(root)
    homes = {Path(name).parent.name for name in pictures}
    offered = [file for file in files if with_gt or Path(file).name.lower() != "gt.txt"]
    by_table = any(file.lower().endswith(".csv") for file in files)
    # Where folders or a table give the classes, only YOLO's boxes are meant to replace them.
    if not with_gt and (by_table or sum(part_of(home) is None for home in homes) > 1):
        offered = [file for file in offered if file.lower().endswith(".txt")]
    folder = Folder(root, pictures, cache(partial(_layout, root, files)))
    labels = next(filter(None, (kind.read_all(folder, offered) for kind in FORMATS.values())), None)
    if labels is None:
        return None
    signs = signs_of(_scenes(folder, labelled_folders(labels)), labels)
    for pair in spelled_alike(sorted({sign.label for some in signs.values() for sign in some})):
        raise DataError(
            f"{root} has the labels {examples(pair)}. Spell them alike if they are one class, or "
            "else rename one."
        )
    names = read_class_names(pair for of in labels.values() for pair in of.names)
    sides = _sides(root, signs, _stated_parts(folder, files, labels))
    return boxed(root, labels, signs, names or folder.layout().names, sides)


def _sides(root: Path, signs: Signs, parts: Mapping[str, set[str]]) -> Sides | None:
    """The scenes to train and to test on, if the parts say so. A test scene is never trained on."""
    train, test = split_names(k for k in parts if any(map(signs.get, parts[k])))
    if train is None:
        return None
    held = parts[test] if test and not parts[train] <= parts[test] else set()
    learned = parts[train] - held
    if unused := [name for name in signs if name not in learned and name not in held]:
        log.warning(f"{root}: training on {train}, and leaving out {examples(unused, 2)}.")
    return [name for name in signs if name in learned], [name for name in signs if name in held]
