"""Runs that interleave, end and return."""

import numpy as np
import pytest

from cellcue.core import limits
from cellcue.core.frame import Frame
from cellcue.pipeline import positions as module
from cellcue.pipeline.positions import Positions, Refusal

PIXELS = np.zeros((8, 8), np.uint8)


def admit(positions, run, seq, name="A1"):
    return positions.admit(Frame(name, seq, 10.0 * seq, PIXELS, run), 1)


@pytest.mark.parametrize("run", ["night", None])
def test_stray_frames_of_other_runs_change_nothing(run):
    positions = Positions()
    night = admit(positions, run, 0)
    for seq in range(1, 30):
        for stray in range(5):
            assert admit(positions, f"snap {seq} {stray}", 0) is not night
        assert admit(positions, run, seq) is night


def test_senders_with_a_run_each_keep_their_tracks():
    positions = Positions()
    first = [admit(positions, str(k), 0, str(k)) for k in range(96)]
    for seq in range(1, 4):
        assert all(admit(positions, str(k), seq, str(k)) is first[k] for k in range(96))


@pytest.mark.parametrize(("later_runs", "frames", "name"), [(1, 10, "A1"), (3, 2, "B2")])
def test_an_ended_run_gives_up_its_tracks_and_still_knows_a_repeat(later_runs, frames, name):
    positions = Positions()
    ended = admit(positions, "ended", 0)
    for run in range(later_runs):
        for seq in range(frames):
            admit(positions, str(run), seq, name)
    with pytest.raises(Refusal, match="repeated"):
        admit(positions, "ended", 0)
    assert admit(positions, "ended", 1) is not ended


def test_ended_runs_do_not_fill_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_POSITIONS", 20)
    monkeypatch.setattr(module, "_POSITIONS_OF_ALL_RUNS", 40)
    positions = Positions()
    for run in range(10):
        for well in range(20):
            admit(positions, str(run), 0, f"{run}/{well}")
    with pytest.raises(Refusal, match="more than 20 positions in one run"):
        admit(positions, "9", 0, "one more")
    assert admit(positions, "0", 0, "0/0")  # So old that it was forgotten.
