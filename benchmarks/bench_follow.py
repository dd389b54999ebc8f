"""Following simulated metaphase cells at 10 s, on a drifting dish and a stage with backlash."""

import statistics
from collections.abc import Iterator

from benchmarks.figures import Figure
from cellcue.demo.follow import LEAST_FOLLOWS, LEAST_GOOD_SHARE, run_follows


def measure() -> Iterator[Figure]:
    result = run_follows(seed=100)
    yield Figure("follows (simulated)", len(result.follows), at_least=LEAST_FOLLOWS)
    name = "one pulse within 30 s of onset, 2 um of the centre and 1 um of focus"
    yield Figure(name, 100 * result.good_share, "%", at_least=100 * LEAST_GOOD_SHARE)
    yield Figure("pulses for another cell, or not at its onset", result.stray_pulses, at_most=0)
    bystanders = sum(each.saw_bystander_divide for each in result.follows.values())
    yield Figure("follows in which a bystander divided", bystanders)
    measures = (("onset to pulse", "s"), ("off centre", "um"), ("off focus", "um"))
    for (name, unit), values in zip(measures, zip(*result.pulses, strict=True), strict=False):
        yield Figure(f"{name} (median)", statistics.median(values), unit)
    yield Figure(
        "light saved against filming every position at 10 s", 100 * result.light_saved, "%"
    )
