"""The working image: a plane binned to a standard nucleus size, without hot pixels, and smooth."""

import numpy as np

from cellcue.compute.jit import kernel, kernel_with
from cellcue.compute.ordering import larger, smaller
from cellcue.compute.pool import run_in_chunks
from cellcue.vision.vignettes import cuttable

BLOCK_PX = 8
STRIP_ROWS = 6 * BLOCK_PX
_HALO_ROWS = 3  # One for the median and two for the binomial filter.
_SIXTEENTH = np.float32(1 / 16)


def smooth_plane(plane: np.ndarray, binning: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the float32 working image, and its mean over each whole block of `BLOCK_PX`."""
    pixels = cuttable(plane)
    height, width = plane.shape[0] // binning, plane.shape[1] // binning
    smooth = np.empty((height, width), np.float32)
    blocks = np.empty((height // BLOCK_PX, width // BLOCK_PX), np.float64)

    def smooth_strip(top: int, bottom: int) -> None:
        rows = _bin_rows(pixels, binning, top - _HALO_ROWS, bottom + _HALO_ROWS)
        _filter_rows(rows, smooth[top:bottom], blocks[top // BLOCK_PX : bottom // BLOCK_PX])

    run_in_chunks(smooth_strip, height, STRIP_ROWS)
    return smooth, blocks


@kernel_with(inline="always")
def mirrored(index: int, count: int) -> int:
    """Reflect `index` at the ends, so that a hot pixel on the edge is not its own neighbour."""
    return max(0, count - 1 - abs(count - 1 - abs(index)))


@kernel
def _bin_rows(pixels: np.ndarray, binning: int, top: int, bottom: int) -> np.ndarray:
    """Rows `top:bottom` of the binned plane, mirrored by `_HALO_ROWS` columns on each side."""
    height, width = pixels.shape[0] // binning, pixels.shape[1] // binning
    rows = np.empty((bottom - top, width + 2 * _HALO_ROWS), np.float32)
    column_sums = np.empty(width * binning, np.float32)
    for y in range(top, bottom):
        padded = rows[y - top]
        row = padded[_HALO_ROWS:]
        sums = column_sums if binning > 1 else row
        first = mirrored(y, height) * binning
        source = pixels[first]
        for x in range(width * binning):
            sums[x] = source[x]
        if binning > 1:
            for step in range(1, binning):
                source = pixels[first + step]
                for x in range(width * binning):
                    sums[x] += np.float32(source[x])
            for x in range(width):
                total = np.float32(0)
                for step in range(binning):
                    total += sums[np.uint64(x * binning + step)]
                row[x] = total / np.float32(binning * binning)
        for step in range(1, _HALO_ROWS + 1):
            padded[_HALO_ROWS - step] = row[mirrored(-step, width)]
            row[width - 1 + step] = row[mirrored(width - 1 + step, width)]
    return rows


@kernel
def _median_of_three(a: np.ndarray, b: np.ndarray, c: np.ndarray, out: np.ndarray) -> None:
    for x in range(len(out)):
        out[x] = larger(smaller(a[x], b[x]), smaller(larger(a[x], b[x]), c[x]))


@kernel
def _binomial(values: np.ndarray, stride: int, out: np.ndarray) -> None:
    """Filter flat `values` with (1, 4, 6, 4, 1) / 16, the taps `stride` apart."""
    a, b, c = values, values[stride:], values[2 * stride :]
    d, e = values[3 * stride :], values[4 * stride :]
    for x in range(len(out)):
        outer, inner = a[x] + e[x], b[x] + d[x]
        out[x] = (outer + np.float32(4) * inner + np.float32(6) * c[x]) * _SIXTEENTH


@kernel
def _filter_rows(rows: np.ndarray, smooth: np.ndarray, blocks: np.ndarray) -> None:
    """Fill `smooth` and `blocks` from padded `rows`, which this overwrites."""
    stride = rows.shape[1]
    flat = rows.reshape(-1)
    down, across = np.empty(stride, np.float32), np.empty(stride - 2, np.float32)
    for y in range(len(rows) - 2):
        _median_of_three(rows[y], rows[y + 1], rows[y + 2], down)
        _median_of_three(down, down[1:], down[2:], across)
        _binomial(across, 1, rows[y][: smooth.shape[1]])
    for y in range(len(smooth)):
        _binomial(flat[y * stride :], stride, smooth[y])
    for block_y in range(len(blocks)):
        down[:] = 0
        for y in range(block_y * BLOCK_PX, (block_y + 1) * BLOCK_PX):
            row = smooth[y]
            for x in range(len(row)):
                down[x] += row[x]
        for block_x in range(blocks.shape[1]):
            total = 0.0
            for x in range(BLOCK_PX):
                total += down[np.uint64(block_x * BLOCK_PX + x)]
            blocks[block_y, block_x] = total / BLOCK_PX**2
