"""The channels of the frames: their names, their measurements, and the rules that need them."""

import numpy as np

from cellcue.compute.pool import Begin
from cellcue.core.frame import Frame
from cellcue.core.measurement_names import channel_names, measurement_names
from cellcue.errors import CellcueError
from cellcue.pipeline.positions import Refusal
from cellcue.rules.conditions import missing_measurement
from cellcue.rules.schema import PLAIN_MEASUREMENTS, Condition, Measure, Rule
from cellcue.vision.nuclei import Nuclei
from cellcue.vision.reporters import Measured, begin_measuring


class Channels:
    """`declared` are the channels that the settings name, if they do.

    `measures` are the columns of channels that the rules read.
    """

    def __init__(
        self, rules: tuple[Rule, ...], declared: tuple[str, ...] | None, before: "Channels | None"
    ) -> None:
        self._declared = declared
        read = (rule.condition.measure for rule in rules if isinstance(rule.condition, Measure))
        self.measures = tuple(name for name in read if name.lower() not in PLAIN_MEASUREMENTS)
        self._proven: set[Condition] = before._proven if before else set()
        names = measurement_names(declared, len(declared or ()))
        self._unproven = [
            rule
            for rule in rules
            if missing_measurement(rule, names) and (declared or rule.condition not in self._proven)
        ]
        if declared and self._unproven:
            raise CellcueError(missing_measurement(self._unproven[0], names))

    def check(self, frame: Frame) -> None:
        """Refuse frames until one has what the rules measure: a misspelt name would never fire."""
        for rule in tuple(self._unproven) if frame.pixels.size else ():
            if frame.rules is None or rule.name in frame.rules:
                names = measurement_names(frame.channels, len(frame.planes))
                if fault := missing_measurement(rule, names):
                    raise Refusal(
                        "rejected", f"{fault} If only some frames have it, list it under channels"
                    )
                self._unproven.remove(rule)
                self._proven.add(rule.condition)

    def begin_measuring(self, frame: Frame, nuclei: Nuclei, begin: Begin) -> Measured:
        names = channel_names(frame.channels, self._declared)
        return begin_measuring(frame.planes, names, nuclei, begin)

    def of_no_cells(self, frame: Frame) -> dict[str, np.ndarray]:
        """Empty columns, so that every result of a run has the same keys."""
        names = measurement_names(channel_names(frame.channels, self._declared), len(frame.planes))
        return dict.fromkeys(names, np.empty(0))
