"""What is saved, and how replay reads it."""

import csv

import numpy as np
import pytest
import tifffile
from useq import MDASequence

from cellcue.replay import ReadOptions, open_recording
from tests.client.micromanager.support import AT_CELL, STACK, SURVEY
from tests.support import run


def test_an_image_carries_its_channel_z_exposure_time_and_place(
    prepare, daemon, microscope, tmp_path
):
    name = 'GFP & <µ "2">'
    microscope.core.defineConfig("Channel", name, "Camera", "Filter", "tubulin")
    daemon.triggers["A1", 1] = [AT_CELL]
    prepare(
        follow_up=STACK.replace(channels=[{"config": name, "exposure": 7}]), folder=tmp_path
    ).run()
    with tifffile.TiffFile(next(tmp_path.glob("*/follow_ups/*_z0001.tif"))) as tiff:
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
    plane = pixels["Plane"]
    assert pixels["Channel"]["Name"] == name and 100 < plane["DeltaT"] < 120
    assert [plane[f"Position{axis}"] for axis in "XYZ"] == [7, -3, 51]
    assert (plane["ExposureTime"], plane["ExposureTimeUnit"]) == (7, "ms")


def test_a_runs_folder_is_replayed_with_its_true_times(prepare, daemon, tmp_path):
    daemon.triggers["ctrl t1", 0] = daemon.triggers["ctrl t1", 10] = [AT_CELL]
    survey = SURVEY.replace(
        stage_positions=[{"name": "ctrl t1", "x": 3, "y": 4, "z": 0}],
        z_plan={"range": 2, "step": 2},
        time_plan={"interval": 60, "loops": 21},
    )
    follow_up = MDASequence(
        channels=["H2B"], time_plan={"interval": 301, "loops": 3}, setup={"roi": (8, 8, 40, 40)}
    )
    experiment = prepare(survey, follow_up, tmp_path / "images")
    experiment.run()
    with open_recording(experiment.folder) as recording:
        assert recording.positions == ("ctrl t1", "trigger10", "trigger20")
        for sent, saved in zip(daemon.frames, recording.frames("ctrl t1"), strict=True):
            np.testing.assert_array_equal(saved.planes, sent.planes)
            assert (saved.seq, saved.stage_um, saved.channels) == (sent.seq, (3, 4), ("H2B",))
            assert saved.time_s == pytest.approx(sent.time_s - daemon.frames[0].time_s, abs=1e-3)
        assert [round(frame.time_s / 301) for frame in recording.frames("trigger20")] == [0, 1, 2]
    done = run("cellcue", "replay", experiment.folder, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    with (tmp_path / "out/frames.csv").open(encoding="utf-8-sig") as frames:
        times_s = [float(r["time_s"]) for r in csv.DictReader(frames) if r["position"] == "ctrl t1"]
    assert times_s == pytest.approx([0, 603, 1206], abs=20)


def test_a_runs_folder_is_read_in_the_channels_that_were_streamed(prepare, daemon, tmp_path):
    daemon.triggers["A1", 0] = [AT_CELL]
    both = {"channels": ["tubulin", "H2B"]}
    experiment = prepare(
        SURVEY.replace(**both), STACK.replace(**both), tmp_path, channels=["H2B", "tubulin"]
    )
    experiment.run()
    with open_recording(experiment.folder) as recording:
        assert {frame.channels for frame in recording.frames()} == {("H2B", "tubulin")}
        np.testing.assert_array_equal(recording.frame("A1", 0).planes, daemon.frames[0].planes)
    with open_recording(experiment.folder, ReadOptions(channels=("tubulin",))) as recording:
        assert recording.channels == ("tubulin",)
