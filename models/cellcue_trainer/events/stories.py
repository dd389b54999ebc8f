"""What one cell does over three frames: it rests, divides, dies, or is no cell at all.

A story gives `(cells, frames, BODY_COUNT)` poses around the cell's place in the last frame.
"""

import numpy as np

from cellcue.events.patches import FRAME_COUNT
from cellcue_trainer.events.cultures import Cultures, Dice
from cellcue_trainer.events.shapes import Kind, Shapes

# A nucleus or one sister; the other sister; a stray piece; the marker's glow in the cytoplasm.
FIRST, SECOND, PIECE, GLOW = range(4)
BODY_COUNT = 4
# `long_px` and `short_px` are standard deviations. The look is `shape` faded by `fade` into `next`.
POSE = np.dtype(
    [
        ("place", complex),
        *((name, float) for name in ("angle", "long_px", "short_px", "bend", "light", "fade")),
        *((name, int) for name in ("shape", "next")),
    ]
)
_SIGMA_OF_DIAMETER = 0.24
_FRAMES_AGO = np.arange(FRAME_COUNT)[::-1]


def typical_light(diameter_px: np.ndarray) -> np.ndarray:
    """That of a nucleus whose pixels are about 1."""
    return 4 * np.pi * (_SIGMA_OF_DIAMETER * diameter_px) ** 2


def _ramp(value: np.ndarray, start: np.ndarray | float, stop: np.ndarray | float) -> np.ndarray:
    return np.clip((value - start) / (stop - start), 0, 1)


def _blend(first: np.ndarray, second: np.ndarray | float, share: np.ndarray) -> np.ndarray:
    return first + share * (second - first)


def _shape(kind: Kind, culture: Cultures, dice: Dice, shapes: Shapes) -> np.ndarray:
    return shapes.pick(np.where(culture.smooth, Kind.SMOOTH, kind), dice.random)


def _changing_shape(kind: Kind, culture: Cultures, dice: Dice, shapes: Shapes) -> np.ndarray:
    """Condensed chromosomes keep their arrangement for a minute or two only."""
    picks = np.hstack([_shape(kind, culture, dice, shapes) for _ in range(FRAME_COUNT)])
    return np.where(dice.chance(culture.gap - 0.3), picks, picks[:, :1])


def resting(culture: Cultures, dice: Dice, shapes: Shapes) -> np.ndarray:
    poses = np.zeros((dice.count, FRAME_COUNT, BODY_COUNT), POSE)
    size = dice.factor(culture.size_spread)
    sigma_px = _SIGMA_OF_DIAMETER * culture.diameter_px * size
    stretch = dice.between(1, np.where(culture.embryonic, 1.12, 1.4))
    stretch = stretch * dice.factor(culture.wobble, FRAME_COUNT)
    swell = dice.factor(culture.wobble / 2, FRAME_COUNT)
    body = poses[..., FIRST]
    body["place"] = dice.wander(culture.step_px * dice.log_between(0.5, 1.7))
    body["angle"] = dice.between(0, 2 * np.pi) + dice.walk(3 * culture.wobble)
    body["long_px"], body["short_px"] = sigma_px * swell * stretch, sigma_px * swell / stretch
    body["light"] = typical_light(culture.diameter_px * size) * dice.factor(culture.light_spread)
    body["light"] *= dice.factor(culture.wobble / 2, FRAME_COUNT)
    body["shape"], body["next"] = (_shape(Kind.NUCLEUS, culture, dice, shapes) for _ in range(2))
    body["fade"] = np.minimum(2 * culture.wobble * abs(dice.normal(FRAME_COUNT)), 1)
    glow = poses[..., GLOW]
    glow["place"], glow["angle"] = body["place"], body["angle"]
    glow["long_px"] = glow["short_px"] = sigma_px * dice.between(1.3, 2.1)
    glow["shape"] = glow["next"] = shapes.pick(np.full_like(size, Kind.SMOOTH, int), dice.random)
    return poses


def dividing(
    culture: Cultures, dice: Dice, shapes: Shapes, last_age: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The poses of cells whose anaphase began `last_age` ago, which may be negative.

    Also returns how far the spindle has parted the sisters in each frame, in diameters.
    """
    age = last_age - _FRAMES_AGO * culture.gap
    poses = resting(culture, dice, shapes)
    sigma_px = np.sqrt(poses["long_px"][:, :1, FIRST] * poses["short_px"][:, :1, FIRST])
    light = poses["light"][..., FIRST].copy()
    condensed = _condense(poses[..., FIRST], age, sigma_px, culture, dice, shapes)
    poses["place"][..., GLOW] = poses["place"][..., FIRST]
    separation, regrown = _part(poses, age, sigma_px, light, culture, dice, shapes)
    poses["light"][..., GLOW] = light * culture.glow * dice.between(0.3, 1.4) * condensed
    poses["light"][..., GLOW] *= 1 - regrown
    return poses, separation


def _condense(
    body: np.ndarray,
    age: np.ndarray,
    sigma_px: np.ndarray,
    culture: Cultures,
    dice: Dice,
    shapes: Shapes,
) -> np.ndarray:
    """Take `body` through prometaphase to a plate; return how far it has condensed."""
    # At slow rates, a short mitosis falls wholly between two frames.
    haste = np.where(dice.chance(0.4 * (culture.gap > 3)), dice.between(0.2, 0.6), 1)
    plate_age = -haste * dice.log_between(1.2, 12)
    rosette_age = plate_age - haste * dice.between(1.5, 4.5)
    condensed = _ramp(age, rosette_age - dice.between(0.7, 2), rosette_age)
    aligned = _ramp(age, plate_age - dice.between(0.8, 2), plate_age)
    aligned *= np.where(dice.chance(0.15 * (culture.gap > 1)), dice.between(0, 0.6), 1)
    # In an arrest, a plate may come undone again, and the cell may slip out of mitosis.
    arrested = dice.chance(0.4 * (culture.gap > 1) * (age[:, -1:] < 0))
    relapse = np.where(
        arrested & (dice.normal(FRAME_COUNT) > [0.7, 0.5, -0.7]), dice.between(0, 1), 0
    )
    aligned *= 1 - np.minimum(2.5 * relapse, 1)
    condensed *= 1 - np.maximum(2 * relapse - 1, 0)

    rosette_px = sigma_px * dice.between(0.6, 1.1)
    oval = dice.between(1, 1.25) * dice.factor(culture.wobble, FRAME_COUNT)
    length_px = sigma_px * np.where(
        culture.embryonic, dice.between(0.7, 1.3), dice.between(0.7, 1.5)
    )
    slimness = np.where(culture.long_arms, dice.between(0.35, 0.85), dice.log_between(0.2, 0.55))
    # A plate is a disc, and looks thicker as it tips. Before anaphase it stands up again.
    rocking = dice.log_between(0.03, 0.45) * np.minimum(culture.gap, 1) ** 0.75
    tilt = dice.normal() * np.where(dice.chance(0.2), 0.7, 0.15) + dice.walk(rocking)
    thickness_px = length_px * np.hypot(slimness * np.cos(tilt), np.sin(tilt))
    thickness_px *= dice.factor(culture.wobble / 2, FRAME_COUNT)
    length_px = length_px * dice.factor(culture.wobble / 2, FRAME_COUNT)
    for name, rosette, plate in (
        ("long_px", rosette_px * oval, length_px),
        ("short_px", rosette_px / oval, thickness_px),
    ):
        body[name] = _blend(_blend(body[name], rosette, condensed), plate, aligned)
    turning = dice.log_between(0.03, 0.8) * np.sqrt(np.minimum(culture.gap, 2))
    body["angle"] += condensed * dice.walk(turning)
    # Rounding up pulls a cell towards its middle, and leaves it free to roll.
    body["place"] += condensed * dice.wander(culture.step_px * dice.between(0.3, 1.3))
    dimming = np.where(culture.embryonic, dice.between(0.45, 1.1), dice.between(0.65, 1.5))
    body["light"] *= _blend(np.ones(1), dimming, condensed)

    rosette, plate = (_changing_shape(k, culture, dice, shapes) for k in (Kind.ROSETTE, Kind.PLATE))
    stages = [condensed == 0, aligned == 0, aligned < 1]
    churn = _shape(Kind.PLATE, culture, dice, shapes)
    body["next"] = np.select(stages, [body["next"], rosette, plate], churn)
    body["shape"] = np.select(stages, [body["shape"], body["shape"], rosette], plate)
    body["fade"] = np.select(stages, [body["fade"], condensed, aligned], 2 * body["fade"]).clip(
        0, 1
    )
    return condensed


def _part(
    poses: np.ndarray,
    age: np.ndarray,
    sigma_px: np.ndarray,
    resting_light: np.ndarray,
    culture: Cultures,
    dice: Dice,
    shapes: Shapes,
) -> tuple[np.ndarray, np.ndarray]:
    """Part the plate from age 0 on. Return the separation, and how far the daughters have grown."""
    plate, parted, arms = poses[..., FIRST].copy(), age > 0, culture.long_arms
    reach = np.where(culture.embryonic, dice.between(0.85, 2.1), dice.log_between(0.8, 1.9))
    separation = reach * -np.expm1(-(np.maximum(age, 0) ** dice.between(1, 1.25)))
    stretched = _ramp(age, 0, np.where(arms, 0.5, 1.2))
    rounded = _ramp(age, np.where(arms, 0.8, 1.2), np.where(arms, 1.8, dice.between(2.2, 5)))
    regrown = -np.expm1(-np.maximum(age - 2, 0) / dice.log_between(2.5, 16))
    settled = _ramp(age, 1.5, 5)
    # Daughters often draw together again as they spread.
    apart_px = separation * sigma_px / _SIGMA_OF_DIAMETER
    apart_px *= 1 - settled * dice.between(0, 0.45) * dice.chance(0.5)
    # A spindle that points out of the image plane shows them closer together.
    apart_px *= np.where(dice.chance(0.3 * (culture.gap > 1)), dice.between(0.62, 1), 1)
    # Until they have spread, the pair can roll over, so that one hides the other for a while.
    rolled = dice.chance(0.3 * (culture.gap > 1)) & parted[:, :1] & (_FRAMES_AGO == 1)
    apart_px *= np.where(rolled, dice.between(0.15, 0.7), 1)
    # A cleaving cell lurches.
    plate["place"] += (
        parted * (culture.gap > 1) * sigma_px * dice.log_between(0.1, 2.2) * dice.direction()
    )
    spindle = 1j * np.exp(1j * plate["angle"])

    # Long arms trail behind, so that a sister is longest along the spindle.
    width_px = plate["long_px"] * np.where(arms, dice.between(0.4, 0.8), dice.between(0.55, 0.95))
    depth_px = sigma_px * np.where(arms, dice.between(0.55, 1.15), dice.between(0.22, 0.58))
    daughter_px = sigma_px * _blend(dice.between(0.38, 0.72), dice.between(0.65, 0.9), regrown)
    oval = dice.between(0.9, np.where(culture.embryonic, 1.15, 1.5))
    share = 0.5 + dice.normal() * np.where(dice.chance(0.12), 0.09, 0.03)
    fading = _blend(np.ones(1), dice.between(0.6, 1.3), stretched)
    light = _blend(plate["light"] * fading, resting_light, regrown)
    askew = np.where(dice.chance(0.25 * (culture.gap > 1)), 0.7, 0.18)
    bend = stretched * (1 - rounded) * dice.between(0, 0.25)
    for index, side, own_share in ((FIRST, 1, share), (SECOND, -1, 1 - share)):
        body, size = plate.copy(), dice.factor(0.07) * dice.factor(culture.wobble / 2, FRAME_COUNT)
        body["place"] += side * spindle * apart_px / 2
        body["place"] += settled * dice.wander(0.8 * culture.step_px)
        body["place"] += stretched * 0.25 * askew * sigma_px * dice.normal() * dice.direction()
        body["angle"] += stretched * askew * dice.normal() + settled * dice.walk(4 * culture.wobble)
        for name, anaphase, telophase in (
            ("long_px", width_px, daughter_px * oval),
            ("short_px", depth_px, daughter_px / oval),
        ):
            body[name] = _blend(
                _blend(body[name], anaphase * size, stretched), telophase * size, rounded
            )
        body["bend"], body["light"] = -side * bend, light * own_share
        sister, nucleus = (_shape(k, culture, dice, shapes) for k in (Kind.SISTER, Kind.NUCLEUS))
        late = stretched == 1
        body["shape"] = np.where(late, sister, body["shape"])
        body["next"] = np.where(late, nucleus, sister)
        body["fade"] = np.where(late, rounded, stretched)
        poses[..., index] = np.where(parted, body, poses[..., index])

    # A chromosome that misses the plate, and then lags between the sisters.
    piece = poses[..., PIECE]
    astray_px = sigma_px * dice.between(0.8, 2.4) * dice.direction() + dice.wander(0.3 * sigma_px)
    piece["place"] = plate["place"] + astray_px * np.where(parted, 0.3, 1)
    piece["long_px"] = piece["short_px"] = sigma_px * dice.between(0.15, 0.4)
    piece["light"] = plate["light"] * dice.log_between(0.02, 0.2) * dice.chance(0.12)
    piece["light"] *= (plate["short_px"] < 0.8 * sigma_px) * (1 - regrown)
    piece["shape"] = piece["next"] = poses["shape"][..., GLOW]
    # A third pole takes its share of the chromatin aside.
    tripolar = parted & dice.chance(0.04 * (culture.gap > 1))
    body["place"] = plate["place"] + 1j * spindle * apart_px * dice.between(0.5, 0.9)
    body["light"] *= dice.between(0.4, 1)
    poses[..., PIECE] = np.where(tripolar, body, piece)
    poses["light"] *= np.where(tripolar, 0.75, 1)[..., None]
    return separation, regrown


def dying(culture: Cultures, dice: Dice, shapes: Shapes) -> np.ndarray:
    """A nucleus shrinks and crumbles, and its unequal pieces tumble about."""
    poses = resting(culture, dice, shapes)
    whole = poses[..., FIRST].copy()
    sigma_px = np.sqrt(whole["long_px"] * whole["short_px"])
    pace = np.where(dice.chance(0.3), 1.5, np.minimum(culture.gap, 1.5))
    dead = _ramp(dice.between(0.3, 4) - _FRAMES_AGO * pace, 0, 1)
    scatter = _ramp(dice.between(-1, 3) - _FRAMES_AGO * pace * dice.between(0, 1), 0, 1) * dead
    shares = np.array([dice.between(0.6, 1), dice.between(0, 0.3), dice.between(0, 0.25)])
    for index, share in enumerate(shares / shares.sum(axis=0)):
        body, radius_px = whole.copy(), sigma_px * dice.between(0.45, 0.95) * np.sqrt(share)
        away_px = sigma_px * dice.between(1, 3.5) * dice.direction()
        body["place"] += scatter * (1 - share) * (away_px + dice.wander(0.6 * sigma_px * pace))
        body["angle"] += dead * dice.walk(pace)
        oval = dice.between(1, 1.35) * dice.factor(1.5 * culture.wobble, FRAME_COUNT)
        body["long_px"] = _blend(body["long_px"], radius_px * oval, dead)
        body["short_px"] = _blend(body["short_px"], radius_px / oval, dead)
        body["light"] *= share * _blend(np.ones(1), dice.between(0.5, 1.3), dead)
        body["next"], body["fade"] = _changing_shape(Kind.DYING, culture, dice, shapes), dead
        poses[..., index] = body
    return poses


def debris(culture: Cultures, dice: Dice, shapes: Shapes) -> np.ndarray:
    """A bead or a dead cell that floats by, in and out of focus, perhaps beside another."""
    poses = resting(culture, dice, shapes)
    whole = poses[..., FIRST].copy()
    flow_px = culture.diameter_px * dice.log_between(0.05, 1.5) * dice.direction()
    size, brightness = dice.log_between(0.25, 1), dice.log_between(0.4, 4)
    kinds = dice.random.choice([Kind.SMOOTH, Kind.DYING, Kind.ROSETTE], (dice.count, 1))
    for index, present in ((FIRST, 1), (SECOND, dice.chance(0.5))):
        body = whole.copy()
        body["place"] += dice.wander(0.3 * abs(flow_px)) - flow_px * _FRAMES_AGO
        body["place"] += index * culture.diameter_px * dice.between(0.4, 1.8) * dice.direction()
        focus = dice.factor(dice.between(0, 0.3), FRAME_COUNT)
        body["long_px"] *= size * focus
        body["short_px"] *= size * focus
        body["light"] *= present * brightness * size**2 * (dice.normal(FRAME_COUNT) > -1.3)
        body["shape"], body["fade"] = shapes.pick(kinds, dice.random), 0
        poses[..., index] = body
    return poses
