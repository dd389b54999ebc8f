"""Cutting labelled points from recordings as the live pipeline would cut their nuclei."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cellcue.bundle.loading import shipped_segmenter
from cellcue.core.wording import counted
from cellcue.errors import CellcueError, suggest
from cellcue.replay import ReadOptions, Recording, open_recording
from cellcue.vision.diameter import estimate_diameter
from cellcue.vision.vignettes import cut_vignettes
from cellcue_trainer.data.folds import FOLD_COUNT
from cellcue_trainer.data.points.markers import Marker

_SNAP_DIAMETERS = 0.6
# With too few positions to hold one out, a cell's neighbourhood keeps its frames in one fold.
_NEIGHBOURHOOD_DIAMETERS = 8


@dataclass(frozen=True, eq=False)
class CutPoint:
    marker: Marker
    vignette: np.ndarray
    group: str
    on_nucleus: bool


def cut_at_nuclei(
    planes: np.ndarray, points_px: np.ndarray, diameter_px: float, crop_px: int, step_px: float
) -> tuple[np.ndarray, np.ndarray]:
    """Vignettes centred on the nucleus at each of `(N, 2)` points (x, y), and if it has one."""
    nuclei = shipped_segmenter().find_nuclei(planes[0], diameter_px)
    centres = np.column_stack([nuclei.x_px, nuclei.y_px])
    places, found = points_px.astype(np.float64), np.zeros(len(points_px), bool)
    for index, point in enumerate(points_px if len(centres) else ()):
        distances = np.hypot(*(centres - point).T)
        if distances.min() <= _SNAP_DIAMETERS * diameter_px:
            places[index], found[index] = centres[distances.argmin()], True
    return cut_vignettes(planes, places[:, 0], places[:, 1], crop_px, step_px), found


@dataclass(frozen=True)
class PointCutter:
    """Cuts `crop_px` vignettes in which a typical nucleus is `vignette_diameter_px` wide.

    `recording` overrides what the markers name. `diameter_px` is that in the recordings, and is
    estimated for each position if it is None.
    """

    crop_px: int
    vignette_diameter_px: float
    recording: Path | None
    read_options: ReadOptions
    diameter_px: float | None

    def cut(self, markers: Sequence[Marker], faults: list[str]) -> Iterator[CutPoint]:
        by_recording: dict[Path | None, list[Marker]] = defaultdict(list)
        for marker in markers:
            by_recording[self.recording or marker.recording].append(marker)
        fields = {(path, m.position) for path, some in by_recording.items() for m in some}
        for path, some in by_recording.items():
            with _noting_fault(some, faults):
                if path is None:
                    raise CellcueError("no recording is named: give --recording.")
                with open_recording(path, self.read_options, needs_times=False) as recording:
                    yield from self._cut(recording, str(path), some, len(fields), faults)

    def _cut(
        self,
        recording: Recording,
        name: str,
        markers: Sequence[Marker],
        field_count: int,
        faults: list[str],
    ) -> Iterator[CutPoint]:
        by_frame = defaultdict(list)
        for marker in markers:
            with _noting_fault([marker], faults):
                by_frame[frame_of(marker, recording)].append(marker)
        for position, keys in itertools.groupby(sorted(by_frame), key=lambda key: key[0]):
            diameter_px = self.diameter_px
            for key in keys:
                with _noting_fault(by_frame[key], faults):
                    planes = recording.frame(*key).planes
                    if not np.isfinite(planes).all():
                        raise CellcueError("its frame holds NaN or infinite pixels.")
                    diameter_px = diameter_px or estimate_diameter(shipped_segmenter(), planes[0])
                    if diameter_px is None:
                        raise CellcueError("its frame shows no nuclei to measure: give --diameter.")
                    inside = [m for m in by_frame[key] if _is_inside(m, planes.shape, faults)]
                    points_px = np.array([(m.x_px, m.y_px) for m in inside]).reshape(-1, 2)
                    step_px = diameter_px / self.vignette_diameter_px
                    cut = cut_at_nuclei(planes, points_px, diameter_px, self.crop_px, step_px)
                    tiles = points_px // (_NEIGHBOURHOOD_DIAMETERS * diameter_px)
                    for marker, tile, vignette, found in zip(inside, tiles, *cut, strict=True):
                        group = f"{name} {position} {tile if field_count < FOLD_COUNT else ''}"
                        yield CutPoint(marker, vignette, marker.group or group, bool(found))


@contextlib.contextmanager
def _noting_fault(markers: Sequence[Marker], faults: list[str]) -> Iterator[None]:
    try:
        yield
    except CellcueError as error:
        others = f" and {counted(len(markers) - 1, 'more point')}" if markers[1:] else ""
        faults.append(f"{markers[0].where}{others}: {error}")


def frame_of(marker: Marker, recording: Recording) -> tuple[str, int]:
    positions = recording.positions
    if len(positions) == 1 and not marker.position:
        position = positions[0]
    elif marker.position in positions:
        position = marker.position
    else:
        cause = f"has no position {marker.position!r}" if marker.position else "needs a position"
        raise CellcueError(f"the recording {cause}. {suggest(marker.position, positions)}")
    if marker.index is None:
        if recording.length(position) > 1:
            raise CellcueError("the recording is a movie: give the point's frame, counted from 0.")
        return position, 0
    planes_a_frame = recording.planes_a_frame(position) if marker.counts_planes else 1
    return position, marker.index // planes_a_frame


def _is_inside(marker: Marker, shape: tuple[int, ...], faults: list[str]) -> bool:
    height, width = shape[-2:]
    inside = -0.5 <= marker.x_px <= width and -0.5 <= marker.y_px <= height
    if not inside:
        faults.append(
            f"{marker.where}: ({marker.x_px:g}, {marker.y_px:g}) is outside the frame of "
            f"{width} x {height} px. Give x and y in pixels."
        )
    return inside
