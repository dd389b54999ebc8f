"""What replay adds to the pipeline's time, and how its memory grows with a movie's length."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.figures import Figure, median_seconds
from benchmarks.movies import HELA_INTERVAL_S
from benchmarks.replaying import (
    command_seconds,
    hela_folder,
    linked_hela,
    replay_here,
)
from cellcue.bundle import load_bundle
from cellcue.core.frame import Frame
from cellcue.core.results import FrameResult
from cellcue.pages.pictures import data_uri
from cellcue.pipeline import Pipeline
from cellcue.replay import ReadOptions, open_recording, replay
from cellcue.replay.lineage import Lineage
from cellcue.replay.output.history import History
from cellcue.replay.output.part import SUMMARY_FILE, Extras, PartWriter
from cellcue.replay.output.section import OutlinedFrame, Past, write_section
from cellcue.replay.output.spool import CellSpool
from cellcue.replay.output.strips import StripCutter
from cellcue.replay.output.summary import Summary
from cellcue.replay.output.video import outlined_frame

# A child's ru_maxrss starts from its parent's, so the command reports its own peak.
_REPORTING_PEAK = (
    "import atexit; from cellcue.cli.main import main; "
    "atexit.register(lambda: print(open('/proc/self/status').read())); main()"
)


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from _overhead(Path(scratch))
        yield from _memory(Path(scratch))


def _overhead(scratch: Path) -> Iterator[Figure]:
    with open_recording(hela_folder(), ReadOptions(HELA_INTERVAL_S)) as recording:
        frames = list(recording.frames())
    bundle, movie = load_bundle(), np.stack([frame.pixels for frame in frames])
    arguments = (hela_folder(), "--interval", HELA_INTERVAL_S, "--out", scratch / "out")

    def process(masks: bool = False) -> list[FrameResult]:
        pipeline = Pipeline(bundle)
        return [pipeline.process(frame, masks=masks) for frame in frames]

    pipeline_s = median_seconds(process, 3)
    replay_s = median_seconds(lambda: replay_here(*arguments), 3)
    report_s = _report_seconds(frames, process(masks=True), scratch)
    api_s = median_seconds(
        lambda: list(replay(movie, bundle=bundle, interval_s=HELA_INTERVAL_S)), 3
    )
    yield Figure("hela/02: the pipeline alone, frames in memory", pipeline_s, "s")
    yield Figure("hela/02: replay with its report, without start-up", replay_s, "s")
    yield Figure("hela/02: the report alone", report_s, "s")
    ratio = (replay_s - report_s) / pipeline_s
    yield Figure(
        "hela/02: replay less start-up and report, over the pipeline", ratio, "x", at_most=1.3
    )
    yield Figure("hela/02: the Python API on an array, over the pipeline", api_s / pipeline_s, "x")
    yield Figure("hela/02: the whole command", command_seconds(*arguments), "s")
    for extra in ("--masks", "--video"):
        yield Figure(
            f"hela/02: the whole command with {extra}", command_seconds(*arguments, extra), "s"
        )


def _report_seconds(frames: list[Frame], results: list[FrameResult], scratch: Path) -> float:
    """All the work that is for the report only: strips, history, two outlined frames, the page."""
    bundle = load_bundle()
    writer = PartWriter(scratch / "part", "02", len(frames), Extras(), 1)
    for frame, result in zip(frames, results, strict=True):
        writer.add(frame, result, bundle)
    writer.finish(hela_folder(), "02", [])
    summary = Summary.model_validate_json((scratch / "part" / SUMMARY_FILE).read_bytes())

    def report() -> None:
        strips, past = (
            StripCutter(scratch / "spool", 2**30),
            Past(History(), Lineage(), CellSpool(scratch / "cells")),
        )
        for frame, result in zip(frames, results, strict=True):
            strips.add(frame, result)
            past.add(result, result.cells, bundle.roles)
            if frame.seq in (0, len(frames) // 2):
                uri = data_uri(outlined_frame(frame.pixels, result.cells, result.masks), "jpeg")
        write_section(
            scratch / "section",
            summary,
            past,
            past.lineage.finish(),
            strips,
            OutlinedFrame(0, 0, uri),
        )
        (scratch / "spool").unlink()
        past.spool.discard()

    return median_seconds(report, 3)


def _memory(scratch: Path) -> Iterator[Figure]:
    peaks_mb = []
    for frame_count in (92, 920):
        movie = linked_hela(scratch / str(frame_count), frame_count)
        arguments = (movie, "--interval", HELA_INTERVAL_S, "--out", movie / "out")
        command = [sys.executable, "-c", _REPORTING_PEAK, "replay", *map(str, arguments)]
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        peaks_mb.append(int(re.search(r"VmHWM:\s*(\d+)", printed)[1]) / 1024)
        yield Figure(f"peak memory, {frame_count} frames", peaks_mb[-1], "MB")
    yield Figure("peak memory at ten times the length", peaks_mb[1] / peaks_mb[0], "x", at_most=1.2)
