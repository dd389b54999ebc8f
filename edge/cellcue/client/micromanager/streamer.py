"""The thread that turns images into frames, and brings back the daemon's results."""

import itertools
import logging
import math
import queue
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Self

import numpy as np

from cellcue.client.micromanager.plan import ONLY_CHANNEL, channel_of
from cellcue.client.micromanager.storage import Image
from cellcue.client.sender import Connection, Pulsed
from cellcue.core.frame import Frame

MAX_WAITING_BYTES = 2**30
MAX_WAITING_FRAMES = 256
# Half of what a daemon queues. A larger stack is sent with its slices pooled.
MAX_STACK_BYTES = 128 * 2**20
POLL_S = 0.005
SEND_S = 1.0

log = logging.getLogger("cellcue")


class Streamer:
    """`results` gets the result of each frame, or one with status `unsent` in its place."""

    def __init__(self, client: Connection) -> None:
        self.results: queue.SimpleQueue[Mapping[str, Any]] = queue.SimpleQueue()
        self._client = client
        self._run_name = uuid.uuid4().hex
        self._tasks: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._reachable = True
        self._thread = threading.Thread(target=self._run, name="cellcue-streamer", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._tasks.put(None)
        self._thread.join()

    def offer(
        self,
        position: str,
        seq: int,
        images: Sequence[Image],
        channels: tuple[str, ...],
        **fields: Any,
    ) -> None:
        """Never waits: when the daemon is far behind, the frame is left out."""
        unsent = {"position": position, "seq": seq, "status": "unsent"}
        fields |= {"position": position, "seq": seq, "run": self._run_name}

        def send() -> None:
            try:
                frame = _assemble(images, channels, fields)
            except ValueError as error:
                log.error("A frame of %s cannot be streamed: %s", position, error)
                frame = None
            if not (frame and self._send(frame)):
                self.results.put(unsent)

        waiting, size_bytes = self._tasks.qsize(), sum(image.pixels.nbytes for image in images)
        if waiting < MAX_WAITING_FRAMES and waiting * size_bytes < MAX_WAITING_BYTES:
            self._tasks.put(send)
        else:
            self.results.put(unsent)

    def pulse(self, trigger_id: int) -> Pulsed:
        """Ask for the trigger's pulse, and wait until it has begun or never will."""
        answer: Future[Pulsed] = Future()

        def ask() -> None:
            try:
                answer.set_result(self._client.pulse(trigger_id))
            except Exception as error:
                answer.set_exception(error)

        self._tasks.put(ask)
        return answer.result()

    def _run(self) -> None:
        wait_s = 0.0
        while True:
            while (result := self._client.receive(wait_s)) is not None:
                wait_s = 0.0
                if result.get("run") == self._run_name:
                    self.results.put(result)
            try:
                task = self._tasks.get(timeout=POLL_S - wait_s)
            except queue.Empty:
                wait_s = 0.0
                continue
            if task is None:
                return
            task()
            wait_s = POLL_S if self._tasks.empty() else 0.0

    def _send(self, frame: Frame) -> bool:
        sent = self._client.send(frame, SEND_S if self._client.connected else 0.0)
        if sent != self._reachable:
            log.warning("The daemon %s.", "is back" if sent else "takes no frames; imaging goes on")
        self._reachable = sent
        return sent


def _assemble(
    images: Sequence[Image], channels: tuple[str, ...], fields: dict[str, Any]
) -> Frame | None:
    by_channel = {name: [i for i in images if channel_of(i.event) == name] for name in channels}
    # A channel that is taken only every few visits cuts the list short there.
    if not (channels := tuple(itertools.takewhile(by_channel.__getitem__, channels))):
        return None
    nuclear = by_channel[channels[0]]
    first, heights_um = nuclear[0], [image.z_um for image in nuclear if image.z_um is not None]
    is_stack = len(heights_um) == len(nuclear) and len(set(heights_um)) > 1
    size_bytes = len(channels) * len(nuclear) * first.pixels.nbytes
    pooled = math.ceil(size_bytes / MAX_STACK_BYTES) if is_stack else len(nuclear)
    slabs = [slice(start, start + pooled) for start in range(0, len(nuclear), pooled)]

    def slices_of(channel: str) -> list[np.ndarray]:
        planes = [image.pixels for image in by_channel[channel]]
        if len(planes) == len(nuclear):
            return [np.max(planes[slab], axis=0) for slab in slabs]
        return [np.max(planes, axis=0)] * len(slabs)

    if first.pixels.ndim != 2:
        raise ValueError("its images are in colour: set the camera to grey")
    stack = np.array([slices_of(channel) for channel in channels])
    return Frame(
        time_s=first.time_s,
        pixels=stack if len(slabs) > 1 else stack[:, 0],
        channels=None if channels == (ONLY_CHANNEL,) else channels,
        pixel_size_um=first.pixel_size_um,
        stage_um=first.stage_um,
        z_um=tuple(float(np.mean(heights_um[slab])) for slab in slabs) if slabs[1:] else None,
        **fields,
    )
