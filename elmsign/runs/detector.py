"""A detector's run: `train` into its folder, and `detect` from it."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from elmsign import machine
from elmsign.arrays import Array
from elmsign.config.loading import as_settings
from elmsign.config.schema import DEFAULTS, Config
from elmsign.datasets.scenes import Scene, Scenes, open_scenes
from elmsign.detection.examples import side_by_side, stretches
from elmsign.detection.learning import VERIFIER_C, learn
from elmsign.detection.stored import save_detector
from elmsign.engines import native
from elmsign.errors import DataError, UsageError
from elmsign.files import PathLike, replacing, write_json, write_text
from elmsign.progress import log, printable
from elmsign.runs import folder as runs
from elmsign.runs import target
from elmsign.runs.checkpoints import Checkpoints
from elmsign.runs.prepare import in_words
from elmsign.runs.seen import Seen, digest_of
from elmsign.version import VERSION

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

    def facts(self) -> dict[str, Any]:
        """What `inspect --json` prints. A row is a sign, and a group a stretch of scenes."""
        source, labels = self.source, np.concatenate([scene.labels for scene in self.train])
        return {
            "dataset": source.name,
            "origin": source.origin,
            "note": source.note,
            "kind": "scenes",
            "task": "detection",
            "classes": source.classes.names,
            "class_rows": np.bincount(labels, minlength=len(source.classes)).tolist(),
            "targets": (),
            "train_rows": len(labels),
            "unlabelled_rows": 0,
            "test_rows": sum(len(scene.labels) for scene in self.scored),
            "train_scenes": len(self.train),
            "test_scenes": len(self.scored),
            "scored_on": self.scored_on,
            "groups": len(np.unique(stretches(len(source.train)))),
            "train_groups": len(np.unique(stretches(len(self.train)))),
            "seen_rows": None,
        }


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


def prepare_scenes(c: Config, data_dir: Path) -> Split:
    """Refuse what a detector cannot do, before any work."""
    if foreign := [key for key in c.differences(DEFAULTS) if key not in KEYS]:
        raise UsageError(f"`{foreign[0]}` does not apply to `task: detection`. Remove it.")
    if np.inf == c.C or c.device != "cpu" or (c.memory_bytes or MEMORY) < MEMORY:
        raise UsageError(
            "A detector needs a finite `C`, `device: cpu` and 1 GiB of `memory`. Change the config."
        )
    split = split_scenes(c, data_dir)
    if not any(len(scene.labels) for scene in split.train):
        raise DataError(f"No training scene of {c.dataset} has a labelled sign. Add labels.")
    return split


def train_detector(
    c: Config, split: Split, out: PathLike | None, runs_dir: Path, overwrite: bool, resume: bool
) -> Path:
    """Nothing is saved on the way, so a run that is resumed starts over."""
    folder = target.folder_for(c, out, runs_dir, resume)
    with runs.locked(folder):
        if not target.is_finished(folder, c, split.checksums, overwrite, resume):
            Checkpoints(folder).start(c, split.checksums, resume=False)
            with machine.using_threads(c.threads):
                _learn_into(folder, c, split)
        Checkpoints(folder).clear()
    runs.remember(folder)
    return folder


def _learn_into(folder: Path, c: Config, split: Split) -> None:
    source, facts, start = split.source, split.facts(), time.perf_counter()
    for line in *in_words(facts), f"Training a detector on {len(split.train):,} scenes.":
        log.info("%s", printable(line))
    if notice := native.slow_path_notice():
        log.warning("%s", notice)
    # Reading every scene first also finds a damaged one before the work.
    digests = side_by_side("checking", split.train, lambda scene: digest_of(scene.read()))
    seen, C = Seen().then(np.fromiter(digests, np.uint64)), VERIFIER_C if c.C == "auto" else c.C
    detector = learn(split.train, source.classes, source.origin, C, c.seed)
    seconds, peak = time.perf_counter() - start, machine.peak_memory_mib()
    with ExitStack() as staged:
        model, rows = (staged.enter_context(replacing(folder / n)) for n in (runs.MODEL, runs.ROWS))
        prints = {
            "model_fingerprint": save_detector(detector, model),
            "seen_fingerprint": seen.save(rows),
        }
        target.remove_results(folder)
    settings = {key: v for key, v in as_settings(c).items() if key in (*KEYS, "threads", "memory")}
    write_text(folder / runs.CONFIG, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))
    record = {
        "format_version": runs.FORMAT_VERSION,
        **{key: facts[key] for key in ("train_rows", "train_scenes", "origin")},
        "official_data": source.origin == "official",
        "C": C,
        "temperature": detector.temperature,
        "fit_seconds": seconds,
        "peak_memory_mib": round(peak, 1),
        "data_checksums": split.checksums,
        **prints,
        "cpu": machine.cpu_name(),
        "threads": machine.threads(),
        "versions": {"elmsign": VERSION},
        "config": settings,
    }
    write_json(folder / runs.RECORD, record)
    log.info("Fitted in %.1f s, with a peak of %s MiB.", seconds, f"{peak:,.0f}")
