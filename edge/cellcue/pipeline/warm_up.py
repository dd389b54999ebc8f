"""A short movie that takes the pipeline through all of its kernels."""

from collections.abc import Iterator

import cv2
import numpy as np

from cellcue.core.frame import Frame
from cellcue.vision.vignettes import CAMERA_DTYPES

_INTERVAL_S = 600.0
# Ellipses as (x, y, half width, half height, brightness).
_BYSTANDERS = [(x, y, 12, 11, 45) for x in (20, 108) for y in (20, 108)]
_NUCLEUS, _PLATE = [(64, 64, 12, 12, 45)], [(64, 64, 4, 13, 110)]
_SISTERS = [(x, 64, 4, 9, 85) for x in (50, 78)]


def warm_up_frames(channel_count: int) -> Iterator[Frame]:
    """One cell divides, in a frame of each dtype that cameras send."""
    scenes = _NUCLEUS, _NUCLEUS, _PLATE, _SISTERS
    for seq, (scene, dtype) in enumerate(zip(scenes, CAMERA_DTYPES, strict=True)):
        drawn = np.zeros((128, 128), np.float32)
        for x, y, half_width, half_height, brightness in _BYSTANDERS + scene:
            cv2.ellipse(drawn, (x, y), (half_width, half_height), 0, 0, 360, brightness, cv2.FILLED)
        noise = np.random.default_rng(seq).uniform(9, 12, drawn.shape)
        plane = cv2.GaussianBlur(drawn, (0, 0), 1) + noise
        planes = np.stack([plane] * channel_count).astype(dtype)
        yield Frame("warm-up", seq, seq * _INTERVAL_S, planes)
    yield Frame("given masks", 0, 0.0, planes, labels=(plane > 30).astype(np.uint8))
