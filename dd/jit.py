"""The one way in which the project compiles and caches a kernel."""

import hashlib
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# numba keys its cache by its own version, and has its own code for whatever a kernel uses of these.
_LIBRARIES = {"numba", "numpy", "llvmlite", *sys.stdlib_module_names}

logger = logging.getLogger(__name__)
_kernels: dict[Callable[..., Any], dict[str, Any]] = {}  # each function with its options


class _Announcer(event.Listener):
    """Says, once, why a first run is slow. A kernel is compiled only when it is first called."""

    said = False

    def on_start(self, happening: event.Event) -> None:
        if not self.said and happening.data["dispatcher"].py_func in _kernels:
            self.said = True
            logger.info("Compiling code for this machine. This happens once, so later runs start sooner.")

    def on_end(self, happening: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


class _Cache(caching.FunctionCache):
    """numba's cache, keyed also by everything that is compiled into the kernel.

    numba notices a change only in the kernel's own file. It would go on running old machine code after a
    change to a constant, a function or the fields of a named tuple in another module.
    """

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        content = _described([self._py_func, sig], set())
        return super()._index_key(sig, codegen), hashlib.sha256(repr(content).encode()).hexdigest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """A cache that cannot be read, as when it names a class that has since gone, is started afresh."""
        # numba's own method first imports its whole compiler and scipy.linalg, which takes longer than all
        # the loading. Machine code needs only the runtime.
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # unpickling can raise any kind
            self.flush()
            return None


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile with numba, cached on disk and free of the GIL.

    A kernel is compiled again when its file changes, or any constant or function that it uses.

    Kernels run on thread pools rather than with `prange`, whose sums vary with the thread count and whose
    OpenMP runtime kills a forked child.
    """

    def compile_(function: Function) -> Function:
        _kernels[function] = options
        dispatcher: Any = numba.njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # a read-only install has no folder for the cache
            dispatcher._cache = _Cache(function)
        return cast(Function, dispatcher)

    return compile_


def _described(value: Any, seen: set[Any]) -> Any:
    """Plain data whose `repr` is the same in every process, and changes with the value or what it uses."""
    value = getattr(value, "__wrapped__", value)  # a kernel's or an intrinsic's Python function
    match value:
        case FunctionType() if not _is_library(value.__module__) and value not in seen:
            seen.add(value)
            used = list(_looked_up(value.__globals__, sorted(_names(value.__code__))))
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            return _described([value.__code__, value.__defaults__, _kernels.get(value), closure, used], seen)
        case CodeType():
            return value.co_code, value.co_names, _described(value.co_consts, seen)
        case tuple() | list():
            return getattr(value, "_fields", None), [_described(each, seen) for each in value]
        case numba.types.BaseTuple():  # the type of an argument
            return getattr(value, "fields", None), _described(list(cast(Any, value)), seen)
        case dict():
            return _described(list(value.items()), seen)
        case set() | frozenset():
            return sorted(map(repr, value))
        case np.ndarray():
            return value.dtype, value.tolist()
        case type():  # such as a named tuple or an enumeration
            return value.__name__, getattr(value, "_fields", None), getattr(value, "__members__", None)
    return getattr(value, "__name__", value)


def _names(code: CodeType) -> set[str]:
    """The globals and attributes that some code names, also in the functions nested in it."""
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))


def _looked_up(namespace: dict[str, Any], names: list[str]) -> Iterator[Any]:
    """The values of these names, also where they are attributes of a module, as in `module.CONSTANT`."""
    for name in filter(namespace.__contains__, names):
        yield (value := namespace[name])
        if isinstance(value, ModuleType) and not _is_library(value.__name__):
            yield from _looked_up(vars(value), [other for other in names if other != name])


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES
