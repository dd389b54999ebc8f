import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.measure import regionprops

from cellcue.core.measurement_names import find_measurement, measurement_names
from cellcue.sim import Specimen
from cellcue.vision.given import nuclei_from_labels
from cellcue.vision.reporters import measure_channels
from tests.scenes import shipped_bundle

Y, X = np.mgrid[:240, :300]


def discs(centres, radius_px):
    labels = np.zeros(X.shape, np.int32)
    for label, (x, y) in enumerate(centres, 1):
        labels[np.hypot(X - x, Y - y) <= radius_px] = label
    return labels


def measured(reporter, labels, diameter_px=24):
    plane = np.float32(100 + 500 * (labels > 0))
    nuclei = nuclei_from_labels(plane, labels, diameter_px)
    return measure_channels(np.stack([plane, np.float32(reporter)]), ("H2B", "erk"), nuclei)


@pytest.mark.parametrize("diameter_px", [10, 22, 41])
def test_means_are_scikit_images_on_the_same_masks(diameter_px):
    plane = Specimen(2, (301, 333), int(15000 / diameter_px**2), diameter_px).frame(0).pixels
    nuclei = shipped_bundle().segmenter.find_nuclei(plane, diameter_px)
    masks = nuclei.masks()
    reporter = np.uint16(300 + (masks > 0) * np.random.default_rng(0).integers(0, 999, masks.shape))
    means = measure_channels(np.stack([plane, reporter]), None, nuclei)["mean_2"]
    expected = [region.intensity_mean - 300 for region in regionprops(masks, reporter)]
    assert len(expected) > 5
    np.testing.assert_allclose(means, expected, rtol=1e-9)


def test_nucleus_and_cytoplasm_are_told_from_an_uneven_background():
    centres = [(80, 80), (200, 150)]
    labels = discs(centres, 12)
    light = np.where(labels, 300, 100 * (discs(centres, 26) > 0)) + 1000 + 0.2 * X
    values = measured(light + np.random.default_rng(0).normal(0, 3, X.shape), labels)
    assert values["mean_erk"] == pytest.approx([300, 300], abs=3)
    assert values["ring_erk"] == pytest.approx([100, 100], abs=3)
    assert values["ratio_erk"] == pytest.approx([3, 3], rel=0.03)


@pytest.mark.parametrize("apart_px", [24, 30, 36])
def test_a_ring_avoids_a_neighbour_and_its_cytoplasm(apart_px):
    labels = discs([(100, 100), (100 + apart_px, 100)], 12)
    own, other = np.hypot(X - 100, Y - 100), np.hypot(X - 100 - apart_px, Y - 100)
    light = np.where((other < own) & (other < 16), 5000, 100 * (own < 26))
    assert measured(light, labels)["ring_erk"][0] == pytest.approx(100)


def test_a_margin_of_zeros_is_not_the_background():
    labels, inside = discs([(60, 100)], 12), X >= 40
    planes = np.uint16([1000 + 500 * labels + (X + Y) % 2] * 2) * inside
    values = measure_channels(planes, None, nuclei_from_labels(planes[0], labels, 24))
    assert values["mean_2"] == pytest.approx([500], abs=1)


def test_a_reporters_bad_pixel_spoils_only_its_own_cell():
    labels = discs([(80, 80), (120, 80)], 12)
    light = 50.0 * (labels > 0)
    light[80, 80] = light[40:50] = np.nan
    np.testing.assert_allclose(measured(light, labels)["mean_erk"], [np.nan, 50])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 50), st.integers(1, 50), st.floats(6, 200), st.integers(0, 30))
def test_any_labels_are_measured_as_given(height, width, diameter_px, count):
    random = np.random.default_rng(count)
    labels = random.integers(0, count + 1, (height, width))
    plane = np.float32(random.random((height, width)))
    nuclei = nuclei_from_labels(plane, labels, diameter_px)
    np.testing.assert_array_equal(
        np.unique(labels[labels > 0], return_inverse=True)[1] + 1, nuclei.masks()[labels > 0]
    )
    means = measure_channels(plane[None], None, nuclei)["mean_1"]
    assert len(means) == len(nuclei) and (np.abs(means) <= 1).all()


@pytest.mark.parametrize(
    ("channels", "names"),
    [
        (None, ["1", "2"]),
        (("H2B", " "), ["H2B", "2"]),
        (("channel 1", "channel 3"), ["1", "3"]),
        (("GFP", "gfp"), ["GFP_1", "gfp_2"]),
    ],
)
def test_a_channel_goes_by_its_name_or_else_its_number(channels, names):
    columns = measurement_names(channels, 2)
    assert list(columns[::3]) == [f"mean_{name}" for name in names]
    assert find_measurement("Ring_2", columns) == (None if "3" in names else columns[4])
