"""The little that is kept of a frame, to compare the next one with."""

from dataclasses import dataclass

import numpy as np

from cellcue.compute.jit import kernel, kernel_with
from cellcue.vision.quality.lines import Lines, survey_rows
from cellcue.vision.vignettes import cuttable

LEAST_SIDE_PX = 16
WHITE_ENERGY = 6  # Of the second difference of noise of unit variance.
_MOST_FINE_PIXELS = 56_000
_MOST_FINE_BINNING = 4
_MOST_SKETCH_PIXELS = 20_000
_MOST_SKETCH_BINNING = 16
_LEAST_LEVEL_SIDE = 8
_MOST_LEVELS = 5
_SAMPLE_STEP_ROWS = 8
_SKETCH_RANGE = 127
_AREA_OF_A_THING = 8  # In units of the squared distance over which detail is alike.

_summing = kernel_with(fastmath={"reassoc", "contract", "nsz", "nnan"})


@dataclass(frozen=True, eq=False)
class Look:
    """A frame in a few numbers and a sketch. A plain margin, such as padding, is left out.

    - `energy[level, direction]` is the mean squared second difference at each level of a pyramid,
      along x, y and the two diagonals. Level 0 is binned by `binning`.
    - `peaks[level]` is the largest such difference. `variance` is that of the coarsest level.
    - `clipped_share` of the pixels have the highest value.
    - `sketch` is the detail of the whole frame as int8, binned by `sketch_binning`.
    - `outline` is a sketch that is four times as coarse.
    - `things` is about how many separate things the sketch shows, and `bright_things` how many
      hold most of the energy. A nucleus counts for one or two.
    """

    shape: tuple[int, ...]
    rows: Lines
    columns: Lines
    binning: int
    mean: float
    variance: float
    energy: np.ndarray
    peaks: np.ndarray
    clipped_share: float
    sketch: np.ndarray
    outline: np.ndarray
    sketch_binning: int
    things: float
    bright_things: float

    @property
    def grain(self) -> float:
        """The variance of a pixel, if all of the steps between pixels were noise."""
        return min(self.rows.mean_step, self.columns.mean_step) / 2

    @property
    def sketch_energy(self) -> float:
        return sum(self.energy[(self.sketch_binning // self.binning).bit_length() - 1].tolist()) / 4

    @property
    def sketch_clarity(self) -> float:
        """The energy at the scale of the sketch, over the most that noise could give it."""
        return self.sketch_energy * self.sketch_binning**2 / max(WHITE_ENERGY * self.grain, 1e-300)


def look_at(plane: np.ndarray) -> Look:
    """`plane` is `(H, W)`, with no side under `LEAST_SIDE_PX`."""
    plane = cuttable(plane)
    binning = _binning(plane.shape, 1, _MOST_FINE_PIXELS, _MOST_FINE_BINNING)
    sketch_binning = _binning(plane.shape, 2 * binning, _MOST_SKETCH_PIXELS, _MOST_SKETCH_BINNING)
    fine, row_steps = _bin(plane, binning)
    column_steps, clipped_share = _sample(plane)
    rows = Lines(row_steps, *survey_rows(plane, row_steps))
    columns = Lines(column_steps, *survey_rows(plane.T, column_steps))
    box = rows.first, rows.stop, columns.first, columns.stop
    coarse, mean, variance, energy, peaks = _pyramid(fine, box, binning, sketch_binning)
    sketch, things, bright_things = _sketch(coarse)
    outline, _, _ = _sketch(_halved(_halved(coarse)))
    return Look(
        *(plane.shape, rows, columns, binning, mean, variance, energy, peaks),
        *(clipped_share, sketch, outline, sketch_binning, things, bright_things),
    )


def _binning(shape: tuple[int, ...], binning: int, most_pixels: int, most_binning: int) -> int:
    most_binning = min(most_binning, min(shape) // LEAST_SIDE_PX)
    while shape[0] * shape[1] > most_pixels * binning**2 and 2 * binning <= most_binning:
        binning *= 2
    return binning


@_summing
def _bin(plane: np.ndarray, binning: int) -> tuple[np.ndarray, np.ndarray]:
    """`plane` binned by 1, 2 or 4, and the step from each of its rows to the next."""
    height, width = plane.shape
    fine = np.empty((height // binning, width // binning), np.float32)
    steps, sums = np.empty(height - 1, np.float32), np.zeros(width, np.float32)
    for y in range(height):
        row, above, step = plane[y], plane[max(y - 1, 0)], np.float32(0)
        for x in range(width):
            value = np.float32(row[x])
            sums[x] += value
            step += (value - np.float32(above[x])) ** 2
        steps[max(y - 1, 0)] = step / width
        if (y + 1) % binning == 0:
            out = fine[y // binning]
            if binning == 4:
                for x in range(len(out)):
                    out[x] = (sums[4 * x] + sums[4 * x + 1]) + (sums[4 * x + 2] + sums[4 * x + 3])
            elif binning == 2:
                for x in range(len(out)):
                    out[x] = sums[2 * x] + sums[2 * x + 1]
            else:
                for x in range(len(out)):
                    out[x] = sums[x]
            for x in range(len(out)):
                out[x] *= np.float32(1 / binning**2)
            sums[:] = 0
    return fine, steps


@_summing
def _sample(plane: np.ndarray) -> tuple[np.ndarray, float]:
    """From some of the rows: the step from each column to the next, and the share at the top."""
    height, width = plane.shape
    rows = range(0, height, min(1 + height // 64, _SAMPLE_STEP_ROWS))
    steps, tops = np.zeros(width - 1, np.float32), plane[0].copy()
    for y in rows:
        row, onward = plane[y], plane[y, 1:]
        for x in range(width - 1):
            steps[x] += (np.float32(onward[x]) - np.float32(row[x])) ** 2
        for x in range(width):
            tops[x] = max(tops[x], row[x])
    top, clipped = tops.max(), 0
    for y in rows:
        row = plane[y]
        for x in range(width):
            clipped += row[x] == top
    return steps / np.float32(len(rows)), clipped / (len(rows) * width)


@kernel
def _pyramid(
    fine: np.ndarray, box: tuple[int, int, int, int], binning: int, sketch_binning: int
) -> tuple[np.ndarray, float, float, np.ndarray, np.ndarray]:
    """The level to sketch, then as in `Look`. The margins of `fine` are filled in."""
    _fill_margins(fine, -(-box[0] // binning), box[1] // binning)
    _fill_margins(fine.T, -(-box[2] // binning), box[3] // binning)
    energy, peaks = np.zeros((_MOST_LEVELS, 4)), np.zeros(_MOST_LEVELS)
    image, coarse, coarsest, level = fine, fine, fine, 0
    while level < _MOST_LEVELS and min(image.shape) >= _LEAST_LEVEL_SIDE:
        peaks[level] = _curvatures(image, energy[level])
        if binning << level == sketch_binning:
            coarse = image
        coarsest, image, level = image, _halved(image), level + 1
    values = coarsest.astype(np.float64)
    return coarse, values.mean(), values.var(), energy[:level], peaks[:level]


@kernel
def _fill_margins(image: np.ndarray, first: int, stop: int) -> None:
    """Repeat the outermost of rows `first` to `stop`, so that a margin's edge is no detail."""
    if first < stop:
        for y in range(len(image)):
            if not first <= y < stop:
                for x in range(image.shape[1]):
                    image[y, x] = image[min(max(y, first), stop - 1), x]


@_summing
def _halved(image: np.ndarray) -> np.ndarray:
    half = np.empty((len(image) // 2, image.shape[1] // 2), np.float32)
    for y in range(len(half)):
        upper, lower, out = image[2 * y], image[2 * y + 1], half[y]
        for x in range(len(out)):
            total = (upper[2 * x] + upper[2 * x + 1]) + (lower[2 * x] + lower[2 * x + 1])
            out[x] = np.float32(0.25) * total
    return half


@_summing
def _curvatures(image: np.ndarray, energy: np.ndarray) -> float:
    """Fill `energy` (4) from the second differences of `image`, and return the largest along x."""
    height, width = image.shape
    peaks = np.zeros(width - 2, np.float32)
    for y in range(1, height - 1):
        above, row, below = image[y - 1], image[y], image[y + 1]
        along = down = falling = rising = np.float32(0)
        for x in range(width - 2):
            twice = row[x + 1] + row[x + 1]
            square = (row[x] + row[x + 2] - twice) ** 2
            peaks[x] = max(peaks[x], square)
            along += square
            down += (above[x + 1] + below[x + 1] - twice) ** 2
            falling += (above[x] + below[x + 2] - twice) ** 2
            rising += (above[x + 2] + below[x] - twice) ** 2
        for direction, total in enumerate((along, down, falling, rising)):
            energy[direction] += total / ((height - 2) * (width - 2))
    return np.sqrt(peaks.max())


@_summing
def _blurred(image: np.ndarray, reach: int) -> np.ndarray:
    """Under the taps 1 2 1, `reach` pixels apart. The outermost pixels go on for ever."""
    height, width = image.shape
    out, line = np.empty_like(image), np.empty(width + 2 * reach, np.float32)
    middle, right = line[reach:], line[2 * reach :]
    for y in range(height):
        above, row, below = image[max(y - reach, 0)], image[y], image[min(y + reach, height - 1)]
        for x in range(width):
            middle[x] = (above[x] + below[x]) + (row[x] + row[x])
        for x in range(reach):
            line[x], middle[width + x] = middle[0], middle[width - 1]
        target = out[y]
        for x in range(width):
            target[x] = np.float32(1 / 16) * ((line[x] + right[x]) + (middle[x] + middle[x]))
    return out


@_summing
def _sketch(image: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The detail of `image` as int8, and the numbers of things and of bright things in it.

    The faintest detail, which is noise, is dropped. A square root keeps one bright speck from
    outweighing many dim cells.
    """
    smooth = _blurred(image, 1)
    detail = (smooth - _blurred(_blurred(smooth, 2), 4)).ravel()
    floor, top = np.float32(0), np.float32(0)
    for index in range(len(detail)):
        floor += abs(detail[index])
        top = max(top, abs(detail[index]))
    floor /= np.float32(2 * len(detail))
    scale = np.float32(1) / (top - floor) if top > floor else np.float32(0)
    sketch, roots = np.empty(len(detail), np.int8), np.empty_like(detail)
    for index in range(len(detail)):
        size = min(max(abs(detail[index]) - floor, np.float32(0)) * scale, np.float32(1))
        detail[index] = np.copysign(size, detail[index])
        roots[index] = np.copysign(np.sqrt(size), detail[index])
        sketch[index] = np.int8(np.float32(_SKETCH_RANGE) * roots[index])
    return sketch.reshape(image.shape), _count_things(roots), _count_things(detail)


@_summing
def _count_things(detail: np.ndarray) -> float:
    """The area that flattened `detail` covers, over the area within which it is alike."""
    squares = fourths = roughness = np.float32(0)
    onward = detail[1:]
    for index in range(len(onward)):
        square = detail[index] ** 2
        squares, fourths = squares + square, fourths + square * square
        roughness += (onward[index] - detail[index]) ** 2
    if not fourths > 0:
        return 1.0
    return max(float(squares * roughness / (_AREA_OF_A_THING * fourths)), 1.0)
