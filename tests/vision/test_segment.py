import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from cellcue.bundle.loading import shipped_segmenter
from cellcue.errors import CellcueError
from cellcue.scoring.counts import Counts
from cellcue.scoring.ctc import ChallengeTruth
from cellcue.scoring.detection import match_markers
from cellcue.sim import Specimen
from cellcue.vision import scores
from cellcue.vision.diameter import estimate_diameter
from cellcue.vision.segment import Segmenter
from tests.scenes import BYSTANDERS, DIAMETER_PX, Blob, draw, plate, sisters

ROSETTE = [
    Blob(128 + 7 * np.cos(a), 128 + 7 * np.sin(a), 3.5, 3.5, 0.15) for a in np.arange(7) * 0.9
]
RING = [Blob(128 + 23 * np.cos(a), 128 + 23 * np.sin(a)) for a in np.arange(6) * np.pi / 3]


def find_nuclei(*arguments):
    return shipped_segmenter().find_nuclei(*arguments)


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
    assert find_nuclei(plane, estimate_diameter(shipped_segmenter(), plane)).masks()[35, 35]


def test_background_of_exact_zeros():
    assert_finds(draw(BYSTANDERS, noise=0) - 200, BYSTANDERS)


def test_uneven_light():
    y, x = np.mgrid[-1:1:256j, -1:1:256j]
    assert_finds((draw(BYSTANDERS) + 3000) * (1 - 0.2 * (x**2 + y**2)), BYSTANDERS)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", ">u2", "int32", "float32", "float64"])
def test_any_dtype(dtype):
    assert_finds((draw(BYSTANDERS) // 10).astype(dtype), BYSTANDERS)


def test_result_is_the_same_on_any_number_of_threads():
    plane = np.tile(draw([*BYSTANDERS, *RING]), (3, 3))
    one, many = (find_nuclei(plane, DIAMETER_PX, threads) for threads in (1, 8))
    assert np.array_equal(one.masks(), many.masks())
    assert np.array_equal(one.spread_px2, many.spread_px2)


def test_a_large_field_with_one_nucleus_is_mostly_skipped():
    plane = np.tile(draw([]), (8, 8))
    plane[1500:1756, 300:556] = draw([Blob(100, 100)])
    windows = []

    def counting_graph(window):
        windows.append(window.size)
        return shipped_segmenter().graph(window)

    nuclei = Segmenter(counting_graph).find_nuclei(plane, DIAMETER_PX)
    assert [*nuclei.x_px, *nuclei.y_px] == pytest.approx([400, 1600], abs=1)
    assert sum(windows) < 0.1 * nuclei.labels.size


def test_light_is_conserved_through_a_division():
    scenes = ([Blob(128, 128)], [plate(128, 128)], sisters(128, 128))
    found = [find_nuclei(draw(blobs), DIAMETER_PX) for blobs in scenes]
    light = [nuclei.area_px @ nuclei.intensity for nuclei in found]
    assert light == pytest.approx([600 * np.pi * 144] * 3, rel=0.15)


def test_only_a_nucleus_that_is_cut_is_on_the_edge():
    plane = draw([Blob(3, 100), Blob(100, 100), Blob(150, 238)])
    plane[240:] = 0
    nuclei = find_nuclei(plane, DIAMETER_PX)
    assert nuclei.on_edge[np.argsort(nuclei.x_px)].tolist() == [True, False, True]


def test_simulated_cells_of_every_phase():
    mix = {"prophase": 0.15, "prometaphase": 0.2, "metaphase": 0.2, "telophase": 0.2}
    specimen = Specimen(3, nuclei=60, dying_share=0, phase_mix=mix)
    cells, plane = specimen.cells_at(0.0), specimen.render(0.0)
    masks = find_nuclei(plane, specimen.diameter_px).masks()
    at_centres = masks[np.rint(cells.y_px).astype(int), np.rint(cells.x_px).astype(int)]
    assert sorted(at_centres) == list(range(1, masks.max() + 1))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 90), st.integers(1, 90), st.floats(6, 70), st.integers(0, 99))
def test_any_size_gives_a_sound_table(height, width, diameter_px, seed):
    coarse = np.random.default_rng(seed).random((7, 7)) > (0.8, 0.3, 0.0)[seed % 3]
    plane = cv2.resize(np.uint8(coarse * 255), (width, height))
    plane[: seed % 5], plane[:, width - seed % 4 :] = 0, 0
    nuclei = find_nuclei(plane, diameter_px)
    working_px = np.bincount(nuclei.labels.ravel(), minlength=len(nuclei) + 1)[1:]
    assert nuclei.area_px == pytest.approx(working_px * nuclei.image.step_px**2)
    assert np.isfinite(nuclei.spread_px2).all() and (nuclei.intensity > 0).all()
    assert nuclei.masks().shape == plane.shape and nuclei.masks().max() <= len(nuclei)
    estimate_diameter(shipped_segmenter(), plane)


@pytest.mark.parametrize("seed", range(4))
def test_any_scores_stay_in_bounds(seed):
    """A bundle is a user's file, so its graph may give anything."""
    random = np.random.default_rng(seed)

    def wild_graph(window):
        shape = (1, scores.COUNT, window.shape[2] // 4, window.shape[3] // 4)
        return random.choice(np.float32([np.nan, np.inf, -np.inf, 1e30, 3, 0, -2]), shape)

    nuclei = Segmenter(wild_graph).find_nuclei(draw(BYSTANDERS, (101, 77)), 9 + 6 * seed)
    assert nuclei.labels.max() == len(nuclei) and np.isfinite(nuclei.x_px).all()
    assert nuclei.masks().max() <= len(nuclei)


def test_a_graph_of_another_shape_is_refused():
    with pytest.raises(CellcueError, match="scores of shape"):
        Segmenter(lambda window: window).find_nuclei(draw(BYSTANDERS), DIAMETER_PX)


def test_detection_on_hela(data):
    truth, counts = ChallengeTruth(data / "movies/hela/02_GT"), Counts()
    for seq in range(0, 92, 13):
        plane = tifffile.imread(data / f"movies/hela/02/t{seq:03d}.tif")
        counts += match_markers(truth.markers(seq), find_nuclei(plane, 25).masks())
    assert counts.f1 >= 0.97
