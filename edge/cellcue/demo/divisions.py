"""The demo: a simulated specimen, through the real daemon, to a virtual controller."""

import itertools
import statistics
import sys
import time
from dataclasses import dataclass

from cellcue.client.sender import Client
from cellcue.core.wording import counted
from cellcue.demo.daemon_process import DaemonProcess
from cellcue.errors import CellcueError
from cellcue.scoring.events import Tolerance, match_events
from cellcue.sim import Division, Specimen

LEAST_F1 = 0.9

_FRAMES = 120
_INTERVAL_S = 60.0
_PULSE_TIMEOUT_S = 10.0


@dataclass(frozen=True)
class _SeenTrigger:
    id: int
    position: str
    seq: int
    x_px: float
    y_px: float
    frame_sent_s: float


def demo_specimen() -> Specimen:
    return Specimen(
        shape=(640, 640),
        nuclei=80,
        interval_s=_INTERVAL_S,
        dividing_share=0.25,
        dividing_within_s=_FRAMES * _INTERVAL_S,
    )


def run_demo() -> bool:
    """Print the triggers as they come, then the score. True if the event F1 is high enough."""
    if sys.platform == "win32":
        raise CellcueError("The demo needs a pseudo-terminal: run it on Linux, macOS or WSL.")
    from cellcue_bridge.virtual import VirtualController

    specimen = demo_specimen()
    frame_count, divisions = _ending_between_divisions(specimen)
    height, width = specimen.shape
    print(
        f"Specimen: {len(specimen.cells_at(0))} simulated HeLa nuclei, {frame_count} frames of "
        f"{width} x {height} px, {_INTERVAL_S:g} s apart.\n"
        "Starting the daemon. Its first start compiles the kernels, which takes a while.",
        flush=True,
    )
    with (
        VirtualController() as controller,
        DaemonProcess("--serial", controller.port, "--dialect", "native") as daemon,
        daemon.client() as client,
    ):
        print(f"Frames go to {daemon.frames}, triggers to a controller on {controller.port}.\n")
        triggers, latencies_s = _stream(specimen, frame_count, client)
        controller.wait_for_pulses(len(triggers), _PULSE_TIMEOUT_S)
    pulse_start_s = {pulse.id: pulse.start_s for pulse in controller.pulses}
    # Only a trigger that moved a pin would have moved a microscope.
    pulsed = [trigger for trigger in triggers if trigger.id in pulse_start_s]
    pulse_count = counted(len(controller.pulses), "pulse")
    print(f"\nThe controller gave {pulse_count} for {counted(len(triggers), 'trigger')}.")
    f1 = _print_score(specimen, divisions, pulsed)
    _print_latency("Frame to result", latencies_s)
    _print_latency("Frame to pulse", [pulse_start_s[t.id] - t.frame_sent_s for t in pulsed])
    return f1 >= LEAST_F1


def _ending_between_divisions(specimen: Specimen) -> tuple[int, list[Division]]:
    """The movie's length and divisions. It runs on until none is cut short by its end."""
    divisions = specimen.divisions(2 * _FRAMES)
    frame_count = next(
        count
        for count in itertools.count(_FRAMES)
        if not any(count - 2 <= division.seq <= count for division in divisions)
    )
    return frame_count, [division for division in divisions if division.seq < frame_count]


def _stream(
    specimen: Specimen, frame_count: int, client: Client
) -> tuple[list[_SeenTrigger], list[float]]:
    triggers, latencies_s = [], []
    client.wait_until_ready()
    for frame in specimen.frames(frame_count):
        sent_s = time.monotonic()
        result = client.process(frame)
        latencies_s.append(time.monotonic() - sent_s)
        for fired in result["triggers"]:
            x_px, y_px = fired["x_px"], fired["y_px"]
            triggers.append(
                _SeenTrigger(fired["id"], frame.position, frame.seq, x_px, y_px, sent_s)
            )
            print(
                f"frame {frame.seq:3}  {fired['rule']} at ({x_px:3.0f}, {y_px:3.0f})  "
                f"confidence {fired['confidence']:.2f}  {fired['evidence']}",
                flush=True,
            )
    return triggers, latencies_s


def _print_score(
    specimen: Specimen, divisions: list[Division], triggers: list[_SeenTrigger]
) -> float:
    score = match_events(divisions, triggers, specimen.shape, Tolerance.after_onset(_INTERVAL_S))
    for kind, errors in (("Missed", score.misses), ("False trigger", score.false_alarms)):
        for error in errors:
            print(f"{kind}: frame {error.seq} at ({error.x_px:.0f}, {error.y_px:.0f})")
    counts = score.counts
    print(f"Against the truth: hits {counts.hits}, misses {counts.misses}, ", end="")
    print(f"false triggers {counts.false_alarms}")
    print(f"Event F1: {counts.f1:.2f} (the demo needs {LEAST_F1})")
    if score.hits:
        delays_s = (trigger.seq * _INTERVAL_S - division.time_s for division, trigger in score.hits)
        print(f"Anaphase onset to trigger: median {statistics.median(delays_s):.0f} s of cell time")
    return counts.f1


def _print_latency(name: str, latencies_s: list[float]) -> None:
    if latencies_s:
        median_ms, longest_ms = 1e3 * statistics.median(latencies_s), 1e3 * max(latencies_s)
        print(f"{name} latency: median {median_ms:.1f} ms, longest {longest_ms:.1f} ms")
