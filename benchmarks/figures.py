"""What every benchmark shares: the figure that it reports, the data and the clock."""

import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Figure:
    """One measured value, with the bound that it should meet, if it has one."""

    name: str
    value: float
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        too_low = self.at_least is not None and not self.value >= self.at_least
        too_high = self.at_most is not None and not self.value <= self.at_most
        return not (too_low or too_high)

    def __str__(self) -> str:
        bounds = ((">=", self.at_least), ("<=", self.at_most))
        target = " ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
        verdict = "" if self.met else "SHORT"
        return f"{self.name:<72} {self.value:>10.4g} {self.unit:<9} {target} {verdict}".rstrip()


def data_folder() -> Path:
    if not os.environ.get("CELLCUE_DATA"):
        sys.exit("Set CELLCUE_DATA to the folder of the public data sets.")
    return Path(os.environ["CELLCUE_DATA"])


def median_seconds(
    call: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The median time of `call`, after one run that warms it up."""
    call()
    times_s = []
    for _ in range(repeats):
        start_s = clock()
        call()
        times_s.append(clock() - start_s)
    return statistics.median(times_s)
