"""Running the segmenter's network on the parts of a working image that show something."""

import math
from typing import NamedTuple

import numpy as np

from cellcue.compute.graph import Graph
from cellcue.compute.jit import brief_kernel, kernel
from cellcue.compute.ordering import larger, smaller, within
from cellcue.compute.pool import run_in_chunks, thread_count
from cellcue.errors import CellcueError
from cellcue.vision import scores as channel
from cellcue.vision.scores import CELL_PX, SQUARE_PX
from cellcue.vision.working import BLOCK_PX, WorkingImage

# The network's coarsest stride, and how far before and after a tile it looks. With these, scores
# do not depend on how an image is cut, and so not on the number of threads.
STRIDE_PX = 8
HALO_PX = (40, 32)
_MOST_TILE_PX, _LEAST_TILE_PX = 640, 96

_REGION_PX = 64
_REGION_OVERLAP_BLOCKS = 2
# In an empty region, means over 8 x 8 pixels span about 0.7 of a pixel's noise.
_LEAST_RANGE_OF_NOISE, _LEAST_RANGE_OF_CONTRAST = 1.0, 0.003

EDGE_COVER = 128
_COVER_PER_LOGIT = np.float32(32)
HEAT_PER_LOGIT, HEAT_AT_EVEN_ODDS = 1000, 2**15
# Of a square's vote. The last two are the count of its pixels in nuclei, and their summed cover.
VOTE_X, VOTE_Y, RIGHT_SIZE, AREA, COVER = range(5)


class Maps(NamedTuple):
    """`cover` is uint8 for each pixel, and at least `EDGE_COVER` inside nuclei.

    The others are for each square, inside a border of one. `heat` is a uint16 logit, and 0 where a
    square holds no nucleus; `votes` is unset there. A vote is a place in working pixels.
    """

    cover: np.ndarray
    heat: np.ndarray
    votes: np.ndarray


def predict_maps(graph: Graph, image: WorkingImage) -> Maps:
    height, width = (math.ceil(side / STRIDE_PX) * STRIDE_PX for side in image.pixels.shape)
    grid = (height // SQUARE_PX + 2, width // SQUARE_PX + 2)
    maps = Maps(
        np.zeros((height, width), np.uint8),
        np.zeros(grid, np.uint16),
        np.empty((*grid, COVER + 1), np.float32),
    )
    busy = busy_regions(image)
    tiles = _tiles(busy, height, width)

    def predict(index: int, _stop: int) -> None:
        top, left, bottom, right = tiles[index]
        y, x = max(top - HALO_PX[0], 0), max(left - HALO_PX[0], 0)
        shape = min(bottom + HALO_PX[1], height) - y, min(right + HALO_PX[1], width) - x
        scores = run_network(graph, image.compressed(y, x, shape))
        _store_cover(scores, y, x, tiles[index], image.box, busy, maps.cover)
        _store_votes(scores, y, x, tiles[index], *maps)

    run_in_chunks(predict, len(tiles), 1)
    return maps


def run_network(graph: Graph, window: np.ndarray) -> np.ndarray:
    """`(channels, rows, columns)` scores. They are checked, since the kernels check no bounds."""
    scores = graph(window[None, None])
    shape = (1, channel.COUNT, window.shape[0] // CELL_PX, window.shape[1] // CELL_PX)
    if scores.shape != shape or scores.dtype != np.float32:
        raise CellcueError(f"its segmenter gives scores of shape {scores.shape}, not {shape}")
    return np.ascontiguousarray(scores[0])


def busy_regions(image: WorkingImage) -> np.ndarray:
    """Which squares of `_REGION_PX` hold more than noise."""
    least = max(_LEAST_RANGE_OF_NOISE * image.noise, _LEAST_RANGE_OF_CONTRAST * image.contrast)
    return _region_ranges(image.block_means) > max(least, image.log_scale / 10)


def _tiles(busy: np.ndarray, height: int, width: int) -> list[tuple[int, int, int, int]]:
    """Boxes (top, left, bottom, right) that cover the busy regions, at least one a thread."""
    down, across = math.ceil(height / _MOST_TILE_PX), math.ceil(width / _MOST_TILE_PX)
    threads = thread_count()
    while (
        down * across < threads and max(height / (down + 1), width / (across + 1)) > _LEAST_TILE_PX
    ):
        down, across = (down + 1, across) if height / down > width / across else (down, across + 1)

    def cuts(side_px: int, count: int) -> list[int]:
        # The first tile has the shorter halo, and its thread need not wake.
        inner = (side_px * k // count // STRIDE_PX + 2 for k in range(1, count))
        return [0, *(STRIDE_PX * k for k in inner), side_px]

    ys, xs = cuts(height, down), cuts(width, across)
    boxes = (
        _busy_part(busy, ys[row], xs[column], ys[row + 1], xs[column + 1])
        for row in range(down)
        for column in range(across)
    )
    return [box for box in boxes if box[0] < box[2]]


@brief_kernel
def _busy_part(
    busy: np.ndarray, top: int, left: int, bottom: int, right: int
) -> tuple[int, int, int, int]:
    least_y, least_x, most_y, most_x = bottom, right, top, left
    for y in range(top // _REGION_PX * _REGION_PX, bottom, _REGION_PX):
        for x in range(left // _REGION_PX * _REGION_PX, right, _REGION_PX):
            if busy[y // _REGION_PX, x // _REGION_PX]:
                least_y, most_y = min(least_y, y), max(most_y, y + _REGION_PX)
                least_x, most_x = min(least_x, x), max(most_x, x + _REGION_PX)
    return max(least_y, top), max(least_x, left), min(most_y, bottom), min(most_x, right)


@kernel
def _region_ranges(blocks: np.ndarray) -> np.ndarray:
    """The span of the means over 2 x 2 blocks in and just around each region."""
    (height, width), side = blocks.shape, _REGION_PX // BLOCK_PX
    ranges = np.empty((-(-height // side), -(-width // side)), np.float32)
    if min(height, width) < 4:  # So small that one nucleus could fill it evenly.
        ranges[:] = np.inf
        return ranges
    lows, highs = np.empty(width - 1, np.float32), np.empty(width - 1, np.float32)
    for row in range(len(ranges)):
        lows[:], highs[:] = np.inf, -np.inf
        top = max(row * side - _REGION_OVERLAP_BLOCKS, 0)
        for y in range(top, min((row + 1) * side + _REGION_OVERLAP_BLOCKS, height) - 1):
            upper, lower = blocks[y], blocks[y + 1]
            for x in range(width - 1):
                total = upper[x] + upper[x + 1] + lower[x] + lower[x + 1]
                lows[x], highs[x] = smaller(lows[x], total), larger(highs[x], total)
        for column in range(ranges.shape[1]):
            left = max(column * side - _REGION_OVERLAP_BLOCKS, 0)
            right = (column + 1) * side + _REGION_OVERLAP_BLOCKS - 1
            ranges[row, column] = (highs[left:right].max() - lows[left:right].min()) / 4
    return ranges


@kernel
def _store_cover(
    scores: np.ndarray,
    origin_y: int,
    origin_x: int,
    tile: tuple[int, int, int, int],
    box: tuple[int, int, int, int],
    busy: np.ndarray,
    cover: np.ndarray,
) -> None:
    """Fill the `tile` part of `cover` from scores that start at the origin, as far as it is busy
    and in the image's `box`."""
    top, left, bottom, right = tile
    first, stop = (left - origin_x) // CELL_PX, (right - origin_x) // CELL_PX
    for y in range(max(top, box[0]), min(bottom, box[2])):
        line, plane, row = cover[y, left:right], CELL_PX * (y % CELL_PX), (y - origin_y) // CELL_PX
        a, b = scores[plane, row, first:stop], scores[plane + 1, row, first:stop]
        c, d = scores[plane + 2, row, first:stop], scores[plane + 3, row, first:stop]
        words = line.view(np.uint32)  # Four pixels at a time, so that the loop vectorises.
        for x in range(len(words)):
            words[x] = _byte(a[x]) | _byte(b[x]) << 8 | _byte(c[x]) << 16 | _byte(d[x]) << 24
        line[: max(box[1] - left, 0)] = 0
        line[max(box[3] - left, 0) :] = 0
        for x in range(left // _REGION_PX * _REGION_PX, right, _REGION_PX):
            if not busy[y // _REGION_PX, x // _REGION_PX]:
                line[max(x - left, 0) : x + _REGION_PX - left] = 0


@kernel
def _byte(logit: float) -> np.int32:
    level = np.float32(EDGE_COVER) + _COVER_PER_LOGIT * logit
    return np.int32(within(level, np.float32(0), np.float32(255)))


@kernel
def _store_votes(
    scores: np.ndarray,
    origin_y: int,
    origin_x: int,
    tile: tuple[int, int, int, int],
    cover: np.ndarray,
    heat: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Fill `heat` and `votes` for the squares of the `tile` that have some `cover`."""
    top, left, bottom, right = tile
    lit, (height, width) = np.empty(right // SQUARE_PX + 1, np.uint64), cover.shape
    zero, half, side = np.float32(0), np.float32(0.5), np.float32(SQUARE_PX)
    last_x, last_y = np.float32(width - 1), np.float32(height - 1)
    flat, plane = scores.reshape(-1), scores.shape[1] * scores.shape[2]
    for y in range(top // SQUARE_PX, bottom // SQUARE_PX):
        upper, lower, count = cover[2 * y].view(np.uint16), cover[2 * y + 1].view(np.uint16), 0
        for at in range(np.uint64(left // SQUARE_PX), np.uint64(right // SQUARE_PX)):
            lit[np.uint64(count)] = at
            count += (upper[at] | lower[at]) & (EDGE_COVER * 0x101) != 0
        row, heats, ballots = (y - origin_y // 2 >> 1) * scores.shape[2], heat[y + 1], votes[y + 1]
        for index in range(count):
            x = np.int64(lit[index])
            cell, column = row + (x - origin_x // 2 >> 1), np.uint64(x + 1)
            square = cell + (2 * (y & 1) + (x & 1)) * plane
            logit = _bounded(flat[np.uint64(square + channel.HEAT * plane)], 30)
            heats[column] = np.int32(HEAT_AT_EVEN_ODDS + HEAT_PER_LOGIT * np.float64(logit))
            to_x = np.float32(x) + flat[np.uint64(square + channel.TO_CENTRE_X * plane)]
            to_y = np.float32(y) + flat[np.uint64(square + channel.TO_CENTRE_Y * plane)]
            ballots[column, VOTE_X] = within(side * to_x + half, zero, last_x)
            ballots[column, VOTE_Y] = within(side * to_y + half, zero, last_y)
            ballots[column, RIGHT_SIZE] = _bounded(
                flat[np.uint64(cell + channel.RIGHT_SIZE * plane)], 8
            )
            # The square's four pixels are the bytes of one word.
            levels = np.int64(upper[lit[index]]) | np.int64(lower[lit[index]]) << 16
            inside = levels >> 7 & 0x01010101
            levels &= inside * 255
            pairs = (levels & 0x00FF00FF) + (levels >> 8 & 0x00FF00FF)
            ballots[column, AREA] = inside * 0x01010101 >> 24 & 255
            ballots[column, COVER] = (pairs & 0xFFFF) + (pairs >> 16)


@kernel
def _bounded(score: np.float32, most: int) -> np.float32:
    return within(score, np.float32(-most), np.float32(most))
