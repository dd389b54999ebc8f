import functools
from dataclasses import replace

import numpy as np
import pytest
import tifffile

from cellcue.bundle import archive, load_bundle
from cellcue.pipeline.warm_up import warm_up_frames
from cellcue.rules.schema import Rule
from cellcue.sim import Specimen
from cellcue.sim import disturbances as spoil
from tests.replay.support import invoke, rows, save_movie
from tests.scenes import new_pipeline, play, triggers

SPECIMEN = Specimen(4, (320, 320), 30, 24, dividing_share=0.4, dividing_within_s=480, margin_px=99)
FLAWS = {
    "lamp_off": functools.partial(spoil.exposed, gain=0),
    "doubled": functools.partial(spoil.double_exposed, shift_px=(24, 0)),
    "defocused": functools.partial(spoil.defocused, sigma_px=5),
    "half_read": spoil.half_read,
}


@functools.cache
def film():
    return tuple(SPECIMEN.frames(12))


def process(frames, **settings):
    pipeline = new_pipeline(**settings)
    return [pipeline.process(frame, masks=True) for frame in frames]


@pytest.mark.parametrize("change", FLAWS.values(), ids=FLAWS)
def test_a_bad_frame_is_as_if_it_had_never_come(change):
    rules = [Rule(name="onset", event="anaphase_onset"), Rule(name="arm", enter="metaphase")]
    results = process(spoil.disturb(film(), {5}, change), rules=rules)
    bad = results.pop(5)
    assert (bad.status, len(bad.cells), bad.triggers, bad.masks.max()) == ("ok", 0, (), 0)
    assert bad.flaw
    without = process([frame for frame in film() if frame.seq != 5], rules=rules)
    assert [r.cell_columns() for r in results] == [r.cell_columns() for r in without]
    assert triggers(results) == triggers(without)
    assert any(trigger.seq == 6 for trigger in triggers(results))


@pytest.mark.parametrize("moved", [{5}, range(5, 12)], ids=["for_one_frame", "for_good"])
def test_tracks_follow_a_jump(moved):
    results = process(SPECIMEN.frame(k, (70, -40) if k in moved else (0, 0)) for k in range(12))
    assert results[5].shift_px == pytest.approx((-70, 40), abs=1.5)
    assert np.isin(results[5].cells.track, results[4].cells.track).mean() > 0.5
    assert len(triggers(results)) >= len(SPECIMEN.divisions(12)) / 2
    for trigger in triggers(results):
        # A view centred on the trigger also has the sisters that the frame's edge hid.
        offset_px = np.add((70, -40) if trigger.seq in moved else 0, (trigger.x_px, trigger.y_px))
        cells = SPECIMEN.cells_at(trigger.time_s, offset_px - 160)
        assert "anaphase" in cells.phase[np.hypot(cells.x_px - 160, cells.y_px - 160) < 24]


def test_onsets_in_a_pause_are_held_back_and_the_tracks_go_on():
    results = process(spoil.paused(film(), range(3, 9)))
    after = results[3]
    assert "untimed" in {trigger.held_back for trigger in after.held_back}
    assert not after.triggers
    assert np.isin(results[2].cells.track, after.cells.track).mean() > 0.5


@pytest.mark.parametrize("name", ["phase/phase.tif", "psc/psc.tif"])
def test_phase_contrast_fires_nothing_and_points_to_teach(data, name):
    results = play(tifffile.imread(data / "movies" / name)[200:215], 900, diameter=None)
    assert not triggers(results)
    assert "cellcue-trainer teach" in results[-1].warning


@pytest.mark.parametrize("own", [None, "labels", archive.SEGMENTER, archive.CLASSIFIER])
def test_a_negative_holds_rules_on_cells_unless_the_user_brings_a_part(own):
    pipeline = new_pipeline(rules=[Rule(name="any", measure="area_px", above=1)])
    frame = replace(film()[0], pixels=~film()[0].pixels)
    if own == "labels":
        frame = replace(frame, labels=process(film()[:1])[0].masks)
    elif own:
        pipeline.bundle = load_bundle()
        pipeline.bundle.members = {**pipeline.bundle.members, own: b"other weights"}
    result = pipeline.process(frame)
    assert result.warning
    reasons = {trigger.held_back for trigger in (*result.triggers, *result.held_back)}
    assert reasons == {None if own else "not_nuclei"}


def test_replay_tells_of_bad_frames_and_of_a_negative(tmp_path):
    movie = np.stack([frame.pixels for frame in film()[:4]])
    for name, planes in {"dark": 0 * movie, "negative": ~movie}.items():
        save_movie(tmp_path / f"{name}.tif", planes)
    invoke(tmp_path / "dark.tif", "--out", tmp_path / "a")
    assert [row["flaw"] for row in rows(tmp_path / "a/frames.csv")] == ["blank"] * 4
    invoke(tmp_path / "negative.tif", "--out", tmp_path / "b")
    assert "cellcue-trainer teach" in (tmp_path / "b/report.html").read_text(encoding="utf-8")


def test_the_frames_that_warm_the_kernels_up_are_sound():
    assert not any(result.flaw for result in process(warm_up_frames(1)))
