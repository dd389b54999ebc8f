"""`triggerscope`: a Triggerscope with its Micro-Manager firmware, which echoes each command."""

from cellcue_bridge.dialects.level import Command, LevelDialect

PINS_PER_GROUP = 8


def _set_group(group: int, mask: int) -> Command:
    command = b"SDO%d-%d" % (group, mask)
    return Command(command + b"\n", b"!" + command)


class TriggerscopeDialect(LevelDialect):
    baud = 115_200
    pins = range(1, 17)
    default_pin = 1
    identify = Command(b"*\n", b"ARC TRIGGERSCOPE")
    all_low = (_set_group(0, 0), _set_group(1, 0))
    error_reply = b"!ERROR_SDO"
    # The firmware obeys the first line of what has arrived, and discards the rest.
    patience_s = 0.1

    def set_level(self, pin: int, high: bool) -> Command:
        group, bit = divmod(self.pins.index(pin), PINS_PER_GROUP)
        return _set_group(group, high << bit)
