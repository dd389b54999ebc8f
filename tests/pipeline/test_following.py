"""Frames that name a followed cell, and z-stacks."""

from dataclasses import replace

import numpy as np
import pytest

from cellcue.bundle import load_bundle
from cellcue.config import PipelineSettings
from cellcue.core.frame import FollowedCell, Frame
from cellcue.core.results import Cells, Event
from cellcue.pipeline import Pipeline
from cellcue.pipeline.following import Follower
from cellcue.sim import Specimen
from cellcue.tracking.tracker import Step
from cellcue.vision.focus import sharpest_z_um

FRAME = Frame("cell", 0, 0.0, np.zeros((101, 101)), follow=FollowedCell("A1", 17, 20.0))
ANY_CELL = [{"name": name, "enter": load_bundle(None).classes} for name in ("first", "second")]
CALIBRATION = {"um_per_px": ((0.5, 0), (0, 0.5)), "frame_px": (160, 160), "offset_um": (5, 5)}


def show(follower, x_by_track, events=()):
    """Show nuclei along the middle row. Returns their tracks, the cell's x, the events' tracks."""
    track, x_px = np.array(list(x_by_track), int), np.array(list(x_by_track.values()), float)
    ones = np.ones(len(track))
    cells = Cells(("a",), track, 0 * track, x_px, 50 * ones, ones, ones, ones[:, None], ones < 0)
    step, events = follower.identify(FRAME, Step(cells, track, 20.0, (0, 0)), list(events))
    sighting = follower.sighting(FRAME, None)
    return step.cells.track.tolist(), sighting and sighting.x_px, [e.track for e in events]


def onset(track, x_px):
    return Event("anaphase_onset", track, x_px, 50.0, 0.9, "")


def test_the_cell_keeps_the_surveys_track_even_if_its_own_breaks():
    follower = Follower()
    assert show(follower, {1: 28, 2: 54})[:2] == ([18, 17], 54)
    assert show(follower, {1: 28})[1] is None
    assert show(follower, {1: 28, 3: 51})[:2] == ([18, 17], 51)


def test_a_bystander_that_moves_in_is_not_taken_for_the_cell():
    follower = Follower()
    show(follower, {1: 28, 2: 50})
    for x_px in (36, 42, 49):
        assert show(follower, {1: x_px}, [onset(1, x_px)]) == ([18], None, [18])


def test_only_an_event_at_the_cell_is_its_own_and_parted_sisters_end_it():
    follower = Follower()
    show(follower, {1: 28, 2: 50})
    events = [onset(2, 29), onset(0, 51)]
    assert show(follower, {1: 28, 3: 46, 4: 56}, events)[1:] == (51, [19, 17])
    assert show(follower, {1: 20, 3: 39, 4: 62})[1] is None


@pytest.fixture(scope="module")
def scene():
    """A stack centred on a rounded cell among flat ones, and that cell's height."""
    specimen = Specimen(4, (160, 160), nuclei=10, phase_mix={"metaphase": 0.3}, margin_px=40)
    cells = specimen.cells_at(0)
    row = cells.height_um.argmax()
    offset_px, z_um = (cells.x_px[row] - 79.5, cells.y_px[row] - 79.5), (-2.0, 0.5, 3.0, 5.5)
    stack = np.stack([specimen.view(0, "H2B", offset_px, (160, 160), 1, z) for z in z_um])
    assert cells.height_um[row] > 2
    return Frame("A1", 0, 0.0, stack, stage_um=(0, 0), z_um=z_um), cells.height_um[row]


def pipeline():
    settings = PipelineSettings(diameter=22, rules=ANY_CELL, calibration=CALIBRATION)
    return Pipeline(load_bundle(None), settings)


def test_each_trigger_of_a_stack_has_its_own_cells_z(scene):
    frame, height_um = scene
    triggers = pipeline().process(replace(frame, rules=("second",))).triggers
    own, *others = sorted(triggers, key=lambda t: np.hypot(t.x_px - 79.5, t.y_px - 79.5))
    assert {trigger.rule for trigger in triggers} == {"second"}
    assert own.fields(1)["z_um"] == pytest.approx(height_um, abs=0.5)
    assert sum(abs(trigger.z_um) < 0.5 for trigger in others) >= 2  # The flat cells.


def test_only_the_followed_cell_fires_and_the_others_still_can(scene):
    frame, height_um = scene
    shared = pipeline()
    result = shared.process(replace(frame, position="cell", follow=FollowedCell("A1", 17, 22.0)))
    assert len(result.cells) > 3 and not result.held_back
    assert [(t.rule, t.track) for t in result.triggers] == [("first", 17), ("second", 17)]
    assert result.followed[2:] == pytest.approx((0, 0, height_um), abs=1)
    assert len(shared.process(frame).triggers) > 4


def test_a_follow_that_is_over_is_forgotten(scene):
    shared, frame = pipeline(), replace(scene[0], position="cell", follow=FRAME.follow)
    assert [shared.process(frame).status for _ in range(2)] == ["ok", "dropped"]
    shared.process(replace(scene[0], following=()))
    assert shared.process(frame).status == "ok"


def test_a_stack_is_not_read_as_channels(scene):
    result = pipeline().process(replace(scene[0], z_um=None, channels=("H2B",)))
    assert result.status == "rejected" and "z_um" in result.reason


@pytest.mark.parametrize("z_um", [(3, 2, 1), (1, 1, 3), (5, 5, 5), (1, 2, 3)])
@pytest.mark.parametrize("contrast", [0, 100])
def test_focus_stays_within_the_stack_on_odd_input(z_um, contrast):
    stack = contrast * np.random.default_rng(0).random((3, 5, 7))
    assert min(z_um) <= sharpest_z_um(stack, z_um, 6.4, -0.4, 20.0) <= max(z_um)
