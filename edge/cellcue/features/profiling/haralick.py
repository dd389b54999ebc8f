"""Haralick's 13 texture measures within a compartment, at three distances."""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.group import IMAGE_32, Group
from cellcue.features.profiling.regions import COMPARTMENTS, OUTSIDE

# A nucleus has a few hundred pixels, too few to fill a larger co-occurrence matrix.
GREY_LEVELS = 8
DISTANCES_PX = (1, 2, 4)
MEASURES = (
    "angular second moment",
    "contrast",
    "correlation",
    "variance",
    "inverse difference moment",
    "sum average",
    "sum variance",
    "sum entropy",
    "entropy",
    "difference variance",
    "difference entropy",
    "information correlation 1",
    "information correlation 2",
)
_MEASURE_COUNT = len(MEASURES)
_DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1))
_MARGIN_PX = max(DISTANCES_PX)
# Pixels outside the region get a level of their own, so that counting needs no branch.
_ROW = GREY_LEVELS + 1
_COUNTS = np.arange(2048)
_N_LOG_N = _COUNTS * np.log2(np.maximum(_COUNTS, 1))


@kernel
def _n_log_n(count: int) -> float:
    return _N_LOG_N[np.uintp(count)] if count < len(_N_LOG_N) else count * np.log2(count)


@kernel
def _quantise(image: np.ndarray, kinds: np.ndarray, levels: np.ndarray, places: np.ndarray) -> None:
    """Fill the flat box `levels`, spanning the region's own range, and list its `places`."""
    height, width = image.shape
    lowest, highest = np.inf, -np.inf
    for y in range(height):
        for x in range(width):
            if kinds[y, x] != OUTSIDE:
                lowest, highest = min(lowest, image[y, x]), max(highest, image[y, x])
    span = highest - lowest if highest > lowest else 1.0
    stride, count = width + _MARGIN_PX, 0
    levels[: (height + _MARGIN_PX + 1) * stride] = GREY_LEVELS
    for y in range(height):
        for x in range(width):
            if kinds[y, x] != OUTSIDE:
                level = int((image[y, x] - lowest) * GREY_LEVELS / span)
                levels[y * stride + x] = min(level, GREY_LEVELS - 1)
                places[np.uintp(count)] = y * stride + x
                count += 1


@kernel
def _add_measures(pairs: np.ndarray, margins: np.ndarray, out: np.ndarray) -> bool:
    """Add the measures of the symmetric matrix of the flat counts `pairs`, if it is not empty."""
    margins[:] = 0
    total = squares = 0
    joint = 0.0
    for i in range(GREY_LEVELS):
        for j in range(GREY_LEVELS):
            count = pairs[i * _ROW + j] + pairs[j * _ROW + i]
            margins[0, i] += count
            margins[1, i + j] += count
            margins[2, abs(i - j)] += count
            total, squares, joint = total + count, squares + count * count, joint + _n_log_n(count)
    if total == 0:
        return False
    _, variance, level_entropy = _distribution(margins[0], total)
    sum_mean, sum_variance, sum_entropy = _distribution(margins[1], total)
    gap_mean, gap_variance, gap_entropy = _distribution(margins[2], total)
    entropy = (_n_log_n(total) - joint) / total
    contrast = gap_variance + gap_mean * gap_mean
    shared_bits = max(2 * level_entropy - entropy, 0.0)
    out[0] += squares / total / total
    out[1] += contrast
    out[2] += 1 - contrast / (2 * variance) if variance > 0 else 1
    out[3] += variance
    for gap in range(GREY_LEVELS):
        out[4] += margins[2, gap] / (total * (1 + gap * gap))
    out[5] += sum_mean
    out[6] += sum_variance
    out[7] += sum_entropy
    out[8] += entropy
    out[9] += gap_variance
    out[10] += gap_entropy
    out[11] -= shared_bits / level_entropy if variance > 0 else 0
    out[12] += np.sqrt(1 - np.exp(-2 * shared_bits))
    return True


@kernel
def _distribution(counts: np.ndarray, total: int) -> tuple[float, float, float]:
    """The mean, the variance and the entropy in bits of a histogram."""
    first = second = 0
    information = 0.0
    for value in range(len(counts)):
        first += value * counts[value]
        second += value * value * counts[value]
        information += _n_log_n(counts[value])
    mean = first / total
    return mean, second / total - mean * mean, (_n_log_n(total) - information) / total


@kernel
def _measure(
    images: np.ndarray, kinds: np.ndarray, boxes: np.ndarray, areas_px: np.ndarray
) -> np.ndarray:
    count, height, width = images.shape
    out = np.zeros((count, len(DISTANCES_PX), _MEASURE_COUNT))
    levels = np.empty((height + _MARGIN_PX + 1) * (width + _MARGIN_PX), np.uint8)
    places = np.empty(height * width, np.uint32)
    pairs = np.empty((len(_DIRECTIONS), _ROW * _ROW), np.int32)
    margins = np.empty((3, 2 * GREY_LEVELS - 1), np.int64)
    for n in range(count):
        top, bottom, left, right = boxes[n]
        inside = kinds[n, top + 1 : bottom + 1, left + 1 : right + 1]
        _quantise(images[n, top:bottom, left:right], inside, levels, places)
        stride = right - left + _MARGIN_PX
        for scale, distance in enumerate(DISTANCES_PX):
            pairs[:] = 0
            for pixel in range(areas_px[n]):
                place = places[pixel]
                row = levels[place] * _ROW
                for direction in range(len(_DIRECTIONS)):
                    down, across = _DIRECTIONS[direction]
                    other = levels[np.uintp(place + distance * (down * stride + across))]
                    pairs[direction, np.uintp(row + other)] += 1
            measured = 0
            for direction in range(len(_DIRECTIONS)):
                measured += _add_measures(pairs[direction], margins, out[n, scale])
            out[n, scale] /= max(measured, 1)
    return out.reshape(count, -1)


GROUPS = tuple(
    Group(
        f"{compartment.name.title()} Texture",
        (IMAGE_32, compartment),
        tuple(f"{distance} px {measure}" for distance in DISTANCES_PX for measure in MEASURES),
        lambda images, regions: _measure(images, *regions),
        f"Haralick's co-occurrence measures within the {compartment.name}, at 1, 2 and 4 px.",
    )
    for compartment in COMPARTMENTS
)
