import cv2
import numpy as np
import pytest
import tifffile

from cellcue.bundle import load_bundle
from cellcue.bundle.loading import shipped_segmenter
from cellcue.bundle.upright import upright_views
from cellcue.errors import CellcueError
from cellcue.features import extract
from cellcue.sim import Specimen
from cellcue.vision.vignettes import cut_vignettes, normalise_vignettes


@pytest.fixture(scope="module")
def shipped():
    return load_bundle()


@pytest.fixture(scope="module")
def field():
    """Planes, and the true cells of a simulated field with some in metaphase."""
    specimen = Specimen(nuclei=90, diameter_px=25, phase_mix={"metaphase": 0.3}, dying_share=0)
    return specimen.frame(0).planes, specimen.cells_at(0)


def test_the_shipped_bundle_tells_metaphase_from_interphase(shipped, field):
    planes, cells = field
    best = shipped.classify_at(planes, cells.x_px, cells.y_px, 25).argmax(axis=1)
    for phase in ("interphase", "metaphase"):
        assert np.mean(best[cells.phase == phase] == shipped.classes.index(phase)) > 0.7


def test_most_cells_of_a_real_field_are_in_interphase(shipped, data):
    plane = tifffile.imread(sorted((data / "movies/hela/02").glob("*.tif"))[85])
    nuclei = shipped_segmenter().find_nuclei(plane, 25)
    best = shipped.classify_at(plane[None], nuclei.x_px, nuclei.y_px, 25).argmax(axis=1)
    assert 0.85 < np.mean(best == shipped.classes.index("interphase")) < 0.99


def test_results_do_not_depend_on_the_batch_or_the_threads(shipped, field):
    planes, cells = field
    whole = shipped.classify_at(planes, cells.x_px, cells.y_px, 29, threads=1)
    assert np.array_equal(shipped.classify_at(planes, cells.x_px, cells.y_px, 29, threads=4), whole)
    for count in (0, 1, 2, 3, 7, 33):
        some = slice(5, 5 + count)
        part = shipped.classify_at(planes, cells.x_px[some], cells.y_px[some], 29)
        assert np.array_equal(part, whole[some])


def test_gain_offset_and_zoom_hardly_matter(shipped, field):
    planes, cells = field
    plain = shipped.classify_at(planes, cells.x_px, cells.y_px, 25)
    rescaled = shipped.classify_at(planes * 0.003 - 7, cells.x_px, cells.y_px, 25)
    assert np.abs(rescaled - plain).max() < 0.01
    doubled = cv2.resize(planes[0], None, fx=2, fy=2)[None]
    zoomed = shipped.classify_at(doubled, 2 * cells.x_px + 0.5, 2 * cells.y_px + 0.5, 50)
    assert np.mean(zoomed.argmax(axis=1) == plain.argmax(axis=1)) > 0.9


def test_live_probabilities_are_the_balanced_ones_weighed_by_the_field(shipped, field):
    planes, cells = field
    vignettes = cut_vignettes(planes, cells.x_px, cells.y_px, shipped.crop_px)
    weighed = shipped.classify(vignettes) * shipped.classifier.entry.field_shares
    live = shipped.classify_at(planes, cells.x_px, cells.y_px, shipped.diameter_px)
    assert np.allclose(live, weighed / weighed.sum(axis=1, keepdims=True), atol=1e-5)


def test_a_learned_group_is_extracted_like_any_other(shipped, field):
    vignettes = cut_vignettes(field[0], field[1].x_px, field[1].y_px, shipped.crop_px)
    features = extract(normalise_vignettes(vignettes), shipped.groups, bundle=shipped)
    assert np.array_equal(features.astype(np.float32), shipped.features(vignettes))


def test_flat_vignettes_are_classified_but_bad_ones_refused(shipped):
    flat = np.array([np.zeros((64, 64)), np.full((64, 64), 65535)])
    assert np.allclose(shipped.classify(flat).sum(axis=1), 1)
    with pytest.raises(CellcueError, match="NaN"):
        shipped.classify(flat * np.nan)
    with pytest.raises(CellcueError, match="64 x 64 px"):
        shipped.classify(flat[:, :40])
    with pytest.raises(CellcueError, match="not finite"):
        shipped.classifier.probabilities(
            np.full((2, shipped.classifier.entry.feature_count), np.nan, np.float32)
        )


@pytest.mark.parametrize("degrees", [20, 90, 135])
def test_a_plate_looks_the_same_at_any_angle(degrees):
    def plate(angle):
        y, x = np.mgrid[:64, :64] - 31.5
        turned = (x + 1j * y) * np.exp(-1j * np.radians(angle))
        return np.exp(-((turned.real / 14) ** 2) - (turned.imag / 5) ** 2).astype(np.float32)

    level, turned = upright_views(np.array([[plate(0)], [plate(degrees)]]))
    assert np.abs(level - turned).max() < 0.03
