import collections

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cellcue.core.frame import Frame
from cellcue.service.frame_queue import Arrival, FrameQueue

MEGABYTE = np.zeros((1024, 1024), np.uint8)


def arrival(position, seq, time_s=None, run=None):
    return Arrival(Frame(position, seq, seq if time_s is None else time_s, MEGABYTE, run), 0.0)


def key(waiting):
    return waiting.frame.position, waiting.frame.seq


def test_a_newer_frame_takes_the_place_of_the_waiting_one():
    queue = FrameQueue(2**30)
    drops = [
        drop for n in [("A", 0), ("B", 0), ("A", 2), ("A", 1)] for drop in queue.put(arrival(*n))
    ]
    assert [key(dropped) for dropped, _ in drops] == [("A", 0), ("A", 1)]
    assert [key(queue.get()), key(queue.get())] == [("A", 2), ("B", 0)]


def test_a_fresh_start_counts_as_newer():
    queue = FrameQueue(2**30)
    queue.put(arrival("A", 5))
    queue.put(fresh := arrival("A", 0, time_s=99))
    assert queue.get() is fresh


def test_a_frame_of_another_run_evicts_nothing():
    queue, valid = FrameQueue(2**30), arrival("A", 5, run="night")
    assert queue.put(valid) == queue.put(arrival("A", 70, run="ended")) == []
    assert queue.get() is valid


@given(st.integers(2, 30), st.integers(1, 6), st.integers(2, 40))
def test_under_overload_memory_is_bounded_and_no_position_starves(positions, room, arrivals_a_turn):
    queue = FrameQueue(int((room + 0.5) * 2**20))
    served, dropped = collections.Counter(), 0
    count = 4 * positions * (positions + arrivals_a_turn)
    for index in range(count):
        dropped += len(queue.put(arrival(str(index % positions), index)))
        assert len(queue) <= room
        if index % arrivals_a_turn == 0:
            served[queue.get().frame.position] += 1
    assert served.total() + dropped + len(queue.close()) == count
    assert len(served) == positions


def test_a_closed_queue_reports_late_frames():
    queue = FrameQueue(2**30)
    queue.close()
    assert "stopping" in queue.put(arrival("A", 0))[0][1]
    assert queue.get() is None
