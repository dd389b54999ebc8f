"""Tamura Textures: coarseness, contrast and directionality, with WND-CHARM's departures."""

import math

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.wndcharm.neighbours import column_numbers, quadrant_angle
from cellcue.features.wndcharm.statistics import (
    central_sums,
    divide_by_largest,
    histogram,
    short_histogram,
    summing_kernel,
    unsigned,
    value_range,
)

SIZE = 6
MAX_SCALE = 7
DIRECTION_BINS = 125
ACTIVE_GRADIENT = 1e-4
FLAT_DEVIATION = 2.22e-16
SMALLEST_PEAK = 1e-30
# Rows are rounded up to whole vectors of this many values, which spares each a scalar tail.
LANES = 8


@kernel
def tamura_textures(pixels: np.ndarray, ranges: np.ndarray, exact_ties: bool) -> np.ndarray:
    """Histogram of each pixel's best scale, contrast, directionality and the mean best scale.

    Scales often tie on integer pixels. `exact_ties` rounds as WND-CHARM does, to break them alike.
    """
    count, height, width = pixels.shape
    area = height * width
    scale_count = 1
    while scale_count < MAX_SCALE and 2 << scale_count < max(height, width):
        scale_count += 1
    margin = 1 << (scale_count - 1)
    features = np.empty((count, SIZE))
    columns = column_numbers(height, width)
    padded = np.zeros(area + 2 * (width + 1))
    image = padded[width + 1 : width + 1 + area]
    sources = np.zeros((2, height, margin + width + LANES))
    means = np.zeros(area + 2 * margin * width + LANES)
    work, best_scales = np.empty(area), np.empty(area, np.uint8)
    inner_area = (height - 32) * (width - 32) or (height - 31) * (width - 31)
    for n in range(count):
        original, out = pixels[n].ravel(), features[n]
        low, high = ranges[n, 0], ranges[n, 1]
        peak = high if abs(high) > SMALLEST_PEAK else 1.0
        for i in range(area):
            image[i] = (original[i] - low) / peak
        out[3] = _contrast(image)
        out[4] = _directionality(padded, columns, width, work)

        _fill_sources(image, margin, exact_ties, sources)
        work[:] = 0.0
        best_scales[:] = 0
        for scale in range(1, scale_count + 1):
            _window_means(sources, margin, 1 << (scale - 1), exact_ties, means)
            _keep_strongest(means, columns, width, scale, work, best_scales)
        for i in range(area):
            work[i] = best_scales[i]
        short_histogram(work, 0.0, value_range(work)[1], out[:3])  # A corner's scale is always 0.
        divide_by_largest(out[:3])
        out[5] = central_sums(work)[0] * area / inner_area
    return features


@kernel
def _contrast(image: np.ndarray) -> float:
    _, second, _, fourth = central_sums(image)
    variance = second / (image.size - 1)
    if np.sqrt(variance) < FLAT_DEVIATION:
        return 0.0
    return variance / np.sqrt(np.sqrt(image.size * fourth / second**2))


@kernel
def _directionality(
    padded: np.ndarray, columns: np.ndarray, width: int, angles: np.ndarray
) -> float:
    """The spread of gradient angles about the commonest one; 0 without any gradient."""
    energy = _gradient_angles(padded, columns, width, angles)
    if energy == 0:
        return 0.0
    counts = np.empty(DIRECTION_BINS)
    low, high = value_range(angles)
    histogram(angles, low, high, counts)
    commonest = 0
    for number in range(DIRECTION_BINS):
        if counts[number] > counts[commonest]:
            commonest = number
    spread = 0.0
    for number in range(DIRECTION_BINS):
        spread += counts[number] * (number + 1 - commonest) ** 2
    return abs(np.log(spread / energy + 1e-7))


@summing_kernel
def _gradient_angles(
    padded: np.ndarray, columns: np.ndarray, width: int, angles: np.ndarray
) -> float:
    """Fill `angles` and return the energy of the active pixels. The filters are not Sobel's."""
    row, one, two = unsigned(width), unsigned(1), unsigned(2)
    energy = 0.0
    for top in range(unsigned(columns.size)):
        middle, bottom = top + row, top + row + row
        has_left, has_right = columns[top] > 0, columns[top] < width - 1
        left = padded[top] + 2 * padded[middle] + padded[bottom]
        right = padded[top + two] + 2 * padded[middle + two] - padded[bottom + two]
        centre = 2 * (padded[top + one] - padded[bottom + one])
        run = centre - (left if has_left else 0.0) + (right if has_right else 0.0)
        fall = padded[top] - padded[bottom]
        rise = fall if has_left else 0.0
        angle = math.copysign(quadrant_angle(abs(rise), run), rise) + (math.pi / 2 + 0.001)
        active = run >= ACTIVE_GRADIENT
        angles[top] = angle if active else 0.0
        energy += run * run + rise * rise + angle * angle if active else 0.0
    return energy


@kernel
def _fill_sources(image: np.ndarray, margin: int, exact_ties: bool, sources: np.ndarray) -> None:
    """What WND-CHARM takes for a window's sum: [0] one pixel, or [1] a column down to that pixel.

    The first column is repeated over `margin` more to its left, where windows are clipped.
    """
    height, width = sources.shape[1], sources.shape[2] - margin - LANES
    start, one = unsigned(margin), unsigned(1)
    sums_above = np.zeros(width + 1)
    for y in range(height):
        row = unsigned(y * width)
        if exact_ties:  # The same values by way of an integral image, for its rounding errors.
            left = above_left = 0.0
            for x in range(unsigned(width)):
                above = sums_above[x + one]
                total = ((image[row + x] + left) + above) - above_left
                sources[0, y, start + x] = ((total - left) - above) + above_left
                sources[1, y, start + x] = total - left
                sums_above[x + one], left, above_left = total, total, above
        else:
            for x in range(unsigned(width)):
                sums_above[x] += image[row + x]
                sources[0, y, start + x] = image[row + x]
                sources[1, y, start + x] = sums_above[x]
        pixel, column_sum = sources[0, y, start], sources[1, y, start]
        for x in range(margin):
            sources[0, y, x], sources[1, y, x] = pixel, column_sum


@kernel
def _window_means(
    sources: np.ndarray, margin: int, reach: int, exact_ties: bool, means: np.ndarray
) -> None:
    """Fill `means`, from its row `reach` on, for windows that extend `reach` from each pixel."""
    height, width = sources.shape[1], sources.shape[2] - margin - LANES
    whole_vectors = (width + LANES - 1) // LANES * LANES
    widths, reciprocals = np.empty(whole_vectors), np.empty(whole_vectors)
    for x in range(whole_vectors):
        widths[x] = max(min(x + reach, width) - max(x - reach, 0), 1)
        reciprocals[x] = 1 / widths[x]
    shift = unsigned(margin - reach)
    for y in range(height):
        top, bottom = max(y - reach, 0), unsigned(min(y + reach, height) - 1)
        rows = float(bottom) + 1 - top
        kind, start = unsigned(top == 0), unsigned((y + reach) * width)
        if exact_ties:
            for x in range(unsigned(whole_vectors)):
                means[start + x] = sources[kind, bottom, shift + x] / (rows * widths[x])
        else:
            for x in range(unsigned(whole_vectors)):
                means[start + x] = sources[kind, bottom, shift + x] * (1 / rows * reciprocals[x])


@kernel
def _keep_strongest(
    means: np.ndarray,
    columns: np.ndarray,
    width: int,
    scale: int,
    strongest: np.ndarray,
    best_scales: np.ndarray,
) -> None:
    """Record `scale` wherever opposite windows differ more than at any smaller scale."""
    reach = 1 << (scale - 1)
    across, down = unsigned(reach), unsigned(reach * width)
    last_inner = unsigned(max(columns.size - reach * width, 0))
    for i in range(unsigned(columns.size)):
        horizontal = abs(means[i + down + across] - means[i + down - across])
        vertical = abs(means[i + down + down] - means[i])
        horizontal = horizontal if (columns[i] >= reach) & (columns[i] < width - reach) else 0.0
        vertical = vertical if (i >= down) & (i < last_inner) else 0.0
        difference = horizontal if horizontal > vertical else vertical
        so_far, best = strongest[i], best_scales[i]
        strongest[i] = difference if difference > so_far else so_far
        best_scales[i] = np.uint8(scale) if difference > so_far else best
