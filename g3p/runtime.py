"""Small controls over the Python process: a late import of pandas, the cycle collector, and notices."""

import gc
import importlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

__all__ = ["muted", "pd", "uncollected"]


class _Pandas:
    """pandas, imported on first use. It takes longer to import than all else that `g3p export` needs."""

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module("pandas"), name)


if TYPE_CHECKING:
    import pandas as pd
else:
    pd = _Pandas()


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
