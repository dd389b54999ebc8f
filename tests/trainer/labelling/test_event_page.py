import shutil

import pytest
import tifffile
from playwright.sync_api import expect

from cellcue.demo.daemon_process import DaemonProcess
from cellcue.errors import CellcueError
from cellcue.io.readers.options import ReadOptions
from cellcue.journal import read_journal
from cellcue.scoring.counts import Counts
from cellcue.scoring.events import Event
from cellcue_trainer.export import save_bundle
from cellcue_trainer.labelling.events.app import serve_events
from cellcue_trainer.labelling.events.opening import open_material
from cellcue_trainer.labelling.sources import SourceSettings
from cellcue_trainer.teaching import questions
from tests.flashes import INTERVAL_S, POSITION, SIDE_PX, counts, flash_bundle, flashes, frames_of
from tests.service.support import PATIENCE_S, Terminal, fired, play

PLANES, EVENTS = flashes()
SETTINGS = SourceSettings(read_options=ReadOptions(INTERVAL_S))


@pytest.fixture
def movie(tmp_path):
    tifffile.imwrite(path := tmp_path / f"{POSITION}.tif", PLANES)
    return path


def answer(page, key):
    page.wait_for_selector("#question[data-ready=true]", timeout=1000 * PATIENCE_S)
    page.keyboard.press(key)


def test_clicked_events_lead_to_questions_whose_answers_are_kept(page, movie, monkeypatch):
    monkeypatch.setattr(questions, "_ROUND_STEPS", 40)
    project, clicked = movie.with_name("cells.labels"), EVENTS[::4]
    with (
        open_material(project, "flash", SETTINGS, [movie]) as material,
        serve_events(material) as up,
    ):
        page.goto(up.url)
        expect(page.locator("#hint")).to_contain_text("Mark 6 more events")
        for event in clicked:
            page.locator("#seq").fill(str(event.seq - 1))
            page.keyboard.press("ArrowRight")
            expect(page.locator("#where")).to_contain_text(f"frame {event.seq} ")
            zoom = page.locator("#field").bounding_box()["width"] / SIDE_PX
            place = {"x": (event.x_px + 0.5) * zoom, "y": (event.y_px + 0.5) * zoom}
            page.locator("#field").click(position=place)
        for key in "yyn":
            answer(page, key)
        expect(page.locator("#tally")).to_contain_text("6 marks, 2 yes, 1 no")
        page.keyboard.press("u")
        expect(page.locator("#tally")).to_contain_text("2 yes, 0 no")
        page.locator("#marks .mark:not(.near)").click()
        expect(page.locator("#tally")).to_contain_text("5 marks")
    with open_material(project, "Flash", SourceSettings()) as material:
        marks = list(material.store.marks().values())
    assert [mark.kind for mark in marks] == ["mark"] * 5 + ["yes"] * 2
    assert counts(clicked[:5], marks[:5], frames=0, distance_px=1) == Counts(5)
    assert counts([e for e in EVENTS if e not in clicked], marks[5:], frames=3).hits >= 1


def test_a_daemon_fires_a_taught_event_and_its_journal_can_be_answered(page, tmp_path):
    save_bundle(flash_bundle(), bundle := tmp_path / "flash.cue")
    state, project = tmp_path / "state", tmp_path / "cells.labels"
    with Terminal() as terminal:
        arguments = "--bundle", bundle, "--serial", terminal.port, "--dialect", "line"
        with DaemonProcess(*arguments, state_dir=state) as daemon, daemon.client() as client:
            triggers = fired(play(client, frames_of(PLANES)))
            assert len(terminal.lines(at_least=len(EVENTS))) == len(EVENTS)
    places = [Event(POSITION, t["seq"], t["x_px"], t["y_px"]) for t in triggers]
    assert counts(EVENTS, places) == Counts(len(EVENTS))
    assert all(entry.vignettes() is not None for entry in read_journal(state))

    with (
        open_material(project, "flash", SETTINGS, [state]) as material,
        serve_events(material) as up,
    ):
        page.goto(up.url)
        answer(page, "n")
        expect(page.locator("#tally")).to_contain_text("1 no")
    shutil.rmtree(state)
    with open_material(project, "flash", SourceSettings()) as material:
        (mark,) = material.store.marks().values()
    assert (mark.kind, mark.seq) == ("no", triggers[-1]["seq"])
    before, now = mark.clip.levels[[0, -1], 0, 24, 24]
    assert before < 0 < now


def test_marks_from_a_file_are_taken_once_and_follow_a_moved_recording(movie):
    project, table = movie.with_name("cells.labels"), movie.with_name("events.csv")
    table.write_text("seq,x,y\n5,20,20\n9,40,40\n")
    with open_material(project, "flash", SETTINGS, [movie, table]) as material:
        material.store.set_withdrawn(min(material.store.marks()), True)
    (folder := movie.with_name("archive")).mkdir()
    moved = movie.rename(folder / movie.name)
    with open_material(project, "flash", SourceSettings(), [moved, table]) as material:
        (mark,) = material.store.marks().values()
        assert mark.seq == 9 and mark.is_in(material.movies[0])
    with (
        pytest.raises(CellcueError, match=r"no event 'death' \(it has: flash\)"),
        open_material(project, "death", SETTINGS),
    ):
        pass
