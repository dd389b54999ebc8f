"""The central cell's outline at four thresholds, and how its brightness is distributed."""

import numpy as np

from cellcue.features.group import Group
from cellcue.features.invariant.grids import (
    HALF,
    HALF_AREA,
    HALF_SIDE,
    contour_bend,
    derivatives,
    f32,
    soft_log,
    soft_root,
    stencil_count,
    unit_clip,
    vector_kernel,
)
from cellcue.features.invariant.levels import CELL, ROUND_ELONGATION

# Shares of the cell's peak. A mask rises from 0 to 1 over `SOFTNESS`, so noise flips no pixel.
THRESHOLDS = (0.15, 0.3, 0.5, 0.7)
SOFTNESS = 0.15
BRIGHTNESS_BINS = 7
MOMENT_MEASURES = (
    "area",
    "length",
    "width",
    "elongation",
    "ellipse fill",
    "offset",
    "lopsidedness",
    "three-fold",
    "four-fold",
    "radial kurtosis",
    "long kurtosis",
    "waist",
)
OUTLINE_MEASURES = ("compactness", "concavity", "sharpness", "brightness")
_MOMENT_COUNT = len(MOMENT_MEASURES)
_MEASURE_COUNT = _MOMENT_COUNT + len(OUTLINE_MEASURES)
# The radial variance of one 2 x 2 px sample, which keeps a speck's measures finite.
_SAMPLE_VARIANCE = 2 / 3
_X, _Y, _DISC, _WINDOW = HALF.x, HALF.y, HALF.disc, HALF.window


@vector_kernel
def _moments(mask: np.ndarray, out: np.ndarray) -> None:
    """`MOMENT_MEASURES`, from the mask's complex moments in z = x + iy, up to the fourth order."""
    area, centre_x, centre_y = f32(0.1), f32(0), f32(0)
    for i in range(HALF_AREA):
        area += mask[i]
        centre_x += mask[i] * _X[i]
        centre_y += mask[i] * _Y[i]
    centre_x, centre_y = centre_x / area, centre_y / area
    xx = xy = yy = xxx = xxy = xyy = yyy = xxxx = xxxy = xxyy = xyyy = yyyy = f32(0)
    for i in range(HALF_AREA):
        x, y = _X[i] - centre_x, _Y[i] - centre_y
        mask_xx, mask_xy, mask_yy = mask[i] * x * x, mask[i] * x * y, mask[i] * y * y
        xx, xy, yy = xx + mask_xx, xy + mask_xy, yy + mask_yy
        xxx, xxy = xxx + mask_xx * x, xxy + mask_xx * y
        xyy, yyy = xyy + mask_yy * x, yyy + mask_yy * y
        xxxx, xxxy, xxyy = xxxx + mask_xx * x * x, xxxy + mask_xy * x * x, xxyy + mask_yy * x * x
        xyyy, yyyy = xyyy + mask_xy * y * y, yyyy + mask_yy * y * y
    variance = (xx + yy) / area + _SAMPLE_VARIANCE
    third, fourth = 1 / (area * variance * np.sqrt(variance)), 1 / (area * variance * variance)
    z2 = complex(xx - yy, 2 * xy) * (1 / (area * variance))
    z3 = complex(xxx - 3 * xyy, 3 * xxy - yyy) * third
    z4 = complex(xxxx - 6 * xxyy + yyyy, 4 * (xxxy - xyyy)) * fourth
    r2_z = complex(xxx + xyy, xxy + yyy) * third
    r2_z2 = complex(xxxx - yyyy, 2 * (xxxy + xyyy)) * fourth
    r4 = (xxxx + 2 * xxyy + yyyy) * fourth
    elongation = abs(z2)
    to_axis = z2.conjugate() * (1 / (elongation + ROUND_ELONGATION))
    along_2, along_4 = (r2_z2 * to_axis).real, (z4 * to_axis * to_axis).real
    major, minor = (1 + elongation) / 2, (1 - elongation) / 2
    out[0] = soft_log(area + 1)
    out[1] = soft_log(variance * major)
    out[2] = soft_log(variance * minor)
    out[3] = elongation
    out[4] = soft_log(area / (variance * np.sqrt(major * minor)) + 0.2)
    out[5] = soft_root(abs(complex(centre_x, centre_y)))
    out[6] = soft_root(abs(r2_z))
    out[7] = soft_root(abs(z3))
    out[8] = soft_root(abs(z4))
    out[9] = soft_log(r4 + 0.1)
    out[10] = soft_root((3 * r4 + 4 * along_2 + along_4) / (8 * major * major))
    out[11] = soft_root((r4 - along_4) / (8 * major * minor))


@vector_kernel
def _outline(
    mask: np.ndarray, cell: np.ndarray, slopes: np.ndarray, dents: np.ndarray, out: np.ndarray
) -> None:
    """`OUTLINE_MEASURES`. The mask's gradient is the density of its outline."""
    area = perimeter = f32(0.1)
    concavity = sharpness = brightness = f32(0)
    for i in range(stencil_count(HALF_SIDE)):
        dx, dy, _, _, _ = derivatives(mask, HALF_SIDE, i)
        outline = np.sqrt(dx * dx + dy * dy) * _DISC[i + HALF_SIDE + 1]
        inside = mask[i + HALF_SIDE + 1]
        area += inside
        brightness += inside * cell[i + HALF_SIDE + 1]
        perimeter += outline
        concavity += outline * dents[i]
        sharpness += outline * slopes[i]
    out[0] = soft_log(perimeter * perimeter / area + 1)
    out[1] = soft_root(concavity)
    out[2] = soft_log(sharpness / perimeter)
    out[3] = brightness / area


@vector_kernel
def _shape(cells: np.ndarray) -> np.ndarray:
    out = np.empty((len(cells), len(THRESHOLDS), _MEASURE_COUNT), f32)
    mask, slopes, dents = (
        np.empty(HALF_AREA, f32),
        np.empty(HALF_AREA, f32),
        np.empty(HALF_AREA, f32),
    )
    for n in range(len(cells)):
        cell = cells[n]
        for i in range(stencil_count(HALF_SIDE)):
            dx, dy, laplacian, stretch, shear = derivatives(cell, HALF_SIDE, i)
            slope = np.sqrt(dx * dx + dy * dy)
            bend = contour_bend(dx, dy, laplacian, stretch, shear)
            slopes[i], dents[i] = slope, max(bend, f32(0)) / (slope + f32(0.02))
        for level, threshold in enumerate(THRESHOLDS):
            foot = f32(threshold - SOFTNESS / 2)
            for i in range(HALF_AREA):
                mask[i] = unit_clip((cell[i] - foot) * f32(1 / SOFTNESS))
            _moments(mask, out[n, level])
            _outline(mask, cell, slopes, dents, out[n, level, _MOMENT_COUNT:])
    return out.reshape(len(cells), -1)


@vector_kernel
def _brightness(cells: np.ndarray) -> np.ndarray:
    """The cell's histogram, in overlapping bins `SOFTNESS` apart."""
    out = np.empty((len(cells), BRIGHTNESS_BINS), f32)
    for n in range(len(cells)):
        area = 1e-3
        for level in range(BRIGHTNESS_BINS):
            count, centre = f32(0), f32(level + 1)
            for i in range(HALF_AREA):
                distance = abs(cells[n, i] * f32(1 / SOFTNESS) - centre)
                count += _WINDOW[i] * max(f32(1) - distance, f32(0))
            out[n, level] = count
            area += count
        for level in range(BRIGHTNESS_BINS):
            out[n, level] = soft_root(out[n, level] / area)
    return out


GROUPS = (
    Group(
        "Cell Outline",
        (CELL,),
        tuple(
            f"{threshold:.0%} {measure}"
            for threshold in THRESHOLDS
            for measure in (*MOMENT_MEASURES, *OUTLINE_MEASURES)
        ),
        lambda cell: _shape(cell.alone),
        "Size, elongation, lobes and dents of the central cell, at four thresholds.",
    ),
    Group(
        "Cell Brightness",
        (CELL,),
        tuple(f"{SOFTNESS * (level + 1):.0%}" for level in range(BRIGHTNESS_BINS)),
        lambda cell: _brightness(cell.alone),
        "The shares of the central cell at seven levels of brightness, relative to its peak.",
    ),
)
