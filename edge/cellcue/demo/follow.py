"""`cellcue demo --follow`: find metaphase, watch it closely, pulse at anaphase, and return."""

import itertools
import logging
import math
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

# First, since it is the one that names a missing extra.
from cellcue.client.micromanager import Experiment, Follow, FollowUp  # isort: split

import numpy as np
from useq import MDAEvent, MDASequence

from cellcue.demo.daemon_process import DaemonProcess
from cellcue.demo.micromanager import calibrate
from cellcue.demo.micromanager_devices import SimulatedMicroscope, demo_microscope
from cellcue.errors import CellcueError
from cellcue.sim.specimen import TrueCells

LEAST_FOLLOWS = 100
LEAST_GOOD_SHARE = 0.97
ONSET_TOLERANCE_S = 30.0
CENTRE_TOLERANCE_UM = 2.0
FOCUS_TOLERANCE_UM = 1.0
INTERVAL_S = 10.0

_SURVEY_INTERVAL_S = 120.0
_EXPOSURE_MS = 50.0
_SLICES = 3
_PARTING_S = 120.0
_RULES = """
[[rules]]
name = "metaphase"
enter = "metaphase"

[[rules]]
name = "anaphase_onset"
event = "anaphase_onset"

"""


class TruePulse(NamedTuple):
    """How the followed cell stood when the controller pulsed."""

    after_onset_s: float
    off_centre_um: float
    off_focus_um: float

    @property
    def is_good(self) -> bool:
        return (
            abs(self.after_onset_s) <= ONSET_TOLERANCE_S
            and self.off_centre_um <= CENTRE_TOLERANCE_UM
            and self.off_focus_um <= FOCUS_TOLERANCE_UM
        )


@dataclass
class TrueFollow:
    """The simulated cell in the middle of a follow's first image; of a sister, her mother."""

    cell: int
    onset_s: float
    pulses: list[TruePulse] = field(default_factory=list)
    saw_bystander_divide: bool = False

    @property
    def is_good(self) -> bool:
        return len(self.pulses) == 1 and self.pulses[0].is_good


@dataclass
class FollowResult:
    """`stray_pulses` came away from the followed cell, or when it was not dividing."""

    follows: dict[int, TrueFollow] = field(default_factory=dict)
    stray_pulses: int = 0
    follow_ups: list[FollowUp] = field(default_factory=list)
    light_saved: float = 0.0

    @property
    def good_share(self) -> float:
        return sum(each.is_good for each in self.follows.values()) / max(len(self.follows), 1)

    @property
    def pulses(self) -> list[TruePulse]:
        return [pulse for each in self.follows.values() for pulse in each.pulses]

    @property
    def meets_targets(self) -> bool:
        enough = len(self.follows) >= LEAST_FOLLOWS
        return enough and self.good_share >= LEAST_GOOD_SHARE and not self.stray_pulses


def run_demo() -> bool:
    """Print each pulse as it comes, then the score. True if it meets the targets."""
    result = run_follows(say=lambda line: print(line, flush=True))
    follows, pulses = result.follows.values(), result.pulses
    endings = Counter(each.ending or "skipped" for each in result.follow_ups)
    print(f"\n{len(follows)} cells were followed (the demo needs {LEAST_FOLLOWS}): ", end="")
    print(", ".join(f"{count} {ending}" for ending, count in endings.most_common()) + ".")
    print(
        f"{result.good_share:.1%} ended in one pulse within {ONSET_TOLERANCE_S:g} s of the onset, "
        f"{CENTRE_TOLERANCE_UM:g} um of the centre and {FOCUS_TOLERANCE_UM:g} um of focus "
        f"(the demo needs {LEAST_GOOD_SHARE:.0%})."
    )
    if pulses:
        late_s, centre_um, focus_um = map(statistics.median, zip(*pulses, strict=True))
        print(f"Medians: {late_s:.0f} s after onset, {centre_um:.2f} um, {focus_um:.2f} um.")
    bystanders = sum(each.saw_bystander_divide for each in follows)
    print(f"Stray pulses: {result.stray_pulses}. A bystander divided in {bystanders} follows.")
    print(f"Light saved against filming every position at 10 s: {result.light_saved:.0%}.")
    return result.meets_targets


def run_follows(
    seed: int = 0,
    side_fields: int = 5,
    duration_s: float = 4 * 3600.0,
    say: Callable[[str], object] = len,
) -> FollowResult:
    """Survey a square of fields at 10x, and follow each metaphase at 20x in a small region."""
    if sys.platform == "win32":
        raise CellcueError(
            "This demo's controller needs a pseudo-terminal. On Windows, try: "
            "cellcue run examples/follow.toml"
        )
    from cellcue_bridge.virtual import VirtualController

    logging.getLogger("pymmcore-plus").setLevel(logging.WARNING)  # It logs every event to a file.
    microscope = demo_microscope(seed, side_fields, duration_s)
    judge = _Judge(microscope, say)
    with (
        tempfile.TemporaryDirectory(prefix="cellcue-") as scratch,
        VirtualController(lambda _: judge.see_pulse()) as controller,
    ):
        config = calibrate(microscope, Path(scratch), say, _RULES)
        say("Starting the daemon. Its first start compiles the kernels, which takes a while.\n")
        options = ("--config", config, "--serial", controller.port)
        with DaemonProcess(*options) as daemon, daemon.client() as client:
            microscope.clock.restart()
            microscope.exposed_ms = 0.0
            experiment = Experiment(
                microscope.core,
                client,
                _survey(microscope, side_fields, duration_s),
                {"metaphase": _follow()},
                folder=None,
                max_cells=10,
                on_follow_up_image=judge.see_image,
                clock=microscope.clock,
            )
            microscope.core.mda.events.eventStarted.connect(judge.see_event)
            judge.result.follow_ups = experiment.run()
    filmed_ms = side_fields**2 * _SLICES * _EXPOSURE_MS * microscope.clock.now_s() / INTERVAL_S
    judge.result.light_saved = 1 - microscope.exposed_ms / filmed_ms
    return judge.result


def _stack(step_um: float, **more: Any) -> MDASequence:
    channel = {"config": "H2B", "exposure": _EXPOSURE_MS}
    z_plan = {"range": (_SLICES - 1) * step_um, "step": step_um}
    return MDASequence(channels=[channel], z_plan=z_plan, **more)


def _survey(microscope: SimulatedMicroscope, side_fields: int, duration_s: float) -> MDASequence:
    field_um = microscope.specimen.shape[0] * microscope.specimen.pixel_size_um
    steps_um = (np.arange(side_fields) - (side_fields - 1) / 2) * field_um
    positions = [
        {"name": f"{chr(ord('A') + row)}{column + 1}", "x": x_um, "y": y_um, "z": 2.0}
        for (row, y_um), (column, x_um) in itertools.product(enumerate(steps_um), repeat=2)
    ]
    time_plan = {"interval": _SURVEY_INTERVAL_S, "duration": duration_s}
    return _stack(2.5, stage_positions=positions, time_plan=time_plan)


def _follow() -> Follow:
    return Follow(
        watch=_stack(1.5, setup={"properties": [("Objective", "Label", "20x")]}),
        interval_s=INTERVAL_S,
        closing=_stack(1.5, time_plan={"interval": 60, "loops": 3}),
        field_px=176,
    )


def _follow_of(cells: TrueCells, distances_um: np.ndarray) -> TrueFollow:
    if not len(cells):
        return TrueFollow(0, math.inf)
    row = distances_um.argmin()
    if cells.phase[row] == "anaphase":
        return TrueFollow(int(cells.parent[row]), float(cells.born_s[row]))
    return TrueFollow(int(cells.id[row]), float(cells.onset_s[row]))


class _Judge:
    """Asks the simulator, which the experiment and the daemon cannot."""

    def __init__(self, microscope: SimulatedMicroscope, say: Callable[[str], object]) -> None:
        self.result = FollowResult()
        self._microscope, self._say = microscope, say
        self._trigger_id: int | None = None

    def see_event(self, event: MDAEvent) -> None:
        self._trigger_id = event.metadata["cellcue"].get("trigger")

    def see_image(self, _: object, event: MDAEvent, trigger: Mapping[str, Any]) -> None:
        if event.index["z"]:
            return
        cells, off_um = self._microscope.truth()
        distances_um = np.hypot(*off_um[:, :2].T)
        if trigger["id"] not in self.result.follows:
            self.result.follows[trigger["id"]] = _follow_of(cells, distances_um)
        follow = self.result.follows[trigger["id"]]
        now_s, (*_, side_px) = self._microscope.clock.now_s(), self._microscope.core.getROI()
        in_view = (
            np.abs(off_um[:, :2]).max(axis=1) < side_px / 2 * self._microscope.core.getPixelSizeUm()
        )
        divides_next = (now_s < cells.onset_s) & (cells.onset_s <= now_s + INTERVAL_S)
        is_watched = now_s < follow.onset_s
        follow.saw_bystander_divide |= is_watched and bool(
            (in_view & divides_next & (cells.id != follow.cell)).any()
        )

    def see_pulse(self) -> None:
        """On the controller's thread, while the experiment waits for its answer."""
        follow = self.result.follows.get(self._trigger_id or 0)
        cells, off_um = self._microscope.truth()
        is_own = (cells.id == follow.cell) | (cells.parent == follow.cell) if follow else None
        if follow is None or is_own is None or not is_own.any():
            self.result.stray_pulses += 1
            self._say("A pulse came away from any followed cell.")
            return
        x_um, y_um, z_um = off_um[is_own].mean(axis=0)
        now_s = self._microscope.clock.now_s()
        pulse = TruePulse(now_s - follow.onset_s, math.hypot(x_um, y_um), abs(z_um))
        follow.pulses.append(pulse)
        is_at_other = not is_own[np.hypot(*off_um[:, :2].T).argmin()]
        is_parting = -ONSET_TOLERANCE_S <= pulse.after_onset_s <= _PARTING_S
        self.result.stray_pulses += is_at_other or not is_parting
        self._say(
            f"{now_s / 60:5.1f} min  pulse {pulse.after_onset_s:3.0f} s after the true onset, "
            f"{pulse.off_centre_um:.2f} um off centre, {pulse.off_focus_um:.2f} um off focus"
            + ("" if pulse.is_good else "  (missed a target)")
        )
