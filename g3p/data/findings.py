"""Messages about data, which are the same whether it is read whole or in parts.

A check counts what it finds, and gives that to `tell` with a function that words it. While a part is read
the findings are held back, so that those of all the parts can be added up and worded once.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any


class Findings:
    """Counts, or lists or Counters, which add up; and examples, of which the least is kept."""

    def __init__(self, counts: Mapping[Any, Any] | None = None, **least: Any) -> None:
        self.counts: Any = Counter(counts)
        self.least = {name: each for name, each in least.items() if each is not None}

    def __add__(self, other: "Findings") -> "Findings":
        both = {name: min(each, other.least.get(name, each)) for name, each in self.least.items()}
        sums = {key: each + other.counts[key] for key, each in self.counts.items() if key in other.counts}
        return Findings({**self.counts, **other.counts, **sums}, **other.least | both)


Held = dict[tuple[Callable[..., Any], tuple[Hashable, ...]], Findings | None]
_held = ContextVar[Held | None]("held", default=None)


def tell(say: Callable[..., Any], *about: Hashable, found: Findings | None = None) -> None:
    """Call `say` with `about` and then any findings, unless messages are being held. It may raise."""
    if (held := _held.get()) is not None:
        add_to(held, {(say, about): found})
    else:
        say(*about, *filter(None, [found]))


@contextmanager
def holding() -> Iterator[Held]:
    token = _held.set(held := Held())
    try:
        yield held
    finally:
        _held.reset(token)


def add_to(held: Held, more: Held) -> None:
    for key, found in more.items():
        held[key] = before + found if (before := held.get(key)) and found else found


def release(held: Held) -> None:
    for (say, about), found in held.items():
        tell(say, *about, found=found)
