import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from cellcue.scoring.counts import Counts
from cellcue.scoring.ctc import ChallengeTruth
from cellcue.scoring.detection import match_markers, match_masks
from cellcue.vision.diameter import AutoDiameter, estimate_diameter
from cellcue.vision.segment import find_nuclei
from tests.scenes import BYSTANDERS, DIAMETER_PX, Blob, draw, plate, sisters

ROSETTE = [
    Blob(128 + 7 * np.cos(a), 128 + 7 * np.sin(a), 3.5, 3.5, 0.15) for a in np.arange(7) * 0.9
]
RING = [Blob(128 + 23 * np.cos(a), 128 + 23 * np.sin(a)) for a in np.arange(6) * np.pi / 3]


def assert_finds(plane, blobs, tolerance_px=1.5):
    nuclei = find_nuclei(plane, DIAMETER_PX)
    assert len(nuclei) == len(blobs)
    for blob in blobs:
        assert np.hypot(nuclei.x_px - blob.x, nuclei.y_px - blob.y).min() < tolerance_px


@pytest.mark.parametrize(
    "blobs",
    [
        pytest.param([], id="empty_field"),
        pytest.param([Blob(100.5, 60)], id="one_nucleus_alone"),
        pytest.param([Blob(100, 100, mass=20), Blob(140, 100, mass=0.05)], id="dim_beside_bright"),
        pytest.param([Blob(100, 100), Blob(124, 100)], id="touching"),
        pytest.param(RING, id="ring_around_a_gap"),
        pytest.param([plate(100, 100)], id="plate"),
        pytest.param(sisters(100, 100, 16), id="thin_anaphase_masses"),
    ],
)
def test_finds(blobs):
    assert_finds(draw(blobs), blobs)


def test_prometaphase_stays_whole():
    assert_finds(draw(ROSETTE), [Blob(128, 128)])


def test_dark_nucleolus_is_part_of_its_nucleus():
    nuclei = find_nuclei(draw([Blob(100, 100), Blob(102, 100, 4, 4, -1 / 9)]), DIAMETER_PX)
    assert len(nuclei) == 1
    assert nuclei.masks()[100, 102] == 1


def test_hot_and_dead_pixels_change_nothing():
    plane = draw(BYSTANDERS) + 30000
    faults = np.random.default_rng(1).random(plane.shape)
    plane[faults < 0.002], plane[faults > 0.998], plane[:, 70] = 65535, 0, 65535
    assert_finds(plane, BYSTANDERS)


def test_margin_of_zeros_from_drift_correction():
    plane = draw(BYSTANDERS) + 30000
    plane[:9], plane[:, :14] = 0, 0
    assert_finds(plane, BYSTANDERS)
    assert find_nuclei(plane, estimate_diameter(plane)).masks()[35, 35]


def test_background_of_exact_zeros():
    assert_finds(draw(BYSTANDERS, noise=0) - 200, BYSTANDERS)


def test_uneven_light():
    y, x = np.mgrid[-1:1:256j, -1:1:256j]
    assert_finds((draw(BYSTANDERS) + 3000) * (1 - 0.2 * (x**2 + y**2)), BYSTANDERS)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", ">u2", "int32", "float32", "float64"])
def test_any_dtype(dtype):
    assert_finds((draw(BYSTANDERS) // 10).astype(dtype), BYSTANDERS)


@pytest.mark.parametrize("zoom", [0.5, 1, 2, 5])
def test_diameter_and_places_follow_the_zoom(zoom):
    plane = cv2.resize(draw(BYSTANDERS), None, fx=zoom, fy=zoom)
    diameter_px = estimate_diameter(plane)
    assert diameter_px == pytest.approx(DIAMETER_PX * zoom, rel=0.2)
    found_x_px = np.sort(find_nuclei(plane, diameter_px).x_px)
    true_x_px = np.sort([(blob.x + 0.5) * zoom - 0.5 for blob in BYSTANDERS])
    assert found_x_px == pytest.approx(true_x_px, abs=0.5)


def test_a_diameter_taken_from_debris_is_corrected():
    segmenter = AutoDiameter()
    segmenter.segment(draw([Blob(50, 128, 4, 4, 0.1), Blob(200, 128, 4, 4, 0.1)]))
    assert segmenter.diameter_px < 12
    for seq in range(8):
        segmenter.segment(draw(BYSTANDERS, seed=seq))
    assert segmenter.diameter_px == pytest.approx(DIAMETER_PX, rel=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_noise_has_no_diameter(seed):
    random = np.random.default_rng(seed)
    for plane in (random.normal(100, 9, (700, 900)), random.poisson(0.05, (700, 900))):
        assert estimate_diameter(plane) is None


def test_result_is_the_same_on_any_number_of_threads():
    plane = np.tile(draw([*BYSTANDERS, *RING]), (3, 3))
    one, many = (find_nuclei(plane, DIAMETER_PX, threads) for threads in (1, 8))
    assert np.array_equal(one.masks(), many.masks())
    assert np.array_equal(one.spread_px2, many.spread_px2)


@given(st.integers(1, 90), st.integers(1, 90), st.floats(6, 70), st.integers(0, 99))
def test_masks_agree_with_the_table_at_any_size(height, width, diameter_px, seed):
    coarse = np.random.default_rng(seed).random((7, 7)) > 0.8
    plane = cv2.resize(np.uint8(coarse * 200), (width, height))
    nuclei = find_nuclei(plane, diameter_px)
    areas_px = np.bincount(nuclei.masks().ravel(), minlength=len(nuclei) + 1)
    assert areas_px[1:].tolist() == nuclei.area_px.tolist()
    assert np.isfinite(nuclei.spread_px2).all()
    estimate_diameter(plane)


def test_detection_on_hela(data):
    truth, segmenter, counts = ChallengeTruth(data / "movies/hela/02_GT"), AutoDiameter(), Counts()
    for seq in range(0, 92, 7):
        plane = tifffile.imread(data / f"movies/hela/02/t{seq:03d}.tif")
        counts += match_markers(truth.markers(seq), segmenter.segment(plane).masks())
    assert counts.f1 >= 0.97


def test_detection_on_bbbc039(data):
    counts = Counts()
    for file in (data / "nuclei/bbbc039/images").iterdir():
        true_masks = tifffile.imread(file.parents[1] / "masks" / file.name)
        counts += match_masks(true_masks, AutoDiameter().segment(tifffile.imread(file)).masks())
    assert counts.f1 >= 0.92
