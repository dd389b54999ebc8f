"""What samples, optics and cameras do to a scene."""

import cv2
import numpy as np

from cellcue.vision.working import WorkingImage, resample
from cellcue_trainer.segmenting.scenes import PATCH_PX, SCENE_PX
from cellcue_trainer.segmenting.sprites import log_uniform, smooth_noise

_OFFSET = 1.0  # A camera's dark level; exact zeros would read as padding.


def add_clutter(
    light: np.ndarray, zoom: float, harshness: float, random: np.random.Generator
) -> np.ndarray:
    """Haze, uneven light, stained cytoplasm, granules and specks, each as likely as `harshness`."""

    def happens(chance: float) -> bool:
        return random.random() < chance * harshness

    def hills(least_px: float, most_px: float) -> np.ndarray:
        return smooth_noise(random, log_uniform(random, least_px, most_px), SCENE_PX)

    grain = min(max(zoom, 1), 4)
    free = np.clip(1 - 2 * light, 0, 1)
    if zoom > 2 and random.random() < 0.6:  # Enlarging gives none of the detail of a large nucleus.
        light = light * np.exp(random.uniform(0, 0.3) * hills(4, 24))
    if happens(0.5):
        small = cv2.resize(light, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        glow = cv2.GaussianBlur(small, (0, 0), log_uniform(random, 1.2, 6) * min(zoom, 2))
        light = light + log_uniform(random, 0.12, 1.6) * cv2.resize(glow, light.shape)
    if happens(0.2):
        cytoplasm = np.maximum(0.7 + 0.3 * hills(4, 12) + 0.3 * hills(12, 50), 0)
        light = light + random.uniform(0.04, 0.4) * free * cytoplasm
    if happens(0.45 if zoom > 2 else 0.22):
        granules = np.maximum(hills(2.5 * grain, 6 * grain) + 0.5, 0) ** 1.5
        light = light + log_uniform(random, 0.02, 0.2) * free * granules
    if happens(0.45):
        light = light * np.exp(random.uniform(0, 0.4) * hills(70, 200))
    if happens(0.45):
        light = light + log_uniform(random, 0.02, 0.4) * np.abs(
            hills(60, 250) + random.uniform(0, 2)
        )
    if happens(0.25):
        specks, sigma_px = np.zeros_like(light), log_uniform(random, 0.5, 1.5)
        count = random.integers(1, 25)
        specks[tuple(random.integers(SCENE_PX, size=(2, count)))] = random.random(count)
        gain = 2 * np.pi * sigma_px**2 * log_uniform(random, 0.2, 2.5)
        light = light + gain * cv2.GaussianBlur(specks, (0, 0), sigma_px)
    return light.astype(np.float32)


def photograph(light: np.ndarray, noise: float, random: np.random.Generator) -> WorkingImage:
    """Record `light` with pixels of some size, and `noise` in each pixel of the working image."""
    side_px = SCENE_PX if random.random() < 0.4 else int(log_uniform(random, 56, 170))
    step_px = side_px / PATCH_PX
    plane = cv2.resize(light, (side_px, side_px), interpolation=cv2.INTER_AREA)
    if random.random() < 0.25:
        plane = np.sign(plane) * np.abs(plane) ** log_uniform(random, 0.7, 1.35)
    noise *= max(step_px, 1)
    if noise > 0.03 and random.random() < 0.2:  # Single photons on a dark ground.
        photons = 0.25 / noise**2
        plane = (
            random.poisson(photons * np.maximum(plane, 0) + log_uniform(random, 0.01, 2)) / photons
        )
    else:
        grain = np.asarray(random.standard_normal(plane.shape, np.float32))
        if random.random() < 0.3:  # Denoised, compressed or interpolated.
            grain = 1.7 * cv2.GaussianBlur(grain, (0, 0), random.uniform(0.4, 1.1) * step_px)
        variance = random.uniform(0.1, 1) + random.random() * np.maximum(plane, 0)
        plane = plane + noise * np.sqrt(variance) * grain
    sample = plane[::4, ::4]
    if random.random() < 0.08:
        plane = np.minimum(
            plane, max(np.percentile(sample, 88), sample.max() * random.uniform(0.4, 0.9))
        )
    if random.random() < 0.08:
        plane = np.maximum(plane, np.percentile(sample, random.uniform(5, 45)))
    if random.random() < 0.1:
        levels = log_uniform(random, 25, 120)
        plane = np.rint(plane * levels) / levels
    return resample((plane + _OFFSET).astype(np.float32), step_px)
