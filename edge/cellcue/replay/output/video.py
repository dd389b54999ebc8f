"""The annotated movie: outlines in each class's colour, and a ring around each trigger."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from cellcue.core.results import Cells, FrameResult, Trigger
from cellcue.errors import CellcueError
from cellcue.pages import pictures
from cellcue.pages.environment import duration
from cellcue.pages.palette import class_colours, rgb

_FRAMES_A_SECOND = 8
_SIDE_RANGE_PX = (800, 1400)
_GAMMA = 0.7
_RING_FRAMES = 4
_RING_DIAMETERS = 1.3
_LINE_PX = 22
_WHITE = (255, 255, 255)
_FONT = (cv2.FONT_HERSHEY_SIMPLEX, 0.5)


def outlined_frame(
    plane: np.ndarray,
    cells: Cells,
    masks: np.ndarray,
    grey_range: tuple[float, float] | None = None,
) -> np.ndarray:
    """The frame at a size fit for a screen, each nucleus outlined in the colour of its class."""
    side_px = int(np.clip(max(plane.shape), *_SIDE_RANGE_PX))
    picture = pictures.resize(pictures.stretch(plane, grey_range, _GAMMA), side_px)
    colours = list(class_colours(cells.classes).values())
    return pictures.outline(picture, masks, [colours[k] for k in cells.class_index.tolist()])


class VideoWriter:
    """The first sound frame sets the contrast, so that bleaching stays visible."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer: cv2.VideoWriter | None = None
        self._size_px = (0, 0)
        self._grey_range: tuple[float, float] | None = None
        self._recent: deque[Sequence[Trigger]] = deque(maxlen=_RING_FRAMES)

    def add(self, plane: np.ndarray, result: FrameResult, cells: Cells, masks: np.ndarray) -> None:
        if self._grey_range is None and not result.flaw and plane.any():
            self._grey_range = pictures.display_range(plane)
        picture = outlined_frame(plane, cells, masks, self._grey_range)
        self._recent.append(result.triggers)
        self._ring_triggers(picture, picture.shape[1] / plane.shape[1], result.diameter_px or 0)
        picture = np.vstack([picture, _caption(picture.shape[1], result, cells.classes)])
        self._writer = self._writer or self._open(picture)
        self._writer.write(cv2.cvtColor(cv2.resize(picture, self._size_px), cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        if self._writer is not None:
            self._writer.release()

    def _open(self, picture: np.ndarray) -> cv2.VideoWriter:
        height, width = picture.shape[:2]
        self._size_px = (width + width % 2, height + height % 2)  # The codec needs even sides.
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        writer = cv2.VideoWriter(str(self._path), codec, _FRAMES_A_SECOND, self._size_px)
        if not writer.isOpened():
            raise CellcueError("OpenCV cannot write MP4 here: leave out --video.")
        return writer

    def _ring_triggers(self, picture: np.ndarray, scale: float, diameter_px: float) -> None:
        radius_px = round(_RING_DIAMETERS * diameter_px * scale)
        for age, triggers in enumerate(reversed(self._recent)):
            for trigger in triggers:
                centre = (round(trigger.x_px * scale), round(trigger.y_px * scale))
                cv2.circle(picture, centre, radius_px, _WHITE, 1 if age else 2, cv2.LINE_AA)


def _caption(width_px: int, result: FrameResult, classes: Sequence[str]) -> np.ndarray:
    """A line with the frame's number and time, and under it the classes in their colours."""
    status = f"frame {result.seq}   {duration(result.time_s)}   white ring: trigger"
    placed, x, line = [(status, _WHITE, 8, 1)], 8, 2
    for name, colour in class_colours(classes).items():
        text_px = cv2.getTextSize(name, *_FONT, 1)[0][0] + 14
        x, line = (8, line + 1) if x + text_px > width_px and x > 8 else (x, line)
        placed.append((name, rgb(colour), x, line))
        x += text_px
    band = np.zeros((line * _LINE_PX + 8, width_px, 3), np.uint8)
    for text, ink, x, line in placed:
        cv2.putText(band, text, (x, line * _LINE_PX - 3), *_FONT, ink, 1, cv2.LINE_AA)
    return band
