"""Moving the XY stage, and knowing that it arrived."""

import contextlib
import math

from pymmcore_plus import CMMCorePlus

DEFAULT_BACKLASH_UM = 10.0
_ATTEMPTS = 2


class Stage:
    """With `backlash_um`, every move ends in the positive direction, so the play is the same."""

    def __init__(self, core: CMMCorePlus, backlash_um: float) -> None:
        self._core, self._backlash_um = core, backlash_um
        self._target_um = (math.inf, math.inf)

    def move(self, x_um: float, y_um: float, tolerance_um: float = math.inf) -> str | None:
        """Go there, or else say why the stage is not within `tolerance_um` of it."""
        core, target_um, cause = self._core, (x_um, y_um), ""
        if target_um == self._target_um and self._distance_um(target_um) <= tolerance_um:
            return None
        for _ in range(_ATTEMPTS):
            self._take_up_play(target_um)
            try:
                self._go(target_um)
            except Exception as error:  # Devices written in Python raise what they like.
                cause = f" ({error})"
            else:
                if self._distance_um(target_um) <= tolerance_um:
                    self._target_um = target_um
                    return None
            self._target_um = (math.inf, math.inf)
        at_x_um, at_y_um = core.getXYPosition()
        return (
            f"the stage was sent to ({x_um:.1f}, {y_um:.1f}) um, and is at "
            f"({at_x_um:.1f}, {at_y_um:.1f}){cause}"
        )

    def _take_up_play(self, target_um: tuple[float, float]) -> None:
        x_um, y_um = (
            to_um - self._backlash_um if to_um < from_um else to_um
            for to_um, from_um in zip(target_um, self._target_um, strict=True)
        )
        if (x_um, y_um) != target_um:
            with contextlib.suppress(Exception):  # The run-up may lie beyond the stage's travel.
                self._go((x_um, y_um))

    def _go(self, target_um: tuple[float, float]) -> None:
        self._core.setXYPosition(*target_um)
        self._core.waitForDevice(self._core.getXYStageDevice())

    def _distance_um(self, target_um: tuple[float, float]) -> float:
        return math.dist(self._core.getXYPosition(), target_um)
