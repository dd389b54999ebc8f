import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellcue.scoring.counts import Counts
from cellcue.scoring.events import Event, Tolerance, match_events

SHAPE = (200, 400)


def at(seq, x_px, y_px=100, position="a"):
    return Event(position, seq, x_px, y_px)


SCENARIOS = {
    "at_the_limits": ([at(5, 100)], [at(6, 118, 124)], Counts(1, 0, 0)),
    "one_frame_early": ([at(5, 100)], [at(4, 100)], Counts(1, 0, 0)),
    "two_frames_late": ([at(5, 100)], [at(7, 100)], Counts(0, 1, 1)),
    "too_far": ([at(5, 100)], [at(5, 122, 122)], Counts(0, 1, 1)),
    "other_position": ([at(5, 100)], [at(5, 100, position="b")], Counts(0, 1, 1)),
    "double_trigger": ([at(5, 100)], [at(5, 100), at(6, 100)], Counts(1, 0, 1)),
    "nearest_is_needed_elsewhere": (
        [at(5, 100), at(5, 130)],
        [at(5, 105), at(5, 75)],
        Counts(2, 0, 0),
    ),
    "errors_in_the_edge_strip": ([at(5, 24), at(5, 100, 175)], [at(9, 375)], Counts(0, 0, 0)),
    "errors_beside_the_edge_strip": ([at(5, 25)], [at(9, 374)], Counts(0, 1, 1)),
    "hit_in_the_edge_strip": ([at(5, 10)], [at(5, 30)], Counts(1, 0, 0)),
    "no_triggers": ([at(5, 100)], [], Counts(0, 1, 0)),
    "no_events": ([], [at(5, 100)], Counts(0, 0, 1)),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(name):
    events, triggers, counts = SCENARIOS[name]
    assert match_events(events, triggers, SHAPE).counts == counts


def test_delays():
    score = match_events([at(5, 100), at(8, 300)], [at(9, 300), at(6, 100), at(5, 104)], SHAPE)
    assert score.delays_frames.tolist() == [0, 1]
    assert score.exact_share == 0.5
    assert score.false_alarms == [at(6, 100)]


def test_a_true_onset_allows_a_minute_or_a_frame():
    assert [Tolerance.after_onset(s).frames_late for s in (10, 60, 1800)] == [6, 1, 1]
    late = match_events([at(5, 100)], [at(11, 100)], SHAPE, Tolerance.after_onset(10))
    early = match_events([at(5, 100)], [at(3, 100)], SHAPE, Tolerance.after_onset(10))
    assert (late.counts.hits, early.counts.hits) == (1, 0)


def test_shares():
    counts = Counts(4, 1, 0) + Counts(2, 1, 4)
    assert (counts.precision, counts.recall, counts.f1) == (0.6, 0.75, pytest.approx(2 / 3))
    assert math.isnan(Counts().f1)


crowd = st.lists(st.builds(at, st.integers(0, 3), st.integers(100, 190)), max_size=5)


@given(crowd, crowd)
def test_no_pairing_has_more_hits(events, triggers):
    def close(a, b):
        return abs(a.seq - b.seq) <= 1 and abs(a.x_px - b.x_px) <= 30

    fewer, more = sorted([events, triggers], key=len)
    best = max(sum(map(close, fewer, order)) for order in itertools.permutations(more, len(fewer)))
    score = match_events(events, triggers, SHAPE)
    assert score.counts == Counts(best, len(events) - best, len(triggers) - best)
    assert all(close(*hit) for hit in score.hits)
