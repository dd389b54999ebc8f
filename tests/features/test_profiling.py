import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import regionprops
from skimage.segmentation import find_boundaries

from cellcue.features import PROFILING_GROUPS, TABLE, extract
from cellcue.features.profiling.haralick import DISTANCES_PX, GREY_LEVELS
from cellcue.features.profiling.spots import NOISE_BY_SCALE

COMPARTMENTS = ("Nucleus", "Cytoplasm")


def measured(group, image, mask):
    values = extract(image[None], [group], masks=mask[None])[0]
    return dict(zip(TABLE[group].outputs, values, strict=True))


def region_of(compartment, mask):
    if compartment == "Nucleus":
        return mask
    return ~mask & (ndimage.distance_transform_edt(~mask) <= max(1, min(mask.shape) // 12))


def blobs(seed, shape=(50, 61)):
    """A textured 12-bit image, and a mask with several parts, holes and cut edges."""
    random = np.random.default_rng(seed)
    image = ndimage.gaussian_filter(random.uniform(0, 4095, shape), 1).round()
    field = ndimage.gaussian_filter(random.normal(size=shape), 1 + seed % 6)
    return image, field > np.quantile(field, 0.8)


def disc(radius_px, side_px=64):
    y, x = np.indices((side_px, side_px)) - side_px // 2
    return np.hypot(x, y) <= radius_px


def assert_shape_agrees(compartment, mask):
    (expected,) = regionprops(region_of(compartment, mask).astype(int))
    perimeter = expected.perimeter
    assert measured(f"{compartment} Shape", mask, mask) == pytest.approx(
        {
            "area": expected.area,
            "equivalent diameter": expected.equivalent_diameter_area,
            "extent": expected.extent,
            "perimeter": perimeter,
            "form factor": 4 * np.pi * expected.area / perimeter**2 if perimeter else 0,
            "euler number": expected.euler_number,
            "major axis": expected.axis_major_length,
            "minor axis": expected.axis_minor_length,
            "eccentricity": expected.eccentricity,
            "convex area": expected.area_convex,
            "solidity": expected.solidity,
            "max feret": expected.feret_diameter_max,
        },
        abs=1e-5,
    )


@pytest.mark.parametrize("compartment", COMPARTMENTS)
@pytest.mark.parametrize("seed", range(6))
class TestAgainstScikitImage:
    def test_shape(self, compartment, seed):
        assert_shape_agrees(compartment, blobs(seed)[1])

    def test_intensity(self, compartment, seed):
        image, mask = blobs(seed)
        region = region_of(compartment, mask)
        edge = find_boundaries(np.pad(region, 1), mode="inner")[1:-1, 1:-1]
        (props,) = regionprops(region.astype(int), image)
        quartiles = np.percentile(image[region], [25, 50, 75])
        expected = [
            summary(image[pixels])
            for pixels in (region, edge)
            for summary in (np.sum, np.mean, np.std, np.min, np.max)
        ]
        expected += [*quartiles, np.median(np.abs(image[region] - quartiles[1]))]
        expected += [np.linalg.norm(np.subtract(props.centroid_weighted, props.centroid))]
        found = measured(f"{compartment} Intensity", image, mask)
        assert list(found.values()) == pytest.approx(expected)

    def test_texture(self, compartment, seed):
        image, mask = blobs(seed)
        region = region_of(compartment, mask)
        levels = (image - image[region].min()) * GREY_LEVELS // np.ptp(image[region])
        levels = np.where(region, np.minimum(levels, GREY_LEVELS - 1), GREY_LEVELS).astype(np.uint8)
        found = measured(f"{compartment} Texture", image, mask)
        for distance in DISTANCES_PX:
            by_direction = []
            for eighth in range(4):
                reach = distance * np.sqrt(2) if eighth % 2 else distance
                counts = graycomatrix(levels, [reach], [eighth * np.pi / 4], GREY_LEVELS + 1, True)
                by_direction.append(haralick(counts[:-1, :-1] / counts[:-1, :-1].sum()))
            own = [value for name, value in found.items() if name.startswith(f"{distance} px")]
            assert own == pytest.approx(np.mean(by_direction, axis=0), abs=1e-6)


def haralick(matrix):
    """scikit-image's measures where it has them, and Haralick's formulas for the rest."""

    def entropy(shares, of=None):
        of = shares if of is None else of
        return -np.sum(shares[of > 0] * np.log2(of[of > 0]))

    def mean_and_variance(shares):
        mean = shares @ np.arange(len(shares))
        return mean, shares @ (np.arange(len(shares)) - mean) ** 2

    joint = matrix[..., 0, 0]
    i, j = np.indices(joint.shape)
    sums, gaps = (np.bincount(index.ravel(), joint.ravel()) for index in (i + j, abs(i - j)))
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    names = ("ASM", "contrast", "correlation", "variance", "homogeneity")
    return [
        *(graycoprops(matrix, name).item() for name in names),
        *mean_and_variance(sums),
        entropy(sums),
        graycoprops(matrix, "entropy").item() / np.log(2),
        mean_and_variance(gaps)[1],
        entropy(gaps),
        (entropy(joint) - entropy(joint, independent)) / entropy(joint.sum(axis=0)),
        np.sqrt(1 - np.exp(-2 * (entropy(independent) - entropy(joint)))),
    ]


@given(arrays(bool, (9, 8)).filter(lambda mask: mask.any() and not mask.all()))
def test_shape_agrees_on_specks_lines_and_sieves(mask):
    for compartment in COMPARTMENTS:
        assert_shape_agrees(compartment, mask)


def test_a_reporter_is_measured_within_the_masks_of_the_nuclear_channel():
    nuclear = ndimage.gaussian_filter(disc(10) * 1000.0, 1)
    vignettes = np.array([[nuclear, np.where(disc(10), inside, 100)] for inside in (300, 25)])
    ratios = extract(vignettes, ["Nucleus to Cytoplasm @1"])
    median_ratio = TABLE["Nucleus to Cytoplasm"].outputs.index("median ratio")
    assert ratios[:, median_ratio] == pytest.approx([3, 0.25])


def test_spots_are_counted_in_their_own_compartment():
    points = np.zeros((96, 96))
    points[[40, 48, 57], [44, 57, 42]] = points[[48, 24], [24, 48]] = 2000
    noise = np.random.default_rng(0).normal(500, 3, points.shape)
    image, mask = ndimage.gaussian_filter(points, 1.3) + noise, disc(20, 96)
    assert measured("Nucleus Spots", image, mask)["large count"] == 3
    assert measured("Cytoplasm Spots", image, mask)["large count"] == 2
    assert measured("Nucleus Spots", noise, mask)["large count"] == 0


def test_white_noise_has_the_tabulated_energy_at_each_scale():
    noise = np.random.default_rng(0).normal(size=(400, 400))
    energies = list(measured("Nucleus Spots", noise, disc(190, 400)).values())[:3]
    assert energies == pytest.approx(NOISE_BY_SCALE, rel=0.03)


def test_an_empty_mask_measures_zero():
    image, mask = blobs(0)
    assert not extract(image[None], PROFILING_GROUPS, masks=np.zeros_like(mask)[None]).any()


@given(
    arrays(np.float32, (8, 11), elements=st.floats(-(2.0**39), 2.0**39, width=32)),
    st.none() | arrays(bool, (1, 8, 11)),
)
def test_values_fit_float32_for_any_pixels_and_mask(image, masks):
    assert np.abs(extract(image[None], PROFILING_GROUPS, masks=masks)).max() < 1e30


def test_values_do_not_depend_on_the_batch_or_the_threads():
    images = np.array([blobs(seed)[0] for seed in range(50)])
    alone = np.vstack([extract(image[None], PROFILING_GROUPS, 1) for image in images])
    np.testing.assert_array_equal(extract(images, PROFILING_GROUPS, 2), alone)
