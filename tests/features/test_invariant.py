import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from cellcue.features import INVARIANT_GROUPS, extract, feature_names

NAMES = feature_names(INVARIANT_GROUPS)
sides = st.sampled_from([8, 17, 48, 64, 64, 71, 130])
seeds = st.integers(0, 1000)


def ellipse(shape=(64, 64), length=0.2, width=0.12, angle=0.0, x=0.0, y=0.0):
    """A soft ellipse of brightness 1. Lengths are shares of the shorter side."""
    rows, columns = ((np.arange(side) - (side - 1) / 2) / min(shape) for side in shape)
    turned = (columns - x + 1j * (rows[:, None] - y)) * np.exp(-1j * angle)
    return 0.5 - 0.5 * np.tanh(6 * (np.hypot(turned.real / length, turned.imag / width) - 1))


def cell(seed, shape=(64, 64)):
    """A mottled nucleus a little off the centre, with a neighbour."""
    random = np.random.default_rng(seed)
    length, width, angle = random.uniform([0.12, 0.05, 0], [0.28, 0.16, np.pi])
    body = ellipse(shape, length, width, angle, *random.uniform(-0.03, 0.03, 2))
    neighbour = ellipse(shape, 0.1, 0.1, 0, 0.36 * np.cos(seed), 0.36 * np.sin(seed))
    mottle = ndimage.gaussian_filter(random.normal(size=shape), min(shape) / 40)
    return 100 + 1000 * (body + neighbour) * (1 + random.uniform(0.03, 0.2) * mottle / mottle.std())


def features(*images):
    return extract(np.array(images), INVARIANT_GROUPS)


def value(name, image):
    return features(image)[0, NAMES.index(name)]


@given(seeds, sides, sides)
def test_flips_and_quarter_turns_change_nothing(seed, height, width):
    image = cell(seed, (height, width))
    for turned in (image[::-1], image[:, ::-1], image.T, np.rot90(image)):
        np.testing.assert_allclose(features(turned), features(image), atol=5e-3)


@given(seeds, st.floats(1e-2, 1e6), st.floats(-3e4, 3e4))
def test_gain_and_offset_change_nothing(seed, gain, offset):
    image = cell(seed)
    np.testing.assert_allclose(features((image + offset) * gain), features(image), atol=2e-2)


@pytest.mark.parametrize(
    ("disturb", "most"),
    [
        (lambda image: ndimage.rotate(image, 20, reshape=False, mode="nearest"), 0.25),
        (lambda image: ndimage.rotate(image, 45, reshape=False, mode="nearest"), 0.25),
        (lambda image: ndimage.zoom(image, 1.5, mode="nearest", grid_mode=True), 0.2),
        (lambda image: np.roll(image, 2, axis=0), 0.4),
    ],
    ids=["turned 20", "turned 45", "larger crop", "off centre"],
)
def test_a_disturbed_cell_stays_far_nearer_to_itself_than_to_others(disturb, most):
    cells = [cell(seed) for seed in range(40)]
    before, after = features(*cells), features(*map(disturb, cells))
    assert np.abs(after - before).mean() / before.std(axis=0).mean() < most


def test_the_outline_has_the_size_and_elongation_of_an_ellipse():
    image = ellipse(length=0.25, width=0.125, angle=0.5)
    samples = np.exp(value("Cell Outline [50% area]", image))
    assert 4 * samples == pytest.approx(np.pi * 16 * 8, rel=0.05)
    assert value("Cell Outline [50% elongation]", image) == pytest.approx(0.6, abs=0.03)


def test_a_neighbour_is_seen_by_the_rings_and_not_by_the_outline():
    alone = ellipse(length=0.12, width=0.12)
    crowded = alone + 3 * ellipse(length=0.08, width=0.08, x=0.33)
    area, neighbours = "Cell Outline [30% area]", "Ring Profile [ring 5 neighbours]"
    assert value(area, crowded) == pytest.approx(value(area, alone), abs=0.01)
    assert value(neighbours, crowded) > 4 * value(neighbours, alone)


@pytest.mark.parametrize("arms", [2, 3, 4])
def test_a_star_shows_in_the_harmonic_of_its_arms(arms):
    angles = 0.3 + 2 * np.pi * np.arange(arms) / arms
    star = sum(ellipse((64, 64), 0.14, 0.07, a, 0.14 * np.cos(a), 0.14 * np.sin(a)) for a in angles)
    amplitudes = [value(f"Ring Harmonics [ring 3 order {order}]", star) for order in range(1, 5)]
    assert 1 + np.argmax(amplitudes) == arms


@given(
    st.sampled_from([(64, 64), (8, 8), (9, 40)]).flatmap(
        lambda shape: arrays(np.float32, shape, elements=st.floats(-(2.0**39), 2.0**39, width=32))
    )
)
def test_values_are_small_and_finite_for_any_pixels(image):
    assert np.abs(features(image)).max() < 100


@pytest.mark.parametrize("side", [64, 71])
def test_all_flat_images_are_alike(side):
    flat = features(*(np.full((side, side), level) for level in (0, 0.1, 65535, -1e12)))
    assert (flat == flat[0]).all()


@pytest.mark.parametrize("side", [64, 71])
def test_values_do_not_depend_on_the_batch_or_the_threads(side):
    images = np.array([cell(seed, (side, side)) for seed in range(70)])
    alone = np.vstack([features(image) for image in images])
    np.testing.assert_array_equal(extract(images, INVARIANT_GROUPS, 2), alone)
