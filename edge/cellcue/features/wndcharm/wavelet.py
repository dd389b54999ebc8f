"""One level of the Symlet 5 wavelet transform, with zeros outside the image."""

import numpy as np

from cellcue.compute.jit import kernel, kernel_with
from cellcue.features.wndcharm.statistics import unsigned

LOW_PASS = (
    0.027333068345077982,
    0.029519490925774643,
    -0.039134249302383094,
    0.1993975339773936,
    0.72340769040242059,
    0.63397896345821192,
    0.016602105764522319,
    -0.17532808990845047,
    -0.021101834024758855,
    0.019538882735286728,
)
HIGH_PASS = tuple(tap * (-1) ** (j + 1) for j, tap in enumerate(reversed(LOW_PASS)))
TAP_PAIRS = len(LOW_PASS) // 2


@kernel
def wavelet_blocks(pixels: np.ndarray) -> np.ndarray:
    """Four blocks an image: diagonal detail top left, approximation bottom right.

    The image is split by the parity of y and x, so that each filter pass is one flat loop. A row
    of a block ends in as many zeros as the next one's taps reach back.
    """
    count, height, width = pixels.shape
    rows, columns = (height - 1) // 2 + TAP_PAIRS, (width - 1) // 2 + TAP_PAIRS
    lead = (TAP_PAIRS - 1) * columns
    shape = (4, lead + rows * columns)
    phases, halves, bands = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    blocks = np.empty((count, 2 * rows, 2 * columns))
    for n in range(count):
        for y in range(height):
            phase, start = unsigned(2 * (y % 2)), unsigned(lead + y // 2 * columns)
            for x in range(unsigned(width // 2)):
                phases[phase, start + x] = pixels[n, y, x + x]
                phases[phase + unsigned(1), start + x] = pixels[n, y, x + x + unsigned(1)]
            if width % 2:
                phases[phase, start + unsigned(width // 2)] = pixels[n, y, width - 1]
        for i in range(2):
            _filter(phases[2 * i], phases[2 * i + 1], lead, np.int64(1), halves[i], halves[2 + i])
        for i in range(2):
            _filter(halves[2 * i], halves[2 * i + 1], lead, columns, bands[2 * i], bands[2 * i + 1])
        for band in range(4):
            top, left = band // 2 * rows, unsigned(band % 2 * columns)
            for y in range(rows):
                start = unsigned(lead + y * columns)
                for x in range(unsigned(columns)):
                    blocks[n, top + y, left + x] = bands[band, start + x]
    return blocks


@kernel_with(fastmath={"contract"})
def _filter(
    even: np.ndarray, odd: np.ndarray, lead: int, step: int, high: np.ndarray, low: np.ndarray
) -> None:
    """Both filters along the axis whose neighbours are `step` apart, after `lead` zeros."""
    for i in range(unsigned(lead), unsigned(even.size)):
        detail = smooth = 0.0
        for pair in range(TAP_PAIRS):
            at = i - unsigned(pair * step)
            detail += HIGH_PASS[2 * pair] * odd[at] + HIGH_PASS[2 * pair + 1] * even[at]
            smooth += LOW_PASS[2 * pair] * odd[at] + LOW_PASS[2 * pair + 1] * even[at]
        high[i], low[i] = detail, smooth
