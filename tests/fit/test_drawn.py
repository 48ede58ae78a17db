import numpy as np
from drawn_signs import textures

from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Schema, rows_of
from elmsign.features.jitter import no_warps
from elmsign.fit.drawn import with_drawings

PICTURES = textures(9)


def drawn(*names):
    schema = Schema("images", Classes((0, 1, 2), names))
    return with_drawings(rows_of(schema, PICTURES, np.arange(9) % 3), no_warps(9), 8, 0)


def test_drawings_show_each_limit_equally_often_in_pictures_of_limits():
    rows, warps, which = drawn("speed limit 30", "stop", "Speed_Limit_100")
    assert np.bincount(rows.labels[9:]).tolist() == [4, 0, 4]
    assert (rows.groups == which).all() and (which[9:] % 3 != 1).all()
    assert warps.any(axis=1).tolist() == [False] * 9 + [True] * 8
    pictures = rows.read()
    changed = [(p.pixels != PICTURES[k].pixels).any() for p, k in zip(pictures, which, strict=True)]
    assert changed == [False] * 9 + [True] * 8
    assert (rows.read(np.array([12]))[0].pixels == pictures[12].pixels).all()


def test_without_a_class_of_limits_nothing_is_drawn(caplog):
    assert len(drawn("a", "b", "end of speed limit 80")[0]) == 9
    assert "nothing is drawn" in caplog.text
