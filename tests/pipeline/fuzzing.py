"""Tiny, odd, empty and crowded movies through the whole pipeline.

`python -m tests.pipeline.fuzzing COUNT [FIRST_SEED]` plays that many. Kernels check no bounds
unless NUMBA_BOUNDSCHECK=1 is set, with a NUMBA_CACHE_DIR of its own, as `make test` does.
"""

import collections
import sys
import traceback

import cv2
import numpy as np

from cellcue.calibration.stage import StageCalibration
from cellcue.config import PipelineSettings
from cellcue.core.frame import Frame
from cellcue.pipeline import Pipeline
from cellcue.rules.schema import Rule
from cellcue.sim import disturbances
from tests.scenes import shipped_bundle

SIDES_PX = (1, 2, 3, 5, 8, 15, 16, 17, 23, 31, 33, 47, 64, 65, 97, 130, 257)
DTYPES = ("uint8", "uint16", "int16", "float32", "float64", "int32")
RULES = (
    Rule(name="onset", event="anaphase_onset", min_confidence=0.05),
    Rule(name="entry", event="mitotic_entry"),
    Rule(name="plate", enter="metaphase", min_confidence=0.1),
    Rule(name="rest", stay="interphase", for_s=20),
    Rule(name="crowd", count="interphase", at_least=3),
    Rule(name="rise", measure="mean_1", rises_by=1.2),
)


def scenes(dice, shape, diameter_px, count):
    """Discs that wander, vanish and break up, from none to more than fit."""
    room = shape[0] * shape[1] / diameter_px**2
    number = min(int(dice.choice((0, 1, 2, room / 8, room / 2, 1.5 * room))), 500)
    discs = np.column_stack(
        [dice.random((number, 2)) * shape[::-1], diameter_px / 2 * dice.uniform(0.5, 1.2, number)]
    )
    restless, breaking = dice.choice((0.01, 0.1, 0.6)), dice.choice((0, 0.1, 0.9))
    for _ in range(count):
        light = np.zeros(shape, np.float32)
        for x, y, radius in discs.round().astype(int).tolist():
            cv2.circle(light, (x, y), radius, 60 + 900 / (radius + 7), -1)
        yield cv2.GaussianBlur(light, (0, 0), 0.8)
        discs[:, :2] += dice.normal(0, restless * diameter_px, (len(discs), 2))
        breaks = dice.random(len(discs)) < breaking
        pieces = discs[breaks].repeat(dice.integers(5), axis=0) * (1, 1, 0.7)
        pieces[:, :2] += dice.normal(0, diameter_px / 2, (len(pieces), 2))
        discs = np.concatenate([discs[~breaks], pieces])[:800]


def spoiled(dice, plane):
    shift_px = tuple(dice.uniform(-40, 40, 2))
    changes = (
        lambda: np.zeros_like(plane),
        lambda: 255 * dice.integers(2, size=plane.shape),
        lambda: 255 * (np.indices(plane.shape).sum(axis=0) // dice.integers(1, 9) % 2),
        lambda: np.roll(plane, np.int64(shift_px), (0, 1)),
        lambda: np.pad(plane[len(plane) // 3 :], ((len(plane) // 3, 0), (0, 0))),
        lambda: plane[: dice.integers(len(plane)) + 1],
        lambda: plane.T,
        lambda: plane.max() - plane,
        lambda: disturbances.double_exposed(plane, shift_px),
        lambda: disturbances.half_read(plane, dice.random()),
        lambda: disturbances.torn(plane, shift_px, dice.random()),
        lambda: disturbances.with_beads(plane, dice.random(), 50, 4),
    )
    return changes[dice.integers(len(changes))]()


def movie(dice, shape, diameter_px):
    dtype, channels = dice.choice(DTYPES), dice.choice((1, 1, 2))
    gain = dice.choice((1e-20, 1, 1, 1e9)) if dtype.startswith("float") else 1
    offset, noise = dice.choice((0, 20)), dice.choice((0, 2, 2, 15))
    interval_s, spoiled_share = dice.choice((0.5, 10.0, 60.0, 1800.0)), dice.choice((0, 0, 0.3))
    has_labels, stage_step_um = dice.random() < 0.15, dice.choice((0, 0, 3, 300))
    seq = 0
    for light in scenes(dice, shape, diameter_px, dice.integers(2, 9)):
        plane = np.float32(offset + light + dice.normal(0, noise, shape))
        plane = spoiled(dice, plane) if dice.random() < spoiled_share else plane
        pixels = (gain * np.stack([plane.clip(0, 255)] * channels)).astype(dtype)
        labels = cv2.connectedComponents(np.uint8(plane > 50))[1] if has_labels else None
        stage_um = tuple(dice.normal(0, stage_step_um, 2).tolist())
        yield Frame("A1", seq, seq * interval_s, pixels, None, None, 1.0, stage_um, labels=labels)
        seq += int(dice.choice((1, 1, 1, 1, 6)))


def check(frame, result):
    assert result.status == "ok", result.reason
    cells, (height, width) = result.cells, frame.pixels.shape[-2:]
    assert len(set(cells.track)) == len(cells)
    assert (cells.track > cells.parent).all()
    assert ((cells.x_px > -1) & (cells.x_px < width)).all()
    assert ((cells.y_px > -1) & (cells.y_px < height)).all()
    assert np.allclose(cells.probabilities.sum(axis=1), 1, atol=1e-3)
    assert np.isfinite([*cells.area_px, *cells.intensity, *result.shift_px]).all()
    assert result.masks.shape == (height, width)
    assert 0 <= result.masks.min() <= result.masks.max() <= len(cells)
    assert {len(column) for column in result.cell_columns().values()} == {len(cells)}
    for trigger in result.triggers:
        assert not result.flaw
        assert 0 < trigger.confidence <= 1
        assert np.isfinite([trigger.x_px, trigger.y_px]).all()


def play(seed):
    """Check one movie, and count what was in it."""
    dice, tally = np.random.default_rng(seed), collections.Counter()
    shape = tuple(dice.choice(SIDES_PX[dice.choice((0, 10)) :], 2).tolist())
    diameter_px = float(dice.choice((6, 9, 12, 17, 24, 50)))
    given_px = (None, diameter_px, diameter_px, 6, 60, 1000)[dice.integers(6)]
    calibration = StageCalibration(um_per_px=((1, 0), (0, -1)), frame_px=shape[::-1])
    settings = PipelineSettings(
        diameter=given_px, rules=RULES, calibration=calibration if seed % 2 else None
    )
    pipeline = Pipeline(shipped_bundle(), settings)
    for frame in movie(dice, shape, diameter_px):
        result = pipeline.process(frame, masks=True)
        check(frame, result)
        tally.update(frames=1, cells=len(result.cells), flawed=int(bool(result.flaw)))
        tally.update(trigger.rule for trigger in result.triggers)
    return tally


if __name__ == "__main__":
    count, first = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
    total = collections.Counter()
    for seed in range(first, first + count):
        try:
            total += play(seed)
        except Exception:
            print(f"Seed {seed}: {traceback.format_exc(-2)}", flush=True)
            total["FAILED"] += 1
    print(dict(total))
    sys.exit(total["FAILED"] > 0)
