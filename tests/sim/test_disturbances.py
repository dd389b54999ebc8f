import numpy as np
import pytest

from cellcue.sim import Specimen
from cellcue.sim import disturbances as spoil

SPECIMEN = Specimen(0, (128, 160), 6, channels=2)
CHANGES = {
    spoil.exposed: {"gain": 0.2},
    spoil.saturated: {},
    spoil.defocused: {"sigma_px": 3},
    spoil.moved: {"shift_px": (5, 9)},
    spoil.double_exposed: {"shift_px": (5, 9)},
    spoil.smeared: {"shift_px": (5, 9)},
    spoil.half_read: {},
    spoil.torn: {"shift_px": (5, 9)},
    spoil.hazy: {},
    spoil.with_beads: {"drift_px": 3},
    spoil.with_debris: {"drift_px": 3},
}


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("change", CHANGES, ids=lambda change: change.__name__)
def test_a_change_is_repeatable_and_keeps_its_input(change, dtype):
    pixels = (SPECIMEN.render(0) // 16).astype(dtype)
    pixels.flags.writeable = False
    changed = change(pixels, **CHANGES[change])
    assert (changed.shape, changed.dtype) == (pixels.shape, pixels.dtype)
    assert (changed != pixels).any(axis=(1, 2)).all()
    assert np.array_equal(change(pixels[0], **CHANGES[change]), changed[0])


def test_a_lamp_that_is_off_leaves_the_cameras_level_and_noise():
    dark = spoil.exposed(Specimen().render(0), 0)
    assert dark.mean() == pytest.approx(300, abs=5)
    assert dark.std() == pytest.approx(7, rel=0.4)


def test_a_pause_skips_time_and_no_numbers():
    frames = spoil.paused(SPECIMEN.frames(5), {2, 3})
    assert [(frame.seq, frame.time_s) for frame in frames] == [(0, 0), (1, 60), (2, 240)]
