"""Special values: codes such as -9 or 99999999 that stand in a column of quantities."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from g3p.cards.bands import MISSING_BIN, ORDERED
from g3p.data.columns import Column
from g3p.records import replace
from g3p.rules.conditions import And, Between, Compare, Condition, Node, join
from g3p.rules.rounding import Floats
from g3p.rules.values import Aggregate, Call, Field

MOST_SPECIAL = MISSING_BIN - ORDERED
Specials = Callable[[str], Sequence[float]]  # of a column, by its name

_NINES = re.compile(r"-?9{2,}\.0|-?9{2,}[5-8]\.0|-?9{2,}\.9+")


def recognised(values: Floats) -> tuple[float, ...]:
    """Values that stand apart from all others: rows of nines, or a few negative codes below zero and up."""
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if not (low <= -2 and low % 1 == 0) and not any(
        _NINES.fullmatch(repr(float(end))) for end in (low, high)
    ):
        return ()
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    nines = np.zeros(len(distinct), bool)
    for end in range(len(distinct))[:MOST_SPECIAL], range(len(distinct))[-MOST_SPECIAL:]:
        nines[end] = [bool(_NINES.fullmatch(repr(each))) for each in distinct[end].tolist()]
    codes = (distinct < 0) & ~nines
    codes &= codes.sum() <= MOST_SPECIAL and not (distinct[codes] % 1).any()
    if len(rest := distinct[~(nines | codes)]) < 2:
        return ()
    gaps = np.maximum(rest[0] - distinct, distinct - rest[-1])
    codes &= (gaps[codes] > 3 * min(np.median(np.diff(rest)), 1)).all() and counts[
        codes
    ].sum() > 2 * codes.sum()
    nines &= ((distinct < 0) & (rest[0] >= 0)) | ((gaps > (rest[-1] - rest[0]) / 4) & (counts > 1))
    return tuple(distinct[nines | codes][:MOST_SPECIAL].tolist())


def guarded(node: Any, specials: Specials) -> Any:
    """A value or a condition that takes no special value for a quantity, or None if it cannot be made so."""
    if not any(map(specials, node.columns)) or isinstance(node, Field):
        return node
    if isinstance(node, Aggregate):
        if isinstance(node.value, Call) and not guarded(node.value, specials):
            return None
        own = _guards(node.value, specials(node.value.name)) if isinstance(node.value, Field) else []
        where = [guarded(node.where, specials)] if node.where else []
        return replace(node, where=join(And, where + own)) if all(where) else None
    if isinstance(node, Call):
        arguments = tuple(guarded(each, specials) for each in node.arguments)
        bare = any(isinstance(each, Field) and specials(each.name) for each in arguments)
        return None if bare or not all(arguments) else replace(node, arguments=arguments)
    if isinstance(node, Compare | Between) and isinstance(node.value, Field):
        codes = np.array(specials(node.value.name))
        passing = codes[node.passes(codes, Column(""))].tolist()
        return join(And, [node, *_guards(node.value, passing)])
    if hasattr(node, "value"):
        return (value := guarded(node.value, specials)) and replace(node, value=value)
    parts = [guarded(each, specials) for each in node.parts] if isinstance(node, Node) else []
    return node.with_parts(parts) if parts and all(parts) else None


def _guards(field: Field, codes: Sequence[float]) -> list[Condition]:
    return [Compare(field, "!=", each) for each in codes]
