"""How far the specimen moved between two frames."""

import cv2
import numpy as np

WORKING_SIDE_PX = 768
LEAST_OVERLAP = 0.2
LEAST_CORRELATION = 0.6
BACKGROUND_SHARE = 1 / 24


def measure_shift(first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
    """The (x, y) by which things in `first` moved in `second`, or None if the two do not match.

    This is normalised cross-correlation over the overlap. Phase correlation would lock on to hot
    pixels, which stay in place, and cannot tell a long shift from a short one the other way.
    """
    step = -(-max(first.shape) // WORKING_SIDE_PX)
    before, after = _details(first, step), _details(second, step)
    window = np.ones_like(before)
    overlap = _correlate(window, window) / window.size
    energy = np.abs(_correlate(before**2, window) * _correlate(window, after**2))
    if not energy.max() > 0:
        return None
    correlation = _correlate(before, after) / np.sqrt(energy + 1e-6 * energy.max())
    # A small overlap can match by chance: one nucleus looks much like another.
    merit = np.where(overlap >= LEAST_OVERLAP, correlation * np.abs(overlap) ** 0.25, -1)
    row, column = np.unravel_index(merit.argmax(), merit.shape)
    if correlation[row, column] < LEAST_CORRELATION:
        return None
    x = column + vertex(correlation[row, column - 1 : column + 2]) - (before.shape[1] - 1)
    y = row + vertex(correlation[row - 1 : row + 2, column]) - (before.shape[0] - 1)
    return step * np.array([x, y])


def _details(plane: np.ndarray, step: int) -> np.ndarray:
    """The plane without what belongs to the microscope: hot pixels, noise and uneven light."""
    image = cv2.medianBlur(np.nan_to_num(plane.astype(np.float32), posinf=0, neginf=0), 3)
    height, width = (side // step for side in image.shape)
    image = cv2.resize(
        image[: height * step, : width * step], (width, height), interpolation=cv2.INTER_AREA
    ).astype(np.float64)
    image -= np.median(image)
    background = cv2.GaussianBlur(image, (0, 0), BACKGROUND_SHARE * min(height, width))
    return cv2.GaussianBlur(image, (0, 0), 1.0) - background


def _correlate(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The sum of products at every shift, with no shift in the middle."""
    height, width = (2 * side - 1 for side in before.shape)
    padded, axes = (cv2.getOptimalDFTSize(height), cv2.getOptimalDFTSize(width)), (0, 1)
    spectrum = np.fft.rfftn(after, padded, axes) * np.fft.rfftn(before[::-1, ::-1], padded, axes)
    return np.fft.irfftn(spectrum, padded, axes)[:height, :width]


def vertex(three: np.ndarray) -> float:
    """Where the parabola through three values peaks, counted from the middle one."""
    if len(three) < 3 or (curvature := three[0] - 2 * three[1] + three[2]) >= 0:
        return 0.0
    return float(np.clip((three[0] - three[2]) / (2 * curvature), -1, 1))
