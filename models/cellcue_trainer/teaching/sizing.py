"""Choosing the scale, pace and grey range at which an event shows, from the marks themselves."""

from collections.abc import Sequence

import cv2
import numpy as np

from cellcue.bundle.taught_view import ChannelScale, TaughtView
from cellcue.errors import CellcueError
from cellcue.events.taught.images import WORKING_DIAMETER_PX, background_of
from cellcue.vision.working import resample
from cellcue_trainer.teaching.material import EventMark, Movie

_MOST_MARKS = 32
_NEAR_LAGS, _FAR_LAGS = (-4, -3, -2, -1, 0, 1, 2), (-32, -16, -8, 8, 16, 32)
_LAGS = (*_NEAR_LAGS, *_FAR_LAGS)
_STRIDES = (1, 2, 4, 8)
_REACH_PX = 192
# Finer than this, a frame costs more and the network sees too little around an event.
_DIAMETERS_PX = 12.0 * 2 ** (np.arange(17) / 4)
_DIAMETER_SIGMAS = 2.9
# Of all the change that time brings to a marked place, six frames must show a good part.
_LEAST_CHANGE_SHARE = 0.12
_RANGE_QUANTILES, _RANGE_HEADROOM = (0.0005, 0.9995), 1.4
_LAMP_OVER_SPREAD = 1.5


def choose_view(
    movies: Sequence[Movie], marks: Sequence[EventMark], diameter_px: float | None
) -> TaughtView:
    """A `diameter_px` of None is estimated."""
    placed = [(m, movie) for m in marks if m.is_event for movie in movies if m.is_in(movie)]
    first = placed[0][1]
    chosen = placed[:: -(-len(placed) // _MOST_MARKS)]
    reach_px = round(2.5 * diameter_px) if diameter_px else _REACH_PX
    shrink = max(1, reach_px // _REACH_PX)
    cuts = [cut for mark, movie in chosen if (cut := _around(mark, movie, reach_px, shrink))]
    if not cuts:
        raise CellcueError(f"{first.source}: none of the marked frames can be read.")
    patches, backgrounds = (np.array(part) for part in zip(*cuts, strict=True))
    diameter_px = diameter_px or _diameter_px(patches)
    near = _working_patches(patches, diameter_px / shrink)
    return TaughtView(
        diameter_px=round(diameter_px, 1),
        interval_s=_stride(near) * interval_of(first),
        channels=tuple(map(_channel_scale, np.moveaxis(near, 2, 0), backgrounds.T)),
        pixel_size_um=first.first_frame().pixel_size_um,
    )


def interval_of(movie: Movie) -> float:
    steps_s = np.diff(movie.times_s)
    if not (steps_s > 0).any():
        raise CellcueError(
            f"{movie.source} has one time point, and an event is a change: give a movie. "
            "For what one frame shows, label cells and train a classifier."
        )
    return float(np.median(steps_s[steps_s > 0]))


def _around(
    mark: EventMark, movie: Movie, reach_px: int, shrink: int
) -> tuple[np.ndarray, list[float]] | None:
    """`(lags, C, side, side)` grey levels above the background, and the backgrounds."""
    if (marked := movie.frame(mark.seq)) is None:
        return None
    size = (2 * reach_px + 1,) * 2
    patches = []
    for lag in _LAGS:
        seq = mark.seq + lag
        seq = seq if 0 <= seq < len(movie) or lag in _NEAR_LAGS else mark.seq - lag
        frame = movie.frame(min(max(seq, 0), len(movie) - 1)) or marked
        for plane in frame.planes:
            above = plane.astype(np.float32) - np.float32(background_of(plane))
            patch = cv2.getRectSubPix(above, size, (round(mark.x_px), round(mark.y_px)))
            patches.append(resample(patch, shrink).pixels if shrink > 1 else patch)
    stack = np.reshape(patches, (len(_LAGS), -1, *patches[0].shape))
    return stack, [background_of(plane) for plane in marked.planes]


def _diameter_px(patches: np.ndarray) -> float:
    """The size of blob that best explains what the marked places have in common.

    What they show at other times is taken away first, such as the colony that they lie in. The
    measure is Lindeberg's scale-normalised Laplacian (Int J Comput Vis 30:79, 1998).
    """
    common = patches.mean(axis=0)
    common = common[: len(_NEAR_LAGS)] - common[len(_NEAR_LAGS) :].mean(axis=0)
    common /= np.abs(common).max(axis=(0, 2, 3), keepdims=True) + 1e-20
    squares = (np.arange(common.shape[-1]) - _REACH_PX) ** 2
    sigmas = _DIAMETERS_PX[:, None, None] / _DIAMETER_SIGMAS
    radii = (squares[:, None] + squares) / (2 * sigmas**2)
    filters = ((1 - radii) * np.exp(-radii) / sigmas**2).astype(np.float32)
    responses = np.tensordot(filters, common, axes=([1, 2], [2, 3]))
    return float(_DIAMETERS_PX[np.abs(responses).max(axis=1).sum(axis=1).argmax()])


def _working_patches(patches: np.ndarray, diameter_px: float) -> np.ndarray:
    """The middle three diameters, as the detector's resampling leaves them."""
    middle = patches.shape[-1] // 2
    reach = min(round(1.5 * diameter_px), middle)
    inner = patches[..., middle - reach : middle + reach + 1, middle - reach : middle + reach + 1]
    step_px = diameter_px / WORKING_DIAMETER_PX
    planes = [resample(plane, step_px).pixels for plane in inner.reshape(-1, *inner.shape[-2:])]
    return np.reshape(planes, (*inner.shape[:3], *planes[0].shape))


def _stride(patches: np.ndarray) -> int:
    """In a fast movie of a slow event, neighbouring frames are too much alike to show it."""
    third = patches.shape[-1] // 3
    middles = patches[..., third:-third, third:-third]
    changes = ((middles - middles[:, [_LAGS.index(0)]]) ** 2).mean(axis=(3, 4))
    changes = np.median(changes, axis=0)
    shares = dict(zip(_LAGS, (changes / (changes.max(axis=0) + 1e-30)).max(axis=1), strict=True))
    enough = (k for k in _STRIDES if max(shares[-k], shares.get(k, 0)) >= _LEAST_CHANGE_SHARE)
    return next(enough, _STRIDES[-1])


def _channel_scale(patches: np.ndarray, backgrounds: np.ndarray) -> ChannelScale:
    lowest, highest = _RANGE_HEADROOM * np.quantile(patches, _RANGE_QUANTILES)
    span = float(highest - lowest) or 1.0
    background = float(np.median(backgrounds))
    return ChannelScale(
        lowest=min(float(lowest), -span / 20),
        highest=max(float(highest), span / 20),
        lamp_level=background if background > _LAMP_OVER_SPREAD * patches.std() > 0 else None,
    )
