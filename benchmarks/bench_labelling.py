"""The labelling page with a pool of 100,000 cells, timed in Chromium; and the default study."""

import resource
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.figures import Figure, data_folder
from cellcue.replay import open_recording
from cellcue_trainer.labelling.command import serve_session
from cellcue_trainer.labelling.opening import open_pool
from cellcue_trainer.labelling.session import Session
from cellcue_trainer.research.study.command import load_set, run_trials
from cellcue_trainer.research.study.protocol import Protocol
from tests.browser import chromium

ANSWERS = 60
# Ten times as fast as the fastest expert, so that answers arrive during retraining.
PAUSE_MS = 300
CLASS_COUNT = 4

# From the key going down until the next cell's picture is decoded and the browser paints.
_PRESS_AND_TIME = """async (key) => {
  const changed = new Promise((done) =>
    new MutationObserver(done).observe(document.querySelector("#close-up"), { attributes: true }));
  const start = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  await changed;
  await document.querySelector("#close-up").decode();
  await new Promise(requestAnimationFrame);
  return performance.now() - start;
}"""


def measure() -> Iterator[Figure]:
    hela = data_folder() / "movies/hela/02"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with open_pool(folder / "warm.labels", [hela], max_cells=1):
            pass
        yield _time_opening("open hela/02", folder / "hela.labels", [hela])
        movies, project = _four_mirror_images(hela, folder), folder / "large.labels"
        yield _time_opening("open four mirror images of it", project, movies)
        yield _time_opening("open them again", project, movies)
        yield from _time_page(project)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    yield Figure("peak memory of all the above", peak_mb, "MB")

    start_s = time.perf_counter()
    list(run_trials(load_set(data_folder() / "vignettes/mitocheck"), Protocol()))
    yield Figure("the default study of mitocheck", time.perf_counter() - start_s, "s")


def _four_mirror_images(movie: Path, folder: Path) -> list[Path]:
    paths = [folder / f"mirror{number}.tif" for number in range(4)]
    with open_recording(movie, needs_times=False) as recording:
        for path, axes in zip(paths, ((), (0,), (1,), (0, 1)), strict=True):
            with tifffile.TiffWriter(path) as tiff:
                for frame in recording.frames():
                    tiff.write(np.flip(frame.planes[0], axes), contiguous=True)
    return paths


def _time_opening(name: str, project: Path, movies: list[Path]) -> Figure:
    start_s = time.perf_counter()
    with open_pool(project, movies) as (_, pool):
        return Figure(f"{name} ({len(pool):,} cells)", time.perf_counter() - start_s, "s")


def _time_page(path: Path) -> Iterator[Figure]:
    with open_pool(path, []) as (project, pool), chromium() as browser:
        for number in range(CLASS_COUNT):
            project.add_class(f"class {number}")
        page = browser.new_page()
        with serve_session(Session(project, pool, seed=0)) as served:
            start_s = time.perf_counter()
            page.goto(served.url)
            page.wait_for_selector("#close-up[src]")
            yield Figure("load the page, up to its first cell", time.perf_counter() - start_s, "s")
            times_ms = []
            for number in range(ANSWERS):
                page.wait_for_timeout(PAUSE_MS)
                times_ms.append(page.evaluate(_PRESS_AND_TIME, str(1 + number % CLASS_COUNT)))
            yield Figure("key to next cell, median", np.median(times_ms), "ms", at_most=100)
            yield Figure("key to next cell, worst of 60", max(times_ms), "ms", at_most=100)
            page.wait_for_timeout(PAUSE_MS)
            yield Figure("switch to more like this", page.evaluate(_PRESS_AND_TIME, "m"), "ms")
