from dataclasses import replace

import cv2
import numpy as np
import pytest

from cellcue.bundle import load_bundle
from cellcue.bundle.writing import combine_bundles
from cellcue.config import PipelineSettings
from cellcue.core.frame import Frame
from cellcue.pipeline import Pipeline
from cellcue.rules.schema import Rule
from cellcue.scoring.counts import Counts
from tests.flashes import INTERVAL_S, counts, flash_bundle, flashes, frames_of

PLANES, EVENTS = flashes()
ALL_ONCE = Counts(len(EVENTS), 0, 0)


def fired(frames, bundle=None, threads=None, **settings):
    pipeline = Pipeline(bundle or flash_bundle(), PipelineSettings(**settings), threads)
    return [trigger for frame in frames for trigger in pipeline.process(frame).triggers]


def test_with_no_rules_and_no_nuclei_each_event_fires_once_in_its_own_frame():
    pipeline = Pipeline(flash_bundle())
    pipeline.warm_up()
    results = [pipeline.process(frame, masks=True) for frame in frames_of(PLANES)]
    triggers = [trigger for result in results for trigger in result.triggers]
    assert counts(EVENTS, triggers, frames=0) == ALL_ONCE
    assert {(t.rule, t.track, t.evidence) for t in triggers} == {("flash", 0, "taught")}
    assert all(len(result.cells) == 0 and result.diameter_px == 12 for result in results)


def test_threads_do_not_change_the_triggers():
    assert fired(frames_of(PLANES), threads=1) == fired(frames_of(PLANES), threads=2)


def test_a_rule_limits_a_taught_event():
    rule = Rule(name="twice", event="Flash", max_per_run=2)
    assert [t.rule for t in fired(frames_of(PLANES), rules=(rule,))] == ["twice"] * 2


@pytest.mark.parametrize("gain", [0.3, 200.0])
def test_the_lamp_and_bit_depth_make_no_difference(gain):
    assert counts(EVENTS, fired(frames_of(PLANES * np.float32(gain)))) == ALL_ONCE


def test_faster_frames_are_compared_at_the_taught_interval_and_still_fire_once():
    triggers = fired(frames_of(PLANES.repeat(8, axis=0), INTERVAL_S / 8))
    assert counts(EVENTS, [replace(t, seq=t.seq // 8) for t in triggers]) == ALL_ONCE


@pytest.mark.parametrize("by", ["pixel size", "diameter"])
def test_another_magnification(by):
    planes = [cv2.resize(plane, None, fx=2, fy=2) for plane in PLANES]
    if by == "diameter":
        triggers = fired(frames_of(planes), diameter=24)
    else:
        triggers = fired(frames_of(planes, pixel_size_um=0.5), flash_bundle(pixel_size_um=1.0))
    halved = [replace(t, x_px=t.x_px / 2, y_px=t.y_px / 2) for t in triggers]
    assert counts(EVENTS, halved) == ALL_ONCE


@pytest.mark.parametrize("spoil", [np.zeros_like, lambda p: np.full_like(p, 255), lambda p: p // 4])
def test_a_bad_frame_fires_nothing_then_or_later(spoil):
    planes = PLANES.copy()
    planes[20] = spoil(planes[20])
    triggers = fired(frames_of(planes))
    assert 20 not in {trigger.seq for trigger in triggers}
    assert counts(EVENTS, triggers) == ALL_ONCE


def test_a_stage_jump_is_no_event():
    planes = np.pad(PLANES, ((0, 0), (0, 0), (20, 20)), mode="edge")
    planes[20:] = np.roll(planes[20:], 15, axis=2)
    moved = [replace(e, x_px=e.x_px + (35 if e.seq >= 20 else 20)) for e in EVENTS]
    assert counts(moved, fired(frames_of(planes))) == ALL_ONCE


def test_beside_a_classifier_it_keeps_its_own_scale():
    both = combine_bundles("both", [load_bundle(), flash_bundle()])
    early = [event for event in EVENTS if event.seq < 14]
    assert counts(early, fired(frames_of(PLANES[:14]), both, diameter=30)) == Counts(len(early))


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (40, 2)])
def test_tiny_frames_are_harmless(shape):
    random = np.random.default_rng(0)
    planes = random.integers(90, 110, (4, *shape), np.uint8)
    assert fired(Frame("A1", k, k * INTERVAL_S, plane) for k, plane in enumerate(planes)) == []
