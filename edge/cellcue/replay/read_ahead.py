"""Decoding the next frames while the pipeline works on this one."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")

_DEPTH = 3


def read_ahead(items: Iterator[Item], threads: int | None) -> Generator[Item, None, None]:
    """Yield `items`, which one other thread fetches a few steps early. None of them may be None.

    Work that is limited to one thread gets no other.
    """
    if threads == 1:
        yield from items
        return
    with ThreadPoolExecutor(1, thread_name_prefix="cellcue-read") as reader:
        fetching = deque(reader.submit(next, items, None) for _ in range(_DEPTH))
        while (item := fetching.popleft().result()) is not None:
            fetching.append(reader.submit(next, items, None))
            yield item
