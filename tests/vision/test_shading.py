import numpy as np
import pytest

from cellcue.bundle import load_bundle
from cellcue.sim import Specimen
from cellcue.vision.quality.modality import looks_transmitted
from cellcue.vision.working import resample, working_image

PLANE = np.float32(Specimen(0, (400, 500), 70).render(0))
Y, X = np.mgrid[-1:1:400j, -1:1:500j]
LAMPS = {
    "vignetted": np.cos(np.arctan(0.3 * np.hypot(X - 0.2, Y))) ** 4,
    "tilted": 1 + 0.15 * X - 0.1 * Y,
}


@pytest.mark.parametrize("margin_px", [0, 30])
@pytest.mark.parametrize("lamp", LAMPS)
def test_nuclei_in_a_glowing_medium_are_found_under_an_uneven_lamp(lamp, margin_px):
    shaded = np.pad(np.float32((PLANE + 15000) * LAMPS[lamp]), margin_px)
    segmenter = load_bundle().segmenter
    plain, found = (segmenter.find_nuclei(plane, 22) for plane in (PLANE, shaded))
    apart_px = np.hypot(
        plain.x_px[:, None] + margin_px - found.x_px, plain.y_px[:, None] + margin_px - found.y_px
    )
    assert (apart_px.min(axis=1) < 3).mean() > 0.95 and len(found) <= len(plain) + 2
    assert not looks_transmitted(shaded, 22)


def test_a_bright_specimen_on_a_dark_ground_is_no_shading():
    for plane in (PLANE, PLANE + np.float32(2000 * (np.hypot(X, Y) < 0.7))):
        np.testing.assert_array_equal(working_image(plane, 24).pixels, resample(plane, 2.0).pixels)
