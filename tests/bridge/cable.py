"""A pseudo-terminal between a link and a board, with the faults of a bad cable."""

import contextlib
import heapq
import os
import random
import select
import threading
import time
import tty
from collections import Counter
from pathlib import Path

from cellcue_bridge.link import Cue, Link
from tests.bridge.boards import width_ms

TICK_S = 0.002
LONGEST_STEP_S = 0.05
LONGEST_ECHO_S = 0.2


def wait_for(condition, timeout_s=60):
    give_up_s = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < give_up_s, "waited in vain"
        time.sleep(0.005)


def cue(cue_id, pin=None, pulse_ms=1.0, within_s=60.0, **fields):
    return Cue(cue_id, fields, pin, pulse_ms, time.monotonic() + within_s)


class Outcomes(dict):
    """An `on_outcome` that keeps each id's outcome, and kills the link at a second one."""

    def __init__(self):
        self.details = {}

    def __call__(self, cue_id, outcome, detail):
        assert cue_id not in self
        self.details[cue_id] = detail
        self[cue_id] = outcome

    def of(self, cue_id):
        wait_for(lambda: cue_id in self)
        return self[cue_id]


class Cable:
    """Runs `board` no faster than real time, behind the symbolic link `port`.

    `tamper(direction, data)` returns the `(delay_s, data)` that arrive in place of `data`, which
    is a line or, if `lines` is false, whatever came at once. Take `lock` to touch the board.
    """

    def __init__(self, board, folder, lines=True):
        self.board, self.port, self._lines = board, str(folder / "controller"), lines
        self.tamper = lambda direction, data: [(0, data)]
        self.written = bytearray()
        self.lock = threading.RLock()
        self._ends, self._in_transit, self._partial = (), [], {}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self.plug()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self._step(TICK_S)
        self.unplug()

    def plug(self):
        with self.lock:
            self._ends = os.openpty()
            tty.setraw(self._ends[1])
            os.set_blocking(self._ends[0], False)
            Path(self.port).symlink_to(os.ttyname(self._ends[1]))

    def unplug(self):
        with self.lock:
            if self._ends:
                Path(self.port).unlink()
            for end in self._ends:
                os.close(end)
            self._ends = ()

    def reset_board(self):
        """Reset it as soon as its pins are low, losing whatever it was about to say."""
        with self.lock:
            while any(pulse.end_s is None for pulse in self.board.pulses[-10:]):
                self.board.run(TICK_S)
            self.board.run(0)
            self.board.reset()

    def _run(self):
        last_s = time.monotonic()
        while not self._stop.is_set():
            with contextlib.suppress(OSError):
                select.select(self._ends[:1], [], [], TICK_S)
            now_s = time.monotonic()
            with self.lock:
                self._step(min(now_s - last_s, LONGEST_STEP_S))
            last_s = now_s

    def _step(self, duration_s):
        self._launch("up", self.board.run(duration_s))
        with contextlib.suppress(BlockingIOError):
            data = os.read(self._ends[0], 4096) if self._ends else b""
            self.written += data
            self._launch("down", data)
        while self._in_transit and self._in_transit[0][0] <= time.monotonic():
            _, direction, data = heapq.heappop(self._in_transit)
            if direction == "down":
                self.board.write(data)
                self._launch("up", self.board.run(0))
            elif self._ends:
                with contextlib.suppress(BlockingIOError):
                    os.write(self._ends[0], data)

    def _launch(self, direction, data):
        messages = [data] if data else []
        if self._lines:
            joined = self._partial.get(direction, b"") + data
            *lines, self._partial[direction] = joined.split(b"\n")
            messages = [line + b"\n" for line in lines]
        for message in messages:
            for delay_s, arriving in self.tamper(direction, message):
                heapq.heappush(self._in_transit, (time.monotonic() + delay_s, direction, arriving))


def lossy(chance, rate=0.05):
    """Drops, corrupts and repeats `rate` of the messages each. Half the repeats come late."""

    def tamper(direction, line):
        draw = chance.random() / rate
        if draw < 1:
            return []
        if draw < 2:
            damaged = bytearray(line)
            for _ in range(chance.randint(1, 3)):
                damaged[chance.randrange(len(line))] ^= chance.randint(1, 255)
            return [(0, bytes(damaged))]
        if draw < 3:
            return [(0, line), (chance.choice((0, chance.uniform(0, LONGEST_ECHO_S))), line)]
        return [(0, line)]

    return tamper


def run_over_bad_cable(board, folder, count, width_step_ms, unplug_every, seed=0):
    """Send `count` cues, and count their outcomes and each way in which the pins contradict them.

    A cue is known by its pin and width alone. One in ten has a deadline shorter than a retry.
    The cable is pulled while a cue is under way, and every other time the board resets too.
    """
    chance, outcomes = random.Random(seed), Outcomes()
    with Cable(board, folder) as cable:
        cable.tamper = lossy(random.Random(seed + 1))
        with Link(cable.port, on_outcome=outcomes) as link:
            for index in range(count):
                row, column = divmod(index, 10)
                within_s = 0.03 if chance.random() < 0.1 else 60
                link.submit(cue(index, 3 + column, 1 + row * width_step_ms, within_s))
                unplugs, since = divmod(index + 1, unplug_every)
                if since == 0:
                    time.sleep(chance.uniform(0, 0.01))
                    cable.unplug()
                    if unplugs % 2:
                        cable.reset_board()
                    cable.plug()
                if chance.random() < 0.3 or since == unplug_every - 1:
                    outcomes.of(index)
    board.run(0.1)
    fired = Counter(
        10 * round((width_ms(pulse) - 1) / width_step_ms) + pulse.pin - 3 for pulse in board.pulses
    )
    may_fire = {index for index, end in outcomes.items() if end in ("acknowledged", "unknown")}
    return Counter(outcomes.values()), {
        "double pulses": sum(pulses - 1 for pulses in fired.values()),
        "stray pulses": len(fired.keys() - may_fire),
        "acknowledged without a pulse": sum(
            end == "acknowledged" and index not in fired for index, end in outcomes.items()
        ),
        "triggers without an outcome": count - len(outcomes),
    }
