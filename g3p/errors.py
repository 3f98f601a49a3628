"""What g3p raises and warns with."""

import difflib
from collections.abc import Iterable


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


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a misspelt word, with a leading space; or nothing."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word[:1000].casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
