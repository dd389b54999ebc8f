"""Reading movies into footage as the pipeline would see them, within a bounded memory."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cellcue.bundle.taught_view import TaughtView
from cellcue.errors import CellcueError
from cellcue.events.memory import Snapshot
from cellcue.events.taught.images import (
    FRAME_COUNT,
    LEVEL_SPAN,
    WORKING_DIAMETER_PX,
    corner_of,
    levelled_snapshot,
    take_snapshot,
)
from cellcue.vision.quality.judge import Judge
from cellcue_trainer.teaching.footage import Footage, Source
from cellcue_trainer.teaching.material import Clip, EventMark, Movie
from cellcue_trainer.teaching.pupil import Labels
from cellcue_trainer.teaching.sizing import interval_of

# In working pixels. Each round of teaching searches all of them.
MOST_PIXELS = 100_000_000
_TILE_PX, _BLOCK_TICKS = 256, 24
_BETWEEN_STRETCHES = 100


class _Block(NamedTuple):
    """Some ticks of one tile of one movie."""

    movie: int
    period: int
    row: int
    column: int


class _Grid(NamedTuple):
    """How a movie is cut into blocks. `stride` frames make a tick."""

    stride: int
    diameter_px: float
    tick_count: int
    row_edges: np.ndarray
    column_edges: np.ndarray


def film(
    movies: Sequence[Movie],
    marks: Sequence[EventMark],
    view: TaughtView,
    random: np.random.Generator,
) -> Footage:
    """All of the movies if they fit; or else the blocks with marks, and others at random."""
    grids = [_grid(movie, view, tile_px=None) for movie in movies]
    pixel_count = sum(g.tick_count * g.row_edges[-1] * g.column_edges[-1] for g in grids)
    if pixel_count * len(view.channels) > MOST_PIXELS:
        grids = [_grid(movie, view, _TILE_PX) for movie in movies]
    marked = dict.fromkeys(
        _block_of(mark, index, grid)
        for index, (movie, grid) in enumerate(zip(movies, grids, strict=True))
        for mark in marks
        if mark.is_in(movie)
    )
    others = [
        b for index, grid in enumerate(grids) for b in _blocks(index, grid) if b not in marked
    ]
    blocks = [*marked, *(others[index] for index in random.permutation(len(others)))]
    totals = np.cumsum([_pixel_count(b, grids[b.movie]) for b in blocks]) * len(view.channels)
    is_whole = pixel_count * len(view.channels) <= MOST_PIXELS
    allowed = np.where(np.arange(len(blocks)) < len(marked), 2 * MOST_PIXELS, MOST_PIXELS)
    by_movie = defaultdict(list)
    for block in itertools.compress(blocks, is_whole | (totals <= allowed)):
        by_movie[block.movie].append(block)
    footage = Footage(view)
    for index, own in sorted(by_movie.items()):
        _add_blocks(footage, movies[index], grids[index], own)
    if not footage.searched:
        raise CellcueError(f"{movies[0].source} has no two sound frames in a row to learn from.")
    return footage


def place_marks(footage: Footage, marks: Sequence[EventMark]) -> tuple[Labels, list[EventMark]]:
    """Their places, and those that have none. Clips are added to the footage as they come."""
    places: dict[str, list[np.ndarray]] = defaultdict(list)
    lost = []
    for mark in marks:
        if mark.clip and mark not in footage.clip_places:
            footage.clip_places[mark] = _add_clip(footage, mark.clip)
        place = footage.clip_places[mark] if mark.clip else footage.place_of(mark)
        if place is None:
            lost.append(mark)
        else:
            places[mark.kind].append(place)
    return Labels(*(np.reshape(places[kind], (-1, 3)) for kind in ("mark", "yes", "no"))), lost


def _grid(movie: Movie, view: TaughtView, tile_px: int | None) -> _Grid:
    frame = movie.first_frame()
    if len(frame.planes) != len(view.channels):
        raise CellcueError(
            f"{movie.source} gives {len(frame.planes)} channel(s), and the first recording "
            f"{len(view.channels)}: choose the same ones with --channel."
        )
    stride = max(1, round(view.interval_s / interval_of(movie))) if len(movie) > 1 else 1
    diameter_px = view.diameter_in(frame)
    sides = (max(1, round(s * WORKING_DIAMETER_PX / diameter_px)) for s in frame.planes.shape[1:])
    edges = (np.linspace(0, s, -(-s // (tile_px or s)) + 1).round().astype(int) for s in sides)
    return _Grid(stride, diameter_px, -(-len(movie) // stride), *edges)


def _blocks(movie: int, grid: _Grid) -> Iterator[_Block]:
    counts = (
        -(-grid.tick_count // _BLOCK_TICKS),
        len(grid.row_edges) - 1,
        len(grid.column_edges) - 1,
    )
    return (_Block(movie, *index) for index in np.ndindex(counts))


def _block_of(mark: EventMark, movie: int, grid: _Grid) -> _Block:
    step_px = grid.diameter_px / WORKING_DIAMETER_PX
    row = int(np.searchsorted(grid.row_edges[1:-1], (mark.y_px + 0.5) / step_px, "right"))
    column = int(np.searchsorted(grid.column_edges[1:-1], (mark.x_px + 0.5) / step_px, "right"))
    return _Block(movie, mark.seq // grid.stride // _BLOCK_TICKS, row, column)


def _pixel_count(block: _Block, grid: _Grid) -> int:
    height, width = np.diff(grid.row_edges)[block.row], np.diff(grid.column_edges)[block.column]
    return int(height * width) * (_BLOCK_TICKS + FRAME_COUNT)


def _add_blocks(footage: Footage, movie: Movie, grid: _Grid, blocks: list[_Block]) -> None:
    """Each tile's ticks follow those of the tile before. Flawed frames leave gaps."""
    tiles_at: dict[int, set[tuple[int, int]]] = defaultdict(set)
    for block in blocks:
        first = block.period * _BLOCK_TICKS
        stop = min(first + _BLOCK_TICKS + FRAME_COUNT // 2, grid.tick_count)
        for index in range(max(first - FRAME_COUNT + 1, 0), stop):
            tiles_at[index].add((block.row, block.column))
    tile_span = grid.tick_count * (_BETWEEN_STRETCHES + 1) + _BETWEEN_STRETCHES
    start = footage.free_tick
    footage.free_tick += tile_span * len(grid.row_edges) * len(grid.column_edges)
    for index, snapshot, stretch in _sound_snapshots(movie, grid, footage.view, sorted(tiles_at)):
        step_px, corner = snapshot.step_px[0], np.array(corner_of(snapshot))
        source = Source(movie, index * grid.stride, grid.stride, step_px, corner)
        for row, column in sorted(tiles_at[index]):
            (top, bottom), (left, right) = grid.row_edges[row:][:2], grid.column_edges[column:][:2]
            codes = np.ascontiguousarray(snapshot.codes[:, top:bottom, left:right])
            shift_px = (corner + np.array([left, top])) * step_px
            tile = Snapshot(snapshot.time_s, codes, snapshot.levels, snapshot.step_px, shift_px)
            tick = start + tile_span * (row * len(grid.column_edges) + column)
            footage.add(tick + index + stretch * _BETWEEN_STRETCHES, tile, source)


def _sound_snapshots(
    movie: Movie, grid: _Grid, view: TaughtView, indices: list[int]
) -> Iterator[tuple[int, Snapshot, int]]:
    """With a count of the times that a frame could not be compared with the one before."""
    judge, drift_px, stretch, last = Judge(), np.zeros(2), 0, -1
    for index in indices:
        if index > last + 1:
            judge, stretch = Judge(), stretch + 1
        last, frame = index, movie.frame(index * grid.stride)
        if frame is None or (verdict := judge.judge(frame)).flaw:
            continue
        stretch += verdict.new_look or verdict.new_place
        drift_px = drift_px + (verdict.shift_px or (0, 0))
        snapshot = take_snapshot(frame.planes, frame.time_s, grid.diameter_px, view.channels)
        snapshot.shift_px = -drift_px
        yield index, snapshot, stretch


def _add_clip(footage: Footage, clip: Clip) -> np.ndarray | None:
    """Bring a trigger's frames to the footage's scale and grey range, and return its place."""
    view, old = footage.view, clip.view
    if len(old.channels) != len(view.channels):
        return None
    zoom = old.diameter_px / view.diameter_px
    if old.pixel_size_um and view.pixel_size_um:
        zoom *= old.pixel_size_um / view.pixel_size_um
    side = max(1, round(clip.levels.shape[-1] * zoom))
    ranges = np.array([(scale.lowest, scale.highest) for scale in view.channels])
    gains = [
        (was.highest - was.lowest)
        / LEVEL_SPAN
        * (now.lamp_level / was.lamp_level if now.lamp_level and was.lamp_level else 1)
        for was, now in zip(old.channels, view.channels, strict=True)
    ]
    first = footage.free_tick
    footage.free_tick += _BETWEEN_STRETCHES
    for tick, planes in enumerate(clip.levels, first):
        image = [cv2.resize(p, (side, side)) * gain for p, gain in zip(planes, gains, strict=True)]
        grounds = np.zeros((len(image), 1))
        footage.snapshots[tick] = levelled_snapshot(
            np.array(image, np.float32), 0.0, grounds, ranges, 1.0
        )
    return np.array([first + len(clip.levels) - 1, (side - 1) / 2, (side - 1) / 2])
