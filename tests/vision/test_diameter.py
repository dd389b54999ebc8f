import cv2
import numpy as np
import pytest
import tifffile

from cellcue.bundle.loading import shipped_segmenter
from cellcue.core.frame import Frame
from cellcue.vision import scale
from cellcue.vision.diameter import estimate_diameter
from cellcue.vision.scale import AutoDiameter
from tests.scenes import BYSTANDERS, DIAMETER_PX, Blob, draw, plate, sisters

COLONY = [
    Blob(100 + 24 * column + 12 * (row % 2), 100 + 21 * row)
    for row in range(3)
    for column in range(3)
]


def estimate(plane):
    return estimate_diameter(shipped_segmenter(), plane)


def diameters(planes, given_px=None, sizes_um=None):
    """The diameter in use after each plane."""
    auto, used = AutoDiameter(), []
    for seq, plane in enumerate(planes):
        frame = Frame("A1", seq, seq, plane, pixel_size_um=sizes_um and sizes_um[seq])
        auto.find_nuclei(shipped_segmenter(), frame, given_px)
        used.append(auto.diameter_px)
    return used


def empty_fields():
    random, shape = np.random.default_rng(0), (400, 500)
    y, x = np.indices(shape)
    return {
        "dark_8_bit": random.poisson(0.3, shape).astype(np.uint8),
        "single_photons": random.poisson(0.03, shape).astype(np.uint8),
        "read_noise": random.normal(100, 9, shape),
        "flat": np.full(shape, 4095, np.uint16),
        "black": np.zeros(shape, np.uint16),
        "haze": random.poisson(100 + 300 * np.exp(-((x - 250) ** 2 + (y - 180) ** 2) / 9000)),
        "clouds": random.poisson(500 + cv2.GaussianBlur(random.normal(0, 3000, shape), (0, 0), 15)),
        "denoised": cv2.GaussianBlur(random.normal(100, 9, shape), (0, 0), 1.5),
    }


@pytest.mark.parametrize("zoom", [0.5, 1, 2, 5])
def test_diameter_and_places_follow_the_zoom(zoom):
    plane = cv2.resize(draw(BYSTANDERS), None, fx=zoom, fy=zoom)
    diameter_px = estimate(plane)
    assert diameter_px == pytest.approx(DIAMETER_PX * zoom, rel=0.15)
    found_x_px = np.sort(shipped_segmenter().find_nuclei(plane, diameter_px).x_px)
    true_x_px = np.sort([(blob.x + 0.5) * zoom - 0.5 for blob in BYSTANDERS])
    assert found_x_px == pytest.approx(true_x_px, abs=0.5 * max(zoom, 1))


@pytest.mark.parametrize(
    ("blobs", "shape"),
    [
        pytest.param(COLONY, (256, 256), id="colony"),
        pytest.param([Blob(30, 30)], (60, 60), id="single_cell"),
        pytest.param([Blob(900, 700)], (1000, 1200), id="one_in_a_large_field"),
        pytest.param([plate(30, 30)], (60, 60), id="plate"),
        pytest.param(sisters(40, 30), (60, 80), id="daughters"),
    ],
)
def test_one_frame_is_enough(blobs, shape):
    assert estimate(draw(blobs, shape)) == pytest.approx(DIAMETER_PX, rel=0.3)


@pytest.mark.parametrize("name", empty_fields())
def test_an_empty_field_has_no_diameter_and_no_nuclei(name):
    plane = empty_fields()[name]
    assert estimate(plane) is None
    # With a diameter given, a cloud of that size that the edge cuts can pass for a nucleus.
    nuclei = shipped_segmenter().find_nuclei(plane, DIAMETER_PX)
    assert len(nuclei) <= (name == "clouds") and nuclei.on_edge.all()


def test_the_estimate_waits_for_nuclei():
    used = diameters([draw([]), draw([], seed=1), draw(BYSTANDERS)])
    assert used == [None, None, pytest.approx(DIAMETER_PX, rel=0.15)]


def test_a_diameter_taken_from_debris_is_corrected():
    debris = [Blob(50, 128, 4, 4, 0.1), Blob(200, 128, 4, 4, 0.1)]
    used = diameters([draw(debris), *(draw([*debris, *BYSTANDERS], seed=k) for k in range(6))])
    assert used[0] < 12
    assert used[-1] == pytest.approx(DIAMETER_PX, rel=0.15)


def test_a_diameter_taken_from_a_blurred_frame_is_corrected(data):
    planes = [tifffile.imread(data / f"movies/hela/02/t{seq:03d}.tif") for seq in range(5)]
    used = diameters([cv2.GaussianBlur(planes[0], (0, 0), 7), *planes[1:]])
    assert used[-1] == pytest.approx(25, rel=0.1)


def test_mitosis_in_a_small_crop_leaves_the_diameter_alone():
    daughters = [Blob(x, 40, 7, 8, 0.5) for x in (22, 58)]
    scenes = [[Blob(40, 40)], [plate(40, 40)], sisters(40, 40), *[daughters] * 9]
    assert len(set(diameters([draw(blobs, (80, 80), k) for k, blobs in enumerate(scenes)]))) == 1


def test_a_field_that_has_emptied_is_searched_ever_more_rarely(monkeypatch):
    searches = []
    monkeypatch.setattr(scale, "estimate_diameter", lambda *a: searches.append(1) or estimate(a[1]))
    used = diameters([draw(BYSTANDERS), *[draw([])] * 100])
    assert len(set(used)) == 1 and len(searches) <= 7


@pytest.mark.parametrize("given_px", [DIAMETER_PX, None])
def test_the_diameter_follows_the_binning(given_px):
    plane = draw(BYSTANDERS)
    binned = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    first, halved, unstated, back = diameters(
        [plane, binned, binned, plane], given_px, [0.6, 1.2, None, 0.6]
    )
    assert (halved, unstated, back) == pytest.approx((first / 2, first / 2, first), rel=0.01)


def test_a_smaller_region_keeps_a_given_diameter():
    plane = draw(BYSTANDERS)
    assert diameters([plane, plane[:128, :128]], 30) == [30, 30]
