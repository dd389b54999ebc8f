"""The one way in which cellcue compiles a hot loop."""

import contextlib
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache

Kernel = Callable[..., Any]


class _DisposableCache(FunctionCache):
    """A kernel cache that a power cut or a full disk can only slow down."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError, EOFError):
            super().save_overload(sig, data)


def kernel_with(**options: Any) -> Callable[[Kernel], Kernel]:
    """Like `kernel`, with further numba options such as `inline` or a set of `fastmath` flags."""

    def compile_on_first_call(function: Kernel) -> Kernel:
        dispatcher: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
        # Raised when no folder is writable: the kernel is then compiled at each start.
        with contextlib.suppress(RuntimeError):
            dispatcher._cache = _DisposableCache(function)
        return dispatcher

    return compile_on_first_call


# Serial, cached, strict in its arithmetic and free of the GIL: threads come from `parallel`.
kernel = kernel_with()
