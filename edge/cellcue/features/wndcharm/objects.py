"""Otsu Object Features: the number, sizes and spread of the blobs above Otsu's threshold."""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.central.foreground import find_root
from cellcue.features.wndcharm.statistics import (
    central_sums,
    histogram,
    mean_of_ranks,
    otsu_level,
    unsigned,
    value_range,
)

SIZE = 34
BIN_COUNT = 10


def inverse_object_features(pixels: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """The same for dark blobs."""
    low, high = ranges[:, 0, None, None], ranges[:, 1, None, None]
    inverted = high - pixels
    inverted += low
    return object_features(inverted, ranges)


@kernel
def object_features(pixels: np.ndarray, _ranges: np.ndarray) -> np.ndarray:
    """Areas, centroid, count, distances from the centroid, Euler number. Zeros without objects."""
    count, height, width = pixels.shape
    features = np.zeros((count, SIZE))
    mask = np.empty(height * width, np.uint8)
    for n in range(count):
        image, out = pixels[n].ravel(), features[n]
        low, high = value_range(image)
        level = otsu_level(image, low, high)
        for i in range(image.size):
            mask[i] = image[i] > level
        areas, x_sums, y_sums = _components(_runs(mask, width), width)
        if areas.size == 0:
            continue
        mean_area = central_sums(areas)[0]
        x, y = central_sums(x_sums)[0] / mean_area, central_sums(y_sums)[0] / mean_area
        distances = np.empty(areas.size)
        for i in range(areas.size):
            distances[i] = np.sqrt(
                (x_sums[i] / areas[i] - x) ** 2 + (y_sums[i] / areas[i] - y) ** 2
            )
        out[15], out[16], out[17] = x, y, areas.size
        _describe(areas, out[:15])
        if out[10] == out[13]:  # Equal areas have no histogram.
            out[0] = 0
        _describe(distances, out[18:33])
        out[33] = _euler_number(mask, width)
    return features


@kernel
def _runs(mask: np.ndarray, width: int) -> np.ndarray:
    """Start, stop, start, stop... of each row's runs, as `y * (width + 1) + x`."""
    height = mask.size // width
    edges = np.empty(mask.size + height + 1, np.int32)
    found = unsigned(0)
    for y in range(height):
        previous = np.uint8(0)
        for x in range(width):
            current = mask[unsigned(y * width + x)]
            edges[found] = y * (width + 1) + x
            found += unsigned(current ^ previous)
            previous = current
        edges[found] = y * (width + 1) + width
        found += unsigned(previous)
    return edges[:found]


@kernel
def _components(edges: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The area of each 8-connected object, and its sums of x and y counted from 1."""
    run_count, row = edges.size // 2, width + 1
    parents = np.empty(run_count, np.int32)
    first_above = 0
    for run in range(run_count):
        parents[run] = run
        start, stop = edges[2 * run] - row, edges[2 * run + 1] - row
        while edges[2 * first_above + 1] < start:
            first_above += 1
        above = first_above
        while edges[2 * above] <= stop:
            parents[find_root(parents, above)] = run
            above += 1
    areas, x_sums, y_sums = np.zeros(run_count), np.zeros(run_count), np.zeros(run_count)
    for run in range(run_count):
        root, length = find_root(parents, run), edges[2 * run + 1] - edges[2 * run]
        y, x = divmod(edges[2 * run], row)
        areas[root] += length
        x_sums[root] += length * (x + (length + 1) / 2)
        y_sums[root] += length * (y + 1)
    kept = 0
    for run in range(run_count):
        areas[kept], x_sums[kept], y_sums[kept] = areas[run], x_sums[run], y_sums[run]
        kept += parents[run] == run
    return areas[:kept], x_sums[:kept], y_sums[:kept]


@kernel
def _describe(values: np.ndarray, out: np.ndarray) -> None:
    """Histogram, maximum, mean, upper median, minimum and variance. Overwrites `values`."""
    low, high = value_range(values)
    histogram(values, low, high, out[:BIN_COUNT])
    mean, squares, _, _ = central_sums(values)
    out[10], out[11], out[13], out[14] = high, mean, low, squares / max(values.size - 1, 1)
    out[12] = mean_of_ranks(values, values.size // 2, values.size // 2)


@kernel
def _euler_number(mask: np.ndarray, width: int) -> int:
    """From 2 x 2 windows with one or three pixels; WND-CHARM ignores diagonal pairs and borders."""
    row, one = unsigned(width), unsigned(1)
    balance = np.int64(0)
    for i in range(unsigned(mask.size - width - 1)):
        filled = mask[i] + mask[i + one] + mask[i + row] + mask[i + row + one]
        balance += np.int64(filled == 1) - np.int64(filled == 3)
    for i in range(width - 1, mask.size - width - 1, width):  # Take back those that wrapped round.
        filled = mask[i] + mask[i + 1] + mask[i + width] + mask[i + width + 1]
        balance -= np.int64(filled == 1) - np.int64(filled == 3)
    return int(balance / 4)
