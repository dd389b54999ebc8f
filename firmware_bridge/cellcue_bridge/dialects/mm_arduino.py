"""`mm-arduino`: Micro-Manager's Arduino firmware, which takes raw bytes."""

from cellcue_bridge.dialects.level import Command, LevelDialect

_SET_OUTPUTS = b"\x01"
_IDENTIFY = b"\x1e"
# The firmware ignores a zero. But if it lost a byte and still awaits a pattern, the zero becomes
# that pattern; our command would raise pins in its place.
_PAD = b"\x00"
_LOW = Command(_PAD + _SET_OUTPUTS + b"\x00", _SET_OUTPUTS)


class MicroManagerArduinoDialect(LevelDialect):
    baud = 57_600
    pins = range(8, 14)
    default_pin = 8
    identify = Command(_PAD + _IDENTIFY, b"MM-Ard")
    all_low = (_LOW,)

    def set_level(self, pin: int, high: bool) -> Command:
        pattern = 1 << self.pins.index(pin)
        return Command(_SET_OUTPUTS + bytes([pattern]), _SET_OUTPUTS) if high else _LOW
