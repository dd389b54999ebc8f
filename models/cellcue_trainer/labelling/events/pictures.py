"""The event page's pictures: whole frames to scrub through, and short loops."""

import functools

import numpy as np

from cellcue.pages import pictures
from cellcue_trainer.teaching.material import EventMark, Movie
from cellcue_trainer.teaching.sizing import interval_of

LOOP_TICKS = range(-5, 5)
_LOOP_DIAMETERS = 6
_TILE_PX = 216
_MOST_FRAME_PX = 2048
_GAMMA = 0.8


def frame_picture(movie: Movie, seq: int, channel: int) -> bytes:
    planes = movie.read_frame(seq).planes
    channel = min(channel, len(planes) - 1)
    picture = pictures.stretch(planes[channel], _grey_range(movie, channel), _GAMMA)
    if max(picture.shape) > _MOST_FRAME_PX:
        picture = pictures.resize(picture, _MOST_FRAME_PX)
    return pictures.encode(picture, "jpeg")


def movie_loop(
    movie: Movie, place: EventMark, channel: int, diameter_px: float, interval_s: float
) -> bytes:
    """Square tiles side by side, one for each of `LOOP_TICKS`."""
    stride, now = max(1, round(interval_s / interval_of(movie))), movie.read_frame(place.seq)
    seqs = np.clip(place.seq + stride * np.array(LOOP_TICKS), 0, len(movie) - 1).tolist()
    planes = ((movie.frame(seq) or now).planes[min(channel, len(now.planes) - 1)] for seq in seqs)
    side_px = round(_LOOP_DIAMETERS * diameter_px)
    return _tiles(np.stack([pictures.crop(p, place.x_px, place.y_px, side_px) for p in planes]))


def clip_loop(levels: np.ndarray, channel: int) -> bytes:
    """A journal holds only the frames up to the trigger."""
    return _tiles(levels[:, min(channel, levels.shape[1] - 1)])


def _tiles(squares: np.ndarray) -> bytes:
    stretched = pictures.stretch(squares, gamma=_GAMMA)
    return pictures.encode(np.hstack([pictures.resize(s, _TILE_PX) for s in stretched]), "jpeg")


@functools.lru_cache(maxsize=64)
def _grey_range(movie: Movie, channel: int) -> tuple[float, float]:
    """One for the whole movie, so that only the cells change as it plays."""
    seqs = np.linspace(0, len(movie) - 1, 5).astype(int).tolist()
    frames = list(filter(None, map(movie.frame, seqs))) or [movie.first_frame()]
    lows, highs = zip(*(pictures.display_range(f.planes[channel]) for f in frames), strict=True)
    return min(lows), max(highs)
