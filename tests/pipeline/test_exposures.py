"""A reporter's bad exposures, and the real changes that must not be taken for them."""

import numpy as np
import pytest

from cellcue.core.frame import Frame
from cellcue.rules.schema import Rule
from tests.scenes import new_pipeline

OFFSET, GLOW, LIGHT, FULL = 100, 40, 400, 4095
RULES = [
    Rule(name=key, measure="mean_2", **{key: value})
    for key, value in {"falls_by": 2, "rises_by": 2, "above": 700, "below": 150}.items()
]
BAD = {
    "dark": lambda photons: 0.1 * photons,
    "shut": lambda photons: 0 * photons,
    "flashed": lambda photons: 3 * photons,
    "saturated": lambda photons: 50 * photons,
    "blank": lambda photons: 0 * photons - 2 * OFFSET,
}


def fired(lights, changes=None, glow=GLOW):
    """`lights` is `(frames, cells)`. `changes` alter the reporter's light in some frames."""
    y, x = np.mgrid[:100, :300]
    labels = sum(k * (np.hypot(x - 45 * k, y - 50) < 11) for k in range(1, len(lights[0]) + 1))
    pipeline, random, found = new_pipeline(rules=RULES), np.random.default_rng(0), []
    for seq, row in enumerate(lights):
        photons = (changes or {}).get(seq, np.asarray)(glow + np.array([0, *row])[labels])
        planes = np.stack([1000 * (labels > 0), photons]) + random.normal(OFFSET, 3, (2, 100, 300))
        frame = Frame("A1", seq, 1800.0 * seq, np.uint16(planes.clip(0, FULL)), labels=labels)
        found += [(trigger.seq, trigger.rule) for trigger in pipeline.process(frame).triggers]
    return sorted(found)


@pytest.mark.parametrize("kind", BAD)
@pytest.mark.parametrize(("cells", "glow"), [(1, GLOW), (2, GLOW), (5, 0)])
def test_a_bad_exposure_fires_nothing_then_or_later(kind, cells, glow):
    assert fired(np.full((8, cells), LIGHT), {3: BAD[kind], 4: BAD[kind]}, glow) == []


@pytest.mark.parametrize("kind", ["dark", "shut"])
@pytest.mark.parametrize("cells", [1, 2])
def test_a_failed_exposure_of_a_cell_or_two_on_black_fires_nothing(kind, cells):
    assert fired(np.full((8, cells), LIGHT), {3: BAD[kind], 4: BAD[kind]}, glow=0) == []


def test_the_only_cell_going_out_for_good_fires_two_frames_late():
    assert fired([[LIGHT]] * 3 + [[0]] * 4) == [(5, "below"), (5, "falls_by")]


def test_a_bad_exposure_neither_rearms_a_rule_nor_hides_a_change_after_it():
    assert fired(np.full((6, 3), 900), {3: BAD["dark"]}) == [(0, "above")] * 3
    lights = np.full((6, 4), LIGHT)
    lights[4:, 0] = 180
    assert fired(lights, {3: BAD["flashed"]}) == [(4, "falls_by")]


def test_a_lasting_change_of_all_cells_fires_two_frames_late_unless_it_is_blank():
    lights = np.full((8, 4), LIGHT)
    assert fired(lights, dict.fromkeys(range(3, 8), BAD["blank"])) == []
    lights[3:] = 180
    assert fired(lights) == [(5, "falls_by")] * 4


@pytest.mark.parametrize(("cells", "changing"), [(1, 1), (2, 1), (2, 2), (4, 3)])
def test_a_change_of_a_few_cells_fires_at_once(cells, changing):
    lights = np.full((6, cells), LIGHT)
    lights[3:, :changing] = LIGHT // 4
    assert fired(lights) == [(3, "below")] * changing + [(3, "falls_by")] * changing
