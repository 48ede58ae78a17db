from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from elmsign.config.schema import Config
from elmsign.datasets.scene_groups import scene_groups
from elmsign.datasets.scenes import Scene
from elmsign.errors import UsageError
from elmsign.runs.scene_data import scene_digests, split_scenes
from elmsign.runs.seen import Seen


def written(names, bare=()):
    """A folder of distinct pictures, each with a sign but for the `bare` ones."""
    for k, name in enumerate([*names, *bare]):
        Path("own", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), (k % 256, k // 256, 0)).save(Path("own", name), "PNG")
    Path("own/gt.txt").write_text("".join(f"{name};1;1;5;5;0\n" for name in names))


def sides(before=Seen(), **keys):  # noqa: B008
    split = split_scenes(Config(dataset="own", **keys), ".", before)
    return [scene.name for scene in split.train], [scene.name for scene in split.scored]


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("clip{0:02}_{1:03}.jpg", None),
        ("clip{0:02}/{1:03}.jpg", None),
        ("IMG_{0:02}_jpg.rf.{1}a{0}f.jpg", None),
        ("{1}-of-{0:02}.jpg", r"of-(\d+)"),
        ("trip{0:02}/{1}/a.jpg", r"(trip\d+)/"),
    ],
)
def test_frames_of_a_clip_and_copies_of_a_picture_stay_on_one_side(name, pattern):
    group = {name.format(clip, frame): clip for clip in range(14) for frame in range(5)}
    written(group)
    for keys in ({}, {"fold": "1/3"}):
        train, test = ({group[n] for n in side} for side in sides(group_pattern=pattern, **keys))
        assert not train & test and 3 <= len(test) <= 4


def test_neighbours_stay_together_and_folds_hold_each_scene_once():
    written([f"{k}.png" for k in range(100)])
    held = [[int(n[:-4]) for n in sides(fold=f)[1]] for f in (None, "1/3", "2/3", "3/3")]
    assert sorted(k for some in held for k in some) == [*range(100)] and len(held[0]) == 20
    assert all(len(some) == 4 * len({k // 4 for k in some}) for some in held)


def test_scenes_without_signs_are_both_learned_and_scored():
    written([f"signs/{k}.png" for k in range(10)], [f"empty/{k}.png" for k in range(5)])
    assert [sum("empty" in name for name in side) for side in sides()] == [4, 1]


def test_pictures_that_are_named_for_their_class_are_no_clip():
    scenes = [
        Scene(f"{name}_{k}.png", None, np.array([label]), None)
        for label, name in enumerate(["stop", "give way", "no entry"])
        for k in range(4)
    ]
    assert len(set(scene_groups(scenes))) == 12


def test_scenes_that_an_earlier_run_learned_are_never_held_out():
    written([f"clip{clip}_{k}.png" for clip in range(5) for k in range(2)])
    scored = split_scenes(Config(dataset="own"), ".").scored
    assert {scene.name for scene in scored} <= set(sides(Seen(own=scene_digests(scored[:1])))[0])


@pytest.mark.parametrize("pattern", ["(nowhere)", "(png)"])
def test_a_useless_pattern_is_refused(pattern):
    written(["a.png", "b.png"])
    with pytest.raises(UsageError, match="group_pattern"):
        sides(group_pattern=pattern)
