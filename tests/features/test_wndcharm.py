import numpy as np
import pytest
from scipy import ndimage

from benchmarks.charm_reference import (
    agreement,
    charm_extractor,
    mitocheck_vignettes,
    movie_vignettes,
)
from cellcue.features import PAPER_GROUPS, WNDCHARM_GROUPS, extract, feature_names
from cellcue.features.wndcharm import statistics, transforms


def assert_parity(vignettes, groups):
    agreeing = agreement(extract(vignettes, groups), charm_extractor(groups)(vignettes), groups)
    names = np.array(feature_names(groups))
    assert agreeing.mean() >= 0.999, names[~agreeing.all(axis=0)]
    # One wrong column of 1,047 would still pass the test above.
    assert agreeing.any(axis=0).all(), names[~agreeing.any(axis=0)]


@pytest.mark.parametrize(("groups", "count"), [(PAPER_GROUPS, 60), (WNDCHARM_GROUPS, 8)])
def test_parity_on_mitocheck(data, groups, count):
    assert_parity(mitocheck_vignettes(data, count), groups)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("side_px", [64, 71])
def test_parity_of_the_paper_groups(data, side_px, bits):
    assert_parity(movie_vignettes(data, 30, (side_px, side_px), bits), PAPER_GROUPS)


@pytest.mark.parametrize("shape", [(71, 71), (48, 80), (71, 53), (32, 45), (140, 131)])
def test_parity_of_all_groups(data, shape):
    assert_parity(movie_vignettes(data, 3, shape), WNDCHARM_GROUPS)


def test_names_and_order_are_those_of_charmfeatures():
    from CharmFeatures import CharmFeatures

    assert feature_names(WNDCHARM_GROUPS) == list(CharmFeatures(short=True).feature_names)
    assert (len(PAPER_GROUPS), len(WNDCHARM_GROUPS)) == (12, 38)
    assert len(feature_names(PAPER_GROUPS)) == 262


@pytest.mark.parametrize("shape", [(32, 32), (71, 71), (33, 64), (64, 33)])
def test_fourier_transform_is_the_magnitude_of_the_fft(shape):
    pixels = np.random.default_rng(0).normal(size=(2, *shape))
    spectra = transforms.fourier(transforms.with_ranges(pixels))
    np.testing.assert_allclose(spectra.pixels, np.abs(np.fft.fft2(pixels)), atol=1e-10)


@pytest.mark.parametrize("size", [1, 2, 7, 1000, 1001])
def test_order_statistics_survive_ties_and_outliers(size):
    random = np.random.default_rng(size)
    for values in (random.standard_cauchy(size) ** 9, random.integers(-2, 2, size) * 1.0):
        assert statistics.value_range(values) == (values.min(), values.max())
        median = statistics.mean_of_ranks(values.copy(), (size - 1) // 2, size // 2)
        assert median == np.median(values)


@pytest.mark.parametrize("filled", [0.1, 0.4, 0.7])
def test_objects_are_eight_connected(filled):
    mask = np.random.default_rng(0).random((40, 57)) < filled
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    features = extract(mask[None], ["Otsu Object Features ()"])[0]
    assert (features[17], features[10]) == (count, np.bincount(labels.ravel())[1:].max())
