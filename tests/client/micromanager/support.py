"""A daemon that triggers to a script, and a microscope with more to go wrong."""

import threading

import msgpack
import zmq
from pymmcore_plus.experimental.unicore import GenericDevice
from useq import MDASequence

from cellcue.core.wire import decode_frame
from cellcue.demo.micromanager_devices import SimulatedCore, SimulatedMicroscope
from cellcue.sim import Specimen

SURVEY = MDASequence(
    stage_positions=[{"name": "A1", "x": 0, "y": 0, "z": 50}, {"x": 20, "y": 5, "z": 60}],
    channels=["H2B"],
    time_plan={"interval": 100, "loops": 3},
)
STACK = MDASequence(channels=["tubulin"], z_plan={"range": 2, "step": 2})
AT_CELL = {"x_um": 7.0, "y_um": -3.0}


class ScriptedDaemon(threading.Thread):
    """`triggers[position, seq]` lists the extra fields of that frame's triggers."""

    def __init__(self):
        super().__init__()
        self.frames, self.triggers, self.extra = [], {}, {}
        self.stopping = threading.Event()
        self._context = zmq.Context()
        self._pull, self._pub = self._context.socket(zmq.PULL), self._context.socket(zmq.XPUB)
        ports = [each.bind_to_random_port("tcp://127.0.0.1") for each in (self._pull, self._pub)]
        self.addresses = [f"tcp://127.0.0.1:{port}" for port in ports]

    def run(self):
        while not self.stopping.is_set():
            # The subscription is left unread, so this holds from the client's arrival on.
            if self._pub.poll(20) and self._pull.poll(20):
                frame = decode_frame(self._pull.recv_multipart())
                self.frames.append(frame)
                key = {"position": frame.position, "seq": frame.seq}
                triggers = [
                    {"id": 10 * len(self.frames) + number, "time_s": frame.time_s} | key | fields
                    for number, fields in enumerate(self.triggers.get(tuple(key.values()), ()))
                ]
                result = key | {"status": "ok", "run": frame.run, "triggers": triggers}
                self._pub.send(msgpack.packb(result | {"run": "another sender's"}))
                self._pub.send(msgpack.packb(result | self.extra))
        self._context.destroy(linger=0)


class CoreWithFocusLock(SimulatedCore):
    """Python devices cannot autofocus. This lock finds focus 3 um up, and a z move ends it."""

    locked, autofocused, offset = False, 0, 0.0

    def getAutoFocusDevice(self):
        return "Lock"

    def isContinuousFocusEnabled(self):
        return self.locked

    isContinuousFocusLocked = isContinuousFocusEnabled

    def enableContinuousFocus(self, enable):
        self.locked = enable

    def setZPosition(self, z_um):
        self.locked = False
        super().setZPosition(z_um)

    def fullFocus(self):
        self.autofocused += 1
        self.setZPosition(self.getZPosition() + 3)

    def getAutoFocusOffset(self):
        return self.offset

    def setAutoFocusOffset(self, offset):
        self.offset = offset


class Laser(GenericDevice):
    def __init__(self):
        super().__init__()
        self.register_property("State", default_value="off")


def new_microscope():
    """`shots` lists the time, place, filter and exposure of each image, and `states` the rest."""
    specimen = Specimen(0, (64, 80), nuclei=2, channels=2, margin_px=50)
    scope = SimulatedMicroscope(specimen, core_type=CoreWithFocusLock)
    core, scope.shots, scope.images, scope.states = scope.core, [], [], []
    core.loadPyDevice("Laser", Laser())
    core.initializeDevice("Laser")
    core.defineConfig("Channel", "ablate", "Laser", "State", "on")
    core.defineConfig("Lens", "20x", "Objective", "Label", "20x")

    def state():
        settings = (core.getProperty("Objective", "Label"), core.getProperty("Laser", "State"))
        return (*settings, core.getImageWidth(), core.locked)

    @core.mda.events.frameReady.connect
    def record(image):
        scope.images.append(image)
        place = (*core.getXYPosition(), core.getZPosition())
        light = (core.getProperty("Camera", "Filter"), core.getExposure())
        scope.shots.append((scope.clock.now_s(), *place, *light))
        scope.states.append(state())

    scope.state = state
    return scope
