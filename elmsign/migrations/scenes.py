"""The scenes of a detector that a4667f1 trained, as that release read and split them."""

import posixpath
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.boxes import FORMATS, Folder, Layout
from elmsign.datasets.own import scene_folders as folders
from elmsign.datasets.scene_groups import stretches


def find_scenes(root: Path) -> folders.Boxed | None:
    """It took the nearest list of names, and left out data.yaml's parts and unlabelled folders."""
    pictures, files = folders.contents(root)
    lists = [
        file
        for file in sorted(files, key=lambda file: file.count("/"))
        if Path(file).name.lower() in folders.NAME_LISTS
        or ("/" not in file and file.lower().endswith((".yaml", ".yml")))
    ]
    names = next(filter(None, (folders.read_layout(root / file).names for file in lists)), {})
    folder, texts = Folder(root, pictures, Layout), [f for f in files if f.lower().endswith(".txt")]
    labels = next(filter(None, (kind.read_all(folder, texts) for kind in FORMATS.values())), None)
    if labels is None:
        return None
    used = folders.labelled_folders(labels)
    scenes = [name for name in pictures if posixpath.dirname(name) in used]
    return folders.boxed(root, labels, folders.signs_of(scenes, labels), names)


def held_out(scenes: int, share: float) -> Array:
    """Evenly spaced stretches, in the order of the names."""
    numbers = stretches(scenes)
    count = min(max(round(share * (numbers[-1] + 1)), 1), numbers[-1])
    return np.asarray((numbers + 1) * count % (numbers[-1] + 1) < count)


def fold_numbers(scenes: int, folds: int) -> Array:
    return stretches(scenes) % folds
