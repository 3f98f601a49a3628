"""The one way in which the project compiles a kernel."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

logger = logging.getLogger(__name__)
_kernels: set[Callable[..., Any]] = set()


class _Announcer(event.Listener):
    """Says, once, why a first run is slow. A kernel is compiled only when it is first called."""

    said = False

    def on_start(self, happening: event.Event) -> None:
        if not self.said and happening.data["dispatcher"].py_func in _kernels:
            self.said = True
            logger.info("Compiling the kernels that this needs. They are kept, so later runs start at once.")

    def on_end(self, happening: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile with numba, cached on disk and free of the GIL.

    Kernels run on thread pools rather than with `prange`, whose sums vary with the thread count and whose
    OpenMP runtime kills a forked child.
    """

    def compile_(function: Function) -> Function:
        _kernels.add(function)
        try:
            return cast(Function, numba.njit(cache=True, nogil=True, **options)(function))
        except RuntimeError:  # a read-only install, with no folder for the cache
            return cast(Function, numba.njit(nogil=True, **options)(function))

    return compile_
