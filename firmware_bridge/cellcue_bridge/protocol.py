"""The lines of the `native` dialect: words, `*`, their CRC-32 in hexadecimal, a newline."""

import re
import zlib

VERSION = 1
BAUD = 115_200
OUTPUT_PINS = range(3, 13)
MAX_LINE_BYTES = 80
CLOCK_WRAP_MS = 2**32
NO_SESSION = 0
HOST_SILENCE_S = 2.0

_LINE = re.compile(rb"([A-Z0-9 ]+)\*([0-9A-F]{8})")


def encode(*words: object) -> bytes:
    body = " ".join(map(str, words)).encode("ascii")
    return b"%s*%08X\n" % (body, zlib.crc32(body))


def is_after(clock_ms: int, other_ms: int) -> bool:
    """Compare two readings of the controller's clock, which wraps every 49 days."""
    return 0 < (clock_ms - other_ms) % CLOCK_WRAP_MS < CLOCK_WRAP_MS // 2


class LineReader:
    """Cuts a byte stream into messages, and forgets whatever fails its checksum."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, data: bytes) -> list[list[str | int]]:
        """The words of each message that `data` completes, with numbers as integers."""
        *lines, partial = re.split(rb"[\r\n]", self._partial + data)
        self._partial = partial[: MAX_LINE_BYTES + 1]
        matches = (_LINE.fullmatch(line) for line in lines if len(line) <= MAX_LINE_BYTES)
        return [
            [int(word) if word.isdigit() else word.decode() for word in match[1].split(b" ")]
            for match in matches
            if match and zlib.crc32(match[1]) == int(match[2], 16)
        ]
