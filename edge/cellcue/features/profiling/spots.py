"""Bright spots in a compartment, from products of the planes of an a-trous wavelet transform."""

import cv2
import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.group import IMAGE_32, Group, Precursor
from cellcue.features.profiling.regions import COMPARTMENTS, OUTSIDE

SCALES = 3
NOISE_SIGMAS = 3
# The deviation that unit white noise has in each plane of the B3-spline transform.
NOISE_BY_SCALE = np.array([0.8908, 0.2007, 0.0855])
MAD_OF_UNIT_NOISE = 0.6745
# An image without noise still has rounding errors.
LEAST_NOISE_OF_RANGE = 1e-4
OUTPUTS = (
    *(f"scale {scale + 1} energy" for scale in range(SCALES)),
    *(f"{size} {name}" for size in ("small", "large") for name in ("count", "cover", "intensity")),
)
_SIZE = len(OUTPUTS)


def _spline_with_holes(step: int) -> np.ndarray:
    taps = np.zeros(4 * step + 1, np.float32)
    taps[::step] = np.array([1, 4, 6, 4, 1]) / 16
    return taps


_SPLINES = [_spline_with_holes(2**scale) for scale in range(SCALES)]


def _transform(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `(N, SCALES, H, W)` wavelet planes, and the `(N, SCALES)` levels that beat the noise."""
    count, height, width = images.shape
    smooth = np.empty((count, SCALES + 1, height, width), np.float32)
    smooth[:, 0] = images - images.min(axis=(1, 2), keepdims=True)
    for stack in smooth:
        for scale, spline in enumerate(_SPLINES):
            cv2.sepFilter2D(stack[scale], -1, spline, spline, stack[scale + 1])
    planes = smooth[:, :-1] - smooth[:, 1:]
    finest, middle = np.abs(planes[:, 0]).reshape(count, -1), height * width // 2
    finest.partition(middle, axis=1)
    noise = finest[:, middle] / (MAD_OF_UNIT_NOISE * NOISE_BY_SCALE[0])
    noise = np.maximum(noise, LEAST_NOISE_OF_RANGE * smooth[:, 0].max(axis=(1, 2)))
    return planes, NOISE_SIGMAS * noise[:, None] * NOISE_BY_SCALE


@kernel
def _is_summit(finer: np.ndarray, coarser: np.ndarray, y: int, x: int) -> bool:
    """Whether the product of the planes peaks here. Of equal neighbours, the first one does."""
    height, width = finer.shape
    here = np.float64(finer[y, x]) * coarser[y, x]
    for near_y in range(max(y - 1, 0), min(y + 2, height)):
        for near_x in range(max(x - 1, 0), min(x + 2, width)):
            near = max(np.float64(finer[near_y, near_x]), 0.0) * coarser[near_y, near_x]
            if near > here or (near == here and (near_y, near_x) < (y, x)):
                return False
    return True


@kernel
def _measure(
    images: np.ndarray,
    planes: np.ndarray,
    thresholds: np.ndarray,
    kinds: np.ndarray,
    boxes: np.ndarray,
    areas_px: np.ndarray,
) -> np.ndarray:
    out = np.zeros((len(images), _SIZE))
    for n in range(len(images)):
        top, bottom, left, right = boxes[n]
        area_px = max(areas_px[n], 1)
        for scale in range(SCALES):
            plane, coarser = planes[n, scale], planes[n, min(scale + 1, SCALES - 1)]
            has_spots = scale + 1 < SCALES
            energy = brightness = 0.0
            spots = covered = 0
            for y in range(top, bottom):
                for x in range(left, right):
                    if kinds[n, y + 1, x + 1] == OUTSIDE:
                        continue
                    energy += np.float64(plane[y, x]) ** 2
                    if (
                        has_spots
                        and plane[y, x] > thresholds[n, scale]
                        and coarser[y, x] > thresholds[n, scale + 1]
                    ):
                        covered += 1
                        brightness += images[n, y, x]
                        spots += _is_summit(plane, coarser, y, x)
            out[n, scale] = np.sqrt(energy / area_px)
            if covered:
                first = SCALES + 3 * scale
                out[n, first], out[n, first + 1] = spots, covered / area_px
                out[n, first + 2] = brightness / covered
    return out


_WAVELETS = Precursor("a-trous wavelets", (IMAGE_32,), _transform)
GROUPS = tuple(
    Group(
        f"{compartment.name.title()} Spots",
        (IMAGE_32, _WAVELETS, compartment),
        OUTPUTS,
        lambda images, wavelets, regions: _measure(images, *wavelets, *regions),
        f"The count, cover and brightness of small and large spots in the {compartment.name}.",
    )
    for compartment in COMPARTMENTS
)
