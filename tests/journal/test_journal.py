import dataclasses

import numpy as np
import pytest

from cellcue.bundle import load_bundle
from cellcue.config import PipelineSettings
from cellcue.errors import CellcueError
from cellcue.journal import RecordedRun, is_journal, read_journal, recorded_runs
from cellcue.journal.recorder import RunWriter
from cellcue.journal.triggers import JournalWriter
from tests.service.support import movie


def write(writer, ids):
    for number in ids:
        writer.write([{"id": number, "rule": "r"}], np.full((1, 2, 1, 16, 16), number, np.float32))


def size_bytes(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def test_an_outcome_may_come_before_its_trigger(tmp_path):
    writer = JournalWriter(tmp_path, 2**20)
    assert read_journal(tmp_path) == []
    writer.write([{"id": 1, "outcome": "sent", "detail": ""}])
    write(writer, [1, 2])
    assert is_journal(tmp_path) and is_journal(tmp_path / "journal")
    assert [(entry.id, entry.outcome) for entry in read_journal(tmp_path)] == [
        (1, "sent"),
        (2, "unknown"),
    ]


def test_the_cap_holds_across_restarts_and_costs_only_the_oldest(tmp_path):
    for start in range(0, 300, 100):
        writer = JournalWriter(tmp_path, 100_000)
        for number in range(start, start + 100):
            write(writer, [number])
            assert size_bytes(tmp_path) <= 100_000
    entries = read_journal(tmp_path)
    assert len(entries) > 40
    assert [entry.id for entry in entries] == list(range(300 - len(entries), 300))
    assert all((entry.vignettes() == entry.id).all() for entry in entries)


def test_a_torn_write_spoils_nothing_else(tmp_path):
    write(JournalWriter(tmp_path, 2**20), [1, 2, 3])
    for suffix, lost_bytes in ((".jsonl", 9), (".pixels", 3000)):
        (file,) = tmp_path.glob(f"journal/*{suffix}")
        file.write_bytes(file.read_bytes()[:-lost_bytes])
    write(JournalWriter(tmp_path, 2**20), [4])
    kept = {entry.id: entry.vignettes() is not None for entry in read_journal(tmp_path)}
    assert kept == {1: True, 2: False, 4: True}


def test_a_newer_journal_or_none_is_refused(tmp_path):
    with pytest.raises(CellcueError, match="holds no journal"):
        read_journal(tmp_path)
    write(JournalWriter(tmp_path, 2**20), [1])
    (file,) = tmp_path.glob("journal/*.jsonl")
    file.write_text(file.read_text().replace('"v": 1', '"v": 2'))
    with pytest.raises(CellcueError, match="upgrade cellcue"):
        read_journal(tmp_path)


def test_a_recorded_run_keeps_a_label_image(tmp_path):
    frame = movie("A1")[0]
    labels = np.arange(frame.pixels.size, dtype=np.int64).reshape(frame.pixels.shape) % 3
    inputs = {"step": 0, "hold": None, "vetoes": [], "ids": []}
    labelled = dataclasses.replace(frame, labels=labels)
    RunWriter(tmp_path, 2**30).write_step(labelled, load_bundle(), PipelineSettings(), inputs)
    (folder,) = recorded_runs(tmp_path)
    assert np.array_equal(next(iter(RecordedRun(folder).frames())).labels, labels)


def test_recordings_stop_at_their_cap_and_admit_a_gap(tmp_path):
    bundle, settings, frames = load_bundle(), PipelineSettings(), movie("../up")

    def record(writer, step):
        inputs = {"step": step, "hold": None, "vetoes": [], "ids": []}
        writer.write_step(frames[step], bundle, settings, inputs)

    writer = RunWriter(tmp_path, 2**30)
    for step in (0, 1, 3):
        record(writer, step)
    with pytest.raises(OSError, match="record_gb"):
        record(RunWriter(tmp_path, size_bytes(tmp_path) + 1000), 0)

    (folder,) = recorded_runs(tmp_path)
    recorded = RecordedRun(folder)
    assert (recorded.positions, recorded.frame_count, recorded.lost_steps) == (("../up",), 3, 1)
    np.testing.assert_array_equal(recorded.frame("../up", 3).pixels, frames[3].pixels)
    (folder / "steps.pixels").write_bytes(b"")
    with pytest.raises(CellcueError, match="cut short"):
        list(recorded.frames())
