"""What g3p tells its user: errors, warnings and notices.

Messages about data are the same whether it is read whole or in parts. A check counts what it finds, and gives
that to `tell` with a function that words it. While a part is read the findings are held back, so that those
of all the parts can be added up and worded once.
"""

import difflib
import logging
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any


class G3PError(ValueError):
    """Bad input of any kind. The message names the cause and, where there is one, the cure."""


class DataError(G3PError):
    """Data that cannot be read, or that does not fit a model."""


class GrammarError(G3PError):
    """A grammar that is malformed, never ends, is ill-typed or does not fit the data."""


class RuleError(G3PError):
    """Rule text that does not parse, or a need that no rule meets."""


class ModelError(G3PError):
    """A stored model, checkpoint or study that cannot be used."""


class LaterVersionError(ModelError):
    """A stored file that only a later release can read."""


class G3PWarning(UserWarning):
    """The work goes on, but its result may mislead."""


@contextmanager
def raised_as(kind: type[G3PError], prefix: str = "") -> Iterator[None]:
    """Turn any `ValueError`, which is all that `dd` and other libraries know, into one of ours."""
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise kind(f"{prefix}{error}") from error


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a misspelt word, with a leading space; or nothing."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word[:1000].casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def listing(items: Iterable[object], most: int = 8) -> str:
    shown = [repr(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def warn(message: str) -> None:
    tell(warnings.warn, message, G3PWarning, 4)


def notice(message: str) -> None:
    tell(logging.getLogger("g3p").info, "%s", message)


@contextmanager
def muted() -> Iterator[None]:
    """Hide notices, which every fold or every part of a fit would otherwise repeat."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.INFO))
    try:
        yield
    finally:
        logging.disable(before)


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
