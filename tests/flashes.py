"""A small phase-contrast movie in which dark cells now and then round up and shine."""

import functools

import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from cellcue.bundle import Part, build_bundle
from cellcue.bundle.detector_entry import DetectorEntry
from cellcue.bundle.taught_view import ChannelScale, TaughtView
from cellcue.core.frame import Frame
from cellcue.scoring.events import Event, Tolerance, match_events

INTERVAL_S = 600.0
POSITION = "A1"
SIDE_PX = 160
_SHINING_FRAMES = 3


@functools.cache
def flashes(seed=0, frame_count=48):
    """The planes, and the first frame and place of each flash. Two specks shine all the time."""
    random = np.random.default_rng(seed)
    homes = 24 + 28 * np.indices((5, 5)).reshape(2, -1).T + random.uniform(-3, 3, (25, 2))
    angles = random.uniform(0, 180, 25)
    onsets = random.permutation(np.linspace(6, frame_count - 4, 23).astype(int))
    planes, events = [], []
    for seq in range(frame_count):
        plane = np.full((SIDE_PX, SIDE_PX), 100, np.float32)
        for cell, (x, y) in enumerate(
            (homes + random.normal(0, 0.6, homes.shape)).round().tolist()
        ):
            if cell >= len(onsets) or 0 <= seq - onsets[cell] < _SHINING_FRAMES:
                cv2.circle(plane, (int(x), int(y)), 5, 190, cv2.FILLED)
            else:
                cv2.ellipse(plane, (int(x), int(y)), (9, 4), angles[cell], 0, 360, 65, cv2.FILLED)
            if cell < len(onsets) and seq == onsets[cell]:
                events.append(Event(POSITION, seq, x, y))
        planes.append(cv2.GaussianBlur(plane, (0, 0), 1) + random.normal(0, 2, plane.shape))
    return np.array(planes).round().astype(np.uint8), events


def frames_of(planes, interval_s=INTERVAL_S, **fields):
    return [Frame(POSITION, k, k * interval_s, plane, **fields) for k, plane in enumerate(planes)]


def counts(events, triggers, frames=1, distance_px=8):
    return match_events(
        events, triggers, (1, 1), Tolerance(frames, frames, distance_px, -1e9)
    ).counts


@functools.cache
def flash_bundle(pixel_size_um=None):
    """In the place of a trained network, one filter: brighter now than two frames ago."""
    kernel = np.zeros((3, 6, 24, 24), np.float32)
    kernel[0, -1, 9:15, 9:15], kernel[0, -3, 9:15, 9:15] = 3 / 36, -3 / 36
    constants = {"kernel": kernel, "bias": np.float32([-6, 0, 0])}
    graph = helper.make_graph(
        [helper.make_node("Conv", ["frames", *constants], ["scores"], strides=[4, 4])],
        "flash",
        [helper.make_tensor_value_info("frames", TensorProto.FLOAT, ["n", 6, "h", "w"])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["n", 3, "rows", "columns"])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    view = TaughtView(
        diameter_px=12,
        interval_s=INTERVAL_S,
        channels=[ChannelScale(lowest=-50, highest=130, lamp_level=100)],
        pixel_size_um=pixel_size_um,
    )
    entry = DetectorEntry(event="flash", needs_nuclei=False, view=view)
    return build_bundle("flash", detectors=[Part(entry, model.SerializeToString())])
