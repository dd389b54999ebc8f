"""The thread that turns a visit's images into a frame, and brings back the daemon's results."""

import itertools
import logging
import queue
import threading
import uuid
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from cellcue.client.micromanager.plan import ONLY_CHANNEL, Image, Visit, channel_of
from cellcue.client.sender import Client
from cellcue.core.frame import Frame

MAX_WAITING_BYTES = 2**30
MAX_WAITING_IMAGES = 256
POLL_S = 0.005
SEND_S = 1.0

log = logging.getLogger("cellcue")


class Streamer:
    """`results` gets the result of each frame, or one with status `unsent` in its place."""

    def __init__(self, client: Client, channels: tuple[str, ...]) -> None:
        self.results: queue.SimpleQueue[Mapping[str, Any]] = queue.SimpleQueue()
        self._client, self._channels = client, channels
        self._run_name = uuid.uuid4().hex
        self._images: queue.SimpleQueue[tuple[Visit, Image] | None] = queue.SimpleQueue()
        self._visit: Visit | None = None
        self._planes: dict[str, np.ndarray] = {}
        self._images_left = 0
        self._reachable = True
        self._thread = threading.Thread(target=self._run, name="cellcue-streamer", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._images.put(None)
        self._thread.join()

    def offer(self, visit: Visit, image: Image) -> None:
        """Never waits: when the daemon is far behind, the image is left out."""
        waiting = self._images.qsize()
        room = waiting < MAX_WAITING_IMAGES and waiting * image.pixels.nbytes < MAX_WAITING_BYTES
        if channel_of(image.event) in self._channels and room:
            self._images.put((visit, image))

    def _run(self) -> None:
        while True:
            while (result := self._client.receive()) is not None:
                if result.get("run") == self._run_name:
                    self.results.put(result)
            try:
                offered = self._images.get(timeout=POLL_S)
            except queue.Empty:
                continue
            if offered is None:
                return
            try:
                self._project(*offered)
            except ValueError as error:
                log.error("A frame of %s cannot be streamed: %s", offered[0].position, error)

    def _project(self, visit: Visit, image: Image) -> None:
        """A visit that lacks an image is never sent: its projection would mislead."""
        if visit is not self._visit:
            self._visit, self._first, self._planes = visit, image, {}
            self._images_left = sum(map(visit.images_of, self._channels))
        channel = channel_of(image.event)
        self._planes[channel] = np.maximum(self._planes.get(channel, image.pixels), image.pixels)
        self._images_left -= 1
        if self._images_left == 0 and not self._send(visit, self._first):
            self.results.put({"position": visit.position, "seq": visit.seq, "status": "unsent"})

    def _send(self, visit: Visit, first: Image) -> bool:
        # A channel that the survey takes only every few visits cuts the list short there.
        channels = tuple(itertools.takewhile(self._planes.__contains__, self._channels))
        if not channels:
            return False
        frame = Frame(
            visit.position,
            visit.seq,
            first.time_s,
            np.stack([self._planes[channel] for channel in channels]),
            run=self._run_name,
            channels=None if channels == (ONLY_CHANNEL,) else channels,
            pixel_size_um=first.pixel_size_um,
            stage_um=first.stage_um,
        )
        sent = self._client.send(frame, SEND_S if self._client.connected else 0.0)
        if sent != self._reachable:
            log.warning("The daemon %s.", "is back" if sent else "takes no frames; imaging goes on")
        self._reachable = sent
        return sent
