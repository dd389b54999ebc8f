import numpy as np
import pytest

from cellcue.vision.quality.cadence import Cadence, is_overdue

SCHEDULES = {
    "steady_and_slow": ([7200] * 6, [1] * 6, []),
    "pause": ([1800] * 4 + [9000] + [1800] * 2, [1] * 7, [4]),
    "one_frame_dropped": ([1800, 1800, 3600, 1800], [1, 1, 2, 1], []),
    "overload": ([60] * 2 + [300] * 6, [1] * 2 + [5] * 6, [2, 3, 4, 5, 6, 7]),
    "overload_from_the_start": ([9000] * 3, [5] * 3, [0, 1, 2]),
    "short_gap_in_fast_imaging": ([7] * 4 + [70], [1] * 4 + [10], []),
    "survey_then_fast": ([600] * 4 + [10] * 20, [1] * 24, []),
    "fast_then_survey": ([10] * 20 + [600] * 5, [1] * 25, [20, 21]),
    "bursts": ([5, 5, 600] * 5, [1] * 15, [2, 5]),
    "numbered_over_all_positions": ([600] * 5, [96] * 5, []),
}


@pytest.mark.parametrize(("gaps_s", "steps", "expected"), SCHEDULES.values(), ids=SCHEDULES)
def test_which_gaps_are_too_long(gaps_s, steps, expected):
    cadence = Cadence()
    assert cadence.usual_s(0, 0.0) is None
    usual_s = map(cadence.usual_s, np.cumsum(steps), np.cumsum(gaps_s))
    assert np.flatnonzero(list(map(is_overdue, gaps_s, usual_s))).tolist() == expected
