"""Uneven light on a bright background, such as a glowing medium under a vignetting lamp."""

import numpy as np

from cellcue.compute.jit import brief_kernel

_MOST_REGIONS, _LEAST_REGIONS = 8, 4  # Along a side.
_LEAST_REGION_BLOCKS = 5  # Wider than a nucleus, so that its darkest block is background.
# The correction fades in between these, so that it cannot flicker from frame to frame: the
# background's range over the contrast, and over what a smooth surface leaves unexplained.
_RANGE_OF_CONTRAST = (0.15, 0.3)
_RANGE_OF_MISFIT = (15.0, 25.0)


def fit_shading(blocks: np.ndarray, contrast: float) -> np.ndarray | None:
    """The quadratic to take from an image with these block means, if it could hide dim nuclei.

    Its `(3, 3)` coefficients are of the powers of y and x, in blocks, and its least value is 0.
    """
    rows, columns = (min(side // _LEAST_REGION_BLOCKS, _MOST_REGIONS) for side in blocks.shape)
    darkest, span = _darkest_blocks(np.ascontiguousarray(blocks), rows, columns)
    if min(rows, columns) < _LEAST_REGIONS or span <= _RANGE_OF_CONTRAST[0] * contrast:
        return None
    y, x, levels = darkest
    is_used = np.add.outer(range(3), range(3)) <= 2
    powers = np.polynomial.polynomial.polyvander2d(y, x, (2, 2))[:, is_used.ravel()]
    coefficients = np.zeros((3, 3))
    coefficients[is_used] = np.linalg.lstsq(powers, levels)[0]
    surface = powers @ coefficients[is_used]
    misfit = max((levels - surface).std(), 1e-9 * span)
    share = np.interp(span / max(contrast, 1e-9 * span), _RANGE_OF_CONTRAST, (0, 1))
    share *= np.interp(span / misfit, _RANGE_OF_MISFIT, (0, 1))
    coefficients[0, 0] -= surface.min()
    return share * coefficients if share else None


def remove_shading(image: np.ndarray, coefficients: np.ndarray, pixels_a_block: int) -> None:
    y, x = ((np.arange(side) + 0.5) / pixels_a_block - 0.5 for side in image.shape)
    image -= np.polynomial.polynomial.polygrid2d(y, x, coefficients)


@brief_kernel
def _darkest_blocks(blocks: np.ndarray, rows: int, columns: int) -> tuple[np.ndarray, float]:
    """The `(3, regions)` y, x and level of each region's darkest block, and the levels' span."""
    height, width = blocks.shape
    darkest, lowest, highest = np.zeros((3, rows * columns)), np.inf, -np.inf
    for region in range(rows * columns):
        row, column = region // columns, region % columns
        least = np.inf
        for y in range(row * height // rows, (row + 1) * height // rows, 2):
            for x in range(column * width // columns, (column + 1) * width // columns, 2):
                if blocks[y, x] < least:
                    least, darkest[0, region], darkest[1, region] = blocks[y, x], y, x
        darkest[2, region], lowest, highest = least, min(lowest, least), max(highest, least)
    return darkest, highest - lowest
