"""Brightness within a compartment and along its edge, and the nucleus against the cytoplasm."""

import numpy as np

from cellcue.compute.jit import kernel, kernel_with
from cellcue.features.group import IMAGE_32, Group, Precursor
from cellcue.features.profiling.regions import COMPARTMENTS, EDGE, OUTSIDE, Regions

_SUMMARY = ("integrated", "mean", "std", "min", "max")
OUTPUTS = (
    *_SUMMARY,
    *(f"edge {name}" for name in _SUMMARY),
    "lower quartile",
    "median",
    "upper quartile",
    "mad",
    "mass displacement",
)
_EDGE_SUMMARY, _QUARTILES, _MAD, _DISPLACEMENT = 5, 10, 13, 14
_SIZE = len(OUTPUTS)
_COMPARED = ("integrated", "mean", "median")
_COMPARED_COLUMNS = [OUTPUTS.index(name) for name in _COMPARED]
MAX_RATIO = 1e6


@kernel_with(fastmath=True)
def _summarise(values: np.ndarray, out: np.ndarray) -> None:
    total, squares, lowest, highest = 0.0, 0.0, values[0], values[0]
    for i in range(len(values)):
        total += values[i]
        lowest, highest = min(lowest, values[i]), max(highest, values[i])
    mean = total / len(values)
    for i in range(len(values)):
        squares += (values[i] - mean) ** 2
    out[0], out[1], out[2] = total, mean, np.sqrt(squares / len(values))
    out[3], out[4] = lowest, highest


@kernel
def _gather(
    images: np.ndarray, kinds: np.ndarray, boxes: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """List each region's pixels in a row of `values`, and measure what needs no sorting."""
    edge_values = np.empty(values.shape[1], np.float32)
    for n in range(len(images)):
        top, bottom, left, right = boxes[n]
        count = edge_count = 0
        sum_x = sum_y = 0
        moment_x = moment_y = 0.0
        for y in range(bottom - top):
            row, kind = images[n, top + y, left:right], kinds[n, top + y + 1, left + 1 :]
            for x in range(len(row)):
                # Written always and kept only if inside, as a branch here is unpredictable.
                values[n, np.uintp(count)] = edge_values[np.uintp(edge_count)] = row[x]
                inside = kind[x] != OUTSIDE
                count += inside
                edge_count += kind[x] == EDGE
                sum_x, sum_y = sum_x + inside * x, sum_y + inside * y
                value = np.float64(row[x]) * inside
                moment_x, moment_y = moment_x + value * x, moment_y + value * y
        values[n, count] = np.inf
        if count:
            _summarise(values[n, :count], out[n])
            _summarise(edge_values[:edge_count], out[n, _EDGE_SUMMARY:])
        mass = out[n, 0]
        if mass > 0:
            shift = np.hypot(moment_x / mass - sum_x / count, moment_y / mass - sum_y / count)
            # Negative pixels can put the centre of mass anywhere.
            out[n, _DISPLACEMENT] = min(shift, np.hypot(bottom - top, right - left))


@kernel
def _median_deviation(ascending: np.ndarray, median: float) -> float:
    """Walk outwards from the middle, always to the nearer value, until half are passed."""
    count = len(ascending)
    below, above = (count - 1) // 2, (count - 1) // 2 + 1
    previous = current = 0.0
    for _ in range(count // 2 + 1):
        down = median - ascending[below] if below >= 0 else np.inf
        up = ascending[above] - median if above < count else np.inf
        previous, current = current, min(down, up)
        below -= down <= up
        above += down > up
    return current if count % 2 else (previous + current) / 2


@kernel
def _order_statistics(ascending: np.ndarray, areas_px: np.ndarray, out: np.ndarray) -> None:
    for n in range(len(ascending)):
        values = ascending[n, : areas_px[n]]
        if len(values):
            for quarter in range(3):
                place = (quarter + 1) / 4 * (len(values) - 1)
                low, high = np.float64(values[int(place)]), values[int(np.ceil(place))]
                out[n, _QUARTILES + quarter] = low + (high - low) * (place - int(place))
            out[n, _MAD] = _median_deviation(values, out[n, _QUARTILES + 1])


def _measure(images: np.ndarray, regions: Regions) -> np.ndarray:
    out = np.zeros((len(images), _SIZE))
    values = np.full((len(images), regions.areas_px.max() + 1), np.inf, np.float32)
    _gather(images, regions.kinds, regions.boxes, values, out)
    # numpy's vectorised sort is many times faster than numba's.
    values.sort(axis=1)
    _order_statistics(values, regions.areas_px, out)
    return out


def _ratios(nucleus: np.ndarray, cytoplasm: np.ndarray) -> np.ndarray:
    inner, outer = nucleus[:, _COMPARED_COLUMNS], cytoplasm[:, _COMPARED_COLUMNS]
    ratios = np.divide(inner, outer, out=np.zeros_like(inner), where=outer != 0)
    both = np.abs(inner) + np.abs(outer)
    contrasts = np.divide(inner - outer, both, out=np.zeros_like(inner), where=both != 0)
    return np.hstack([ratios.clip(-MAX_RATIO, MAX_RATIO), contrasts])


_MEASURED = tuple(
    Precursor(f"{regions.name} intensities", (IMAGE_32, regions), _measure)
    for regions in COMPARTMENTS
)
GROUPS = (
    *(
        Group(
            f"{regions.name.title()} Intensity",
            (measured,),
            OUTPUTS,
            np.asarray,
            f"Sum, mean, spread and quartiles of the {regions.name}'s pixels, and of its edge.",
        )
        for regions, measured in zip(COMPARTMENTS, _MEASURED, strict=True)
    ),
    Group(
        "Nucleus to Cytoplasm",
        _MEASURED,
        tuple(f"{name} {form}" for form in ("ratio", "contrast") for name in _COMPARED),
        _ratios,
        "The brightness of the nucleus against that of the ring around it.",
    ),
)
