"""`divisions.csv` and what the report makes of it, from tracks and events made by hand."""

import dataclasses
from types import SimpleNamespace

import geff
import numpy as np
import pytest
from traccuracy import TrackingGraph

from cellcue.bundle.roles import ClassRoles
from cellcue.core.frame import Frame
from cellcue.core.results import Cells, Event, FrameResult, Trigger
from cellcue.io.readers.options import ReadOptions
from cellcue.replay.lineage import Lineage
from cellcue.replay.output.durations import phase_durations, share_still_in_mitosis
from cellcue.replay.output.history import History
from cellcue.replay.output.part import Extras, PartWriter
from cellcue.replay.output.publish import RunNotes, publish
from cellcue.replay.output.section import Past
from cellcue.replay.output.spool import CellSpool
from cellcue.replay.output.traces import aligned_traces
from cellcue.replay.provenance import ReplayRecord
from tests.replay.support import noise, rows

CLASSES = ("interphase", "metaphase", "apoptosis")
ROLES = ClassRoles(CLASSES)
STEP_S = 1800.0
# One letter a frame. i, m and d are the classes; e is metaphase on the edge of the field.
# E adds a mitotic entry, D a death, and ! is the mother's onset, by when she is gone.
TWO_CYCLES = {
    (1, 0): "iiEm!",
    (2, 1): "    iimiEmm!",
    (3, 1): "    iiiiiiiii",
    (4, 2): "           ii",
    (5, 2): "           ii",
}
_EVENTS = {"E": "mitotic_entry", "D": "death", "!": "anaphase_onset"}


def results(script, position="p", measure="mean_gfp"):
    """A measurement of each cell is ten times its track."""
    for seq in range(max(map(len, script.values()))):
        now = {key: text[seq : seq + 1] for key, text in script.items()}
        seen = {key: letter for key, letter in now.items() if letter.strip(" !")}
        track, parent = np.array(list(seen), int).reshape(-1, 2).T
        labels = [{"i": 0, "d": 2, "D": 2}.get(letter, 1) for letter in seen.values()]
        on_edge = np.array([letter == "e" for letter in seen.values()], bool)
        numbers, measured = np.ones((4, len(seen))), {measure: 10.0 * track}
        cells = Cells(CLASSES, track, parent, *numbers, np.eye(3)[labels], on_edge, measured)
        events = [
            Event(_EVENTS[c], key[0], 5, 6, 0.9, "") for key, c in now.items() if c in _EVENTS
        ]
        yield FrameResult(position, seq, seq * STEP_S, cells=cells, events=tuple(events))


def mitoses(frames):
    lineage = Lineage()
    for result in frames:
        lineage.add(result, result.cells, ROLES)
    return lineage.finish()


def in_frames(mitosis, *columns):
    fields = mitosis.fields("p")
    return [fields[c] and fields[c] / STEP_S if c.endswith("_s") else fields[c] for c in columns]


def write(out, frames_by_position, extras=Extras(), needs_nuclei=True):  # noqa: B008
    bundle = SimpleNamespace(roles=ROLES, needs_nuclei=needs_nuclei)
    for name, frames in frames_by_position.items():
        writer = PartWriter(out / "parts" / name, name, len(frames), extras, 1)
        for result in frames:
            writer.add(Frame(name, result.seq, result.time_s, noise()), result, bundle)
        writer.finish(out, name, [])
    record = ReplayRecord(bundle="b", bundle_sha256="", rules=("r",), read_options=ReadOptions())
    parts = [out / "parts" / name for name in frames_by_position]
    publish(out, parts, RunNotes(record, False, [], [], []))
    return " ".join((out / "report.html").read_text(encoding="utf-8").split())


def test_a_cycle_runs_from_onset_to_onset_whatever_the_labels_do_between():
    first, second = found = mitoses(results(TWO_CYCLES))
    columns = ("entry_s", "onset_s", "duration_s", "cycle_s", "cycle_censored", "least_cycle_s")
    assert in_frames(first, *columns) == [2, 4, 2, None, 1, 4]
    assert in_frames(second, *columns) == [8, 11, 3, 7, 0, 7]
    assert in_frames(second, "track", "daughter_1", "daughter_2", "outcome") == [2, 4, 5, "divided"]
    medians = [(p.count, p.quartiles_s[1] / STEP_S) for p in phase_durations(found)]
    assert medians == [(2, 2.5), (1, 4), (1, 7)]


@pytest.mark.parametrize(
    ("letters", "outcome", "entry", "least"),
    [
        ("mEm!", "divided", None, 3),
        ("Em!", "divided", None, 2),
        ("iimm!", "divided", None, 2),
        ("iii!", "divided", None, 0),
        ("iEmmmmmmm", "movie_ended", 1, 7),
        ("mmmmmmmmm", "movie_ended", None, 8),
        ("iEme", "left_field", 1, 2),
        ("iEmm", "lost", 1, 2),
        ("iEmmdddDd", "died", 1, 2),
        ("iEmiiii", "exited", 1, 1),
    ],
)
def test_what_was_not_seen_whole_is_censored_and_never_shortened(letters, outcome, entry, least):
    (mitosis,) = mitoses(results({(1, 0): letters, (9, 0): "i" * 9}))
    columns = ("outcome", "entry_s", "least_duration_s", "duration_s", "duration_censored")
    assert in_frames(mitosis, *columns) == [outcome, entry, least, None, 1]


def test_an_event_counts_once_from_its_first_sure_sighting():
    frames = list(results({(1, 0): "iEEiE!!!"}))
    unsure = frames[5].events[0]._replace(confidence=0.3)
    frames[5] = dataclasses.replace(frames[5], events=(unsure,))
    (mitosis,) = mitoses(frames)
    assert in_frames(mitosis, "entry_seq", "onset_seq") == [1, 6]


def test_a_cycle_with_a_mitosis_that_ended_unseen_is_not_measured():
    last = mitoses(results({(1, 0): "iE!", (2, 1): "  iiEiiiiEm!"}))[-1]
    assert in_frames(last, "duration_s", "cycle_s") == [2, None]


def test_arrested_cells_hold_the_curve_up():
    script = {(1, 0): "iE!", (2, 0): "iEm", (3, 0): "iEmm!", (4, 0): "iEmmmmm"}
    shares = share_still_in_mitosis(mitoses(results(script)), STEP_S * np.arange(5))
    assert shares.tolist() == [1, 0.75, 0.75, 0.375, 0.375]


def test_a_trace_passes_from_the_mother_to_her_daughters_at_onset(tmp_path):
    past = Past(History(), Lineage(), CellSpool(tmp_path / "spool"))
    for result in results(TWO_CYCLES):
        past.add(result, result.cells, ROLES)
    traces = aligned_traces(past.spool, past.lineage.finish(), ["mean_gfp"], STEP_S)
    around = traces.values[0][:, abs(traces.offsets_s) <= 2 * STEP_S]
    assert np.array_equal(around, [[10, 10, 25, 25, 25], [20, 20, 45, 45, np.nan]], equal_nan=True)


def test_geff_is_read_back_by_its_library_and_by_traccuracy(tmp_path):
    blank = [list(results({(1, 0): "  "}, "empty"))]
    write(tmp_path, {"p": list(results(TWO_CYCLES)), "empty": blank[0]}, Extras(geff=True))
    graph, metadata = geff.read(tmp_path / "tracks/p.geff", backend="networkx")
    nodes = [
        (node["t"], node["track"], node["mean_gfp"]) for _, node in sorted(graph.nodes.items())
    ]
    cells = rows(tmp_path / "cells.csv")
    assert nodes == [(int(c["seq"]), int(c["track"]), float(c["mean_gfp"])) for c in cells]
    assert metadata.directed and graph.number_of_edges() == len(cells) - 1
    tracks = TrackingGraph(graph, label_key="track", location_keys=("y", "x"))
    assert [nodes[node][:2] for node in sorted(tracks.get_divisions())] == [(3, 1), (10, 2)]
    assert not geff.read(tmp_path / "tracks/empty.geff", backend="networkx")[0]


def test_positions_and_frames_may_differ_in_their_channels(tmp_path):
    script = {(1, 0): "ii"}
    changing = [next(results(script, "a")), list(results(script, "a", "mean_rfp"))[1]]
    write(tmp_path, {"a": changing, "b": list(results(script, "b", "mean_rfp"))})
    values = [(row["mean_gfp"], row["mean_rfp"]) for row in rows(tmp_path / "cells.csv")]
    assert values == [("10.0", ""), *[("", "10.0")] * 3]
    totals = [
        (r["position"], r["nuclei"], r["median"]) for r in rows(tmp_path / "measurements.csv")
    ]
    assert totals == [("a", "1", "10.0"), ("a", "1", "10.0"), ("b", "2", "10.0")]


def test_the_report_has_traces_durations_and_trees(tmp_path):
    report = write(tmp_path, {"p": list(results(TWO_CYCLES))})
    assert "median of 2 divisions" in report and "3.5 h" in report
    assert report.count("The family of track") == 1 and "<title>Track 5</title>" in report


def test_the_report_says_why_nothing_fired_and_which_frames_were_flawed(tmp_path):
    frames = list(results({(1, 0): "ii i"}))
    held = Trigger("r", "p", 1, STEP_S, 1, 5, 6, 0.42, "", held_back="min_confidence")
    frames[1] = dataclasses.replace(frames[1], held_back=(held,))
    frames[2] = dataclasses.replace(frames[2], flaw="blurred")
    report = write(tmp_path, {"p": frames})
    assert "every candidate was held back: 1 by min_confidence" in report and "0.42" in report
    assert "(blurred): 1 frame (2)" in report and "No nucleus" not in report
    assert [row["flaw"] for row in rows(tmp_path / "frames.csv")] == ["", "", "blurred", ""]
    assert rows(tmp_path / "classes.csv")[0]["frames"] == "3"


def test_a_bundle_without_nuclei_gets_a_report_of_its_events_alone(tmp_path):
    frames = list(results({(0, 0): " !! "}))
    fired = Trigger("r", "p", 1, STEP_S, 0, 5, 6, 0.9, "")
    frames[1] = dataclasses.replace(frames[1], triggers=(fired,))
    report = write(tmp_path, {"p": frames}, Extras(True, True, True), needs_nuclei=False)
    assert "<strong>1</strong><span>trigger</span>" in report and "triggers so far" in report
    assert not any(text in report for text in ("No nucleus", "nuclei a frame", "--diameter"))
    assert [(r["track"], r["onset_seq"]) for r in rows(tmp_path / "divisions.csv")] == [("", "1")]


def test_an_onset_that_was_hidden_by_a_pause_times_nothing():
    frames = list(results(TWO_CYCLES))
    late = frames[4].events[0]._replace(held_back="untimed")
    frames[4] = dataclasses.replace(frames[4], events=(late,))
    first, second = mitoses(frames)
    assert in_frames(first, "outcome", "duration_s", "least_duration_s") == ["divided", None, 1]
    assert in_frames(second, "duration_s", "cycle_s") == [3, None]
