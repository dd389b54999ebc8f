"""Camera pixels as pictures for a page. A picture is uint8, `(H, W)` grey or `(H, W, 3)` RGB."""

import base64
from collections.abc import Sequence

import cv2
import numpy as np

from cellcue.pages.palette import rgb

_RANGE_QUANTILES = (0.005, 0.999)
_RANGE_SAMPLES = 10_000
_JPEG_QUALITY = 88


def display_range(pixels: np.ndarray) -> tuple[float, float]:
    """The grey values to show as black and as white. Hot pixels and NaN do not move them."""
    sample = pixels.reshape(-1)[:: (pixels.size // _RANGE_SAMPLES) | 1]
    sample = np.sort(sample[np.isfinite(sample)].astype(np.float32))
    if sample.size == 0:
        return 0.0, 1.0
    low, high = (float(sample[int(share * (sample.size - 1))]) for share in _RANGE_QUANTILES)
    return low, high if high > low else max(float(sample[-1]), low + 1)


def stretch(
    pixels: np.ndarray, grey_range: tuple[float, float] | None = None, gamma: float = 1.0
) -> np.ndarray:
    """Spread `grey_range`, by default the pixels' own, over 0-255. Gamma below 1 lifts the dim."""
    low, high = grey_range or display_range(pixels)
    share = (pixels.astype(np.float32) - np.float32(low)) * np.float32(1 / (high - low))
    share = np.fmin(np.fmax(share, 0), 1)  # Unlike `clip`, these turn NaN into black.
    return (share**gamma * 255 + 0.5).astype(np.uint8)


def crop(plane: np.ndarray, x_px: float, y_px: float, side_px: int) -> np.ndarray:
    """A copy of the square around a point. What lies off the plane gets its darkest value."""
    left, top = round(x_px) - side_px // 2, round(y_px) - side_px // 2
    inside = plane[max(top, 0) : max(top + side_px, 0), max(left, 0) : max(left + side_px, 0)]
    if inside.shape == (side_px, side_px):
        return inside.copy()
    square = np.full((side_px, side_px), inside.min() if inside.size else 0, plane.dtype)
    row, column = max(-top, 0), max(-left, 0)
    square[row : row + inside.shape[0], column : column + inside.shape[1]] = inside
    return square


def resize(picture: np.ndarray, longest_side_px: int) -> np.ndarray:
    scale = longest_side_px / max(picture.shape[:2])
    height, width = (max(1, round(side * scale)) for side in picture.shape[:2])
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(picture, (width, height), interpolation=method)


def strip(pictures: Sequence[np.ndarray], gap_px: int = 2) -> np.ndarray:
    """Pictures of one height side by side, with white between them."""
    gap = np.full((pictures[0].shape[0], gap_px, *pictures[0].shape[2:]), 255, np.uint8)
    return np.hstack([part for picture in pictures for part in (gap, picture)][1:])


def outline(picture: np.ndarray, masks: np.ndarray, colours: Sequence[str]) -> np.ndarray:
    """An RGB copy of `picture` with the rim of object `k + 1` of `masks` in `colours[k]`.

    `masks` is scaled to the picture's size, so the rims stay one pixel wide.
    """
    height, width = picture.shape[:2]
    labels = cv2.resize(
        masks.astype(np.float32), (width, height), interpolation=cv2.INTER_NEAREST_EXACT
    )
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    rim = (cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, cross) > 0) & (labels > 0)
    outlined = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB) if picture.ndim == 2 else picture.copy()
    colour_table = np.array([rgb(colour) for colour in colours], np.uint8).reshape(-1, 3)
    outlined[rim] = colour_table[labels[rim].astype(np.intp) - 1]
    return outlined


def encode(picture: np.ndarray, kind: str = "png") -> bytes:
    """The picture as a `png` or `jpeg` file."""
    in_opencv_order = picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    settings = [
        *(cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY),
        # Full colour resolution, or thin outlines turn grey.
        *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
    ]
    return cv2.imencode(f".{kind}", in_opencv_order, settings if kind == "jpeg" else [])[
        1
    ].tobytes()


def data_uri(picture: np.ndarray, kind: str = "png") -> str:
    """The `src` of an `<img>` that carries the picture with it."""
    return f"data:image/{kind};base64,{base64.b64encode(encode(picture, kind)).decode()}"
