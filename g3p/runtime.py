"""Small controls over the Python process: late imports, the cycle collector, and notices."""

import gc
import importlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

__all__ = ["muted", "pd", "special", "uncollected"]


class _Late:
    """A module that is imported on first use, since that takes longer than all that a quick command does."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module(self._module), name)


if TYPE_CHECKING:
    import pandas as pd
    from scipy import special
else:
    pd, special = _Late("pandas"), _Late("scipy.special")


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause the cycle collector, for work that makes many small objects and no cycles.

    A full collection walks every object of every library, which would take a fifth of a search's time.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@contextmanager
def muted() -> Iterator[None]:
    """Hide notices, which every fold or every part of a fit would otherwise repeat."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.INFO))
    try:
        yield
    finally:
        logging.disable(before)
