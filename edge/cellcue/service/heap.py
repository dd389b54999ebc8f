"""Keeping the memory of one frame for the next."""

import ctypes
import platform

# glibc's numbers for `mallopt`.
_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8
_KEPT_BYTES = 128 * 2**20


def reuse_large_blocks() -> None:
    """Call it before any thread starts.

    By default glibc maps each block of over 32 MiB afresh, and the page faults of a 4096 x 4096
    frame then take longer than its analysis. Only the main arena can hold blocks of any size.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in {_ARENA_MAX: 1, _MMAP_MAX: 0, _TRIM_THRESHOLD: _KEPT_BYTES}.items():
            ctypes.CDLL(None).mallopt(option, value)
