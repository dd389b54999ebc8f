"""`cellcue calibrate`: from a recording to the `[calibration]` table."""

import dataclasses
import sys
from pathlib import Path

from cellcue.calibration.fit import MAX_FRAMES, Fit, fit_calibration
from cellcue.core.frame import Frame
from cellcue.core.wording import counted
from cellcue.errors import CellcueError
from cellcue.io.files import atomic_path
from cellcue.io.tables import read_table
from cellcue.io.toml import read_toml
from cellcue.replay import ReadOptions, open_recording

STAGE_FILE = "stage.csv"
_HEADINGS = {
    **dict.fromkeys(("x", "dx", "dx_um", "stage_x", "stage_x_um"), "x_um"),
    **dict.fromkeys(("y", "dy", "dy_um", "stage_y", "stage_y_um"), "y_um"),
    **dict.fromkeys(("file", "filename", "image"), "path"),
}


def calibrate(recording: Path, stage: Path | None, out: Path | None, options: ReadOptions) -> None:
    """Print the table, and add it to the TOML file `out`. The report goes to standard error."""
    fit = fit_recording(recording, stage, options)
    print(fit.report(), file=sys.stderr)
    print(fit.toml(), end="", flush=True)
    if out:
        _append(fit.toml(), out)


def fit_recording(
    recording: Path, stage: Path | None = None, options: ReadOptions | None = None
) -> Fit:
    """Stage positions come from `stage`, the folder's `stage.csv`, or the recording itself."""
    options = options or ReadOptions()
    if stage is None and (recording / STAGE_FILE).is_file():
        stage = recording / STAGE_FILE
    frames = _placed_frames(recording, stage, options) if stage else _frames(recording, options)
    return fit_calibration(frames)


def _frames(path: Path, options: ReadOptions) -> list[Frame]:
    with open_recording(path, options, needs_times=False) as recording:
        if recording.frame_count > MAX_FRAMES:
            raise CellcueError(
                f"{path} has {recording.frame_count} frames; the limit is {MAX_FRAMES}."
            )
        return list(recording.frames())


def _placed_frames(recording: Path, stage: Path, options: ReadOptions) -> list[Frame]:
    table = read_table(stage, ("x_um", "y_um"), ("path",), _HEADINGS)
    if len(table) > MAX_FRAMES:
        raise CellcueError(f"{stage} has {len(table)} rows; the limit is {MAX_FRAMES}.")
    if "path" in table.columns:
        folder = recording if recording.is_dir() else recording.parent
        paths = [folder / row["path"].replace("\\", "/") for row in table]
        frames = [frame for path in paths for frame in _frames(path, options)]
    else:
        frames = _frames(recording, options)
    if len(frames) != len(table):
        raise CellcueError(
            f"{stage} has {counted(len(table), 'row')} for {counted(len(frames), 'frame')}: "
            "give each frame one row."
        )
    return [
        dataclasses.replace(frame, stage_um=(row.number("x_um"), row.number("y_um")))
        for frame, row in zip(frames, table, strict=True)
    ]


def _append(table: str, out: Path) -> None:
    if not out.exists():
        with atomic_path(out) as scratch:
            scratch.write_text(table, encoding="utf-8")
    elif "calibration" in read_toml(out):
        raise CellcueError(
            f"{out} already has a [calibration], which is kept: replace its values with those "
            "above, or give another file."
        )
    else:
        with out.open("a", encoding="utf-8") as config:
            config.write("\n\n" + table)
