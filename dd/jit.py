"""The one way in which the project compiles a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile with numba, cached on disk and free of the GIL.

    Kernels run on thread pools rather than with `prange`, whose sums vary with the thread count and whose
    OpenMP runtime kills a forked child.
    """

    def compile_(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(cache=True, nogil=True, **options)(function))
        except RuntimeError:  # a read-only install, with no folder for the cache
            return cast(Function, numba.njit(nogil=True, **options)(function))

    return compile_
