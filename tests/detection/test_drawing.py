import signal
from pathlib import Path

import numpy as np
import pytest
from drawn_drives import drive, use_squares
from PIL import Image

from elmsign.datasets.classes import Classes
from elmsign.datasets.own.scene_folders import find_scenes
from elmsign.detection.detector import Found
from elmsign.detection.drawing import drawn


@pytest.fixture(autouse=True)
def pictures(monkeypatch):
    use_squares(monkeypatch)
    for name in ("in/a.jpg", "out/a.jpg"):
        Path(name).parent.mkdir()
        Image.fromarray(next(drive())).save(name)


@pytest.mark.parametrize("linked", [False, True])
def test_a_picture_that_draw_did_not_write_is_never_replaced(cli, linked):
    before = Path("out/a.jpg").read_bytes()
    if linked:
        Path("in/a.jpg").unlink()
        Path("in/a.jpg").symlink_to("../out/a.jpg")
    assert "a.jpg would be lost" in cli("detect", "in", "--draw", "out", code=2).err
    assert Path("out/a.jpg").read_bytes() == before


def test_a_second_run_replaces_its_own_copies_and_those_are_no_scenes(cli):
    for _ in range(2):
        cli("detect", "in", "--draw", "drawn")
    Path("in/a.txt").write_text("0 0.5 0.5 0.1 0.1")
    assert list(find_scenes(Path.cwd()).train) == ["in/a.jpg", "out/a.jpg"]


def test_a_full_disk_leaves_no_cut_copy(cli):
    resource = pytest.importorskip("resource")
    cli("detect", "in", "--draw", "first")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        cli("detect", "in", "--draw", "drawn", code=3)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert not list(Path("drawn").iterdir())


def test_letters_beyond_ascii_have_shapes_of_their_own():
    found, pixels = Found(np.array([[5, 5, 20, 20]]), np.array([0]), np.ones(1)), next(drive())
    assert len({drawn(pixels, found, Classes((0,), (name,))).tobytes() for name in "äßЖд"}) == 4


def test_names_do_not_cover_each_other():
    def covered(count):
        corners = np.array([[10, 10, 30, 30], [12, 12, 32, 32]])[:count]
        found = Found(corners, np.zeros(count, int), np.ones(count))
        image = drawn(np.full((200, 400, 3), 255, np.uint8), found, Classes((0,), ("stop",)))
        return (np.asarray(image)[:, 40:] < 255).any(axis=2).sum()

    assert covered(2) > 1.9 * covered(1)
