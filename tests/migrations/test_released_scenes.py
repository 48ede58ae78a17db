from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from elmsign.config.schema import Config
from elmsign.errors import DataError
from elmsign.runs.folder import Run
from elmsign.runs.scene_data import reopen_scenes

STORED = {"scenes": "3e376029eabf5aa09657caf3804928034f8ee01065569ac96f1cf5e2cb8fdd44"}
"""What a4667f1 recorded for this folder."""


def write_folder():
    """With all that is now read otherwise: clips, a stale list, a split and an empty subfolder."""
    names = [f"signs/clip{clip}_{k}" for clip in range(2) for k in range(5)]
    for name in (*names, "empty/0"):
        Path("own", name).parent.mkdir(parents=True, exist_ok=True)
        Path("own", name + ".ppm").write_bytes(b"P6 4 4 255\n" + name.encode().ljust(48))
    for name in names:
        Path("own", name + ".txt").write_text("0 0.5 0.5 0.5 0.5")
    Path("own/classes.txt").write_text("stale")
    Path("own/data.yaml").write_text("names: [stop]\ntrain: signs\nval: empty")


def reopened(fold):
    config, record = Config(dataset="own", fold=fold), SimpleNamespace(data_checksums=STORED)
    run = SimpleNamespace(config=config, record=record, folder="run", dataset="own")
    run.check_data = partial(Run.check_data, run)
    return reopen_scenes(run, ".")


@pytest.mark.parametrize(("fold", "held"), [(None, ["0_4", "1_4"]), ("2/4", ["0_1", "1_1"])])
def test_a_released_run_is_scored_on_the_scenes_that_it_held_out(fold, held):
    write_folder()
    split = reopened(fold)
    assert [scene.name[10:13] for scene in split.scored] == held
    assert split.source.classes.names == ("stale",)
    Path("own/signs/clip0_0.txt").write_text("")
    with pytest.raises(DataError, match="has changed"):
        reopened(fold)
