import numpy as np
import pytest
from drawn_signs import batch, textures, warp
from scipy.ndimage import map_coordinates

from elmsign.arrays import Picture
from elmsign.features.crops import crop_signs, crop_whole, sign_box


def plain_crop(pixels, window, side, turn=0, scale=0, aspect=0, shear=0, shift_x=0, shift_y=0):
    left, top, right, bottom = window
    v, u = (np.mgrid[:side, :side] + 0.5) / side - 0.5
    u, v = u * np.exp(scale + aspect), v * np.exp(scale - aspect)
    x = np.cos(turn) * u - np.sin(turn) * v + shear * v + shift_x + 0.5
    y = np.sin(turn) * u + np.cos(turn) * v + shift_y + 0.5
    at = top + y * (bottom - top) - 0.5, left + x * (right - left) - 0.5
    planes = pixels.astype(float).transpose(2, 0, 1)
    return np.array([map_coordinates(plane, at, order=1, mode="nearest") for plane in planes])


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"scale": 0.6},
        {"turn": 0.3, "aspect": 0.1, "shear": -0.1, "shift_x": 0.2, "shift_y": -1},
    ],
)
def test_whole_pictures_are_sampled_bilinearly_with_repeated_edges(change):
    pictures = textures(5)
    crops = crop_whole(pictures, warp(**change).repeat(5, 0), 20)
    for picture, crop in zip(pictures, crops, strict=True):
        height, width, _ = picture.pixels.shape
        expected = plain_crop(picture.pixels, (0, 0, width, height), 20, **change)
        np.testing.assert_allclose(crop, expected, atol=0.01)


def test_a_box_is_inclusive_and_the_margin_is_a_share_of_it():
    pixels = textures(1)[0].pixels
    crop = crop_signs(batch(Picture(pixels, (4, 6, 13, 15))), warp(), 14, 0.2)[0]
    np.testing.assert_allclose(crop, pixels[4:18, 2:16].transpose(2, 0, 1), atol=0.01)


def test_mirror_swaps_left_and_right():
    plain, mirrored = (crop_signs(textures(1), warp(mirror=m), 24, 0.1) for m in (0, 1))
    np.testing.assert_allclose(mirrored, plain[..., ::-1], atol=0.01)


def test_large_pictures_are_shrunk_in_place_and_without_aliasing():
    pixels = np.zeros((400, 600, 3), np.uint8)
    pixels[:, ::2, 0] = 200
    pixels[200:, :, 1] = pixels[:, 300:, 2] = 200
    picture = Picture(pixels, (150, 100, 449, 299))
    stripes, lower, right = crop_signs(batch(picture), warp(), 20, 0)[0]
    np.testing.assert_allclose(stripes, 100, atol=3)
    for step in lower.T, right:
        assert step[:, :9].max() < 10 and step[:, 11:].min() > 190


@pytest.mark.parametrize(("length", "border"), [(30, 5.5), (60, 5.5), (125, 11)])
def test_a_picture_without_a_box_gets_the_usual_border(length, border):
    box = sign_box(Picture(np.zeros((length, length, 3), np.uint8)))
    assert box == pytest.approx((border, border, length + 1 - border, length + 1 - border))


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (700, 2), (9, 9)])
def test_any_shape_keeps_its_colour(shape):
    picture = Picture(np.full((*shape, 3), (255, 20, 130), np.uint8))
    crop = crop_signs(batch(picture), warp(turn=0.2), 16, 0.1)[0]
    np.testing.assert_allclose(crop.T, np.full((16, 16, 3), (255, 20, 130)))
