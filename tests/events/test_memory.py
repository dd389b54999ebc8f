import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellcue.events import patches
from cellcue.events.memory import FrameMemory, Snapshot

RAMP = np.add.outer(100 * np.arange(30.0), np.arange(40.0)).astype(np.float32)


def snapshot(time_s):
    return Snapshot.of(time_s, RAMP[None], np.array([[0.0, 3000.0]]), (2.0, 2.0))


def cut(taken, x_px, y_px, step_px=(2.0, 2.0)):
    out = np.empty((1, 1, 5, 5), np.float32)
    view = patches.view_of(taken)
    patches.cut(*view, np.array([[x_px, y_px]], float), np.array([step_px]), out, 0)
    return out[0, 0]


@pytest.mark.parametrize(
    ("interval_s", "ages_s", "most_kept"), [(1, 27, 8), (10, 30, 7), (30, 30, 2), (1800, 1800, 2)]
)
def test_frames_are_half_a_minute_apart_and_few_are_kept(interval_s, ages_s, most_kept):
    memory = FrameMemory()
    for seq in range(100):
        frames = memory.advance(snapshot(seq * interval_s), (0, 0))
        assert len(memory._kept) <= most_kept
    earlier, previous, now = (frame.time_s for frame in frames)
    assert previous - earlier == ages_s
    assert ages_s <= now - previous + 2 <= ages_s + 9


def test_an_earlier_frame_follows_the_stage_and_the_lamp():
    memory = FrameMemory()
    assert memory.advance(snapshot(0), (0, 0)) is None
    _, previous, now = memory.advance(snapshot(60), (6, -4), gain=2)
    assert cut(previous, 46.5, 26.5) == pytest.approx(2 * cut(now, 40.5, 30.5))
    assert cut(now, 40.5, 30.5) == pytest.approx(RAMP[13:18, 18:23], rel=0.01)


def test_a_negative_step_mirrors():
    taken = snapshot(0)
    assert cut(taken, 30, 30, (-2.0, 2.0)) == pytest.approx(cut(taken, 30, 30)[:, ::-1])


@given(st.floats(), st.floats(-1e6, 1e6))
def test_what_lies_beyond_the_frame_is_nan(x_px, y_px):
    middle = cut(snapshot(0), x_px, y_px)[2, 2]
    if 0 <= x_px <= 79 and 0 <= y_px <= 59:
        assert np.isfinite(middle)
    elif not (-2 < x_px < 81 and -2 < y_px < 61):
        assert np.isnan(middle)
