import numpy as np
import pytest
import tifffile

from cellcue.config import PipelineSettings
from cellcue.core import limits
from cellcue.core.frame import Frame
from cellcue.errors import CellcueError
from cellcue.rules.schema import Rule
from cellcue.scoring.ctc import ChallengeTruth
from cellcue.scoring.events import Event, Tolerance, match_events
from cellcue.sim import Specimen
from tests.scenes import draw, film, new_pipeline, parting, plate, play, sisters, triggers

BEFORE, AFTER = film([[plate(128, 128)], sisters(128, 128)])
ONCE_A_RUN = [Rule(name="once", event="anaphase_onset", max_per_run=1)]


def divide(pipeline, position="A1", start_s=0.0, run=None):
    pipeline.process(Frame(position, 0, start_s, BEFORE, run))
    return pipeline.process(Frame(position, 1, start_s + 1800, AFTER, run))


@pytest.mark.parametrize(("seq", "time_s"), [(1, 1800), (1, 9000), (0, 0)])
def test_repeats_and_stragglers_are_dropped(seq, time_s):
    pipeline = new_pipeline()
    assert divide(pipeline).triggers
    assert pipeline.process(Frame("A1", seq, time_s, AFTER)).status == "dropped"


@pytest.mark.parametrize("restart", [{"run": "next"}, {"start_s": 9000}])
def test_caps_span_positions_and_end_with_the_run(restart):
    pipeline = new_pipeline(rules=ONCE_A_RUN)
    for run in ({}, restart):
        assert divide(pipeline, "A1", **run).triggers
        assert [t.held_back for t in divide(pipeline, "B2", **run).held_back] == ["max_per_run"]


@pytest.mark.parametrize("clock_restarts", [False, True])
def test_a_sender_that_restarts_in_mid_anaphase_gets_no_second_trigger(clock_restarts):
    pipeline, planes = new_pipeline(), film(parting())
    start_s = 0.0 if clock_restarts else 150.0
    frames = [Frame("A1", k, 10.0 * k, plane, "first") for k, plane in enumerate(planes[:15])]
    frames += [Frame("A1", k, start_s + 10 * k, p, "second") for k, p in enumerate(planes[15:])]
    assert len(triggers(map(pipeline.process, frames))) == 1
    # The same movie from its start is a new event, though.
    again = [Frame("A1", k, 10.0 * k, plane, "third") for k, plane in enumerate(planes)]
    assert len(triggers(map(pipeline.process, again))) == 1


def test_a_stray_frame_costs_a_run_neither_its_tracks_nor_its_counts():
    pipeline = new_pipeline(rules=ONCE_A_RUN)
    pipeline.process(Frame("A1", 0, 0.0, BEFORE, "night"))
    pipeline.process(Frame("A1", 0, 0.0, BEFORE, "snap"))
    assert pipeline.process(Frame("A1", 1, 1800.0, AFTER, "night")).triggers
    assert [t.held_back for t in divide(pipeline, "B2", run="night").held_back] == ["max_per_run"]


def test_new_frame_size_ends_the_tracks_without_reusing_ids():
    first, second = play([BEFORE, AFTER[:, :250]])
    assert not second.triggers
    assert second.cells.track.min() > first.cells.track.max()


def test_reconfigure_keeps_the_tracks_and_refuses_bad_rules():
    pipeline = new_pipeline()
    pipeline.process(Frame("A1", 0, 0.0, BEFORE))
    with pytest.raises(CellcueError):
        pipeline.reconfigure(pipeline.bundle, PipelineSettings(rules=[Rule(name="r", enter="?")]))
    pipeline.reconfigure(pipeline.bundle, PipelineSettings(diameter=26, rules=ONCE_A_RUN))
    assert [t.rule for t in pipeline.process(Frame("A1", 1, 1800.0, AFTER)).triggers] == ["once"]


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (np.where(AFTER > 900, np.nan, AFTER), "NaN"),
        (np.float32(AFTER) * 1e30, "beyond"),
        (np.zeros((0, 5)), "no image"),
        (np.zeros((2, limits.MAX_FRAME_SIDE_PX + 1)), "longer than"),
    ],
)
def test_a_rejected_frame_changes_nothing(pixels, cause):
    _, rejected, after = play([BEFORE, pixels, AFTER])
    assert rejected.status == "rejected"
    assert cause in rejected.reason
    assert len(after.triggers) == 1


@pytest.mark.parametrize("diameter", [None, 8, 24])
def test_noise_and_saturation_fire_nothing(diameter):
    random = np.random.default_rng(0)
    planes = [random.integers(0, 65536, (256, 256), np.uint16) for _ in range(20)]
    planes += [np.full((256, 256), 65535, np.uint16), draw([]), np.zeros((256, 256), np.uint16)]
    results = play(planes, 10, diameter=diameter)
    assert {result.status for result in results} == {"ok"}
    assert not triggers(results)


@pytest.mark.parametrize(("interval_s", "count"), [(10, 70), (60, 40), (300, 30)])
def test_simulator(interval_s, count):
    within_s = interval_s * count - 120
    specimen = Specimen(
        3,
        (512, 512),
        70,
        22,
        interval_s,
        position="A1",
        dividing_share=0.3,
        dividing_within_s=within_s,
    )
    fired = triggers(play([f.pixels for f in specimen.frames(count)], interval_s, diameter=None))
    score = match_events(
        specimen.divisions(count), fired, specimen.shape, Tolerance.after_onset(interval_s)
    )
    assert score.counts.f1 >= 0.95


@pytest.fixture(scope="module")
def hela(data):
    planes = [tifffile.imread(file) for file in sorted((data / "movies/hela/02").iterdir())]
    return planes, triggers(play(planes, diameter=None))


def test_hela_events(data, hela):
    planes, fired = hela
    events = ChallengeTruth(data / "movies/hela/02_GT").divisions("A1")
    score = match_events(events, fired, planes[0].shape)
    assert score.counts.f1 >= 0.9
    assert score.exact_share >= 0.95


def test_cutting_a_movie_short_changes_no_earlier_trigger(hela):
    planes, fired = hela
    earlier = [trigger for trigger in fired if trigger.seq < 30]
    assert len(earlier) > 40
    assert triggers(play(planes[:30], diameter=None)) == earlier


def test_drosophila_plates_fire_once_each(data):
    movie = tifffile.imread(data / "movies/drosophila.tif")
    # Model-labelled, give or take two frames.
    onsets = [Event("A1", 19, 483, 220), Event("A1", 20, 143, 88), Event("A1", 21, 288, 60)]
    fired = triggers(play(movie, 7, diameter=None))
    assert match_events(onsets, fired, movie.shape[1:], Tolerance(3, 3)).counts.f1 == 1


def test_gowt1_stays_quiet(data):
    planes = map(tifffile.imread, sorted((data / "movies/gowt1/01").iterdir()))
    assert len(triggers(play(planes, 300, diameter=None))) <= 1
