"""`cellcue demo --micro-manager`: calibrate, survey and follow up, on a simulated microscope."""

import contextlib
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# First, since it is the one that names a missing extra.
from cellcue.client.micromanager import Experiment, take_calibration_frames  # isort: split

from useq import MDAEvent, MDASequence

from cellcue.client.sender import Connection
from cellcue.demo.daemon_process import DaemonProcess
from cellcue.demo.micromanager_devices import SimulatedMicroscope
from cellcue.io.toml import read_toml
from cellcue.replay.calibrating import fit_recording
from cellcue.sim import Specimen

TOLERANCE_UM = 2.0
LEAST_CENTRED_SHARE = 0.95

_FIELD_PX = (320, 384)
_INTERVAL_S = 60.0
_TIME_POINTS = 40
_DEMO_ORIENTATION = 6


@dataclass(frozen=True)
class LoopResult:
    """`off_centre_um` has an entry for each follow-up; a false trigger's is large or infinite."""

    off_centre_um: list[float]
    survey_frames: int

    @property
    def centred(self) -> int:
        return sum(off_um <= TOLERANCE_UM for off_um in self.off_centre_um)


def run_demo() -> bool:
    """Print each follow-up as it happens. True if enough of them were centred on a division."""
    result = run_closed_loop(_DEMO_ORIENTATION, say=lambda line: print(line, flush=True))
    count = len(result.off_centre_um)
    print(f"\n{result.survey_frames} survey frames led to {count} follow-ups.")
    if count:
        print(
            f"{result.centred} of them had a dividing cell within {TOLERANCE_UM:g} um of the "
            f"centre (median {statistics.median(result.off_centre_um):.2f} um)."
        )
    return count > 0 and result.centred >= LEAST_CENTRED_SHARE * count


def run_closed_loop(
    orientation: int,
    seed: int = 0,
    time_points: int = _TIME_POINTS,
    say: Callable[[str], object] = len,
) -> LoopResult:
    """Survey four positions. The daemon learns the camera's orientation from the frames alone."""
    microscope = SimulatedMicroscope(_dish(seed, time_points), orientation)
    off_centre_um: list[float] = []

    def judge(_: object, event: MDAEvent, trigger: Mapping[str, Any]) -> None:
        if event.index["z"] == 0:
            off_centre_um.append(microscope.division_off_centre_um())
            say(
                f"{trigger['position']} frame {trigger['seq']:2}  {trigger['rule']}: stage to "
                f"({trigger['x_um']:6.1f}, {trigger['y_um']:6.1f}) um; the nearest true division "
                f"is {off_centre_um[-1]:.2f} um off centre"
            )

    with tempfile.TemporaryDirectory(prefix="cellcue-") as scratch:
        config = calibrate(microscope, Path(scratch), say)
        say("Starting the pipeline. Its first start compiles the kernels, which takes a while.\n")
        with _connection(config) as client:
            microscope.clock.restart()
            experiment = Experiment(
                microscope.core,
                client,
                _survey(microscope.specimen, time_points),
                MDASequence(channels=("H2B",), z_plan={"range": 4, "step": 2}),
                folder=None,
                on_follow_up_image=judge,
                clock=microscope.clock,
            )
            experiment.run()
    return LoopResult(off_centre_um, experiment.frames["ok"])


def _dish(seed: int, time_points: int) -> Specimen:
    return Specimen(
        seed,
        _FIELD_PX,
        nuclei=24,
        dividing_share=0.25,
        dividing_within_s=time_points * _INTERVAL_S,
        margin_px=1.1 * max(_FIELD_PX),
    )


def _survey(specimen: Specimen, time_points: int) -> MDASequence:
    height_um, width_um = (0.55 * side_px * specimen.pixel_size_um for side_px in _FIELD_PX)
    corners = {"A1": (-1, -1), "A2": (1, -1), "B1": (-1, 1), "B2": (1, 1)}
    return MDASequence(
        stage_positions=[
            {"name": name, "x": right * width_um, "y": down * height_um}
            for name, (right, down) in corners.items()
        ],
        channels=("H2B",),
        time_plan={"interval": _INTERVAL_S, "loops": time_points},
    )


@contextlib.contextmanager
def _connection(config: Path) -> Iterator[Connection]:
    if sys.platform == "win32":  # The daemon does not run there.
        from cellcue.client.local import LocalClient

        with LocalClient(**read_toml(config)) as local:
            yield local
    else:
        with DaemonProcess("--config", config) as daemon, daemon.client() as client:
            yield client


def calibrate(
    microscope: SimulatedMicroscope, folder: Path, say: Callable[[str], object], rules: str = ""
) -> Path:
    """Write a configuration with `rules` and a calibration that is fitted to frames alone."""
    step_um = min(_FIELD_PX) * microscope.specimen.pixel_size_um / 4
    take_calibration_frames(microscope.core, folder / "frames", step_um)
    fit = fit_recording(folder / "frames")
    say(f"Calibrating the stage of a simulated pymmcore-plus microscope.\n{fit.report()}")
    config = folder / "cellcue.toml"
    config.write_text(rules + fit.toml(), encoding="utf-8")
    return config
