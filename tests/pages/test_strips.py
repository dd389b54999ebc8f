import base64

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellcue.pages.strips import Still, Strip, keep_for_strips, strip_in_movie

PLANE = np.zeros((8, 8), np.uint16)


def decoded(picture):
    data = np.frombuffer(base64.b64decode(picture.uri.split(",")[1]), np.uint8)
    return cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)


@pytest.mark.parametrize(
    ("interval_s", "times"),
    [
        (5, ["-2.8 min", "-55 s", "-5 s", "0 s", "+5 s", "+55 s", "+2.8 min"]),
        (600, ["-30 min", "-20 min", "-10 min", "0 s", "+10 min", "+20 min", "+30 min"]),
    ],
)
def test_a_strip_spans_minutes_at_any_frame_rate(interval_s, times):
    times_s = np.arange(100.0) * interval_s
    assert strip_in_movie((4, 4), 2, times_s, 50, lambda _: PLANE).times == times
    assert strip_in_movie((4, 4), 2, times_s, 0, lambda _: PLANE).times == times[3:]


@given(st.floats(0.5, 2000), st.integers(0, 450))
def test_few_frames_are_kept_for_a_strip_that_is_cut_as_they_go_by(interval_s, index):
    stills = []
    for seq in range(index):
        keep_for_strips(stills, Still(seq * interval_s, PLANE))
        assert len(stills) <= 6
    strip = Strip((4, 4), 2, stills, Still(index * interval_s, PLANE))
    for seq in range(index + 1, index + 400):
        strip.extend(Still(seq * interval_s, PLANE))
    offsets_s = [tile.offset_s for tile in strip.tiles]
    assert strip.is_whole and offsets_s == sorted(set(offsets_s))
    assert strip.before_count == min(index, 3)
    assert -offsets_s[0] >= min(170, index * interval_s) and offsets_s[-1] >= 170


@pytest.mark.parametrize("step_px", [1, 2])
def test_a_bright_neighbour_does_not_turn_the_cell_black(step_px):
    plane = np.full((200, 200), 100, np.uint16)
    cv2.circle(plane, (100, 100), 11, 200, -1)
    cv2.circle(plane, (122, 100), 11, 20_000, -1)
    picture = decoded(
        Strip((100, 100), 22, [], Still(0, plane[::step_px, ::step_px], step_px)).draw()
    )
    assert picture[48, 48] > 200 and picture[48, 10] < 10
