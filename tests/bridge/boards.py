"""The firmware in simavr and the virtual controller behind one face, on a clock that we turn."""

import ctypes
import subprocess
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from cellcue_bridge.controller import NativeController
from tests.support import program, unavailable

SKETCH = (
    Path(__file__).parents[2] / "firmware_bridge/arduino/cellcue_controller/cellcue_controller.ino"
)
ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
CORE_SOURCES = (
    *("main.cpp", "HardwareSerial.cpp", "HardwareSerial0.cpp", "Print.cpp", "abi.cpp"),
    *("wiring.c", "wiring_digital.c", "wiring_analog.c", "wiring_shift.c", "hooks.c"),
)
# simavr's UART takes 11 bit times for a byte.
BITS_PER_BYTE = 11

ON_BYTE = ctypes.CFUNCTYPE(None, ctypes.c_int)
ON_LEVEL = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_int, ctypes.c_double)


def build_uno(folder, sketch=SKETCH):
    """Compile the sketch and the simulator. Returns the arguments of `SimulatedUno`."""
    if not ARDUINO.exists() or not Path("/usr/include/simavr").exists():
        unavailable("needs the Debian packages arduino-core-avr and libsimavr-dev")
    core = ARDUINO / "cores/arduino"
    elf, flash, library = folder / "sketch.elf", folder / "sketch.bin", folder / "uno.so"
    firmware = [
        *(program("avr-gcc"), "-mmcu=atmega328p", "-DF_CPU=16000000L", "-Os", "-flto", "-w"),
        *("-std=gnu++11", "-fno-exceptions", "-Wl,--gc-sections", "-o", elf),
        *("-I", core, "-I", ARDUINO / "variants/standard"),
        *(core / name for name in CORE_SOURCES),
        *("-x", "c++", sketch),
    ]
    image = [program("avr-objcopy"), "-O", "binary", "-R", ".eeprom", elf, flash]
    simulator = [program("gcc"), "-O2", "-shared", "-fPIC", Path(__file__).with_name("uno.c")]
    for command in (firmware, image, [*simulator, "-lsimavr", "-o", library]):
        subprocess.run(command, check=True)
    return ctypes.CDLL(library), flash.read_bytes()


@dataclass
class Edges:
    pin: int
    start_s: float
    end_s: float | None = None


class SimulatedUno:
    """`pulses` is what an oscilloscope on pins 3 to 13 would show."""

    def __init__(self, library, flash, baud=115_200):
        self._library, self._flash, self._byte_s = library, flash, BITS_PER_BYTE / baud
        library.uno_power_on.restype = ctypes.c_void_p
        self._callbacks = ON_BYTE(lambda byte: self._output.append(byte)), ON_LEVEL(self._on_level)
        self._input, self._output, self._high = deque(), bytearray(), {}
        self.now_s, self.pulses = 0.0, []
        self._power_on()

    def write(self, data):
        self._input.extend(data)

    def run(self, duration_s):
        """Let time pass, and return what the board wrote."""
        end_s = self.now_s + duration_s
        while self._input and self.now_s < end_s:
            self._library.uno_receive(self._uno, self._input.popleft())
            self._run_until(self.now_s + self._byte_s)
        self._run_until(max(end_s, self.now_s))
        written, self._output = bytes(self._output), bytearray()
        return written

    def set_busy(self, busy):
        self._library.uno_ground_busy_pin(self._uno, busy)

    def reset(self):
        self.close()
        self._power_on()

    def close(self):
        for pin in list(self._high):
            self._on_level(pin, False, self.now_s - self._boot_s)
        self._library.uno_power_off(self._uno)

    def _power_on(self):
        self._boot_s = self.now_s
        address = self._library.uno_power_on(self._flash, len(self._flash), *self._callbacks)
        self._uno = ctypes.c_void_p(address)
        self._input.clear()
        self.set_busy(False)

    def _run_until(self, time_s):
        alive = self._library.uno_run_until(self._uno, ctypes.c_double(time_s - self._boot_s))
        assert alive, "the firmware crashed"
        self.now_s = time_s

    def _on_level(self, pin, high, time_s):
        if high and pin not in self._high:
            self._high[pin] = Edges(pin, self._boot_s + time_s)
            self.pulses.append(self._high[pin])
        elif not high and pin in self._high:
            self._high.pop(pin).end_s = self._boot_s + time_s


class VirtualBoard:
    def __init__(self):
        self.now_s, self.pulses, self._output = 0.0, [], []
        self._controller = NativeController(self._output.append, self.pulses.append, self.now_s)

    def write(self, data):
        self._controller.receive(data, self.now_s)

    def run(self, duration_s):
        self.now_s += duration_s
        self._controller.advance(self.now_s)
        written = b"".join(self._output)
        self._output.clear()
        return written

    def set_busy(self, busy):
        self._controller.set_busy(busy, self.now_s)

    def reset(self):
        self.close()
        self._controller = NativeController(self._output.append, self.pulses.append, self.now_s)

    def close(self):
        self._controller.power_off(self.now_s)


def width_ms(pulse):
    return 1000 * (pulse.end_s - pulse.start_s)
