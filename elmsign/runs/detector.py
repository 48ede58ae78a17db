"""The job of learning a detector, anew or on top of an earlier one."""

import time
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from elmsign import machine
from elmsign.arrays import Array
from elmsign.config.loading import as_settings, load_config, read_settings
from elmsign.config.schema import DEFAULTS, Config
from elmsign.datasets import open_dataset
from elmsign.datasets.catalog import BUILT_IN
from elmsign.datasets.classes import Classes
from elmsign.datasets.own.scene_folders import find_scenes
from elmsign.datasets.picture_files import PictureFiles
from elmsign.datasets.pictures import find_pictures, subfolders
from elmsign.datasets.rows import Dataset, Schema, origin_of, rows_of
from elmsign.datasets.scenes import holds_scenes
from elmsign.detection import cutouts, learning
from elmsign.detection.stored import load_detector, save_detector
from elmsign.errors import DataError, UsageError
from elmsign.files import fingerprint, read_arrays
from elmsign.fit.observer import Observer
from elmsign.fit.problems import Spread
from elmsign.progress import listed, log
from elmsign.runs import folder as runs
from elmsign.runs.job import Facts, Learned, Order
from elmsign.runs.online import STATISTICS_VERSION
from elmsign.runs.record import Fitted
from elmsign.runs.scene_data import Split, scene_digests, split_scenes
from elmsign.runs.seen import Seen

_OF_THE_SCENES = ("test_dataset", "class_names", "test_fraction", "fold", "group_pattern")
KEYS = ("task", "dataset", *_OF_THE_SCENES, "crops", "continue_from", "C", "seed")
"""The config keys that a detector reads, besides those about the machine."""
GIB = 1024 * machine.MIB
BACKGROUND_SCENES = 48
"""Of the scenes that an earlier run has learned, so many are searched again."""
UNKNOWN = "unknown"
"""The folder in which `inventory` saves the crops of signs that have no class."""


@dataclass(frozen=True)
class DetectorJob:
    """Nothing is saved on the way, so a run that is resumed starts over."""

    config: Config
    split: Split
    cropped: dict[str, Dataset]
    earlier: learning.Learned | None
    before: Seen

    @property
    def checksums(self) -> dict[str, str]:
        return self.split.checksums

    def facts(self) -> Facts:
        return self.split.facts()

    def check(self, resume: bool, distributed: bool) -> None:
        if distributed:
            raise UsageError("A detector trains on one machine. Run it without --scheduler.")

    def learn(self, observer: Observer, spread: Spread | None) -> Learned:
        c, start = self.config, time.perf_counter()
        C = learning.VERIFIER_C if c.C == "auto" else c.C
        with machine.using_threads(c.threads):
            digests = scene_digests(self.split.train)
            material = self._with_crops(self._scenes(np.isin(digests, self.before.all)))
            self._announce(material)
            detector, statistics = learning.learn(material, C, c.seed, self.earlier)
        fitted = Fitted(
            train_rows=sum(len(scene.labels) for scene in self.split.train),
            train_scenes=len(self.split.train),
            C=C,
            temperature=detector.verifier.temperature,
            fit_seconds=time.perf_counter() - start,
            origin=material.origin,
        )
        settings = {k: v for k, v in as_settings(c).items() if k in (*KEYS, "threads", "memory")}
        save, seen = partial(save_detector, detector), self.before.then(digests)
        return Learned(fitted, settings, save, seen, statistics)

    def _scenes(self, seen: Array) -> learning.Material:
        """Scenes that were `seen` before give only background, and the signs of new classes."""
        split, source = self.split, self.split.source
        if not self.earlier:
            return learning.Material(split.train, source.classes, source.origin, split.train_groups)
        old = self.earlier.detector
        positions = source.classes.among(classes := old.classes.joined(source.classes))
        only_new = np.where(positions < len(old.classes), -1, positions)
        scenes = [
            replace(scene, labels=(only_new if again else positions)[scene.labels])
            for scene, again in zip(split.train, seen, strict=True)
        ]
        wanted = ~seen | [(scene.labels >= 0).any() for scene in scenes]
        wanted[np.flatnonzero(seen)[:: seen.sum() // BACKGROUND_SCENES + 1]] = True
        origin, groups = origin_of(old.origin, source.origin), split.train_groups[wanted]
        return learning.Material(list(compress(scenes, wanted)), classes, origin, groups)

    def _with_crops(self, material: learning.Material) -> learning.Material:
        classes, crops = material.classes, []
        for source in self.config.crops or ():
            if source == cutouts.DRAWN:
                classes, more = cutouts.with_drawn(classes)
            else:
                framer = self.earlier.detector if self.earlier else None
                classes, more = cutouts.with_cropped(classes, self.cropped[source], framer)
            crops += more
        origin = origin_of(material.origin, *(data.origin for data in self.cropped.values()))
        return replace(material, classes=classes, crops=crops, origin=origin)

    def _announce(self, material: learning.Material) -> None:
        staged = sum(crops.count for crops in material.crops)
        if not staged and not any((scene.labels >= 0).any() for scene in material.scenes):
            raise DataError(
                f"{self.config.continue_from} has learned all signs of {self.config.dataset}. Set "
                "`dataset` to other scenes, or to a folder of crops with a subfolder a class."
            )
        also = f" and {staged:,} staged signs" if staged else ""
        log.info("Training a detector on %s scenes%s.", f"{len(material.scenes):,}", also)
        old = self.earlier.detector if self.earlier else self.split.source
        if added := material.classes.names[len(old.classes) :]:
            log.info("New classes: %s.", listed(added))


def _continued_config(order: Order, run: runs.Run) -> Config:
    """New scenes bring their own keys. A folder of crops joins the earlier run's scenes."""
    old, given = run.config, read_settings(order.source, order.overrides)
    inherited = {key: getattr(old, key) for key in KEYS if key != "crops"}
    dataset = given.get("dataset", old.dataset)
    if dataset != old.dataset:
        if holds_scenes(dataset) or (Path(dataset).is_dir() and find_scenes(Path(dataset))):
            inherited = {k: v for k, v in inherited.items() if k not in _OF_THE_SCENES}
        else:
            given |= {"dataset": old.dataset, "crops": [dataset]}
    return load_config(inherited | given | {"continue_from": run.folder})


def _earlier(run: runs.Run) -> learning.Learned:
    path, fix = run.folder / runs.STATISTICS, "Train it again, and continue from the new run."
    if not run.record.statistics_fingerprint:
        raise UsageError(
            f"{run.folder} is from a release whose detectors kept no statistics. {fix}"
        )
    statistics = read_arrays(path, STATISTICS_VERSION, fix)
    if fingerprint(statistics) != run.record.statistics_fingerprint:
        raise DataError(f"{path} does not belong to the detector of this run. {fix}")
    return learning.Learned(load_detector(run.folder / runs.MODEL, run.fingerprint), statistics)


def _open_crops(source: str, data_dir: Path) -> Dataset:
    """A folder without subfolders is one class, which has its name."""
    if (folder := Path(source)).is_absolute() and folder.is_dir() and not subfolders(folder):
        paths, schema = find_pictures([folder]), Schema("images", Classes((0,), (folder.name,)))
        rows = rows_of(schema, PictureFiles(paths), np.zeros(len(paths), int))
        dataset = Dataset(folder.name, "own", rows, None, {})
    else:
        dataset = open_dataset(source, data_dir=data_dir)
    unknown = [k for k, name in enumerate(dataset.class_names) if name == UNKNOWN]
    named = ~np.isin(dataset.train.labels, unknown)
    if dataset.kind != "images" or not named.any():
        raise DataError(
            f"{source} holds neither scenes with boxes nor named crops of signs. Put the crops of "
            "each class in a folder with its name."
        )
    if not named.all():
        log.info("%s: left out the folder %s. To add its signs, sort them.", source, UNKNOWN)
    return replace(dataset, train=dataset.train.take(named))


def prepare_scenes(order: Order) -> DetectorJob:
    """Refuse what a detector cannot do, before any work."""
    run = order.earlier
    c = _continued_config(order, run) if run else load_config(order.source, order.overrides)
    if foreign := [key for key in c.differences(DEFAULTS) if key not in KEYS]:
        raise UsageError(f"`{foreign[0]}` does not apply to `task: detection`. Remove it.")
    named = (*BUILT_IN, cutouts.DRAWN)
    crops = [source if source in named else str(Path(source).resolve()) for source in c.crops or ()]
    needed = 2 if run or crops else 1
    if np.inf == c.C or c.device != "cpu" or (c.memory_bytes or np.inf) < needed * GIB:
        raise UsageError(
            f"A detector needs a finite `C`, `device: cpu` and {needed} GiB of `memory`. "
            "Change the config."
        )
    earlier, before = None, Seen()
    if run:
        earlier = _earlier(run)
        before = Seen.load(run.folder / runs.ROWS, str(run.record.seen_fingerprint))
        crops = [source for source in crops if source not in earlier.detector.sources]
    c = c.changed(crops=tuple(crops) or None)
    cropped = {name: _open_crops(name, order.data_dir) for name in crops if name != cutouts.DRAWN}
    split = split_scenes(c, order.data_dir, before)
    if not crops and not any(len(scene.labels) for scene in split.train):
        raise DataError(f"No training scene of {c.dataset} has a labelled sign. Add labels.")
    return DetectorJob(c, split, cropped, earlier, before)
