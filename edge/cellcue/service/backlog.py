"""Slow work, such as writing to a disk or a log, done behind the frame loop's back."""

import collections
import threading
from collections.abc import Callable
from typing import Self

_TASK_BYTES = 1024
_CLOSING_S = 5.0


class Backlog:
    """Runs tasks in order on its own thread, and refuses more once they hold `max_bytes`."""

    def __init__(self, name: str, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._tasks: collections.deque[tuple[Callable[[], object], int]] = collections.deque()
        self._held_bytes = 0
        self._closing = False
        self._changed = threading.Condition()
        self.thread = threading.Thread(target=self._run, name=name, daemon=True)

    def __enter__(self) -> Self:
        self.thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        """Finish the waiting tasks, unless they hang."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self.thread.join(_CLOSING_S)

    def put(self, task: Callable[[], object], size_bytes: int = 0, share: float = 1.0) -> bool:
        """Queue `task`, which holds `size_bytes`, if it fits in a `share` of the room."""
        size_bytes += _TASK_BYTES
        with self._changed:
            if self._held_bytes and self._held_bytes + size_bytes > share * self._max_bytes:
                return False
            self._held_bytes += size_bytes
            self._tasks.append((task, size_bytes))
            self._changed.notify()
        return True

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._tasks or self._closing)
                if not self._tasks:
                    return
                task, size_bytes = self._tasks.popleft()
            task()
            del task
            with self._changed:
                self._held_bytes -= size_bytes
