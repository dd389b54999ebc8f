"""From frames to the stack of aligned images that a taught network takes."""

from collections.abc import Sequence

import cv2
import numpy as np

from cellcue.bundle.taught_view import ChannelScale
from cellcue.events.memory import Snapshot
from cellcue.vision.working import resample

# The present frame and five earlier ones: enough to see a cell round up, split and flatten.
FRAME_COUNT = 6
WORKING_DIAMETER_PX = 8.0
LEVEL_SPAN = 8.0
_BACKGROUND_QUANTILE = 0.3
_BACKGROUND_SAMPLES = 4000


def background_of(plane: np.ndarray) -> float:
    stride = max(1, int((plane.size / _BACKGROUND_SAMPLES) ** 0.5))
    samples = plane[::stride, ::stride].flatten()
    rank = int(_BACKGROUND_QUANTILE * len(samples))
    return float(np.partition(samples, rank)[rank])


def take_snapshot(
    planes: np.ndarray, time_s: float, diameter_px: float, scales: Sequence[ChannelScale]
) -> Snapshot:
    """The first planes of a frame at working size, with the background at level 0."""
    step_px = diameter_px / WORKING_DIAMETER_PX
    images = [resample(plane, step_px).pixels for plane in planes[: len(scales)]]
    ranges = np.array([(scale.lowest, scale.highest) for scale in scales])
    backgrounds = np.array([[background_of(image)] for image in images])
    for span, (background,), scale in zip(ranges, backgrounds, scales, strict=True):
        if scale.lamp_level and background > 0:
            span *= background / scale.lamp_level
    image = np.stack(images) if images[1:] else images[0][np.newaxis]
    return levelled_snapshot(image, time_s, backgrounds, ranges, step_px)


def levelled_snapshot(
    image: np.ndarray, time_s: float, backgrounds: np.ndarray, ranges: np.ndarray, step_px: float
) -> Snapshot:
    """The `(C, 2)` ranges, above the `(C, 1)` backgrounds, each come to span `LEVEL_SPAN`."""
    snapshot = Snapshot.of(time_s, image, backgrounds + ranges, (step_px, step_px))
    snapshot.levels[:] = (snapshot.levels - backgrounds) * LEVEL_SPAN / np.ptp(ranges, 1)[:, None]
    return snapshot


def corner_of(snapshot: Snapshot) -> tuple[int, int]:
    """The (x, y) of its first pixel, in whole working pixels."""
    (x_px, y_px), step_px = snapshot.shift_px.tolist(), snapshot.step_px[0]
    return round(x_px / step_px), round(y_px / step_px)


def stacked_window(
    frames: Sequence[Snapshot], left: int, top: int, height: int, width: int
) -> np.ndarray:
    """`(frames * C, height, width)` float32, oldest first, with 0 beyond a frame."""
    channel_count = len(frames[0].codes)
    window = np.empty((len(frames), channel_count, height, width), np.float32)
    for snapshot, planes in zip(frames, window, strict=True):
        corner_x, corner_y = corner_of(snapshot)
        x, y = left - corner_x, top - corner_y
        codes = snapshot.codes[:, max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)]
        (rows, columns), above, before = codes.shape[1:], max(-y, 0), max(-x, 0)
        if (rows, columns) != (height, width):
            planes[:, :above] = planes[:, above + rows :] = 0
            planes[:, :, :before] = planes[:, :, before + columns :] = 0
        if codes.size:
            covered = planes[:, above : above + rows, before : before + columns]
            for channel in range(channel_count):
                cv2.LUT(codes[channel], snapshot.levels[channel], covered[channel])
    return window.reshape(-1, height, width)
