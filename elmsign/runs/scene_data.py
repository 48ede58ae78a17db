"""From a config to the scenes that a detector learns from, and those that it is scored on."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Self

import numpy as np

from elmsign.arrays import Array
from elmsign.config.schema import Config
from elmsign.datasets import splits
from elmsign.datasets.own.scene_folders import Boxed, find_scenes
from elmsign.datasets.rows import Rows, Schema, rows_of
from elmsign.datasets.scene_groups import scene_groups
from elmsign.datasets.scenes import Scene, Scenes, open_scenes
from elmsign.detection.examples import side_by_side
from elmsign.errors import UsageError
from elmsign.files import PathLike
from elmsign.migrations import scenes as released
from elmsign.runs import folder as runs
from elmsign.runs.job import Facts
from elmsign.runs.seen import Seen, digest_of

NOTHING_SEEN = Seen()
_HELD_OUT = "held out"


@dataclass(frozen=True, eq=False)
class Split:
    source: Scenes
    train: Sequence[Scene]
    train_groups: Array
    """Each training scene's group."""
    groups: int
    """How many there were before any was held out."""
    scored_source: Scenes
    scored: Sequence[Scene]
    scored_on: str = "test"
    scored_groups: Array | None = None
    """Of scenes that were held out of the training scenes."""
    fixed: bool = False
    """Whether no release can choose other scenes to score, as with a built-in set's own."""

    @property
    def checksums(self) -> dict[str, str]:
        other = {} if self.scored_source is self.source else self.scored_source.checksums
        sums = {**self.source.checksums, **{f"test: {k}": v for k, v in other.items()}}
        names = ascii([scene.name for scene in self.scored]).encode()
        return sums | ({} if self.fixed else {_HELD_OUT: hashlib.sha256(names).hexdigest()})

    def holding_out(self, held: Array, on: str) -> Self:
        """With these of the training scenes as those to score."""
        return replace(
            self,
            train=list(compress(self.train, ~held)),
            train_groups=self.train_groups[~held],
            scored_source=self.source,
            scored=list(compress(self.train, held)),
            scored_on=on,
            scored_groups=self.train_groups[held],
            fixed=False,
        )

    def folded(self, fold: str, numbers: Callable[[int], Array]) -> Self:
        """`fold` is K/N, and `numbers` deals the training scenes to N folds."""
        number, folds = map(int, fold.split("/"))
        return self.holding_out(numbers(folds) == number - 1, f"fold {fold}")

    def rows(self) -> Rows:
        """A training scene is a row. Its label says whether its group has any sign."""
        signed = self.train_groups[[len(scene.labels) > 0 for scene in self.train]]
        labels = np.isin(self.train_groups, signed).astype(int)
        return rows_of(Schema("images"), np.array(self.train), labels, self.train_groups)

    def facts(self) -> Facts:
        """A row is a sign, and a group is one of scenes."""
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
            groups=self.groups,
            train_groups=len(np.unique(self.train_groups)),
            seen_rows=None,
        )


def scene_digests(scenes: Sequence[Scene]) -> Array:
    """What `Seen` knows scenes by. Reading them all also finds a damaged one."""
    return np.fromiter(side_by_side("checking", scenes, lambda s: digest_of(s.read())), np.uint64)


def _as_given(c: Config, data_dir: PathLike, find: Callable[[Path], Boxed | None]) -> Split:
    source = other = open_scenes(c.dataset, data_dir, c.class_names, find)
    test = source.test
    if c.test_dataset:
        other = open_scenes(c.test_dataset, data_dir, c.class_names, find)
        test = other.test or other.train
    groups = scene_groups(source.train, c.group_pattern)
    count, fixed = len(np.unique(groups)), not (source.folder or other.folder)
    if c.group_pattern and count == 1:
        raise UsageError(f"`group_pattern` makes one group of all of {c.dataset}. Correct it.")
    return Split(source, source.train, groups, count, other, test, fixed=fixed)


def split_scenes(c: Config, data_dir: PathLike, before: Seen = NOTHING_SEEN) -> Split:
    """Set the test scenes aside, and then the fold. No group that was seen `before` is tested."""
    split = _as_given(c, data_dir, find_scenes)
    if not split.scored:
        barred = np.isin(scene_digests(split.train), before.all) if len(before.all) else None
        _, test = splits.split_by_share(rows := split.rows(), c.test_fraction, c.seed, barred)
        split = split.holding_out(np.isin(rows.index, test.index), "test")
    if c.fold:
        split = split.folded(c.fold, partial(splits.fold_numbers, split.rows(), seed=c.seed))
    return split


def reopen_scenes(run: runs.Run, data_dir: PathLike) -> Split:
    """A run's scenes, split as they were for training."""
    c = run.config
    if _HELD_OUT in run.record.data_checksums:
        seen = Seen.load(run.folder / runs.ROWS, str(run.record.seen_fingerprint))
        split = split_scenes(c, data_dir, Seen(seen.earlier))
    else:
        split = _as_given(c, data_dir, released.find_scenes)
        if not split.scored:
            split = split.holding_out(released.held_out(len(split.train), c.test_fraction), "test")
        if c.fold:
            split = split.folded(c.fold, partial(released.fold_numbers, len(split.train)))
        split = replace(split, fixed=True)
    run.check_data(split.checksums)
    return split
