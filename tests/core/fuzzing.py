"""`python -m tests.core.fuzzing COUNT` feeds the frame parser that many mangled messages."""

import collections
import random
import sys

import msgpack
import numpy as np

from cellcue.core.wire import BadMessage, decode_frame, encode_frame

ODD_VALUES = [
    *(None, True, 0, 1, -1, 4, 2**31, 2**63, 2**64 - 1, -(2**63), 0.5, 1e308, np.inf, np.nan),
    *("", "uint8", "float32", "<u2", "x" * 201, "\0\n", b"", b"A1", [], {}, {1: 2}),
    *([4, 4], [1, 4, 4], [0, 4], [-4, -4], [2**62, 4], [4.0, 4.0], [[4], [4]], [True, 16], ["a"]),
    *(msgpack.ExtType(3, b"x"), msgpack.Timestamp(2**62)),
]
VALID = {
    **{"v": 1, "position": "A1", "seq": 3, "time_s": 1.5, "shape": [4, 4], "dtype": "uint16"},
    **{"run": "r", "channels": ["H2B"], "pixel_size_um": 0.65, "stage_um": [1.0, 2.0]},
}


def parse(parts):
    """Every message is a frame that can be sent on, or a rejection that can be published."""
    try:
        frame = decode_frame(parts)
    except BadMessage as rejection:
        assert 0 < len(str(rejection)) < 2000
        msgpack.packb([rejection.position, rejection.seq, str(rejection)])
        return "rejected"
    assert frame.pixels.tobytes() == parts[1]
    assert decode_frame(encode_frame(frame)).position == frame.position
    return "accepted"


def mangled_message(dice):
    values = VALID | {
        dice.choice(list(VALID)): dice.choice(ODD_VALUES) for _ in range(dice.randrange(3))
    }
    header = bytearray(msgpack.packb(values))
    for _ in range(dice.choice((0, 0, 1, 1, 2, 8))):
        at = dice.randrange(len(header) + 1)
        header[at : at + dice.choice((0, 1, 1, 1, 4))] = dice.randbytes(
            dice.choice((0, 1, 1, 1, 4))
        )
    pixels = dice.randbytes(dice.choice((32, 32, 32, 32, 0, 16, 33, 64)))
    return [bytes(header), pixels, b""][: dice.choice((2,) * 18 + (1, 3))]


def fuzz(count, seed=0):
    dice = random.Random(seed)
    return collections.Counter(parse(mangled_message(dice)) for _ in range(count))


if __name__ == "__main__":
    print(dict(fuzz(int(sys.argv[1]), seed=1)))
