"""Endless batches of small movie patches, turned and lit at random, with what each should give."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from cellcue.events.memory import Snapshot
from cellcue.events.taught.images import FRAME_COUNT, corner_of
from cellcue.events.taught.peaks import SIGHT_PX, STRIDE_PX
from cellcue_trainer.teaching.footage import SAME_EVENT_TICKS, Footage, is_near

_PATCH_PX = 32
_CELLS = (_PATCH_PX - SIGHT_PX) // STRIDE_PX + 1
_CELL_PLACES = STRIDE_PX * (np.moveaxis(np.indices((_CELLS, _CELLS))[::-1], 0, -1) - _CELLS // 2)
# Of each batch: events, their places at other times, what resembles them, and anything else.
_EVENTS, _OTHER_TIMES, _LOOKALIKES, _ANYWHERE = 12, 5, 11, 4
_OTHER_TICKS = np.array([-7, -6, -5, -4, -3, -3, -2, -2, 4, 4, 5, 5, 6, 7, 8, 10])
_ANYWHERE_POOL = 4000
_JITTER_PX, _ON_EVENT_PX, _OFF_EVENT_PX = 3.0, 2.9, 6.5
_ZOOM, _STRETCH, _GAIN, _FLICKER, _OFFSET, _WOBBLE_PX = 0.1, 0.06, 0.2, 0.03, 0.15, 0.3
# Interpolation blurs, and the detector's frames are sharp.
_SHARP_SHARE = 0.3
_SLOWER_SHARE, _FASTER_SHARE = 0.25, 0.15
_CROWDED_SHARE, _NEIGHBOUR_STRENGTH = 0.3, 0.6
_GAMMA, _GAMMA_PIVOT = 0.2, np.float32(3)

Batch = tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Lesson:
    """Places of the footage. `doubtful` ones may be events, so they serve as no example.

    A row may be repeated, to be shown more often.
    """

    events: np.ndarray
    lookalikes: np.ndarray
    doubtful: np.ndarray


def batches(footage: Footage, lesson: Lesson, random: np.random.Generator) -> Iterator[Batch]:
    events = lesson.events[:, :3]
    spared = np.concatenate([events, lesson.doubtful[:, :3]])
    other_times = np.repeat(events, len(_OTHER_TICKS), axis=0)
    other_times[:, 0] += np.tile(_OTHER_TICKS, len(events))
    other_times = other_times[np.isin(other_times[:, 0], footage.searched)]
    other_times = other_times[~is_near(other_times, spared, ticks=1)]
    anywhere = _anywhere(footage, random)
    clear = anywhere[~is_near(anywhere, spared, SAME_EVENT_TICKS - 2, diameters=1.5)]
    anywhere = clear if len(clear) else anywhere
    pools = [
        (events, _EVENTS),
        (other_times, _OTHER_TIMES),
        (lesson.lookalikes[:, :3], _LOOKALIKES),
        (anywhere, _ANYWHERE),
    ]
    while True:
        drawn = [random.choice(pool if len(pool) else anywhere, count) for pool, count in pools]
        yield _batch(footage, np.concatenate(drawn), random)


def _anywhere(footage: Footage, random: np.random.Generator) -> np.ndarray:
    """Places at random, but mostly where something changes: empty glass teaches little."""
    places, changes = [], []
    ticks, counts = np.unique(random.choice(footage.searched, 200), return_counts=True)
    for tick, count in zip(ticks.tolist(), counts * 200, strict=True):
        earlier, now = footage.frames_at(tick)[-3::2]
        y, x = (random.integers(side, size=count) for side in now.codes.shape[1:])
        left, top = corner_of(now)
        places.append(np.column_stack([np.full(count, tick), left + x, top + y]))
        changes.append(np.abs(now.codes[:, y, x].astype(int) - earlier.codes[:, y, x]).max(axis=0))
    weights = np.concatenate(changes) + 0.5
    return random.choice(np.concatenate(places), _ANYWHERE_POOL, p=weights / weights.sum()) * 1.0


def _batch(footage: Footage, places: np.ndarray, random: np.random.Generator) -> Batch:
    count = len(places)
    is_sharp = random.random(count) < _SHARP_SHARE
    turns = _turns(is_sharp, random)
    # Where the example lies in its patch, from the middle.
    offsets = random.uniform(-_JITTER_PX, _JITTER_PX, (count, 2))
    origins = places[:, 1:] - np.einsum("nij,nj->ni", turns, offsets + (_PATCH_PX - 1) / 2)
    origins = origins[:, None] + random.normal(0, _WOBBLE_PX, (count, FRAME_COUNT, 2))
    channel_count = len(footage.view.channels)
    images = np.empty((count, FRAME_COUNT, channel_count, _PATCH_PX, _PATCH_PX), np.float32)
    for row, tick in enumerate(places[:, 0].astype(int).tolist()):
        frames = _at_another_pace(footage, tick, random)
        _cut(frames, turns[row], origins[row], is_sharp[row], images[row])
    gammas = np.exp(random.normal(0, _GAMMA, (count, 1, 1, 1, 1))).astype(np.float32)
    images = np.copysign(_GAMMA_PIVOT * np.abs(images / _GAMMA_PIVOT) ** gammas, images)
    _add_neighbours(images, random)
    by_patch, by_frame = (count, 1, channel_count, 1, 1), (*images.shape[:3], 1, 1)
    images *= np.exp(random.normal(0, _GAIN, by_patch) + random.normal(0, _FLICKER, by_frame))
    images += random.normal(0, _OFFSET, by_patch) + random.normal(0, _FLICKER, by_frame)
    return images.reshape(count, -1, _PATCH_PX, _PATCH_PX), _answers(offsets)


def _turns(is_sharp: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """`(N, 2, 2)` maps from patch to footage: for sharp ones, only quarter turns and flips."""
    count = len(is_sharp)
    quarters = random.uniform(0, 4, count)
    angles = np.where(is_sharp, np.floor(quarters), quarters) * np.pi / 2
    cosines, sines = np.cos(angles), np.sin(angles)
    turns = np.moveaxis(np.array([[cosines, -sines], [sines, cosines]]), -1, 0)
    zooms = np.exp(
        random.normal(0, _ZOOM, (count, 1, 1)) + random.normal(0, _STRETCH, (count, 1, 2))
    )
    return (
        turns * np.where(is_sharp[:, None, None], 1, zooms) * random.choice([-1, 1], (count, 1, 2))
    )


def _at_another_pace(footage: Footage, tick: int, random: np.random.Generator) -> list[Snapshot]:
    """Now and then, one frame is shown twice or left out."""
    frames, draw, at = footage.frames_at(tick), random.random(), random.integers(1, FRAME_COUNT - 1)
    if draw < _SLOWER_SHARE:
        return frames[1 : at + 1] + frames[at:]
    if draw > 1 - _FASTER_SHARE and (earlier := footage.snapshots.get(tick - FRAME_COUNT)):
        return [earlier, *frames[:at], *frames[at + 1 :]]
    return frames


def _add_neighbours(images: np.ndarray, random: np.random.Generator) -> None:
    """Lay a faint patch from anywhere over some, with its middle moved to their edge."""
    others = _NEIGHBOUR_STRENGTH * np.roll(images[-_ANYWHERE:], _PATCH_PX // 2, axis=-1)
    for row in np.flatnonzero(random.random(len(images)) < _CROWDED_SHARE):
        other = others[random.integers(_ANYWHERE)]
        np.copyto(images[row], other, where=np.abs(other) > np.abs(images[row]))


def _cut(
    frames: list[Snapshot],
    turn: np.ndarray,
    origins: np.ndarray,
    is_sharp: bool,
    out: np.ndarray,
) -> None:
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if is_sharp else cv2.INTER_LINEAR)
    pose = np.empty((2, 3))
    pose[:, :2] = turn
    for snapshot, origin, planes in zip(frames, origins, out, strict=True):
        pose[:, 2] = origin - corner_of(snapshot)
        for codes, levels, plane in zip(snapshot.codes, snapshot.levels, planes, strict=True):
            ground = int(levels.searchsorted(0))
            patch = cv2.warpAffine(codes, pose, plane.shape, None, flags, borderValue=ground)
            cv2.LUT(patch, levels, plane)


def _answers(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For `event_loss`. The first `_EVENTS` patches show an event at their offset."""
    towards = offsets[:, None, None] - _CELL_PLACES
    distances = np.linalg.norm(towards, axis=-1, keepdims=True)
    is_event = (np.arange(len(offsets)) < _EVENTS)[:, None, None, None]
    around = np.where(distances < _OFF_EVENT_PX, np.nan, 0)
    happened = np.where(is_event, np.where(distances < _ON_EVENT_PX, 1, around), 0)
    geometry = np.where(is_event & (distances < _OFF_EVENT_PX), towards / STRIDE_PX, np.nan)
    return happened.astype(np.float32), geometry.astype(np.float32)
