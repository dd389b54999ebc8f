"""Saving what the microscope acquires, off the acquisition thread."""

import itertools
import logging
import queue
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self
from urllib.parse import quote

import tifffile
from pymmcore_plus import CMMCorePlus
from useq import MDAEvent

from cellcue.client.micromanager.plan import Image
from cellcue.errors import CellcueError
from cellcue.io.files import atomic_path
from cellcue.io.tables import write_table

MAX_UNSAVED_IMAGES = 128
# Centre first, as the others are matched to it.
CALIBRATION_STEPS = ((0, 0), (1, 0), (1, 1), (0, 1), (-1, 0), (-1, -1), (0, -1))

log = logging.getLogger("cellcue")


class Saver:
    """Writes into a new folder under `parent`, so that no earlier run is overwritten."""

    def __init__(self, parent: Path) -> None:
        self.folder = _new_folder(parent)
        self.failures = 0
        self._jobs: queue.Queue[Callable[[], object] | None] = queue.Queue(MAX_UNSAVED_IMAGES)
        self._thread = threading.Thread(target=self._run, name="cellcue-saver", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._jobs.put(None)
        self._thread.join()

    def save(self, kind: str, name: str, image: Image) -> None:
        """Waits only if the disk is far behind, which is better than losing the image."""
        index = image.event.index
        tile = f"_g{index['g']}" if "g" in index and kind != "survey" else ""
        steps = "".join(f"_{a}{index[a]:04}" for a in ("cam", "t", "c", "z") if a in index)
        path = self.folder / kind / f"{quote(name, safe='')}{tile}{steps}.tif"
        self._jobs.put(lambda: _write_image(path, image))

    def note(self, line: str) -> None:
        """Add a line to the list of triggers."""

        def append() -> None:
            with (self.folder / "triggers.jsonl").open("a", encoding="utf-8") as notes:
                print(line, file=notes)

        self._jobs.put(append)

    def _run(self) -> None:
        for job in iter(self._jobs.get, None):
            try:
                job()
            except (OSError, ValueError) as error:
                self.failures += 1
                log.error("Cannot save to %s: %s", self.folder, error)


def take_calibration_frames(core: CMMCorePlus, folder: Path | str, step_um: float) -> None:
    """Snap around the present position, for `cellcue calibrate FOLDER`, and return to it.

    `step_um` should be about a quarter of the field's width.
    """
    folder = Path(folder)
    if folder.exists() and any(folder.iterdir()):
        raise CellcueError(f"{folder} is not empty: name a new folder.")
    x_um, y_um = core.getXYPosition()
    rows = []
    try:
        for index, (right, down) in enumerate(CALIBRATION_STEPS):
            core.setXYPosition(x_um + right * step_um, y_um + down * step_um)
            core.waitForSystem()
            core.snapImage()
            stage_um = (core.getXPosition(), core.getYPosition())
            image = Image(MDAEvent(), core.getImage(), 0.0, stage_um, core.getPixelSizeUm())
            _write_image(folder / f"{index}.tif", image)
            rows.append((f"{index}.tif", *stage_um))
    finally:
        core.setXYPosition(x_um, y_um)
    write_table(folder / "stage.csv", ("path", "x_um", "y_um"), rows)


def _write_image(path: Path, image: Image) -> None:
    x_um, y_um = image.stage_um
    plane = {"DeltaT": image.time_s, "PositionX": x_um, "PositionY": y_um}
    units = dict.fromkeys(("PositionXUnit", "PositionYUnit"), "\N{MICRO SIGN}m")
    metadata: dict[str, object] = {"Plane": [plane | units]}
    if image.pixel_size_um:
        metadata |= dict.fromkeys(("PhysicalSizeX", "PhysicalSizeY"), image.pixel_size_um)
    with atomic_path(path) as scratch:
        tifffile.imwrite(scratch, image.pixels, ome=True, metadata=metadata)


def _new_folder(parent: Path) -> Path:
    stamp = time.strftime("%Y-%m-%d_%H%M%S")
    names = (f"{stamp}_{number}" if number > 1 else stamp for number in itertools.count(1))
    folder = next(parent / name for name in names if not (parent / name).exists())
    folder.mkdir(parents=True)
    return folder
