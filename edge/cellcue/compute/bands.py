"""Resampling along rows without fetching single pixels.

Within a strip of `LANES` samples, the pixels that are needed lie at a few offsets from the lanes.
So a strip is the sum of a few shifted vectors, each with its own weights: a banded matrix.
"""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.compute.lanes import LANES, lane_at, lane_numbers, load, only_where, store

# Lines have so many values before and after their pixels, which are read and then dropped.
MARGIN = LANES

Bands = tuple[np.ndarray, np.ndarray]


@kernel
def make_bands(indices: np.ndarray, weights: np.ndarray, origin: int) -> Bands:
    """From each sample's `(taps, samples)` pixels and weights, for lines that start at `origin`.

    Returns each strip's (first sample, first offset, first band, stop band), and the bands.
    """
    taps, count = indices.shape
    strips, band_count = np.empty((-(-count // LANES), 4), np.int64), 0
    for strip in range(len(strips)):
        start, least, most = max(min(strip * LANES, count - LANES), 0), 2**62, -(2**62)
        for tap in range(taps):
            for lane in range(min(LANES, count)):
                offset = int(indices[tap, start + lane]) - lane
                least, most = min(least, offset), max(most, offset)
        strips[strip, 0], strips[strip, 1], strips[strip, 2] = start, least - origin, band_count
        band_count += most - least + 1
        strips[strip, 3] = band_count
    bands = np.zeros((band_count, LANES), np.float32)
    for strip in range(len(strips)):
        start, first = strips[strip, 0], strips[strip, 2] - strips[strip, 1] - origin
        for tap in range(taps):
            for lane in range(min(LANES, count)):
                band = first + np.int64(indices[tap, start + lane]) - lane
                bands[band, lane] += weights[tap, start + lane]
    return strips, bands


@kernel
def apply_bands(lines: np.ndarray, strips: np.ndarray, bands: np.ndarray, out: np.ndarray) -> None:
    """Resample the first rows of float32 `lines`, which have a `MARGIN`, into those of `out`."""
    height, count = out.shape
    for strip in range(len(strips)):
        start, first, stop = strips[strip, 0], strips[strip, 2], strips[strip, 3]
        for row in range(height):
            at, sums = row * lines.shape[1] + MARGIN + strips[strip, 1] - first, 0 * lane_numbers()
            for band in range(first, stop):
                weights = load(bands, band * LANES)
                sums = sums + only_where(load(lines, at + band), weights) * weights
            if count >= LANES:
                store(out, row * count + start, sums)
            else:
                for lane in range(count):
                    out[row, lane] = lane_at(sums, lane)
