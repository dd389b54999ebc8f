import numpy as np
import pytest
from scipy import ndimage

from cellcue.bundle.loading import shipped_segmenter
from cellcue.features.central import central_diameter, central_masks
from cellcue.vision.diameter import estimate_diameter


def disc(shape, diameter_px, x_px=0, y_px=0):
    y, x = (np.arange(side) - (side - 1) / 2 for side in shape)
    return np.hypot(x - x_px, y[:, None] - y_px) <= diameter_px / 2


def photographed(scene, seed=0):
    noise = np.random.default_rng(seed).normal(32768, 10, scene.shape)
    return (ndimage.gaussian_filter(300.0 * scene, 1) + noise).astype(np.uint16)


@pytest.mark.parametrize("shape", [(64, 64), (49, 71), (201, 230)])
def test_the_central_nucleus_is_taken_and_a_brighter_neighbour_left(shape):
    diameter_px = min(shape) / 3
    nucleus = disc(shape, diameter_px, 2, -1)
    neighbour = disc(shape, diameter_px, 2 + 1.15 * diameter_px)
    (mask,) = central_masks(photographed(nucleus + 2.0 * neighbour)[None])
    assert (mask & nucleus).sum() / (mask | nucleus).sum() > 0.85


def test_a_mask_does_not_depend_on_the_other_crops():
    crops = np.array([photographed(disc((64, 64), 8 + 6 * seed), seed) for seed in range(12)])
    alone = np.concatenate([central_masks(crop[None]) for crop in crops])
    np.testing.assert_array_equal(central_masks(crops), alone)


def test_flat_crops_have_no_object_and_no_diameter():
    flat = np.full((2, 40, 40), 7)
    assert not central_masks(flat).any()
    assert central_diameter(flat) is None


def test_crops_of_any_size_give_the_diameter_that_their_frame_gives():
    frame = photographed(np.tile(disc((80, 80), 24), (5, 5)))
    crops = [frame[margin : 80 - margin, margin : 80 - margin] for margin in (0, 8, 16)]
    assert central_diameter(crops) == pytest.approx(
        estimate_diameter(shipped_segmenter(), frame), rel=0.05
    )
