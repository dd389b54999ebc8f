"""From the network's maps to a label image.

Each square that holds nucleus votes for a centre. From there it climbs the heat to a summit, and
the squares that reach one summit are a basin. Basins that touch and mean one centre are merged.
"""

from typing import NamedTuple

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.compute.lanes import LANES, lane_numbers, load, only_where, store
from cellcue.vision.scores import SQUARE_PX
from cellcue.vision.tiles import (
    AREA,
    COVER,
    EDGE_COVER,
    HEAT_AT_EVEN_ODDS,
    HEAT_PER_LOGIT,
    RIGHT_SIZE,
    VOTE_X,
    VOTE_Y,
    Maps,
)
from cellcue.vision.working import WorkingImage


class _Limits(NamedTuple):
    """Lengths and areas are in working pixels."""

    same_centre_px: float = 3.5
    # A basin with a cooler summit joins a neighbour from further off.
    sure_heat: float = 0.6
    adopted_px: float = 8.5
    # Nor is a summit its own nucleus if the pass to its neighbour is nearly as hot.
    pass_share: float = 0.6
    # But a valley in the light keeps two summits apart, as it does close sisters.
    valley_share: float = 0.85
    # An object with a cooler summit than this needs more area, and a firm cover.
    least_heat: float = 0.45
    least_area_px: float = 4.0
    least_cool_area_px: float = 8.0
    least_cool_cover: float = 175.0


LIMITS = _Limits()
# Sums over a basin's squares, after those of `Maps.votes`.
_SQUARES, _HEAT = COVER + 1, COVER + 2


class Objects(NamedTuple):
    """`labels` has `k + 1` on object `k`, which lies in `boxes[k]` (top, left, bottom, right).

    `beliefs` are its (centre heat, right size).
    """

    labels: np.ndarray
    boxes: np.ndarray
    beliefs: np.ndarray


def group(maps: Maps, image: WorkingImage) -> Objects:
    labels = np.zeros(image.pixels.shape, np.int32)
    return Objects(labels, *_group(*maps, image.pixels, image.background, LIMITS, labels))


@kernel
def _group(
    cover: np.ndarray,
    heat: np.ndarray,
    votes: np.ndarray,
    pixels: np.ndarray,
    background: float,
    limits: _Limits,
    labels: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    stride, heats, ballots = heat.shape[1], heat.reshape(-1), votes.reshape(heat.size, -1)
    squares = _lit_squares(heats)
    basin_of, sums = _find_basins(squares, heats, ballots, stride)
    parents = _merge_basins(squares, heats, basin_of, sums, stride, pixels, background, limits)
    numbers, beliefs = _number_nuclei(parents, sums, limits)
    return _paint(squares, basin_of, numbers, len(beliefs), stride, cover, labels), beliefs


@kernel
def _paint(
    squares: np.ndarray,
    basin_of: np.ndarray,
    numbers: np.ndarray,
    count: int,
    stride: int,
    cover: np.ndarray,
    labels: np.ndarray,
) -> np.ndarray:
    """Fill `labels`, and return each one's box. No `cover` lies outside `labels`."""
    height, width = labels.shape
    boxes = np.zeros((count + 1, 4), np.int64)
    boxes[:, 0], boxes[:, 1] = height, width
    row_start, top = 0, -SQUARE_PX
    for square in squares:
        while square >= row_start + stride:
            row_start, top = row_start + stride, top + SQUARE_PX
        number, left = np.uint32(numbers[basin_of[square]]), SQUARE_PX * (square - row_start - 1)
        y, x, one = np.uint64(top), np.uint64(left), np.uint64(1)
        a, b = cover[y, x] >= EDGE_COVER, cover[y, x + one] >= EDGE_COVER
        c, d = cover[y + one, x] >= EDGE_COVER, cover[y + one, x + one] >= EDGE_COVER
        # No branches. A pixel past an odd edge is written first, and then written over.
        below, after = np.uint64(min(top + 1, height - 1)), np.uint64(min(left + 1, width - 1))
        labels[below, after], labels[below, x] = number * d, number * c
        labels[y, after], labels[y, x] = number * b, number * a
        boxes[number, 0] = min(boxes[number, 0], top + 1 - (a | b))
        boxes[number, 1] = min(boxes[number, 1], left + 1 - (a | c))
        boxes[number, 2] = max(boxes[number, 2], top + 1 + (c | d))
        boxes[number, 3] = max(boxes[number, 3], left + 1 + (b | d))
    return boxes[1:]


@kernel
def _lit_squares(heats: np.ndarray) -> np.ndarray:
    squares, count = np.empty(len(heats) + 1, np.uint32), 0
    for square in range(len(heats)):
        squares[np.uint64(count)] = square
        count += heats[square] != 0
    return squares[:count]


@kernel
def _chance(heat: int) -> float:
    return 1 / (1 + np.exp((HEAT_AT_EVEN_ODDS - np.float64(heat)) / HEAT_PER_LOGIT))


@kernel
def _climb(heats: np.ndarray, square: int, stride: int) -> int:
    """The summit above `square`. Of equal heats the earlier is higher, so a plateau has one."""
    while True:
        best, most = square, heats[np.uint64(square)]
        for row in range(square - stride, square + stride + 1, stride):
            for near in range(row - 1, row + 2):
                there = heats[np.uint64(near)]
                if there > most or (there == most and near < best):
                    best, most = near, there
        if best == square:
            return square
        square = best


@kernel
def _find_basins(
    squares: np.ndarray, heats: np.ndarray, votes: np.ndarray, stride: int
) -> tuple[np.ndarray, np.ndarray]:
    """The basin of each lit square, and each basin's sums."""
    basin_of, basin_above = np.empty(len(heats), np.uint32), np.empty(len(heats), np.int32)
    for square in squares:
        basin_above[square] = -1
    sums, count = np.empty((len(squares), LANES), np.float32), 0
    for square in squares:
        row, column = int(votes[square, VOTE_Y] + 0.5) >> 1, int(votes[square, VOTE_X] + 0.5) >> 1
        landing = np.uint64((row + 1) * stride + column + 1)
        if not heats[landing]:
            landing = np.uint64(square)
        if basin_above[landing] < 0:
            summit = _climb(heats, np.int64(landing), stride)
            if basin_above[summit] < 0:
                basin_above[summit], sums[count] = count, 0
                sums[count, _HEAT] = _chance(heats[summit])
                count += 1
            basin_above[landing] = basin_above[summit]
        basin_of[square] = basin = np.uint32(basin_above[landing])
        # The lanes past a vote's own read on into the border's squares at most, and are dropped.
        ballot = only_where(load(votes, square * _SQUARES), lane_numbers() < _SQUARES)
        store(
            sums, basin * LANES, load(sums, basin * LANES) + ballot + (lane_numbers() == _SQUARES)
        )
    return basin_of, sums[:count]


@kernel
def _merge_basins(
    squares: np.ndarray,
    heats: np.ndarray,
    basin_of: np.ndarray,
    sums: np.ndarray,
    stride: int,
    pixels: np.ndarray,
    background: float,
    limits: _Limits,
) -> np.ndarray:
    """For each basin, the hotter neighbour that it joins, or itself."""
    parents, nearest_px = np.arange(len(sums)), np.full(len(sums), np.inf)
    for square in squares:
        for near in (np.int64(square) + 1, np.int64(square) + stride):
            if not heats[np.uint64(near)] or basin_of[np.uint64(near)] == basin_of[square]:
                continue
            a, b = basin_of[square], basin_of[near]
            cool, hot = (a, b) if (sums[a, _HEAT], a) < (sums[b, _HEAT], b) else (b, a)
            x, y = sums[a, VOTE_X] / sums[a, _SQUARES], sums[a, VOTE_Y] / sums[a, _SQUARES]
            dx, dy = (
                sums[b, VOTE_X] / sums[b, _SQUARES] - x,
                sums[b, VOTE_Y] / sums[b, _SQUARES] - y,
            )
            apart_px = np.sqrt(dx * dx + dy * dy)
            if apart_px >= min(nearest_px[cool], limits.adopted_px):
                continue
            summit, between = sums[cool, _HEAT], _chance(min(heats[square], heats[near]))
            stands_out = summit >= limits.sure_heat and between < limits.pass_share * summit
            if not stands_out and summit >= limits.least_heat:
                stands_out = _valley_share(pixels, background, x, y, dx, dy) < limits.valley_share
            if apart_px < limits.same_centre_px or not stands_out:
                parents[cool], nearest_px[cool] = hot, apart_px
    return parents


@kernel
def _valley_share(
    pixels: np.ndarray, background: float, x: float, y: float, dx: float, dy: float
) -> float:
    """The least light midway along a line, over the lesser of the peaks at its two ends.

    The line is three pixels wide and runs on past both ends, as close sisters' votes draw together.
    """
    length_px, (height, width) = max(np.hypot(dx, dy), 1e-3), pixels.shape
    before, middle, after = -np.inf, np.inf, -np.inf
    for step in range(-1, 8):
        light = 0.0
        for aside in (-1 / length_px, 0.0, 1 / length_px):
            row, column = (
                int(y + dy * step / 6 + dx * aside + 0.5),
                int(x + dx * step / 6 - dy * aside + 0.5),
            )
            light += (
                pixels[min(max(row, 0), height - 1), min(max(column, 0), width - 1)] - background
            )
        if step < 2:
            before = max(before, light)
        elif step > 4:
            after = max(after, light)
        else:
            middle = min(middle, light)
    return middle / min(before, after)


@kernel
def _number_nuclei(
    parents: np.ndarray, sums: np.ndarray, limits: _Limits
) -> tuple[np.ndarray, np.ndarray]:
    """Each basin's label, which is 0 for specks, and each label's beliefs."""
    for basin in range(len(sums)):
        while parents[parents[basin]] != parents[basin]:
            parents[basin] = parents[parents[basin]]
        if parents[basin] != basin:
            for column in range(_HEAT):
                sums[parents[basin], column] += sums[basin, column]
    numbers, beliefs, count = np.zeros(len(sums), np.int32), np.empty((len(sums), 2)), 0
    for basin in range(len(sums)):
        area, heat, squares = sums[basin, AREA], sums[basin, _HEAT], sums[basin, _SQUARES]
        # A thin sister can lack a clear centre, but the network has no doubt of its pixels.
        is_plain = (
            area >= limits.least_cool_area_px
            and sums[basin, COVER] >= limits.least_cool_cover * area
        )
        is_sure = area >= limits.least_area_px and heat >= limits.least_heat
        if parents[basin] == basin and (is_sure or is_plain):
            beliefs[count, 0] = heat
            beliefs[count, 1] = 1 / (1 + np.exp(-sums[basin, RIGHT_SIZE] / squares))
            count += 1
            numbers[basin] = count
    for basin in range(len(sums)):
        numbers[basin] = numbers[parents[basin]]
    return numbers, beliefs[:count]
