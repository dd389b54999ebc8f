"""Haralick Textures: 13 statistics of grey-level co-occurrence, over four directions.

Levels are replaced by their ranks, the lowest is left out, and only occupied cells are visited.
"""

import math

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.wndcharm.statistics import bin_scale, summing_kernel, unsigned

STATISTIC_COUNT = 13
SIZE = 2 * STATISTIC_COUNT
LEVELS = 256
# WND-CHARM adds this to every probability before taking its logarithm.
EPSILON = 1e-9
# Cells with a count below this are tallied, so that each count needs one logarithm.
COMMON_COUNTS = 64


@kernel
def haralick_textures(pixels: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """The mean and the range of each statistic over the four directions."""
    count, height, width = pixels.shape
    features = np.empty((count, SIZE))
    row = width + 1  # A column of zeros keeps neighbours from wrapping round.
    ranks = np.zeros((height + 1) * row + 1, np.uint8)
    places = np.empty(ranks.size, np.uint32)
    pair_counts = np.zeros(LEVELS * LEVELS, np.int32)
    cells = np.empty(ranks.size, np.uint16)
    values = np.empty((4, STATISTIC_COUNT))
    for n in range(count):
        used, level_count = _rank_levels(pixels[n], ranges[n, 0], ranges[n, 1], ranks, places)
        for direction, step in enumerate((1, row - 1, row, row + 1)):
            occupied = _count_pairs(ranks, places[:used], step, pair_counts, cells)
            _statistics(pair_counts, cells[:occupied], level_count, values[direction])
        for i in range(STATISTIC_COUNT):
            a, b, c, d = values[0, i], values[1, i], values[2, i], values[3, i]
            features[n, 2 * i] = (a + b + c + d) / 4
            features[n, 2 * i + 1] = max(a, b, c, d) - min(a, b, c, d)
    return features


@kernel
def _rank_levels(
    image: np.ndarray, low: float, high: float, ranks: np.ndarray, places: np.ndarray
) -> tuple[np.int64, np.int64]:
    """Fill `ranks` and list the `places` above rank 0; return their number, and that of ranks."""
    height, width = image.shape
    scale = bin_scale(low, high, float(LEVELS - 1))
    for y in range(height):
        start = unsigned(y * (width + 1))
        for x in range(unsigned(width)):
            ranks[start + x] = np.int32((image[y, x] - low) * scale)
    used = unsigned(0)
    for place in range(ranks.size):
        places[used] = place
        used += unsigned(ranks[place] != 0)
    rank_of = np.zeros(LEVELS, np.uint8)
    for i in range(used):
        rank_of[ranks[places[i]]] = 1
    for level in range(1, LEVELS):
        rank_of[level] += rank_of[level - 1]
    for i in range(used):
        ranks[places[i]] = rank_of[ranks[places[i]]]
    return np.int64(used), np.int64(rank_of[LEVELS - 1]) + 1


@kernel
def _count_pairs(
    ranks: np.ndarray, places: np.ndarray, step: int, pair_counts: np.ndarray, cells: np.ndarray
) -> np.int64:
    """Count pairs at `lower rank * LEVELS + higher rank`; list those `cells`, and say how many."""
    occupied = unsigned(0)
    for place in places:
        here, there = ranks[place], ranks[unsigned(place + step)]
        cell = unsigned(min(here, there) * LEVELS + max(here, there))
        so_far = pair_counts[cell]
        cells[occupied] = cell
        occupied += unsigned((so_far == 0) & (there != 0))
        pair_counts[cell] = so_far + (there != 0)
    return np.int64(occupied)


@kernel
def _information(probability: float) -> float:
    return -probability * math.log2(probability + EPSILON) if probability > 0 else 0.0


@kernel
def _statistics(
    pair_counts: np.ndarray, cells: np.ndarray, level_count: int, out: np.ndarray
) -> None:
    """One direction's statistics, in the order of the outputs. Resets `pair_counts` to zero."""
    marginal, by_sum = np.zeros(level_count), np.zeros(2 * level_count)
    by_difference = np.zeros(level_count)
    pairs = 0
    for cell in cells:
        lower, higher, count = cell // LEVELS, cell % LEVELS, pair_counts[cell]
        marginal[lower] += count
        marginal[higher] += count
        by_sum[lower + higher] += count
        by_difference[higher - lower] += count
        pairs += count
    share = 1 / max(pairs, 1)

    mean = variance = marginal_entropy = exact_entropy = 0.0
    for i in range(level_count):
        marginal[i] /= 2 * max(pairs, 1)
        mean += i * marginal[i]
    for i in range(level_count):
        if marginal[i] > 0:
            bits = _information(marginal[i])
            variance += (i - mean) ** 2 * marginal[i]
            marginal_entropy += bits
            # Taking EPSILON back out of the logarithm needs no second one.
            exact_entropy += bits + EPSILON * marginal[i] / (marginal[i] + EPSILON / 2) / math.log(
                2
            )

    contrast = mean_difference = difference_entropy = homogeneity = 0.0
    for k in range(level_count):
        probability = by_difference[k] * share
        contrast += k * k * probability
        mean_difference += k * probability
        difference_entropy += _information(probability)
        homogeneity += probability / (1 + k * k)

    sum_entropy = sum_variance = 0.0
    for k in range(by_sum.size):
        sum_entropy += _information(by_sum[k] * share)
    for k in range(by_sum.size):  # Centred on the entropy: a slip of Haralick's paper, kept.
        sum_variance += (k - sum_entropy) ** 2 * by_sum[k] * share

    energy, entropy, excess = _cell_sums(pair_counts, cells, marginal, share)
    # Both cross entropies are twice the marginal's, less what EPSILON adds to their logarithms.
    cross_entropy = 2 * exact_entropy - excess
    independent_entropy = 2 * exact_entropy - _independent_excess(marginal)
    if variance == 0:  # One level: rounding noise must not pass for information.
        cross_entropy = independent_entropy = entropy
    out[0], out[1] = energy, contrast
    out[2] = 1 - contrast / (2 * variance) if variance > 0 else 1.0
    out[3], out[4], out[5] = contrast - mean_difference**2, difference_entropy, entropy
    out[6] = (entropy - cross_entropy) / marginal_entropy if marginal_entropy != 0 else 1.0
    out[7] = homogeneity
    out[8] = np.sqrt(abs(1 - np.exp(-2 * (independent_entropy - entropy))))
    out[9], out[10], out[11], out[12] = 2 * mean, sum_entropy, sum_variance, variance


@kernel
def _cell_sums(
    pair_counts: np.ndarray, cells: np.ndarray, marginal: np.ndarray, share: float
) -> tuple[float, float, float]:
    """The symmetric matrix's energy and entropy, and its sum of C log2(1 + EPSILON / pp)."""
    tallies = np.zeros(COMMON_COUNTS, np.int32)
    energy = entropy = excess = 0.0
    for cell in cells:
        lower, higher, pairs = cell // LEVELS, cell % LEVELS, pair_counts[cell]
        pair_counts[cell] = 0
        # A pair counts once in each of two cells, or twice in one on the diagonal.
        count, copies = (2 * pairs, 1) if lower == higher else (1 * pairs, 2)
        energy += copies * count * count
        excess += pairs / (marginal[lower] * marginal[higher] + EPSILON / 2)
        if count < COMMON_COUNTS:
            tallies[count] += copies
        else:
            entropy += copies * _information(count * share / 2)
    for count in range(COMMON_COUNTS):
        if tallies[count]:
            entropy += tallies[count] * _information(count * share / 2)
    return energy * (share / 2) ** 2, entropy, excess * share * EPSILON / math.log(2)


@summing_kernel
def _independent_excess(marginal: np.ndarray) -> float:
    """The sum of pp log2(1 + EPSILON / pp) over all cells, with ln(1 + x) as x / (1 + x / 2)."""
    total = 0.0
    for i in range(marginal.size):
        for j in range(marginal.size):
            product = marginal[i] * marginal[j]
            total += product / (product + EPSILON / 2)
    return total * EPSILON / math.log(2)
