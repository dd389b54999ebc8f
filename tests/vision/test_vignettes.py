import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellcue.errors import CellcueError
from cellcue.vision.vignettes import BRIGHTEST, DARKEST, cut_vignettes, normalise_vignettes


def disc(side, x, y, radius):
    rows, columns = np.mgrid[:side, :side]
    return np.clip(radius + 0.5 - np.hypot(columns - x, rows - y), 0, 1).astype(np.float32)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "float64", ">u2"])
def test_at_its_own_scale_a_vignette_is_a_copy(dtype):
    planes = np.random.default_rng(0).integers(0, 200, (2, 90, 120)).astype(dtype)
    (vignette,) = cut_vignettes(planes, [70.4], [39.6], 32, 1.02)
    assert np.array_equal(vignette, planes[:, 24:56, 55:87])


@pytest.mark.parametrize("step_px", [0.5, 1.3, 2.0, 3.7])
def test_a_resampled_nucleus_keeps_its_place_and_size(step_px):
    planes = disc(400, 201.3, 187.8, 12 * step_px)[None]
    vignette = cut_vignettes(planes, [201.3], [187.8], 64, step_px)[0, 0]
    centre = [(vignette * axis).sum() / vignette.sum() for axis in np.mgrid[:64, :64]]
    assert centre == pytest.approx([31.5, 31.5], abs=0.05)
    assert vignette.sum() == pytest.approx(np.pi * 12**2, rel=0.01)


def test_shrinking_does_not_alias_fine_stripes():
    planes = np.tile(np.arange(400) % 2, (1, 400, 1)).astype(np.uint8)
    assert np.abs(cut_vignettes(planes, [200], [200], 64, 3.1) - 0.5).max() < 0.06


@pytest.mark.parametrize("step_px", [1.0, 1.5])
def test_beyond_the_edge_is_background_not_a_mirror_image(step_px):
    planes = 100 + 900 * disc(200, 4, 100, 12)[None]
    vignette = cut_vignettes(planes, [4], [100], 64, step_px)[0, 0]
    assert vignette[:, :26] == pytest.approx(100, abs=0.01)
    assert vignette[32, 32] == pytest.approx(1000, abs=0.01)


@given(
    st.tuples(st.integers(1, 80), st.integers(1, 80)),
    st.tuples(st.floats(-1e9, 1e9), st.floats(-200, 200)),
    st.floats(0.05, 40),
)
def test_any_place_in_any_frame_gives_values_of_that_frame(shape, place, step_px):
    planes = np.random.default_rng(0).integers(50, 60, (1, *shape), np.uint8)
    vignette = cut_vignettes(planes, [place[0]], [place[1]], 16, step_px)
    assert vignette.min() > 49.99 and vignette.max() < 59.01


def test_a_stretched_crop_and_a_raw_one_become_alike():
    raw = (
        32768
        + 200
        + 900 * disc(64, 31.5, 31.5, 12)
        + np.random.default_rng(0).normal(0, 20, (64, 64))
    )
    stretched = ((raw - raw.min()) * 150 / np.ptp(raw)).round().astype(np.uint8)
    one, other = normalise_vignettes(raw.astype(np.uint16)), normalise_vignettes(stretched)
    assert np.abs(one - other).max() < 0.01
    assert one[28:36, 28:36].mean() == pytest.approx(1, abs=0.06)
    assert one[:8].mean() == pytest.approx(0, abs=0.02)


def test_a_bright_neighbour_or_hot_pixel_hardly_moves_the_scale():
    plain = 100 * disc(64, 31.5, 31.5, 12)
    crowded, hot = plain + 800 * disc(64, 62, 10, 10), plain.copy()
    hot[20, 30] = 60_000
    levels = normalise_vignettes(np.array([plain, crowded, hot]))[:, 32, 32]
    assert levels == pytest.approx(levels[0], rel=0.1)


@given(st.floats(-1e30, 1e30), st.floats(0, 1e30))
def test_any_finite_vignette_is_normalised_within_range(offset, gain):
    normalised = normalise_vignettes(offset + gain * disc(32, 16, 16, 6).astype(float))
    assert normalised.min() >= DARKEST and normalised.max() <= BRIGHTEST


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_what_is_not_a_number_is_refused(value):
    vignette = disc(32, 16, 16, 6)
    vignette[31, 0] = value
    with pytest.raises(CellcueError, match="NaN or infinite"):
        normalise_vignettes(vignette)
    with pytest.raises(CellcueError, match="finite coordinates"):
        cut_vignettes(vignette[None], [value], [3], 16)
