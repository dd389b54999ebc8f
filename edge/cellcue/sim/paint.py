"""The microscope and camera: shapes in, blurred and noisy pixels out."""

import functools
from collections.abc import Iterable

import cv2
import numpy as np

from cellcue.compute.jit import kernel
from cellcue.sim.cycle import NUCLEUS_DIAMETER_UM
from cellcue.sim.shapes import Shapes

# Like a 12-bit widefield recording of HeLa H2B-GFP at 10x.
_DARK_LEVEL = 300.0
_READ_NOISE = 7.0
_COUNTS_PER_PHOTON = 0.6
_BLUR_SIGMA_UM = 0.56
_BLUR_PER_DEFOCUS = 0.25
_HAZE_SIGMA_UM = 5.0
_HAZE_SHARE = 0.1
_HAZE_BINNING = 4

_TEXTURE_SIDE = 256
_TEXELS_PER_RADIUS = 14.0
_LOBE_DEPTH = 0.08
_SPOT_REACH_SIGMAS = 3.0
_NOISE_SAMPLES = 2**18


def expose(
    layers: Iterable[tuple[Shapes, float]],
    corner_um: np.ndarray,
    pixel_size_um: float,
    brightness: float,
    random: np.random.Generator,
    pixels: np.ndarray,
) -> None:
    """Fill the uint16 `pixels` with the view whose top-left pixel is centred on `corner_um`.

    Each of `layers` is some shapes, and the microns by which they are out of focus.
    `brightness` is the mean of a typical nucleus above the background, in counts.
    """
    height, width = pixels.shape
    # A border, so that light from just outside the view spills into it.
    border = _HAZE_BINNING * int(np.ceil(2 * _HAZE_SIGMA_UM / pixel_size_um / _HAZE_BINNING))
    padded = [side + 2 * border + -side % _HAZE_BINNING for side in pixels.shape]
    light, sharp = np.zeros((2, *padded), np.float32)
    unit_light = brightness * np.pi * (NUCLEUS_DIAMETER_UM / pixel_size_um / 2) ** 2
    corner_um = corner_um - border * pixel_size_um
    for shapes, defocus_um in layers:
        layer = np.zeros(padded, np.float32)
        _paint_blobs(layer, shapes.blobs, *corner_um, pixel_size_um, unit_light, _texture())
        _paint_spots(layer, shapes.spots, *corner_um, pixel_size_um, unit_light)
        sigma_px = np.hypot(_BLUR_SIGMA_UM, _BLUR_PER_DEFOCUS * defocus_um) / pixel_size_um
        taps = 2 * int(np.ceil(2.5 * min(sigma_px, max(padded)))) + 1
        light += layer
        sharp += cv2.GaussianBlur(layer, (taps, taps), sigma_px)

    binned = cv2.resize(
        light, None, fx=1 / _HAZE_BINNING, fy=1 / _HAZE_BINNING, interpolation=cv2.INTER_AREA
    )
    binned = cv2.GaussianBlur(binned, (0, 0), _HAZE_SIGMA_UM / pixel_size_um / _HAZE_BINNING)
    haze = cv2.resize(binned, (padded[1], padded[0]))
    row_starts = random.integers(_NOISE_SAMPLES - width, size=height)
    _read_out(sharp, haze, border, _noise(), row_starts, pixels)


@functools.cache
def _noise() -> np.ndarray:
    """Each row of a frame takes a run of these from a random start, as fresh ones are slow."""
    return np.random.default_rng(0).standard_normal(_NOISE_SAMPLES, np.float32)


@functools.cache
def _texture() -> np.ndarray:
    """Mottled chromatin around 1, with dark nucleoli. Each nucleus shows its own patch."""
    random = np.random.default_rng(0)

    def mottle(sigma: float) -> np.ndarray:
        field = cv2.GaussianBlur(random.standard_normal((_TEXTURE_SIDE,) * 2), (0, 0), sigma)
        return field / field.std()

    nucleoli = np.clip(mottle(2.6) - 1.2, 0, 1)
    return (1 + 0.12 * mottle(1.2) + 0.04 * mottle(3.0)) * (1 - 0.4 * nucleoli)


@kernel
def _paint_blobs(
    light: np.ndarray,
    blobs: np.ndarray,
    left_um: float,
    top_um: float,
    pixel_size_um: float,
    unit_light: float,
    texture: np.ndarray,
) -> None:
    """Add each blob to `light` (H, W) as a lobed, domed, textured ellipse."""
    height, width = light.shape
    patch_margin = 2 * _TEXELS_PER_RADIUS
    for blob in blobs:
        x_px, y_px = (blob[0] - left_um) / pixel_size_um, (blob[1] - top_um) / pixel_size_um
        # A blob under a pixel wide could fall between the pixels' centres.
        long_px, short_px = max(blob[2] / pixel_size_um, 1.0), max(blob[3] / pixel_size_um, 1.0)
        reach = int(long_px * (1 + 2 * _LOBE_DEPTH) + 2)
        left, top, side = int(x_px) - reach, int(y_px) - reach, 2 * reach + 1
        if left >= width or top >= height or left + side <= 0 or top + side <= 0:
            continue
        cos, sin = np.cos(blob[4]), np.sin(blob[4])
        patch_u = patch_margin + blob[6] * (_TEXTURE_SIDE - 2 * patch_margin)
        patch_v = patch_margin + blob[7] * (_TEXTURE_SIDE - 2 * patch_margin)
        outermost_squared = (1 + 1.5 * _LOBE_DEPTH + 0.5 / short_px) ** 2
        patch = np.zeros((side, side))
        total = 0.0
        for row in range(side):
            for column in range(side):
                dx, dy = left + column - x_px, top + row - y_px
                u, v = (dx * cos + dy * sin) / long_px, (dy * cos - dx * sin) / short_px
                squared = u * u + v * v
                if squared > outermost_squared:
                    continue
                # The third and fourth harmonics of the outline, as powers of (u + iv).
                real2, imaginary2 = u * u - v * v, 2 * u * v
                lobes = (
                    (blob[8] - 0.5) * (real2 * u - imaginary2 * v)
                    + (blob[9] - 0.5) * (real2 * v + imaginary2 * u)
                    + (blob[10] - 0.5) * (real2 * real2 - imaginary2 * imaginary2)
                    + (blob[11] - 0.5) * 2 * real2 * imaginary2
                )
                inside = (1 + _LOBE_DEPTH * lobes - np.sqrt(squared)) * short_px + 0.5
                if inside <= 0:
                    continue
                s, t = patch_u + u * _TEXELS_PER_RADIUS, patch_v + v * _TEXELS_PER_RADIUS
                i, j = int(s), int(t)
                upper = texture[j, i] + (s - i) * (texture[j, i + 1] - texture[j, i])
                lower = texture[j + 1, i] + (s - i) * (texture[j + 1, i + 1] - texture[j + 1, i])
                dome = 1 - 0.25 * squared * squared / outermost_squared
                patch[row, column] = min(inside, 1.0) * dome * (upper + (t - j) * (lower - upper))
                total += patch[row, column]
        gain = blob[5] * unit_light / total
        for row in range(max(-top, 0), min(side, height - top)):
            for column in range(max(-left, 0), min(side, width - left)):
                light[top + row, left + column] += gain * patch[row, column]


@kernel
def _paint_spots(
    light: np.ndarray,
    spots: np.ndarray,
    left_um: float,
    top_um: float,
    pixel_size_um: float,
    unit_light: float,
) -> None:
    """Add each spot to `light` (H, W) as a Gaussian."""
    height, width = light.shape
    for spot in spots:
        x_px, y_px = (spot[0] - left_um) / pixel_size_um, (spot[1] - top_um) / pixel_size_um
        sigma_px = max(spot[2] / pixel_size_um, 0.5)
        reach = int(_SPOT_REACH_SIGMAS * sigma_px + 1)
        left, top, side = int(x_px + 0.5) - reach, int(y_px + 0.5) - reach, 2 * reach + 1
        if left >= width or top >= height or left + side <= 0 or top + side <= 0:
            continue
        profiles = np.empty((2, side))
        x_total = y_total = 0.0
        for k in range(side):
            profiles[0, k] = np.exp(-0.5 * ((left + k - x_px) / sigma_px) ** 2)
            profiles[1, k] = np.exp(-0.5 * ((top + k - y_px) / sigma_px) ** 2)
            x_total += profiles[0, k]
            y_total += profiles[1, k]
        gain = spot[3] * unit_light / (x_total * y_total)
        for row in range(max(-top, 0), min(side, height - top)):
            for column in range(max(-left, 0), min(side, width - left)):
                light[top + row, left + column] += gain * profiles[1, row] * profiles[0, column]


@kernel
def _read_out(
    sharp: np.ndarray,
    haze: np.ndarray,
    border: int,
    noise: np.ndarray,
    row_starts: np.ndarray,
    pixels: np.ndarray,
) -> None:
    """Fill `pixels` (H, W) from inside the border of the two images, with shot and read noise."""
    single = np.float32
    for row in range(pixels.shape[0]):
        sharp_row, haze_row = sharp[row + border, border:], haze[row + border, border:]
        noise_row, out = noise[row_starts[row] :], pixels[row]
        for column in range(len(out)):
            signal = single(1 - _HAZE_SHARE) * sharp_row[column]
            signal += single(_HAZE_SHARE) * haze_row[column]
            spread = np.sqrt(single(_READ_NOISE**2) + single(_COUNTS_PER_PHOTON) * signal)
            counts = single(_DARK_LEVEL + 0.5) + signal + spread * noise_row[column]
            out[column] = np.int32(min(counts, single(65535)))
