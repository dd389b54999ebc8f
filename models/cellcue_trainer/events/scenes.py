"""Patches of synthetic cultures, with what the anaphase network should say of each."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.events.patches import FRAME_COUNT, PATCH_DIAMETER_PX, PATCH_PX, slowness
from cellcue_trainer.events import stories
from cellcue_trainer.events.cultures import Cultures, Dice, random_cultures
from cellcue_trainer.events.shapes import Shapes
from cellcue_trainer.events.stories import BODY_COUNT, FIRST, GLOW, PIECE, POSE, SECOND

_MOST_CELLS = 20
# Separations in diameters. Between fast frames, a plate's first thickening already tells.
_FIRST_SIGN_FAST, _FIRST_SIGN_SLOW = 0.075, 0.45
_APART, _LONG_APART = 0.5, 0.75
# Distances of a division from the middle of the patch, in its nominal diameters.
_CENTRAL, _PERIPHERAL = 0.65, 1.0


class Story(IntEnum):
    RESTING, BEFORE, ONSET, AFTER, DYING, DEBRIS = range(6)


# How often the cell in the middle, and any other, has each story.
_SUBJECT_SHARES = (0.11, 0.24, 0.35, 0.21, 0.055, 0.035)
_BYSTANDER_SHARES = (0.8, 0.07, 0.03, 0.06, 0.02, 0.02)


class Answers(NamedTuple):
    """`happened` is `(N, outputs)`, as 1, 0 or NaN for "either"; `geometry` is NaN if unknown."""

    happened: np.ndarray
    geometry: np.ndarray


def random_scenes(
    count: int, shapes: Shapes, random: np.random.Generator
) -> tuple[Cultures, np.ndarray, Answers]:
    """Cultures, their `(count, cells, frames, bodies)` poses around the middle, and the answers."""
    dice = Dice(random, count)
    cultures = random_cultures(dice)
    story = random.choice(len(Story), (count, _MOST_CELLS), p=_BYSTANDER_SHARES)
    story[:, 0] = random.choice(len(Story), count, p=_SUBJECT_SHARES)
    # A close neighbour, which may be in step with the subject: the look-alike of a division.
    paired = dice.chance(np.where(story[:, :1] == Story.ONSET, 0.25, 0.3)) & ~cultures.embryonic
    in_step = np.where(cultures.embryonic, dice.chance(0.85), dice.chance(0.02))
    story[:, 1:2] = np.where(paired & dice.chance(0.3), story[:, :1] % Story.ONSET, story[:, 1:2])
    story = np.where(in_step, story[:, :1], story)
    room = (PATCH_PX + cultures.diameter_px) ** 2 / cultures.diameter_px**2
    crowding = np.where(in_step, dice.between(0.15, 0.75), dice.between(0, 1) ** 1.5 * 0.7)
    present = np.arange(_MOST_CELLS) < 1 + paired + np.floor(crowding * room)

    ages = _ages(story, in_step, cultures, random)
    poses = np.zeros((count, _MOST_CELLS, FRAME_COUNT, BODY_COUNT), POSE)
    separations = np.zeros((count, _MOST_CELLS, FRAME_COUNT))
    mitotic = np.isin(story, (Story.BEFORE, Story.ONSET, Story.AFTER))
    scene, cell = np.nonzero(present & mitotic)
    poses[scene, cell], separations[scene, cell] = stories.dividing(
        cultures[scene], Dice(random, len(scene)), shapes, ages[scene, cell, None]
    )
    others = {
        Story.RESTING: stories.resting,
        Story.DYING: stories.dying,
        Story.DEBRIS: stories.debris,
    }
    for kind, tell in others.items():
        scene, cell = np.nonzero(present & (story == kind))
        poses[scene, cell] = tell(cultures[scene], Dice(random, len(scene)), shapes)

    # The camera's noise is set against the subject, or a dim one would be beyond telling.
    subject_light = poses["light"][:, 0, :, :GLOW].sum(axis=2).max(axis=1, keepdims=True)
    exposure = stories.typical_light(cultures.diameter_px) / (subject_light + 1e-9)
    poses["light"] *= exposure.clip(0.3, 6)[..., None, None]
    # Noise and haze alone.
    poses["light"][dice.chance(0.02)[:, 0]] = 0
    separations[poses["light"][..., FIRST] == 0] = 0
    _arrange(poses, paired, in_step, story == Story.DEBRIS, cultures, dice)
    return cultures, poses, _answers(poses, separations, cultures)


def _ages(
    story: np.ndarray, in_step: np.ndarray, cultures: Cultures, random: np.random.Generator
) -> np.ndarray:
    """The time since each cell's onset, for those whose story is part of a mitosis."""
    gap, (share, which) = cultures.gap, random.random((2, *story.shape))
    onset = share * np.where(which < 0.7, gap + 0.25, np.minimum(gap + 0.5, 1.2))
    before = -share * np.where(which < 0.6, 3 + gap / 2, 14)
    after = gap + 0.5 + share * np.where(which < 0.6, gap + 0.5, 3 * gap + 5)
    ages = np.select([story == Story.BEFORE, story == Story.ONSET], [before, onset], after)
    lag = random.normal(0, 1, story.shape) * random.uniform(0.1, 0.7, gap.shape)
    return np.where(in_step, ages[:, :1] + lag * (np.arange(_MOST_CELLS) > 0), ages)


def _arrange(
    poses: np.ndarray,
    paired: np.ndarray,
    in_step: np.ndarray,
    floating: np.ndarray,
    cultures: Cultures,
    dice: Dice,
) -> None:
    """Spread the cells over the patch, with the subject near its middle."""
    diameter_px = cultures.diameter_px
    homes = np.zeros((dice.count, _MOST_CELLS, FRAME_COUNT), complex)
    offers = dice.random.uniform(-0.6, 0.6, (dice.count, _MOST_CELLS, 8, 2)).view(complex)[..., 0]
    homes += _spread(PATCH_PX * offers, np.where(in_step[:, 0], 8, 2))[..., None]
    # The pair starts as one blob, or nearly, and drifts apart or together.
    last_px = diameter_px * dice.between(0.55, 1.6)
    step_px = np.minimum(cultures.step_px * dice.between(-1, 4), 0.75 * last_px)
    apart_px = np.maximum(last_px - step_px * [1.5, 1, 0], 0.42 * diameter_px) * dice.direction()
    homes[:, 1] = np.where(paired, apart_px, homes[:, 1])
    poses["place"] += homes[..., None]
    overlapping = floating.copy()
    overlapping[:, 1] |= (paired & dice.chance(0.7))[:, 0]
    _jostle(poses, overlapping, dice.between(1.3, 2.3)[:, 0])

    subject = poses[:, 0, -1]
    middle = (subject["place"] * subject["light"])[:, :GLOW].sum(axis=1, keepdims=True)
    middle /= subject["light"][:, :GLOW].sum(axis=1, keepdims=True) + 1e-9
    middle += paired * dice.chance(0.7) * apart_px[:, -1:] / 2
    aim = np.where(dice.chance(0.6), 0.12, np.where(dice.chance(0.75), 0.35, 0.8))
    middle += PATCH_DIAMETER_PX * aim * (dice.normal() + 1j * dice.normal())
    drift = dice.wander(diameter_px * dice.log_between(0.01, 0.25) * dice.chance(0.4))
    poses["place"] += (drift - middle)[:, None, :, None]


@kernel
def _spread(offers: np.ndarray, tries: np.ndarray) -> np.ndarray:
    """For each cell but the first, the one of its `tries` offered places with the most room."""
    homes = np.zeros(offers.shape[:2], np.complex128)
    for scene in range(len(offers)):
        for cell in range(1, offers.shape[1]):
            best = -1.0
            for offer in offers[scene, cell, : tries[scene]]:
                room = np.inf
                for other in homes[scene, :cell]:
                    room = min(room, (offer - other).real ** 2 + (offer - other).imag ** 2)
                if room > best:
                    best, homes[scene, cell] = room, offer
    return homes


@kernel
def _jostle(poses: np.ndarray, overlapping: np.ndarray, room_sigmas: np.ndarray) -> None:
    """Push cells' bodies out of each other's way, but for cells that are `overlapping`."""
    for scene in range(len(poses)):
        for frame in range(FRAME_COUNT):
            bodies = poses[scene, :, frame]
            solid = [
                (cell, part)
                for cell in range(len(bodies))
                for part in (FIRST, SECOND)
                if bodies[cell, part]["light"] > 0 and not overlapping[scene, cell]
            ]
            for _ in range(2):
                for index, (cell, part) in enumerate(solid):
                    for other_cell, other_part in solid[:index]:
                        a, b = bodies[cell, part], bodies[other_cell, other_part]
                        way = a["place"] - b["place"]
                        sizes_px = a["long_px"] + a["short_px"] + b["long_px"] + b["short_px"]
                        needed_px = room_sigmas[scene] * sizes_px / 2
                        if cell == other_cell or way.real**2 + way.imag**2 >= needed_px**2:
                            continue
                        push = 0.4 * way * (needed_px / (abs(way) + 1e-6) - 1)
                        _move(bodies[cell], part, push)
                        _move(bodies[other_cell], other_part, -push)


@kernel
def _move(cell: np.ndarray, part: int, push: complex) -> None:
    """Sisters that have only just parted are still held by one spindle."""
    a, b = cell[FIRST], cell[SECOND]
    together = b["light"] == 0 or abs(a["place"] - b["place"]) < 4 * (a["short_px"] + b["short_px"])
    for index in range(BODY_COUNT):
        share = 1.0 if together or index == part else 0.5 if index >= PIECE else 0.0
        cell[index]["place"] += share * push


def _answers(poses: np.ndarray, separations: np.ndarray, cultures: Cultures) -> Answers:
    earlier, previous, now = np.moveaxis(separations, -1, 0)
    slow = np.minimum(slowness(cultures.gap_s) / 0.6, 1)
    first_sign = _FIRST_SIGN_FAST + (_FIRST_SIGN_SLOW - _FIRST_SIGN_FAST) * slow**2
    first_sign = np.maximum(first_sign, 0.2 * cultures.embryonic)
    first, second = (poses["place"][:, :, -1, body] / PATCH_DIAMETER_PX for body in (FIRST, SECOND))
    middle = (first + second) / 2
    central, near = abs(middle) < _CENTRAL, abs(middle) < _PERIPHERAL
    surely = [(now >= first_sign) & (previous < _APART), (previous >= _APART) & (earlier < _APART)]
    perhaps = [(now > 0) & (previous < _LONG_APART), (previous > 0.3) & (earlier < _LONG_APART)]
    happened = np.column_stack(
        [
            np.select([(sure & central).any(axis=1), (maybe & near).any(axis=1)], [1, np.nan], 0)
            for sure, maybe in zip(surely, perhaps, strict=True)
        ]
    )
    recent = (now >= first_sign) & (earlier < _LONG_APART) & near
    nearest = np.arange(len(middle)), np.where(recent, abs(middle), np.inf).argmin(axis=1)
    axis = (first - second)[nearest]
    geometry = np.column_stack([middle[nearest], axis**2 / (abs(axis) + 1e-9)]).view(float)
    geometry[~recent.any(axis=1)] = np.nan
    return Answers(happened.astype(np.float32), geometry.astype(np.float32))
