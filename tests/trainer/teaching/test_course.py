from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile

from cellcue.errors import CellcueError
from cellcue.pipeline import Pipeline
from cellcue_trainer.teaching import filming
from cellcue_trainer.teaching.course import Schedule, prepare, teach
from cellcue_trainer.teaching.material import Clip, EventMark, Movie
from cellcue_trainer.teaching.report import write_report
from cellcue_trainer.teaching.sizing import choose_view
from tests.flashes import INTERVAL_S, POSITION, counts, flash_bundle, flashes, frames_of
from tests.support import run

PLANES, EVENTS = flashes()
BRIEF = Schedule(trial=(50, 30, 30), final=(100,))


def movie_of(planes, interval_s=INTERVAL_S):
    frames = frames_of(planes, interval_s)
    return Movie("movie", POSITION, [frame.time_s for frame in frames], frames.__getitem__)


def marks_of(events):
    return [EventMark("movie", POSITION, event.seq, event.x_px, event.y_px) for event in events]


def test_from_half_of_the_events_it_finds_those_of_another_movie(tmp_path):
    taught = teach([movie_of(PLANES)], marks_of(EVENTS[::2]), "flash", name="<b>", schedule=BRIEF)
    planes, events = flashes(seed=1)
    pipeline = Pipeline(taught.bundle)
    triggers = [t for frame in frames_of(planes) for t in pipeline.process(frame).triggers]
    assert counts(events, triggers, frames=2).f1 >= 0.9
    assert taught.held_out.event_count == pytest.approx(len(EVENTS), rel=0.35)
    assert taught.held_out.recall >= 0.8

    write_report(taught, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "recall on held-out marks" in page and "data:image/jpeg" in page and "<b>" not in page


def test_marks_that_show_nothing_give_no_bundle():
    random = np.random.default_rng(0)
    marks = [
        EventMark("movie", POSITION, int(random.integers(48)), *random.uniform(0, 159, 2))
        for _ in range(12)
    ]
    with pytest.raises(CellcueError, match="would fire at random"):
        teach([movie_of(PLANES)], marks, "flash", diameter_px=12, schedule=Schedule((40, 20)))


def test_the_scale_and_pace_follow_the_movie():
    marks = marks_of(EVENTS[4:12])
    usual = choose_view([movie_of(PLANES)], marks, None)
    assert 12 <= usual.diameter_px <= 15 and usual.interval_s == INTERVAL_S

    large = movie_of([cv2.resize(plane, None, fx=3, fy=3) for plane in PLANES])
    enlarged = [replace(mark, x_px=3 * mark.x_px + 1, y_px=3 * mark.y_px + 1) for mark in marks]
    assert 30 <= choose_view([large], enlarged, None).diameter_px <= 45

    shares = np.arange(16)[:, None, None] / 16
    fast = (PLANES[:-1, None] * (1 - shares) + PLANES[1:, None] * shares).reshape(-1, 160, 160)
    later = [replace(mark, seq=16 * mark.seq) for mark in marks]
    assert choose_view([movie_of(fast, 1.0)], later, 12).interval_s >= 4


def test_a_movie_too_large_for_memory_keeps_the_surroundings_of_its_marks(monkeypatch):
    monkeypatch.setattr(filming, "MOST_PIXELS", 200_000)
    monkeypatch.setattr(filming, "_TILE_PX", 40)
    marks = marks_of(EVENTS[::3])
    footage = prepare([movie_of(PLANES)], marks, 12, seed=0)
    assert sum(snapshot.codes.size for snapshot in footage.snapshots.values()) <= 400_000
    labels, lost = filming.place_marks(footage, marks)
    assert not lost and [footage.mark_at(place) for place in labels.marks] == marks


def test_a_triggers_clip_joins_the_footage_at_its_scale_and_brightness():
    pipeline = Pipeline(flash_bundle())
    result = next(r for r in map(pipeline.process, frames_of(PLANES)) if r.triggers)
    (trigger, *_), view = result.triggers, flash_bundle().detectors[0].entry.view
    in_movie = EventMark("movie", POSITION, trigger.seq, trigger.x_px, trigger.y_px, "no")
    clip = Clip(result.clips[trigger.x_px, trigger.y_px].levels, view)
    footage = prepare([movie_of(PLANES)], marks_of(EVENTS), 15, seed=0)
    labels, _ = filming.place_marks(footage, [in_movie, replace(in_movie, source="j", clip=clip)])

    def levels(place):
        tick, x, y = place.round().astype(int)
        return [frame.levels[0, frame.codes[0, y, x]] for frame in footage.frames_at(tick)]

    assert levels(labels.no[1]) == pytest.approx(levels(labels.no[0]), abs=0.6)


def test_the_command_refuses_too_few_marks_and_writes_nothing(tmp_path):
    tifffile.imwrite(tmp_path / "movie.tif", PLANES)
    (tmp_path / "marks.csv").write_text("seq,x,y\n5,20,20\n")
    arguments = [
        "teach",
        "movie.tif",
        "marks.csv",
        "--event",
        "flash",
        "--out",
        "flash.cue",
        "--interval",
        "600",
    ]
    done = run("cellcue-trainer", *arguments, cwd=tmp_path)
    assert done.returncode and "at least 6" in done.stderr
    assert not (tmp_path / "flash.cue").exists()
