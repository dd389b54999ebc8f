"""Seeded fuzzing of everything that reads bytes from a serial port."""

import random

from cellcue_bridge.controller import NativeController
from cellcue_bridge.cue import Cue
from cellcue_bridge.dialects import DIALECTS
from cellcue_bridge.protocol import LineReader, encode

WORDS = (
    *("HELLO", "PING", "FIRE", "CANCEL", "CELLCUE", "ACK", "NAK", "WAIT"),
    *("READY", "BUSY", "LATE", "PIN", "WIDTH", "", 0, 1, 8, 2**32, 10**30),
)
REPLIES = (b"\x01", b"MM-Ard\r\n", b"ARC TRIGGERSCOPE\r\n", b"!ERROR_SDO", b"!SDO0-0", b"!SDO1-0")


def damage(line, chance):
    damaged = bytearray(line)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(damaged) + 1)
        damaged[at : at + chance.randint(0, 2)] = chance.randbytes(chance.randint(0, 2))
    return bytes(damaged)


def fuzz(count, seed=0):
    """Feed `count` inputs to each reader. Returns how many caused a pulse or a second outcome."""
    chance, replies, pulses, outcomes = random.Random(seed), [], [], []
    controller = NativeController(replies.append, pulses.append, 0.0)
    controller.receive(encode("HELLO", 1, 5), 0.0)
    session = LineReader().feed(replies[-1])[0][3]
    fire = encode("FIRE", session, 1, 8, 1000, 2**31 - 1)
    hosts = [
        DIALECTS[name](lambda data: True, lambda cue_id, *_: outcomes.append(cue_id))
        for name in ("native", "mm-arduino", "triggerscope")
    ]
    for index in range(count):
        now_s = index / 100
        near_miss = damage(fire, chance)
        if fire.strip() not in near_miss:
            controller.receive(near_miss + b"\n", now_s)
        nonsense = encode(*chance.choices(WORDS, k=chance.randint(1, 6)))
        NativeController(len, pulses.append, now_s).receive(nonsense, now_s)
        data = chance.choice((nonsense, near_miss, chance.choice(REPLIES), chance.randbytes(20)))
        for number, host in enumerate(hosts):
            host.receive(data, now_s)
            host.advance(now_s)
            if host.idle:
                host.start(Cue(3 * index + number, {}, None, 1.0, now_s + 0.05), now_s)
    return len(pulses) + len(outcomes) - len(set(outcomes))
