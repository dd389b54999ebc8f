"""One result for every message, and the tally of them."""

import collections
import statistics
import threading
import time
from typing import Any

import zmq

from cellcue.client import answers
from cellcue.core.packing import pack_result
from cellcue.core.results import FrameResult, Status
from cellcue.core.wire import BadMessage
from cellcue.pipeline import Pipeline
from cellcue.service.config import ServeConfig
from cellcue.service.dispatcher import Verdict
from cellcue.service.frame_queue import Arrival
from cellcue.service.logs import Throttle
from cellcue.service.recent import LastMinute

_LATENCIES_KEPT = 500
_NO_CELLS = FrameResult("", 0, 0.0)


class Publisher:
    """Any thread may publish. A subscriber that lags loses results; it never holds up a frame."""

    def __init__(self, socket: zmq.Socket) -> None:
        self._socket = socket
        self._lock = threading.Lock()
        self._counts = {"ok": 0, "dropped": 0, "rejected": 0}
        self._last_minute = LastMinute()
        self._logs = {"dropped": Throttle(), "rejected": Throttle(), "warning": Throttle()}
        self._flaw_log = Throttle()
        self._flaws: collections.Counter[str] = collections.Counter()
        self._warnings: dict[str, str] = {}
        self._latencies_ms: collections.deque[float] = collections.deque(maxlen=_LATENCIES_KEPT)
        self._last_reasons: dict[str, str] = {}
        self._last_s: float | None = None

    def answer(
        self, arrival: Arrival, verdict: Verdict, pipeline: Pipeline, config: ServeConfig
    ) -> bytes:
        """Publish what became of a processed frame, and return the message."""
        ids = verdict.fired_ids, verdict.held_ids
        told = answers.answer(arrival.frame, verdict.result, *ids, pipeline, config)
        if "warning" in told:
            self._logs["warning"].log("%s: %s.", _subject(told), told["warning"])
        return self._publish(told, arrival.time_s, verdict.result)

    def reply(self, told: answers.Answer) -> None:
        """Answer a request for a pulse."""
        with self._lock:
            if not self._socket.closed:
                self._socket.send(
                    pack_result(answers.BLANK | {"latency_ms": 0.0} | told, _NO_CELLS)
                )

    def refuse(self, arrival: Arrival, status: Status, reason: str) -> None:
        frame = arrival.frame
        result = FrameResult(frame.position, frame.seq, frame.time_s, status, reason)
        self._publish(answers.outline(frame, result), arrival.time_s)

    def reject(self, message: BadMessage, arrival_s: float) -> None:
        known = {"position": message.position, "seq": message.seq}
        self._publish(known | {"status": "rejected", "reason": str(message)}, arrival_s)

    def tally(self) -> dict[str, Any]:
        """Counts since the start, and the latency of the latest frames."""
        with self._lock:
            counts, latencies_ms = dict(self._counts), sorted(self._latencies_ms)
            last_minute = self._last_minute.counts()
            reasons, last_s = dict(self._last_reasons), self._last_s
            flaws = dict(self._flaws.most_common())
        latency_ms = latencies_ms and {
            "median": round(statistics.median(latencies_ms), 3),
            "p99": latencies_ms[len(latencies_ms) * 99 // 100],
        }
        return {
            "frames": counts,
            "frames_last_minute": dict.fromkeys(counts, 0) | last_minute,
            "flaws": flaws,
            "last_reasons": reasons,
            "last_frame_age_s": last_s and round(time.monotonic() - last_s, 1),
            "latency_ms": latency_ms or None,
        }

    def warnings(self) -> list[str]:
        """What the latest sound frames of the positions warn of."""
        with self._lock:
            warned = {warning: position for position, warning in self._warnings.items()}
        return [f"Position {position[:80]!r}: {warning}." for warning, position in warned.items()]

    def _publish(
        self, known: dict[str, Any], arrival_s: float, result: FrameResult = _NO_CELLS
    ) -> bytes:
        now_s, status = time.monotonic(), known["status"]
        latency_ms = round((now_s - arrival_s) * 1000, 3)
        message = pack_result(answers.BLANK | {"latency_ms": latency_ms} | known, result)
        with self._lock:
            self._counts[status] += 1
            self._last_minute.add(status)
            self._last_s = now_s
            if status == "ok":
                self._latencies_ms.append(latency_ms)
                self._note_doubts(known, result)
            else:
                self._last_reasons[status] = known["reason"]
                self._logs[status].log("%s was %s: %s.", _subject(known), status, known["reason"])
            if not self._socket.closed:
                self._socket.send(message)
        return message

    def _note_doubts(self, known: dict[str, Any], result: FrameResult) -> None:
        if result.flaw:
            self._flaws[result.flaw] += 1
            self._last_reasons["flawed"] = f"{_subject(known)}: {result.flaw}"
            self._flaw_log.log("%s was passed over: %s.", _subject(known), result.flaw)
        elif result.warning:
            self._warnings[result.position] = result.warning
        else:
            self._warnings.pop(result.position, None)


def _subject(known: dict[str, Any]) -> str:
    if known["position"] is None or known["seq"] is None:
        return "A message"
    return f"Frame {known['seq']} of {known['position'][:80]!r}"
