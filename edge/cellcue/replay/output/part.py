"""One position's results, written to a folder of its own as they come."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cellcue.bundle import Bundle
from cellcue.core.frame import Frame
from cellcue.core.results import CELL_COLUMNS, Cells, FrameResult, Trigger
from cellcue.core.wording import counted
from cellcue.errors import CellcueError
from cellcue.io.tables import TableWriter
from cellcue.pages.pictures import data_uri
from cellcue.replay.lineage import Lineage
from cellcue.replay.measures import MEASURE_COLUMNS, MeasureTotals
from cellcue.replay.mitosis import DIVISION_COLUMNS
from cellcue.replay.output.cells_table import CellRows
from cellcue.replay.output.findings import flaw_warnings, imaging_warnings
from cellcue.replay.output.geff_tracks import write_geff
from cellcue.replay.output.history import History
from cellcue.replay.output.masks import MaskWriter
from cellcue.replay.output.rows import FRAME_COLUMNS, frame_row
from cellcue.replay.output.section import OutlinedFrame, Past, write_section
from cellcue.replay.output.spool import CellSpool
from cellcue.replay.output.strips import StripCutter
from cellcue.replay.output.summary import Summary
from cellcue.replay.output.video import VideoWriter, outlined_frame
from cellcue.replay.provenance import Origin, checksum
from cellcue.replay.recording import readable
from cellcue.replay.sightings import SIGHTINGS_FILE, note_sightings

CELLS_FILE = "cells.csv"
FRAMES_FILE = "frames.csv"
DIVISIONS_FILE = "divisions.csv"
MEASURES_FILE = "measurements.csv"
# The tables that have the same columns in every part.
COLUMNS_OF = {
    FRAMES_FILE: FRAME_COLUMNS,
    DIVISIONS_FILE: DIVISION_COLUMNS,
    MEASURES_FILE: MEASURE_COLUMNS,
}
SUMMARY_FILE = "summary.json"
SECTION_FILE = "section.html"
MASKS_FOLDER = "masks"
TRACKS_FOLDER = "tracks.geff"
VIDEO_FILE = "video.mp4"

_STRIP_MEMORY_BYTES = 512 * 2**20
_MAX_REASONS = 3


@dataclass(frozen=True)
class Extras:
    """The outputs that are written only when asked for."""

    masks: bool = False
    video: bool = False
    geff: bool = False

    @property
    def cell_columns(self) -> tuple[str, ...]:
        return (*CELL_COLUMNS, "mask_label") if self.masks else CELL_COLUMNS


class PartWriter:
    """`length` is the position's number of frames; 0 if unknown, as in a recorded run.

    `sharers` is how many positions are being written at the same time. `first_step` is how many
    frames of a recorded run came before this part's first.
    """

    def __init__(
        self,
        folder: Path,
        name: str,
        length: int,
        extras: Extras,
        sharers: int,
        first_step: int = 0,
    ) -> None:
        folder.mkdir(parents=True)
        self._folder = folder
        self._name = name
        self._length = length
        self._first_step = first_step
        self._extras = extras
        self._cell_rows = CellRows(folder / CELLS_FILE, extras.cell_columns)
        self._masks = MaskWriter(folder / MASKS_FOLDER, length) if extras.masks else None
        self._video = VideoWriter(folder / VIDEO_FILE) if extras.video else None
        self._strips = StripCutter(folder / "strips.jsonl", _STRIP_MEMORY_BYTES // sharers)
        self._past = Past(History(), Lineage(), CellSpool(folder / "cells.spool"))
        self._totals = MeasureTotals()
        self._has_nuclei = False
        self._flawed_seqs: dict[str, list[int]] = defaultdict(list)
        self._outlined: OutlinedFrame | None = None
        self._diameter_px: float | None = None
        self._shapes: Counter[tuple[int, int]] = Counter()
        self._checksums: dict[int, int] = {}
        self._triggers: list[Trigger] = []
        self._live_ids: list[int] = []
        self._held_back: list[Trigger] = []
        self._refusals: Counter[str] = Counter()
        self._warnings: Counter[str] = Counter()

    def wants_masks(self, seq: int) -> bool:
        return bool(self._masks or self._video) or self._wants_outline(seq)

    def add(
        self, frame: Frame, result: FrameResult, bundle: Bundle, live_ids: Sequence[int] = ()
    ) -> None:
        cells = result.cells
        if cells is None:
            self._refusals[str(result.reason)] += 1
            return
        if result.warning:
            self._warnings[result.warning] += 1
        columns = result.cell_columns()
        if self.wants_masks(result.seq):
            self._draw(frame, result, cells, columns)
        self._cell_rows.add(columns)
        self._append(FRAMES_FILE, [frame_row(result)])
        note_sightings(self._folder / SIGHTINGS_FILE, self._name, frame, result)
        self._strips.add(frame, result)
        if result.flaw:
            self._flawed_seqs[result.flaw].append(result.seq)
        else:
            self._past.add(result, cells, bundle.roles)
            self._totals.add(cells)
        self._has_nuclei |= bundle.needs_nuclei
        self._triggers += result.triggers
        self._live_ids += live_ids
        self._held_back += result.held_back
        self._diameter_px = result.diameter_px or self._diameter_px
        self._shapes[frame.planes[0].shape] += 1
        if self._shapes.total().bit_count() == 1:  # The 1st, 2nd, 4th, 8th ... frame.
            self._checksums[frame.seq] = checksum(frame.planes[0])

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
        history, mitoses = self._past.history, self._past.lineage.finish()
        measures = self._cell_rows.columns[len(self._extras.cell_columns) :]
        self._append(DIVISIONS_FILE, (mitosis.fields(self._name) for mitosis in mitoses))
        self._append(MEASURES_FILE, self._totals.rows(self._name))
        if self._extras.geff:
            write_geff(self._folder / TRACKS_FOLDER, self._past.spool, [*history.counts], measures)
        summary = Summary(
            name=self._name,
            origin=Origin(
                recording=Path(readable(recording)),
                position=name_there,
                shape=self._shapes.most_common(1)[0][0],
                diameter_px=self._diameter_px,
                checksums=self._checksums,
                first_step=self._first_step,
            ),
            frame_count=self._shapes.total(),
            sound_count=len(history.times_s),
            has_nuclei=self._has_nuclei,
            division_count=sum(mitosis.onset is not None for mitosis in mitoses),
            cell_columns=self._cell_rows.columns,
            columns_grew=self._cell_rows.has_short_rows,
            class_counts={name: sum(series) for name, series in history.counts.items()},
            triggers=self._triggers,
            live_ids=self._live_ids,
            held_back=self._held_back,
            warnings=[
                *map(readable, warnings),
                *refusals,
                *(f"In {counted(n, 'frame')}, {text}." for text, n in self._warnings.items()),
                *self._size_warning(),
                *flaw_warnings(self._flawed_seqs),
                *(imaging_warnings(history, self._diameter_px) if self._has_nuclei else ()),
            ],
        )
        section = self._folder / SECTION_FILE
        write_section(section, summary, self._past, mitoses, self._strips, self._outlined)
        self._past.spool.discard()
        (self._folder / SUMMARY_FILE).write_text(summary.model_dump_json(), encoding="utf-8")

    def _append(self, name: str, rows: Iterable[Any]) -> None:
        with (self._folder / name).open("a", encoding="utf-8", newline="") as file:
            TableWriter(file, COLUMNS_OF[name]).write(rows)

    def _size_warning(self) -> list[str]:
        if len(self._shapes) == 1:
            return []
        sizes = " and ".join(f"{width} x {height}" for height, width in list(self._shapes)[:2])
        return [f"Its frames differ in size ({sizes} px), which breaks tracks."]

    def _wants_outline(self, seq: int) -> bool:
        """The middle frame is shown; the first stands in, should the rest be unreadable."""
        shown = self._outlined
        return shown is None or shown.is_flawed or shown.seq < self._length // 2 <= seq

    def _draw(
        self, frame: Frame, result: FrameResult, cells: Cells, columns: dict[str, list[Any]]
    ) -> None:
        plane = frame.planes[0]
        masks = np.zeros(plane.shape, np.int32) if result.masks is None else result.masks
        if self._outlined is None or (self._wants_outline(result.seq) and not result.flaw):
            picture_uri = data_uri(outlined_frame(plane, cells, masks), "jpeg")
            self._outlined = OutlinedFrame(result.seq, len(cells), picture_uri, bool(result.flaw))
        if self._masks:
            number = result.seq if self._length else self._shapes.total()
            columns["mask_label"] = self._masks.add(number, cells, masks)
        if self._video:
            self._video.add(plane, result, cells, masks)
