"""Replaying what a real daemon recorded."""

import pytest

from cellcue.core.frame import Frame
from cellcue.demo.daemon_process import DaemonProcess
from cellcue.errors import CellcueError
from tests.replay.support import INTERVAL_S, invoke, rows


@pytest.fixture(scope="module")
def live(tmp_path_factory, movie):
    """The state folder and the triggers of two runs over two positions, disarmed for a while."""
    state, triggers = tmp_path_factory.mktemp("state"), []
    options = ("--dry-run", "--record", "--diameter", 21)
    with DaemonProcess(*options, state_dir=state) as daemon, daemon.client() as client:
        for run in ("first", "second"):
            for seq, plane in enumerate(movie):
                if (run, seq) == ("second", 7):
                    daemon.commands().disarm()
                for position, pixels in (("A1", plane), ("A2", plane.T)):
                    frame = Frame(position, seq, seq * INTERVAL_S, pixels, run)
                    triggers += client.process(frame)["triggers"]
    return state, triggers


def test_a_recorded_run_repeats_exactly_with_its_ids_and_holds(live, tmp_path):
    state, triggers = live
    assert "diameter 21.0 px\n" in invoke(state, "--out", tmp_path, "--masks")
    written = sorted(rows(tmp_path / "triggers.csv"), key=lambda row: int(row["id"]))
    assert len(triggers) > 4
    assert [{key: text for key, text in row.items() if text} for row in written] == [
        {key: str(value) for key, value in trigger.items()} for trigger in triggers
    ]
    assert "disarmed" in {row["reason"] for row in rows(tmp_path / "held_back.csv")}
    folders = sorted(path.name for path in (tmp_path / "masks").iterdir())
    assert folders == ["A1", "A1 (start 2)", "A2", "A2 (start 2)"]


def test_other_settings_decide_its_frames_anew(live, tmp_path):
    state, triggers = live
    with pytest.raises(CellcueError, match="do not apply"):
        invoke(state, "--out", tmp_path, "--interval", 5)
    assert "decided anew" in invoke(state, "--out", tmp_path, "--diameter", 21)
    assert len(rows(tmp_path / "triggers.csv")) > len(triggers)
