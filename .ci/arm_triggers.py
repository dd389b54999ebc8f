"""Fail unless the daemon of the Python given as the argument triggers as this Python's does."""

import dataclasses
import math
import sys
import tempfile
from pathlib import Path

from benchmarks.figures import data_folder
from cellcue.demo.daemon_process import DaemonProcess
from cellcue.replay import ReadOptions, open_recording
from cellcue.sim import Specimen
from cellcue_bridge.virtual import VirtualController

# An emulated frame takes seconds, which the default deadline would call late.
RULES = """
[[rules]]
name = "onset"
event = "anaphase_onset"
deadline_s = 600
[[rules]]
name = "arm"
enter = "metaphase"
deadline_s = 600
"""
EXACT = ("rule", "position", "seq", "track", "evidence")
TOLERANCES = {"x_px": 0.01, "y_px": 0.01, "confidence": 0.01}
LEAST_TRIGGERS = 10
TIMEOUT_S = 600


def movies():
    options = {"dividing_share": 0.6, "dividing_within_s": 360}
    yield from Specimen(1, (192, 192), 10, interval_s=30, **options).frames(16)
    hela = data_folder() / "movies/hela/02"
    with open_recording(hela, ReadOptions(interval_s=1800)) as recording:
        for seq in range(70, 82):
            frame = recording.frame("02", seq)
            yield dataclasses.replace(frame, pixels=frame.pixels[150:500, 300:750])


def triggers_of(python, config, frames):
    with (
        VirtualController() as controller,
        DaemonProcess("--config", config, "--serial", controller.port, python=python) as daemon,
        daemon.client() as client,
    ):
        results = [client.process(frame, TIMEOUT_S) for frame in frames]
        triggers = [trigger for result in results for trigger in result["triggers"]]
        if not controller.wait_for_pulses(len(triggers), timeout_s=60):
            sys.exit(f"{python}: {len(controller.pulses)} pulses for {len(triggers)} triggers")
    return triggers


def agree(first, second):
    return all(first[key] == second[key] for key in EXACT) and all(
        math.isclose(first[key], second[key], abs_tol=most) for key, most in TOLERANCES.items()
    )


def main():
    frames = list(movies())
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "cellcue.toml"
        config.write_text(RULES)
        there, here = (
            triggers_of(python, config, frames) for python in (sys.argv[1], sys.executable)
        )
    if len(here) != len(there) or not all(map(agree, here, there)):
        sys.exit("\n".join(map(str, ["The triggers differ. Here:", *here, "There:", *there])))
    if len(here) < LEAST_TRIGGERS:
        sys.exit(f"{len(here)} triggers are too few to compare: lengthen the movies.")
    print(f"The same {len(here)} triggers from {len(frames)} frames.")


if __name__ == "__main__":
    main()
