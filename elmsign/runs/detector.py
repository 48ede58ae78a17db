"""The job of learning a detector."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from elmsign import machine
from elmsign.arrays import Array
from elmsign.config.loading import as_settings, load_config
from elmsign.config.schema import DEFAULTS, Config
from elmsign.datasets.scenes import Scene, Scenes, open_scenes
from elmsign.detection.examples import side_by_side, stretches
from elmsign.detection.learning import VERIFIER_C, learn
from elmsign.detection.stored import save_detector
from elmsign.errors import DataError, UsageError
from elmsign.fit.observer import Observer
from elmsign.fit.problems import Spread
from elmsign.progress import log
from elmsign.runs.job import Facts, Learned, Order
from elmsign.runs.record import Fitted
from elmsign.runs.seen import Seen, digest_of

KEYS = ("task", "dataset", "test_dataset", "class_names", "test_fraction", "fold", "C", "seed")
"""The config keys that a detector reads, besides those about the machine."""
MEMORY = 1024 * machine.MIB


@dataclass(frozen=True, eq=False)
class Split:
    source: Scenes
    train: Sequence[Scene]
    scored_source: Scenes
    scored: Sequence[Scene]
    scored_on: str

    @property
    def checksums(self) -> dict[str, str]:
        other = {} if self.scored_source is self.source else self.scored_source.checksums
        return {**self.source.checksums, **{f"test: {k}": v for k, v in other.items()}}

    def facts(self) -> Facts:
        """A row is a sign, and a group a stretch of scenes."""
        source, labels = self.source, np.concatenate([scene.labels for scene in self.train])
        return Facts(
            dataset=source.name,
            origin=source.origin,
            note=source.note,
            kind="scenes",
            task="detection",
            classes=source.classes.names,
            class_rows=np.bincount(labels, minlength=len(source.classes)).tolist(),
            targets=(),
            train_rows=len(labels),
            unlabelled_rows=0,
            test_rows=sum(len(scene.labels) for scene in self.scored),
            train_scenes=len(self.train),
            test_scenes=len(self.scored),
            scored_on=self.scored_on,
            groups=len(np.unique(stretches(len(source.train)))),
            train_groups=len(np.unique(stretches(len(self.train)))),
            seen_rows=None,
        )


def _parted(scenes: Sequence[Scene], held: Array) -> tuple[list[Scene], list[Scene]]:
    return list(compress(scenes, ~held)), list(compress(scenes, held))


def split_scenes(c: Config, data_dir: Path) -> Split:
    """The scenes to learn from, and those to score. Held-out stretches are evenly spaced."""
    source = other = open_scenes(c.dataset, data_dir, c.class_names)
    train: Sequence[Scene] = source.train
    test: Sequence[Scene] = source.test
    if c.test_dataset:
        other = open_scenes(c.test_dataset, data_dir, c.class_names)
        test = other.test or other.train
    elif not test:
        numbers = stretches(len(train))
        count = min(max(round(c.test_fraction * (numbers[-1] + 1)), 1), numbers[-1])
        train, test = _parted(train, (numbers + 1) * count % (numbers[-1] + 1) < count)
    if c.fold:
        fold, folds = map(int, c.fold.split("/"))
        train, test = _parted(train, stretches(len(train)) % folds == fold - 1)
        return Split(source, train, source, test, f"fold {c.fold}")
    return Split(source, train, other, test, "test")


@dataclass(frozen=True)
class DetectorJob:
    """Nothing is saved on the way, so a run that is resumed starts over."""

    config: Config
    split: Split

    @property
    def checksums(self) -> dict[str, str]:
        return self.split.checksums

    def facts(self) -> Facts:
        return self.split.facts()

    def check(self, resume: bool, distributed: bool) -> None:
        if distributed:
            raise UsageError("A detector trains on one machine. Run it without --scheduler.")

    def learn(self, observer: Observer, spread: Spread | None) -> Learned:
        c, scenes, source = self.config, self.split.train, self.split.source
        start, C = time.perf_counter(), VERIFIER_C if c.C == "auto" else c.C
        log.info("Training a detector on %s scenes.", f"{len(scenes):,}")
        with machine.using_threads(c.threads):
            # Reading every scene first also finds a damaged one before the work.
            digests = side_by_side("checking", scenes, lambda scene: digest_of(scene.read()))
            seen = Seen().then(np.fromiter(digests, np.uint64))
            detector = learn(scenes, source.classes, source.origin, C, c.seed)
        fitted = Fitted(
            train_rows=sum(len(scene.labels) for scene in scenes),
            train_scenes=len(scenes),
            C=C,
            temperature=detector.temperature,
            fit_seconds=time.perf_counter() - start,
            origin=source.origin,
        )
        settings = {k: v for k, v in as_settings(c).items() if k in (*KEYS, "threads", "memory")}
        return Learned(fitted, settings, partial(save_detector, detector), seen)


def prepare_scenes(order: Order) -> DetectorJob:
    """Refuse what a detector cannot do, before any work."""
    if order.earlier:
        raise UsageError("`continue_from` does not apply to `task: detection`. Remove it.")
    c = load_config(order.source, order.overrides)
    if foreign := [key for key in c.differences(DEFAULTS) if key not in KEYS]:
        raise UsageError(f"`{foreign[0]}` does not apply to `task: detection`. Remove it.")
    if np.inf == c.C or c.device != "cpu" or (c.memory_bytes or MEMORY) < MEMORY:
        raise UsageError(
            "A detector needs a finite `C`, `device: cpu` and 1 GiB of `memory`. Change the config."
        )
    split = split_scenes(c, order.data_dir)
    if not any(len(scene.labels) for scene in split.train):
        raise DataError(f"No training scene of {c.dataset} has a labelled sign. Add labels.")
    return DetectorJob(c, split)
