"""The one way in which cellcue compiles a hot loop."""

import contextlib
import gc
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event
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


class _CollectorPause(event.Listener):
    """Compiling makes millions of objects, and searching them for cycles took an eighth of it."""

    def __init__(self) -> None:
        self._were_enabled: list[bool] = []  # Compilations nest, under numba's one lock.

    def on_start(self, _: Any) -> None:
        self._were_enabled.append(gc.isenabled())
        gc.disable()

    def on_end(self, _: Any) -> None:
        if self._were_enabled and self._were_enabled.pop():
            gc.enable()


event.register("numba:compile", _CollectorPause())
# No kernel is called through a C function pointer, so that wrapper need not be compiled.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel_with(**options: Any) -> Callable[[Kernel], Kernel]:
    """Like `kernel`, with further numba options such as `inline` or a set of `fastmath` flags."""

    def compile_on_first_call(function: Kernel) -> Kernel:
        dispatcher: Any = numba.njit(**_OPTIONS | options)(function)
        # Raised when no folder is writable: the kernel is then compiled at each start.
        with contextlib.suppress(RuntimeError):
            dispatcher._cache = _DisposableCache(function)
        return dispatcher

    return compile_on_first_call


# Serial, cached, strict in its arithmetic and free of the GIL: threads come from `pool`.
kernel = kernel_with()
# It keeps the GIL: to get that back from another thread takes longer than such a kernel does.
brief_kernel = kernel_with(nogil=False)
