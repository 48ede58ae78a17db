from pathlib import Path

import numpy as np
import pytest
from drawn_drives import drive, film

from elmsign.datasets.video import read_frames
from elmsign.errors import DataError


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_frames_are_upright_and_have_their_own_times(turns):
    upright = list(drive(4))
    stored = [np.rot90(pixels, -turns) for pixels in upright]
    film("v.mp4", stored, times=[500, 540, 900, 2000], rotation=90 * turns)
    frames = list(read_frames(Path("v.mp4").rename("12:30.mp4")))
    assert [frame[1:] for frame in frames] == [(0, 0), (1, 0.04), (2, 0.4), (3, 1.5)]
    assert abs(frames[2].pixels - upright[2].astype(int)).mean() < 2


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.avi"])
def test_a_cut_video_gives_its_first_frames_and_then_an_error(name):
    noise = np.random.default_rng(0).integers(0, 256, (20, 48, 64, 3), np.uint8)
    path = film(Path(name), noise, **{"movflags": "faststart"} if "mp4" in name else {})
    assert [frame.number for frame in read_frames(path, 6)] == [0, 6, 12, 18]
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    frames = []
    with pytest.raises(DataError, match=rf"{name} is cut off after"):
        frames.extend(read_frames(path))
    assert 5 < len(frames) < 20


@pytest.mark.parametrize("content", [b"", b"no video"])
def test_what_is_no_video_is_named(content):
    Path("v.mp4").write_bytes(content)
    with pytest.raises(DataError, match=r"v\.mp4 is damaged"):
        list(read_frames(Path("v.mp4")))
