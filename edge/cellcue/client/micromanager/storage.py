"""Saving what the microscope acquires, off the acquisition thread."""

import itertools
import json
import logging
import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import numpy as np
import tifffile
from pymmcore_plus import CMMCorePlus
from useq import MDAEvent

from cellcue.client.micromanager.stage import DEFAULT_BACKLASH_UM, Stage
from cellcue.errors import CellcueError
from cellcue.io.files import atomic_path
from cellcue.io.readers.experiment import NOTES_FILE
from cellcue.io.tables import write_table

MAX_UNSAVED_IMAGES = 128
_MICRONS = "\N{MICRO SIGN}m"
# Centre first, as the others are matched to it.
CALIBRATION_STEPS = ((0, 0), (1, 0), (1, 1), (0, 1), (-1, 0), (-1, -1), (0, -1))

log = logging.getLogger("cellcue")


@dataclass(frozen=True, eq=False)
class Image:
    """One exposure. `time_s` counts from the start of the run. Places are as measured."""

    event: MDAEvent
    pixels: np.ndarray
    time_s: float
    stage_um: tuple[float, float]
    pixel_size_um: float | None
    z_um: float | None = None
    exposure_ms: float | None = None

    @classmethod
    def of(
        cls, pixels: np.ndarray, event: MDAEvent, meta: Mapping[str, Any], time_s: float
    ) -> Self:
        """From what the engine gives for an image."""
        at_um = {"x": event.x_pos, "y": event.y_pos, "z": event.z_pos, **meta.get("position", {})}
        stage_um, pixel_size_um = (at_um["x"], at_um["y"]), meta.get("pixel_size_um") or None
        return cls(
            event, pixels, time_s, stage_um, pixel_size_um, at_um["z"], meta.get("exposure_ms")
        )


class Saver:
    """Writes into a new folder under `parent`, so that no earlier run is overwritten."""

    def __init__(self, parent: Path, streamed_channels: Sequence[str]) -> None:
        self.folder = _new_folder(parent)
        notes = {"version": 1, "channels": streamed_channels}
        (self.folder / NOTES_FILE).write_text(json.dumps(notes), encoding="utf-8")
        self.failures = 0
        self._jobs: queue.Queue[Callable[[], object] | None] = queue.Queue(MAX_UNSAVED_IMAGES)
        self._thread = threading.Thread(target=self._run, name="cellcue-saver", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._jobs.put(None)
        self._thread.join()

    def save(self, kind: str, name: str, image: Image, seq: int | None = None) -> None:
        """Waits only if the disk is far behind, which is better than losing the image."""
        index = {**image.event.index, **({} if seq is None else {"t": seq})}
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

    `folder` must be new or empty. `step_um` should be about a quarter of the field's width.

    >>> import tempfile
    >>> from cellcue.demo.micromanager_devices import demo_microscope
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     take_calibration_frames(demo_microscope().core, folder, step_um=25)
    ...     len(list(Path(folder).glob("*.tif")))
    7
    """
    folder = Path(folder)
    if folder.exists() and any(folder.iterdir()):
        raise CellcueError(f"{folder} is not empty: name a new folder.")
    x_um, y_um = core.getXYPosition()
    rows, stage = [], Stage(core, DEFAULT_BACKLASH_UM)
    try:
        for index, (right, down) in enumerate(CALIBRATION_STEPS):
            if failure := stage.move(x_um + right * step_um, y_um + down * step_um, step_um / 2):
                raise CellcueError(f"The calibration frames cannot be taken: {failure}.")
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
    stamps = {
        "DeltaT": (image.time_s, "s"),
        "ExposureTime": (image.exposure_ms, "ms"),
        "PositionX": (x_um, _MICRONS),
        "PositionY": (y_um, _MICRONS),
        "PositionZ": (image.z_um, _MICRONS),
    }
    plane: dict[str, object] = {}
    for name, (value, unit) in stamps.items():
        plane |= {} if value is None else {name: value, f"{name}Unit": unit}
    metadata: dict[str, object] = {"Plane": [plane]}
    if image.event.channel:
        metadata["Channel"] = {"Name": [image.event.channel.config]}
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
