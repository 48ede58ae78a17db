from dataclasses import replace

import numpy as np
import pytest
from drawn_signs import textures

from elmsign.features.banks import Bank
from elmsign.features.crops import crop_signs
from elmsign.features.fields import Fields
from elmsign.features.jitter import no_warps

LAYER = Fields(patch=3, filters=10, grid=3, threshold=0.4, components=12, span=0.8, power=0.4)
CROPS = crop_signs(textures(30), no_warps(30), 24, 0.1)
MAPS = Bank((LAYER,), side=12, colour=True).view(CROPS)


def plain_responses(layer, image, weights):
    """Patch by patch, in float64."""
    side = len(image) - layer.patch + 1
    responses = np.empty((side, side, layer.filters))
    for y, x in np.ndindex(side, side):
        patch = image[y : y + layer.patch, x : x + layer.patch].astype(float).ravel()
        patch = (patch - patch.mean()) / np.sqrt(patch.var() + layer.flatness)
        responses[y, x] = patch @ weights.whitening @ weights.filters[:-1] + weights.filters[-1]
    return responses


def test_a_layer_follows_its_definition():
    weights = LAYER.fit(MAPS, np.random.default_rng(0))
    assert weights.whitening.shape == (27, 12)
    energies = plain_responses(LAYER, MAPS[1], weights).clip(0) ** 2
    y, x = (np.mgrid[:10, :10] + 0.5) / 10 - 0.5
    cell = LAYER.span / LAYER.grid
    found = LAYER(MAPS, weights)[1]
    for row, column in np.ndindex(3, 3):
        distance = np.hypot(y - (row - 1) * cell, x - (column - 1) * cell)
        bell = np.exp(-0.5 * (distance / (LAYER.spread * cell)) ** 2)
        pooled = np.einsum("yx,yxf->f", bell / bell.sum(), energies) ** LAYER.power
        expected = pooled / (np.sqrt(np.mean(pooled**2)) + LAYER.floor) / np.sqrt(LAYER.filters)
        np.testing.assert_allclose(found[row, column], expected, atol=2e-3)


@pytest.mark.parametrize("rounds", [0, 4])
def test_the_threshold_is_in_standard_deviations_of_the_responses(rounds):
    layer = replace(LAYER, rounds=rounds)
    weights = layer.fit(MAPS, np.random.default_rng(0))
    responses = np.array([plain_responses(layer, image, weights) for image in MAPS])
    np.testing.assert_allclose(responses.mean((0, 1, 2)), -layer.threshold, atol=0.03)
    assert responses.std() == pytest.approx(1, abs=0.03)


def test_k_means_brings_the_filters_closer_to_the_patches():
    def best_match(rounds):
        layer = replace(LAYER, rounds=rounds)
        weights = layer.fit(MAPS, np.random.default_rng(0))
        weights = weights._replace(filters=weights.filters / np.linalg.norm(weights.filters[:-1]))
        responses = plain_responses(layer, MAPS[0], weights)
        return (responses - responses.mean((0, 1))).max(-1).mean()

    assert best_match(8) > 1.03 * best_match(0)


def test_a_view_is_the_standardized_logarithm_of_the_middle():
    middle = np.log(4 + CROPS[0].mean(0, dtype=float)[6:18, 6:18])
    view = Bank((LAYER,), side=12, zoom=0.5).view(CROPS)[0, ..., 0]
    np.testing.assert_allclose(view, (middle - middle.mean()) / (middle.std() + 1e-3), atol=1e-3)
