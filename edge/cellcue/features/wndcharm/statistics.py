"""Statistics of a flat float64 array, written so that each pass compiles to vector code."""

import numpy as np

from cellcue.compute.jit import kernel, kernel_with

# Indices of this type spare numba its check for negative ones, which stops vectorisation.
unsigned = np.uint64
# For loops that call no other kernel and decide no histogram edge: sums may go in any order.
summing_kernel = kernel_with(fastmath={"reassoc", "contract"})

# A narrower range counts as a single value, because its reciprocal would overflow.
SMALLEST_RANGE = 1e-300
OTSU_BINS = 1024
MEDIAN_BINS = 512
_MAGNITUDE_BITS = 2**63 - 1
# Eight one-byte counters share a word, so a block must stay under 256 values.
_COUNTER_BLOCK = 224


@kernel
def value_range(values: np.ndarray) -> tuple[float, float]:
    """The minimum and maximum, compared as integers because those reductions vectorise."""
    bits = values.view(np.int64)
    low, high = _MAGNITUDE_BITS, -_MAGNITUDE_BITS
    for i in range(bits.size):
        key = bits[i] ^ ((bits[i] >> 63) & _MAGNITUDE_BITS)
        low, high = min(low, key), max(high, key)
    low ^= (low >> 63) & _MAGNITUDE_BITS
    high ^= (high >> 63) & _MAGNITUDE_BITS
    return np.int64(low).view(np.float64), np.int64(high).view(np.float64)


@summing_kernel
def central_sums(values: np.ndarray) -> tuple[float, float, float, float]:
    """The mean, then the sums of the 2nd, 3rd and 4th powers of the deviations from it."""
    total = 0.0
    for i in range(values.size):
        total += values[i]
    mean = total / values.size
    second = third = fourth = 0.0
    for i in range(values.size):
        deviation = values[i] - mean
        square = deviation * deviation
        second += square
        third += square * deviation
        fourth += square * square
    return mean, second, third, fourth


@kernel
def bin_scale(low: float, high: float, bin_count: float) -> float:
    """Bins per unit. Rounded before it is applied, which decides the values that sit on an edge."""
    return bin_count / (high - low) if high - low > SMALLEST_RANGE else 0.0


@kernel
def short_histogram(values: np.ndarray, low: float, high: float, counts: np.ndarray) -> None:
    """Fill `counts`, of at most 9 bins, with the histogram of `values` over their range."""
    scale = bin_scale(low, high, float(counts.size))
    last = counts.size - 1
    counts[:] = 0.0
    counts[last] = values.size
    for start in range(0, values.size, _COUNTER_BLOCK):
        counters = 0  # Bin 0 counts in the top byte; bin 8 is shifted out, and is what remains.
        for i in range(unsigned(start), unsigned(min(start + _COUNTER_BLOCK, values.size))):
            counters += (1 << 56) >> min(8 * int((values[i] - low) * scale), 63)
        for number in range(last):
            count = (counters >> (56 - 8 * number)) & 255
            counts[number] += count
            counts[last] -= count


@kernel
def histogram(values: np.ndarray, low: float, high: float, counts: np.ndarray) -> np.ndarray:
    """Fill `counts` with the histogram of `values` over their range; return each value's bin."""
    scale = bin_scale(low, high, float(counts.size))
    bins = np.empty(values.size, np.uint16)
    for i in range(values.size):
        bins[i] = min(np.int32((values[i] - low) * scale), np.int32(counts.size - 1))
    # Neighbours mostly share a bin: four tallies keep their increments from queueing.
    tallies = np.zeros(4 * counts.size, np.int32)
    whole = values.size // 4
    for quad in range(whole):
        for lane in range(4):
            tallies[4 * bins[4 * quad + lane] + lane] += 1
    for i in range(4 * whole, values.size):
        tallies[4 * bins[i]] += 1
    for number in range(counts.size):
        at = 4 * number
        counts[number] = tallies[at] + tallies[at + 1] + tallies[at + 2] + tallies[at + 3]
    return bins


@kernel
def mean_of_ranks(values: np.ndarray, lower: int, upper: int) -> float:
    """The mean of the values of two equal or adjacent ranks. Overwrites `values`.

    Each round keeps only the histogram bin that holds them, which needs no unpredictable branch.
    """
    counts = np.empty(MEDIAN_BINS)
    while True:
        low, high = value_range(values)
        if high - low <= SMALLEST_RANGE:
            return low
        bins = histogram(values, low, high, counts)
        chosen = below = 0
        while below + counts[chosen] <= lower:
            below += int(counts[chosen])
            chosen += 1
        if upper >= below + counts[chosen]:
            for i in range(values.size):
                if bins[i] <= chosen:
                    low = max(low, values[i])
                else:
                    high = min(high, values[i])
            return (low + high) / 2
        kept = unsigned(0)
        for i in range(values.size):
            values[kept] = values[i]
            kept += unsigned(bins[i] == chosen)
        values, lower, upper = values[:kept], lower - below, upper - below


@kernel
def otsu_level(values: np.ndarray, low: float, high: float) -> float:
    """Otsu's threshold as WND-CHARM places it, inside the best bin and not on its edge."""
    counts = np.empty(OTSU_BINS)
    histogram(values, low, high, counts)
    mean = 0.0
    for number in range(OTSU_BINS):
        counts[number] /= values.size
        mean += number * counts[number]
    weight = moment = best_spread = 0.0
    best = 0
    for number in range(OTSU_BINS - 1):
        weight += counts[number]
        moment += number * counts[number]
        spread = (mean * weight - moment) ** 2 / (weight * (1 - weight))
        if spread > best_spread and weight < 1:
            best, best_spread = number, spread
    return best / (OTSU_BINS - 1) * (high - low) + low


@kernel
def count_above(values: np.ndarray, level: float) -> int:
    count = 0
    for i in range(values.size):
        count += values[i] > level
    return count


@kernel
def divide_by_largest(counts: np.ndarray) -> None:
    largest = value_range(counts)[1]
    for i in range(counts.size):
        counts[i] /= largest
