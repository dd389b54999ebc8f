"""One position's results, written to a folder of its own as they come."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cellcue.core.frame import Frame
from cellcue.core.results import CELL_COLUMNS, Cells, FrameResult, Trigger
from cellcue.errors import CellcueError
from cellcue.io.tables import TableWriter
from cellcue.pages.pictures import data_uri
from cellcue.replay.output.findings import imaging_warnings
from cellcue.replay.output.history import History
from cellcue.replay.output.masks import MaskWriter
from cellcue.replay.output.section import OutlinedFrame, write_section
from cellcue.replay.output.strips import StripCutter
from cellcue.replay.output.summary import Summary
from cellcue.replay.output.video import VideoWriter, outlined_frame
from cellcue.replay.provenance import Origin
from cellcue.replay.recording import readable

CELLS_FILE = "cells.csv"
FRAMES_FILE = "frames.csv"
FRAME_COLUMNS = ("position", "seq", "time_s", "nuclei")
SUMMARY_FILE = "summary.json"
SECTION_FILE = "section.html"
MASKS_FOLDER = "masks"
VIDEO_FILE = "video.mp4"

_STRIP_MEMORY_BYTES = 512 * 2**20
_MAX_REASONS = 3


@dataclass(frozen=True)
class Extras:
    """The outputs that are written only when asked for."""

    masks: bool = False
    video: bool = False

    @property
    def cell_columns(self) -> tuple[str, ...]:
        return (*CELL_COLUMNS, "mask_label") if self.masks else CELL_COLUMNS


class PartWriter:
    """`length` is the position's number of frames; 0 if unknown, as in a recorded run.

    `sharers` is how many positions are being written at the same time.
    """

    def __init__(self, folder: Path, name: str, length: int, extras: Extras, sharers: int) -> None:
        folder.mkdir(parents=True)
        self._folder = folder
        self._name = name
        self._length = length
        self._columns = extras.cell_columns
        self._masks = MaskWriter(folder / MASKS_FOLDER, length) if extras.masks else None
        self._video = VideoWriter(folder / VIDEO_FILE) if extras.video else None
        self._strips = StripCutter(folder / "strips.jsonl", _STRIP_MEMORY_BYTES // sharers)
        self._history = History()
        self._outlined: OutlinedFrame | None = None
        self._diameter_px: float | None = None
        self._shapes: Counter[tuple[int, int]] = Counter()
        self._triggers: list[Trigger] = []
        self._live_ids: list[int] = []
        self._held_back: list[Trigger] = []
        self._refusals: Counter[str] = Counter()

    def wants_masks(self, seq: int) -> bool:
        return bool(self._masks or self._video) or self._wants_outline(seq)

    def add(self, frame: Frame, result: FrameResult, live_ids: Sequence[int] = ()) -> None:
        cells = result.cells
        if cells is None:
            self._refusals[str(result.reason)] += 1
            return
        columns = result.cell_columns()
        if result.masks is not None:
            self._draw(frame, result, cells, columns)
        # Opened for each frame, because a screen has more positions than a process has files.
        with (self._folder / CELLS_FILE).open("a", encoding="utf-8", newline="") as file:
            TableWriter(file, self._columns).write_columns(columns)
        with (self._folder / FRAMES_FILE).open("a", encoding="utf-8", newline="") as file:
            row = (result.position, result.seq, result.time_s, len(cells))
            TableWriter(file, FRAME_COLUMNS).write([row])
        self._strips.add(frame, result)
        self._history.add(result, cells)
        self._triggers += result.triggers
        self._live_ids += live_ids
        self._held_back += result.held_back
        self._diameter_px = result.diameter_px or self._diameter_px
        self._shapes[frame.planes[0].shape] += 1

    def release(self) -> None:
        if self._video:
            self._video.close()

    def finish(self, recording: Path, name_there: str, warnings: list[str]) -> None:
        """Write the summary and the report's section. `warnings` are those of the reader."""
        self.release()
        refusals = [
            f"{count} of its frames could not be analysed: {reason.rstrip('.')}."
            for reason, count in self._refusals.most_common(_MAX_REASONS)
        ]
        if self._outlined is None:
            raise CellcueError(" ".join([*warnings, *refusals]))
        if self._masks:
            self._masks.close()
        history = self._history
        summary = Summary(
            name=self._name,
            origin=Origin(
                recording=Path(readable(recording)),
                position=name_there,
                shape=self._shapes.most_common(1)[0][0],
                diameter_px=self._diameter_px,
            ),
            frame_count=len(history.times_s),
            class_counts={name: sum(series) for name, series in history.counts.items()},
            triggers=self._triggers,
            live_ids=self._live_ids,
            held_back=self._held_back,
            warnings=[
                *map(readable, warnings),
                *refusals,
                *self._size_warning(),
                *imaging_warnings(history, self._diameter_px),
            ],
        )
        write_section(self._folder / SECTION_FILE, summary, history, self._strips, self._outlined)
        (self._folder / SUMMARY_FILE).write_text(summary.model_dump_json(), encoding="utf-8")

    def _size_warning(self) -> list[str]:
        if len(self._shapes) == 1:
            return []
        sizes = " and ".join(f"{width} x {height}" for height, width in list(self._shapes)[:2])
        return [f"Its frames differ in size ({sizes} px), which breaks tracks."]

    def _wants_outline(self, seq: int) -> bool:
        """The middle frame is shown; the first stands in, should the rest be unreadable."""
        return self._outlined is None or self._outlined.seq < self._length // 2 <= seq

    def _draw(
        self, frame: Frame, result: FrameResult, cells: Cells, columns: dict[str, list[Any]]
    ) -> None:
        plane, masks = frame.planes[0], result.masks
        assert masks is not None
        if self._wants_outline(result.seq):
            picture_uri = data_uri(outlined_frame(plane, cells, masks), "jpeg")
            self._outlined = OutlinedFrame(result.seq, len(cells), picture_uri)
        if self._masks:
            number = result.seq if self._length else len(self._history.times_s)
            columns["mask_label"] = self._masks.add(number, cells, masks)
        if self._video:
            self._video.add(plane, result, cells, masks)
