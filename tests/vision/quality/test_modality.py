import cv2
import numpy as np
import pytest
import tifffile

from cellcue.compute.pool import later
from cellcue.sim import Specimen, disturbances
from cellcue.vision.quality.modality import Modality, looks_transmitted

CROWD = np.float32(Specimen(0, (300, 300), 80).render(0))


def test_crowded_hazy_and_padded_fluorescence_passes():
    for plane in (CROWD, disturbances.hazy(CROWD, 1), np.pad(CROWD + 30000, 40)):
        assert not looks_transmitted(plane, 22)


def test_a_negative_and_a_relief_do_not():
    relief = cv2.Sobel(cv2.GaussianBlur(CROWD.clip(0, 600), (0, 0), 1), -1, 1, 0)
    assert looks_transmitted(CROWD.max() - CROWD, 22)
    assert looks_transmitted(5000 + relief, 22)


@pytest.mark.parametrize(
    ("name", "diameter_px", "expected"),
    [
        ("phase/phase.tif", 12, True),
        ("psc/psc.tif", 12, True),
        ("embryo/embryo.tif", 11, False),
        ("drosophila.tif", 40, False),
    ],
)
def test_real_movies_throughout(data, name, diameter_px, expected):
    modality, movie = Modality(), tifffile.imread(data / "movies" / name)
    assert {modality.begin_vote(plane, diameter_px, later)() for plane in movie} == {expected}
