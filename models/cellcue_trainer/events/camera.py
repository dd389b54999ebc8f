"""From poses to patches, as microscopes good and bad would record them."""

import numpy as np

from cellcue.compute.jit import kernel_with
from cellcue.events.patches import FRAME_COUNT, PATCH_PX, PLANE_COUNT, normalise_patches, slowness
from cellcue_trainer.events.cultures import Cultures, Dice
from cellcue_trainer.events.shapes import POINTS, Shapes

_SIGMAS_PX = np.geomspace(0.3, 12, 96)
_PIXELS = np.arange(PATCH_PX)
_BLURS = np.exp(-0.5 * (np.subtract.outer(_PIXELS, _PIXELS) / _SIGMAS_PX[:, None, None]) ** 2)
_BLURS[_BLURS < 1e-5] = 0  # Subnormal numbers are slow.
_BLURS = (_BLURS / _BLURS.sum(axis=2, keepdims=True)).astype(np.float32)
_GRAINS_PX = (0.3, 0.55, 0.8, 1.3, 2.5, 5, 10)
_PATTERNS_A_GRAIN = 600


def _blurred(images: np.ndarray, sigmas_px: np.ndarray) -> np.ndarray:
    """`(N, frames, S, S)` images, each with its own Gaussian."""
    matrices = _BLURS[np.searchsorted(_SIGMAS_PX[:-1], sigmas_px)]
    return matrices @ images @ matrices.swapaxes(-1, -2)


def _each(column: np.ndarray) -> np.ndarray:
    return column[..., None, None].astype(np.float32)


class Camera:
    def __init__(self, shapes: Shapes, random: np.random.Generator) -> None:
        self._shapes, self._random = shapes, random
        size = (len(_GRAINS_PX), _PATTERNS_A_GRAIN, PATCH_PX, PATCH_PX)
        noise = _blurred(random.standard_normal(size, np.float32), np.array(_GRAINS_PX)[:, None])
        self._patterns = noise / noise.std(axis=1, keepdims=True)

    def record(self, cultures: Cultures, poses: np.ndarray) -> np.ndarray:
        """Normalised `(N, PLANE_COUNT, PATCH_PX, PATCH_PX)` patches. A nucleus starts near 1."""
        dice = Dice(self._random, len(poses))
        light = np.zeros((len(poses), FRAME_COUNT, PATCH_PX, PATCH_PX), np.float32)
        _draw(poses, self._shapes.weights, light)
        light = self._through_optics(light, cultures.gap < 1, dice)
        light += self._background(dice)
        light *= _each(dice.factor(dice.log_between(0.01, 0.25), FRAME_COUNT))
        noise = _each(dice.log_between(0.004, np.where(cultures.embryonic, 0.18, 0.1)))
        shot = np.sqrt(1 + _each(dice.between(0, 3)) * abs(light))
        light += noise * shot * self._pattern(dice, 0, 3, FRAME_COUNT)
        ceiling = np.where(dice.chance(0.2), dice.log_between(1.2, 4), np.inf)
        floor = np.where(dice.chance(0.08), dice.between(0, 0.2), -np.inf)
        np.clip(light, _each(floor), _each(ceiling), out=light)
        self._cut_edges(light, dice)
        # A movie's second frame has only one before it.
        second = dice.chance(0.12)[:, 0]
        light[second, 0] = light[second, 1]
        patches = np.empty((len(poses), PLANE_COUNT, PATCH_PX, PATCH_PX), np.float32)
        patches[:, :FRAME_COUNT], patches[:, FRAME_COUNT:] = light, _each(slowness(cultures.gap_s))
        normalise_patches(patches)
        return patches

    def _through_optics(self, light: np.ndarray, fast: np.ndarray, dice: Dice) -> np.ndarray:
        blur_px = dice.log_between(0.4, 1.25) * dice.factor(
            dice.log_between(0.01, 0.2), FRAME_COUNT
        )
        # Now and then, one frame is out of focus.
        lapse = dice.chance(np.where(fast, 0.14, 0.05)) & (dice.normal(FRAME_COUNT) > 0.3)
        light = _blurred(light, np.hypot(blur_px, lapse * dice.log_between(0.5, 2.5)))
        halo = _each(dice.log_between(0.1, 1.5) * dice.chance(0.6))
        return (light + halo * _blurred(light, dice.log_between(2, 7))) / (1 + halo / 2)

    def _background(self, dice: Dice) -> np.ndarray:
        """Shading and haze, and the speckle of yolk or of stained cytoplasm. Both may change."""
        total = np.zeros(1, np.float32)
        for finest, coarsest, share, strongest in ((4, 7, 0.7, 0.22), (1, 4, 0.35, 0.16)):
            strength, change = dice.log_between(0.01, strongest), dice.between(0, 1) ** 2
            strength *= dice.chance(share)
            total = total + _each(strength * (1 - change)) * self._pattern(
                dice, finest, coarsest, 1
            )
            total = total + _each(strength * change) * self._pattern(
                dice, finest, coarsest, FRAME_COUNT
            )
        return total

    def _pattern(self, dice: Dice, finest: int, coarsest: int, frames: int) -> np.ndarray:
        grain = self._random.integers(finest, coarsest, (dice.count, 1))
        return self._patterns[
            grain, self._random.integers(0, _PATTERNS_A_GRAIN, (dice.count, frames))
        ]

    def _cut_edges(self, light: np.ndarray, dice: Dice) -> None:
        for view in (
            light,
            light[..., ::-1],
            light.swapaxes(2, 3),
            light.swapaxes(2, 3)[..., ::-1],
        ):
            for scene in np.flatnonzero(dice.chance(0.09)):
                view[scene, ..., : self._random.integers(1, int(0.4 * PATCH_PX))] = np.nan


@kernel_with(fastmath=True)
def _draw(poses: np.ndarray, weights: np.ndarray, light: np.ndarray) -> None:
    """Add `(N, cells, frames, bodies)` poses to `(N, frames, S, S)`, a point at a time."""
    middle = (PATCH_PX - 1) / 2
    for scene, cell, frame, index in np.ndindex(poses.shape):
        body = poses[scene, cell, frame, index]
        x0, y0 = body["place"].real, body["place"].imag
        if body["light"] <= 0 or max(abs(x0), abs(y0)) > middle + 2 * body["long_px"]:
            continue
        cos, sin, image = np.cos(body["angle"]), np.sin(body["angle"]), light[scene, frame]
        shape, following = weights[body["shape"]], weights[body["next"]]
        for point in range(POINTS.shape[1]):
            weight = shape[point] + body["fade"] * (following[point] - shape[point])
            if weight < 1e-4:
                continue
            along = POINTS[0, point] * body["long_px"]
            across = POINTS[1, point] * body["short_px"]
            across += body["bend"] * body["long_px"] * (POINTS[0, point] ** 2 - 1)
            x, y = (
                middle + x0 + along * cos - across * sin,
                middle + y0 + along * sin + across * cos,
            )
            if not (0 <= x < PATCH_PX - 1 and 0 <= y < PATCH_PX - 1):
                continue
            column, row = np.uint32(x), np.uint32(y)
            right, lower = x - column, weight * body["light"] * (y - row)
            upper = weight * body["light"] - lower
            image[row, column] += upper * (1 - right)
            image[row, column + 1] += upper * right
            image[row + 1, column] += lower * (1 - right)
            image[row + 1, column + 1] += lower * right
