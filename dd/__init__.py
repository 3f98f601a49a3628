"""Diverse Density: the algorithms of Foulds & Frank (2010), as scikit-learn classifiers of bags.

The names in `__all__` are the public interface; every submodule is private. The two functions on labels
are defined here and the other names are imported on first use, so `import dd` loads no numba or scikit-learn.
"""

import importlib
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from dd.estimators import EMDD, PWDD, BoostedDD, DiverseDensity, MaxDD, QuickDD
    from dd.finder import ConceptFinder, ShortConcept
    from dd.instances import make_maron
    from dd.jit import kernel

__all__ = [
    "EMDD",
    "PWDD",
    "BoostedDD",
    "ConceptFinder",
    "DiverseDensity",
    "MaxDD",
    "QuickDD",
    "ShortConcept",
    "kernel",
    "label_key",
    "make_maron",
    "memory_limit",
    "positive_class",
]

_Label = TypeVar("_Label")

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_CONVENTIONAL = ("1", "true", "yes", "positive", "active", "fail")


def label_key(label: Any) -> str:
    """What all spellings of one class share: `Musk` is `musk`, and `1.00` and `+1` are `1`."""
    text = " ".join(str(label).casefold().replace("−", "-").split())
    whole = re.fullmatch(r"\+?(-?\d+)(?:[.,]0*)?", text)
    return whole[1] if whole else text


def positive_class(counts: Mapping[_Label, int]) -> _Label:
    """The default positive class, given the number of bags with each label.

    It is a conventional one such as `yes`, else `X` beside `non-X`, else the last of the rarest.
    """
    keys = {label_key(label): label for label in counts}
    conventional = [keys[key] for key in _CONVENTIONAL if key in keys]
    negated = [keys[key] for key in keys if any(f"non{joint}{key}" in keys for joint in ("-", "_", " ", ""))]
    return (conventional or negated or [min(reversed(list(counts)), key=counts.__getitem__)])[0]


def memory_limit() -> int:
    """The bytes of memory that this process may use: the machine's, or less in a container or a batch job."""
    import psutil

    limits = [psutil.virtual_memory().total]
    groups = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    for _, controllers, group in (line.split(":", 2) for line in groups):
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # in versions 1 and 2
        for folder in Path(group), *Path(group).parents:
            with suppress(OSError, ValueError):  # there is no such file, or it says "max"
                limits.append(int(Path(f"{_CGROUPS}/{controllers}{folder}", name).read_text()))
    return min(limits)


def __getattr__(name: str) -> Any:
    for home in ("jit", "finder", "instances", "estimators") if name in __all__ else ():
        if hasattr(module := importlib.import_module(f"dd.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'dd' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
