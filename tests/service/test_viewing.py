import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cellcue.core.frame import Frame
from cellcue.core.results import FrameResult, Trigger
from cellcue.pages.strips import Still
from cellcue.service import recent
from cellcue.service.dispatcher import Verdict
from cellcue.service.stills import StillStore
from cellcue.service.viewing import Viewing

LARGE = np.zeros((2048, 2048), np.uint16)


def show(viewing, position, seq, pixels=LARGE, ids=(), run=None):
    frame = Frame(position, seq, 600.0 * seq, pixels, run)
    triggers = (Trigger("rule", position, seq, frame.time_s, 0, 9.0, 9.0, 1.0, "seen"),) * len(ids)
    result = FrameResult(position, seq, frame.time_s, triggers=triggers)
    viewing.keep(frame, 1.0, Verdict(result, [], list(ids), []), b"result")


def offsets_s(viewing):
    return [[tile[0] for tile in trigger["tiles"]] for trigger in viewing.look({})[0]["triggers"]]


def test_a_late_viewer_gets_eight_large_positions_and_a_whole_strip():
    viewing, names = Viewing(), list("ABCDEFGH")
    for seq in range(8):
        for name in names:
            show(viewing, name, seq, ids=[7] * ((name, seq) == ("C", 3)))
    viewing.note_loss("I")
    reply, _ = viewing.look({})
    counts = {row["name"]: (row["frames"], row["fired"], row["lost"]) for row in reply["positions"]}
    assert counts == dict.fromkeys(names, (8, 0, 0)) | {"C": (8, 1, 0), "I": (0, 0, 1)}
    assert all(viewing.look({"field": name})[1] for name in names)
    assert offsets_s(viewing) == [[600 * step for step in range(-3, 4)]]
    assert viewing.look({"position": "A"})[0]["triggers"] == []


def test_only_news_is_sent_unless_the_viewer_knew_another_daemon():
    viewing = Viewing()
    show(viewing, "A", 0, ids=[1])
    first, _ = viewing.look({})
    seen = {"number": first["number"], "frame_number": first["frame"]["number"]}
    again, attached = viewing.look(seen | {"daemon": first["daemon"]})
    assert (again["positions"], attached, "tiles" in again["triggers"][0]) == ([], [], False)
    assert viewing.look(seen | {"daemon": "earlier"})[1]


def test_a_strip_shows_no_frame_of_another_run():
    viewing = Viewing()
    show(viewing, "A", 0, ids=[1], run="day")
    show(viewing, "A", 1, ids=[2], run="night")
    assert offsets_s(viewing) == [[0], [0]]


def test_a_flood_of_triggers_is_not_all_kept():
    viewing = Viewing()
    for seq in range(40):
        show(viewing, str(seq), 0, ids=range(100 * seq, 100 * seq + 100))
    assert viewing.look({})[0]["triggers"][0]["id"] == 3999
    assert viewing.look({"position": "0"})[0]["triggers"] == []


@given(
    st.lists(st.tuples(st.integers(0, 9), st.sampled_from([1, 2]), st.sampled_from([1, 77, 701])))
)
def test_stills_stay_within_their_memory(frames):
    store = StillStore(2**20)
    for seq, (position, channels, height) in enumerate(frames):
        frame = Frame(str(position), seq, 60.0 * seq, np.zeros((channels, height, 513), np.float32))
        store.add(frame, Still(frame.time_s, frame.planes[0]), bytes(9000))
        stills = [s for k in range(10) if (kept := store.get(str(k))) for s in kept.stills]
        pinned = sum((s.pixels if s.pixels.base is None else s.pixels.base).nbytes for s in stills)
        assert pinned <= store.held_bytes <= 2**20
        assert store.get(frame.position).stills[-1].time_s == frame.time_s


def test_the_last_minute_forgets(monkeypatch):
    counts = recent.LastMinute()
    for now_s in (0, 30, 70, 70):
        monkeypatch.setattr(recent.time, "monotonic", lambda now_s=now_s: now_s)
        counts.add("dropped")
    assert counts.counts() == {"dropped": 3}
