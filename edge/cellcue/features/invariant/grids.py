"""The fixed geometry of the invariant groups, and the small kernels that they all use.

Lengths are in pixels of a crop that has been brought to 64 x 64. Images are flat float32 rows, so
that each loop is one long vector loop. A 3 x 3 stencil then wraps around at the sides, which does
no harm, because every weight is zero there.
"""

from typing import Any

import numpy as np

from cellcue.compute.jit import kernel_with

# A bare Python number would turn a kernel's arithmetic into float64.
f32: Any = np.float32
vector_kernel = kernel_with(fastmath=True)
inline_kernel = kernel_with(fastmath=True, inline="always")

CROP_SIDE = 64
HALF_SIDE = 32
HALF_AREA = HALF_SIDE * HALF_SIDE
QUARTER_SIDE = 16
# Detail is measured at full resolution, in the middle of the crop alone.
DETAIL_SIDE = 48
RING_COUNT = 6
TINY = f32(1e-12)


def fade(radius: np.ndarray, start: float, stop: float) -> np.ndarray:
    """A weight that is 1 up to the radius `start` and falls to 0 at `stop`."""
    return np.clip((stop - radius) / (stop - start), 0, 1).astype(f32)


class Grid:
    """The flat coordinates of a centred square of `side` samples, `step` pixels apart."""

    def __init__(self, side: int, step: int, ring_radii: tuple[float, ...]) -> None:
        self.side = side
        self.y, self.x = (np.indices((side, side), f32).reshape(2, -1) - (side - 1) / 2) * step
        self.radius = np.hypot(self.x, self.y)
        rim = (side - 1) / 2 * step
        # Zero on the outermost samples.
        self.disc = fade(self.radius, rim - 3, rim)
        # Favours the cell over whatever touches it.
        self.window = fade(self.radius, 18, rim - 1)
        # Overlapping tents, so a centring error moves weight smoothly. The last radius ends them.
        tents = np.eye(RING_COUNT, RING_COUNT + 1)
        rings = np.array([np.interp(self.radius, ring_radii, tent) for tent in tents])
        self.rings = (rings / rings.sum(axis=1, keepdims=True)).astype(f32)


HALF = Grid(HALF_SIDE, 2, (1, 5, 9, 13, 18, 23, 29))
QUARTER = Grid(QUARTER_SIDE, 4, (2, 6, 10, 14, 18, 23, 29))
DETAIL = Grid(DETAIL_SIDE, 1, (1, 4, 7, 10, 14, 18, 22))


@inline_kernel
def unit_clip(value: float) -> float:
    return min(max(value, f32(0)), f32(1))


@inline_kernel
def neighbours(image: np.ndarray, side: int, index: int) -> tuple:
    """The 3 x 3 values, row by row, whose top-left one is at `index`."""
    # Unsigned, because the check for a negative index would stop vectorisation.
    top, row, one = np.uintp(index), np.uintp(side), np.uintp(1)
    middle, bottom, two = top + row, top + row + row, one + one
    return (
        image[top], image[top + one], image[top + two],
        image[middle], image[middle + one], image[middle + two],
        image[bottom], image[bottom + one], image[bottom + two],
    )  # fmt: skip


@inline_kernel
def derivatives(image: np.ndarray, side: int, index: int) -> tuple:
    """Ix, Iy, Ixx + Iyy, Ixx - Iyy and 2 Ixy, by the most isotropic 3 x 3 stencils."""
    nw, n, ne, w, centre, e, sw, s, se = neighbours(image, side, index)
    dx = (f32(4) * (e - w) + (se - nw) + (ne - sw)) * f32(1 / 12)
    dy = (f32(4) * (s - n) + (se - nw) - (ne - sw)) * f32(1 / 12)
    sides, corners = (e + w) + (n + s), (se + nw) + (ne + sw)
    laplacian = (f32(4) * sides + corners - f32(20) * centre) * f32(1 / 6)
    return dx, dy, laplacian, (e + w) - (n + s), ((se + nw) - (ne + sw)) * f32(0.5)


@inline_kernel
def contour_bend(dx: float, dy: float, laplacian: float, stretch: float, shear: float) -> float:
    """The second derivative along the contour line: negative where a bright object is convex."""
    slope_squared = dx * dx + dy * dy
    across = (dx * dx - dy * dy) * stretch + f32(2) * dx * dy * shear
    return f32(0.5) * (laplacian * slope_squared - across) / (slope_squared + f32(1e-5))


@inline_kernel
def stencil_count(side: int) -> int:
    """How many flat positions have all their neighbours. The first is at `side + 1`."""
    return side * side - 2 * side - 2


@vector_kernel
def blur(image: np.ndarray, side: int, weight: np.ndarray, out: np.ndarray) -> None:
    """The 3 x 3 binomial blur of one image, times `weight`. The first and last rows are left."""
    inner, inner_weight = out[side + 1 :], weight[side + 1 :]
    for i in range(stencil_count(side)):
        nw, n, ne, w, centre, e, sw, s, se = neighbours(image, side, i)
        total = f32(4) * centre + f32(2) * ((e + w) + (n + s)) + ((se + nw) + (ne + sw))
        inner[i] = total * f32(1 / 16) * inner_weight[i]


@vector_kernel
def pool(maps: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    """`sums[m, w]` is map `m` summed under weight `w`. Three weights share each load of a map."""
    for w in range(0, len(weights), 3):
        for m in range(len(maps)):
            first = second = third = f32(0)
            for i in range(maps.shape[1]):
                first += maps[m, i] * weights[w, i]
                second += maps[m, i] * weights[w + 1, i]
                third += maps[m, i] * weights[w + 2, i]
            sums[m, w], sums[m, w + 1], sums[m, w + 2] = first, second, third


@inline_kernel
def soft_log(energy: float) -> float:
    """A logarithm that levels off below a thousandth of the cell's brightness."""
    return np.log(f32(energy) + f32(1e-3))


@inline_kernel
def soft_root(value: float) -> float:
    """A square root that does not magnify rounding near zero."""
    return np.sqrt(max(value, 0.0) + 1e-3)
