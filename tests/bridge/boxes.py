"""Stand-ins for the boxes that labs own, written from their command sets."""

import re

from tests.bridge.boards import Edges


class Box:
    """Deaf for `boot_s`, like a board in its bootloader."""

    def __init__(self, boot_s=0.0):
        self.now_s, self.pulses, self._boot_s = 0.0, [], boot_s
        self._high, self._input, self._output = {}, b"", b""

    def write(self, data):
        if self.now_s >= self._boot_s:
            self._input = self.obey(self._input + data)

    def run(self, duration_s):
        self.now_s += duration_s
        written, self._output = self._output, b""
        return written

    def set_pins(self, pins, mask):
        for bit, pin in enumerate(pins):
            if mask >> bit & 1 and pin not in self._high:
                self._high[pin] = Edges(pin, self.now_s)
                self.pulses.append(self._high[pin])
            elif not mask >> bit & 1 and pin in self._high:
                self._high.pop(pin).end_s = self.now_s


class MicroManagerArduino(Box):
    def obey(self, data):
        while data and data != b"\x01":
            if data[0] == 0x01:
                self.set_pins(range(8, 14), data[1])
                self._output += b"\x01"
                data = data[1:]
            elif data[0] == 0x1E:
                self._output += b"MM-Ard\r\n"
            data = data[1:]
        return data


class Triggerscope(Box):
    """Like the firmware, it obeys the first line of what has arrived and discards the rest."""

    rejecting = False

    def obey(self, data):
        line, ended, _ = data.partition(b"\n")
        if ended:
            match = re.fullmatch(rb"SDO([01])-(\d+)", line)
            if line == b"*":
                self._output += b"ARC TRIGGERSCOPE 16 R3C v.604-MM\r\n"
            elif match and not self.rejecting:
                first = 1 + 8 * int(match[1])
                self.set_pins(range(first, first + 8), int(match[2]))
                self._output += b"!" + line + b"\r\n"
            else:
                self._output += b"!ERROR_SDO: Format\r\n"
        return b"" if ended else data
