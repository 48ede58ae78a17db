import io
import pickle
from functools import cache

import numpy as np
import pytest
from drawn_signs import batch, textures

from elmsign.arrays import Picture
from elmsign.errors import UsageError
from elmsign.features import (
    BANKS,
    DEFAULT_BANK,
    feature_width,
    fit_extractor,
    load_extractor,
    plan_jitter,
)
from elmsign.features.crops import crop_signs
from elmsign.fit.fitting import regress
from elmsign.machine import using_threads

PICTURES = textures(20)
WARPS = plan_jitter(np.zeros(20, int), 20, 0, np.array([0]))[2]
KINDS = [("pixels", ""), ("hog3", ""), ("fields", "quick+light"), ("fields", "patches")]


@cache
def fitted(features, bank):
    return fit_extractor(features, bank, PICTURES, 0, regress)


@pytest.mark.parametrize("kind", KINDS)
def test_rows_have_the_stated_width_and_bounds(kind):
    flat = [Picture(np.full((30, 30, 3), level, np.uint8)) for level in (0, 255)]
    X = fitted(*kind)(batch(*flat, *PICTURES[2:]), WARPS)
    assert X.shape == (20, feature_width(*kind)) == (20, fitted(*kind).width)
    assert X.dtype == np.float32 and X.flags.c_contiguous
    assert 0 <= X.min() < 0.2 and 0.3 < X.max() <= 1
    assert fitted(*kind)(batch()).shape == (0, X.shape[1])


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_depends_on_neither_its_batch_nor_the_threads(kind):
    X = fitted(*kind)(PICTURES, WARPS)
    with using_threads(1):
        np.testing.assert_array_equal(fitted(*kind)(PICTURES, WARPS), X)
    for rows in [7], [19, 3, 0]:
        np.testing.assert_allclose(fitted(*kind)(PICTURES[rows], WARPS[rows]), X[rows], atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_zero_warps_change_nothing_and_others_do(kind):
    X = fitted(*kind)(PICTURES[:3])
    np.testing.assert_array_equal(fitted(*kind)(PICTURES[:3], 0 * WARPS[:3]), X)
    assert (np.abs(fitted(*kind)(PICTURES[:3], WARPS[:3]) - X).mean(1) > 0.01).all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_extractor_needs_no_table_of_banks(kind, monkeypatch):
    extractor, file = fitted(*kind), io.BytesIO()
    np.savez(file, **extractor.arrays())
    file.seek(0)
    monkeypatch.setattr("elmsign.features.extractor.BANKS", {})
    stored = load_extractor(np.load(file, allow_pickle=False))
    for copy in stored, pickle.loads(pickle.dumps(extractor)):
        np.testing.assert_array_equal(copy(PICTURES[:2]), extractor(PICTURES[:2]))


def test_the_seed_decides_the_filters():
    first, again, other = (
        fit_extractor("fields", DEFAULT_BANK, PICTURES[:2], seed, regress)(PICTURES[2:4])
        for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, again)
    assert np.abs(first - other).mean() > 0.01


@pytest.mark.parametrize("name", BANKS)
def test_every_bank_tells_pictures_apart(name, monkeypatch):
    monkeypatch.setattr("elmsign.features.fields.PATCHES", 2048)
    crops = crop_signs(PICTURES[:4], 0 * WARPS[:4], 48, 0.1)
    X = BANKS[name].fit(crops, np.random.default_rng(0))(crops)
    assert X.shape == (4, feature_width("fields", name)) and X.std(0).mean() > 0.02


def test_a_bank_for_whole_pictures_sees_corners_colours_and_light():
    plain = np.full((40, 60, 3), 120, np.uint8)
    corner = plain.copy()
    corner[:3, :4] = 0
    others = corner, plain // 2, plain + np.array([40, 0, 0], np.uint8)
    boxed = Picture(corner, (20, 10, 40, 30))
    X = fitted("fields", "patches")(batch(*map(Picture, [plain, *others]), boxed))
    assert (abs(X[1:4] - X[0]).max(axis=1) > 0.1).all() and (X[4] == X[1]).all()


def test_a_whole_picture_gives_the_same_in_numpy(monkeypatch):
    X = fitted("fields", "patches")(PICTURES[:3], WARPS[:3])
    monkeypatch.setenv("ELMSIGN_KERNEL", "blas")
    assert abs(fitted("fields", "patches")(PICTURES[:3], WARPS[:3]) - X).mean() < 1e-3


def test_banks_for_signs_and_for_whole_pictures_share_no_crop():
    with pytest.raises(UsageError, match="List them apart"):
        feature_width("fields", "quick+parts")


def test_an_unknown_bank_is_named_with_the_choices():
    with pytest.raises(UsageError, match=f"'gray'.*{DEFAULT_BANK}"):
        feature_width("fields", f"{DEFAULT_BANK} + gray")
