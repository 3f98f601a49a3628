"""Special values: codes such as -9 or 99999999 that stand in a column of quantities."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from g3p.arrays import Floats
from g3p.data.bags import Bags
from g3p.data.columns import Column
from g3p.errors import G3PError
from g3p.records import replace
from g3p.rules.conditions import And, Condition, join
from g3p.rules.predicates import Compare, Near, Predicate
from g3p.rules.values import Aggregate, Call, Field

MOST_SPECIAL = 5  # of one column. A scorecard has a bin for each
Specials = Callable[[str], Sequence[float]]  # of a column, by its name

_NINES = re.compile(r"-?9{2,}\.0|-?9{2,}[5-8]\.0|-?9{2,}\.9+")


def special_values(bags: Bags, declared: Mapping[str, Sequence[float]]) -> Specials:
    """Those that are declared here or in the data's schema, and else those recognised in these cases."""

    @cache
    def of(name: str) -> Sequence[float]:
        if (column := bags.column(name)).kind != "number":
            return ()
        if name not in declared and not column.special:
            rows = bags.on(column.table) if column.scope == "row" else None
            return recognised(bags.feature(name) if rows is None else rows.values(name))
        if len(codes := tuple(sorted({*declared.get(name, column.special)}))) > MOST_SPECIAL:
            raise G3PError(f"Column {name!r} may have at most {MOST_SPECIAL} special values.")
        return codes

    return of


def recognised(values: Floats) -> tuple[float, ...]:
    """Values that stand apart from all others: rows of nines, or a few negative codes below zero and up."""
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    few_negative = low <= -2 and low % 1 == 0 and len(set(values[values < 0][:99].tolist())) <= MOST_SPECIAL
    if not (few_negative or _is_nines(low) or _is_nines(high)):
        return ()
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    nines = np.zeros(len(distinct), bool)
    for end in slice(MOST_SPECIAL), slice(-MOST_SPECIAL, None):
        nines[end] = list(map(_is_nines, distinct[end]))
    codes = (distinct < 0) & ~nines
    codes &= codes.sum() <= MOST_SPECIAL and not (distinct[codes] % 1).any()
    if len(rest := distinct[~(nines | codes)]) < 2:
        return ()
    gaps, usual_gap = np.maximum(rest[0] - distinct, distinct - rest[-1]), np.median(np.diff(rest))
    codes &= (gaps[codes] > 3 * min(usual_gap, 1)).all() and counts[codes].sum() > 2 * codes.sum()
    nines &= ((distinct < 0) & (rest[0] >= 0)) | ((gaps > (rest[-1] - rest[0]) / 4) & (counts > 1))
    return tuple(distinct[nines | codes][:MOST_SPECIAL].tolist())


def _is_nines(number: float) -> bool:
    return bool(_NINES.fullmatch(repr(float(number))))


def guards(value: Any, specials: Specials) -> list[Condition]:
    """That no column of a value or a NEAR has a special value. An aggregate has its own, in its WHERE."""
    if isinstance(value, Field):
        return [Compare(value, "!=", code) for code in specials(value.name)]
    inner = value.children if isinstance(value, Call | Near) else ()
    return [guard for each in inner for guard in guards(each, specials)]


def guarded(node: Any, specials: Specials) -> Any:
    """A value or a condition that takes no special value for a quantity: `x <= 5 AND x != -9`.

    Outside any aggregate, a value is left to the condition that compares it.
    """
    if isinstance(node, Field) or not any(map(specials, node.columns)):
        return node
    if isinstance(node, Aggregate):
        tests = [guarded(node.where, specials)] if node.where else []
        return replace(node, where=_all_of(tests + guards(node.value, specials)))
    if isinstance(node, Call):
        return replace(node, arguments=tuple(guarded(each, specials) for each in node.arguments))
    if isinstance(node, Near):
        return _all_of([node, *guards(node, specials)])
    if not isinstance(node, Predicate):
        parts = [guarded(each, specials) for each in node.parts]
        return _all_of(parts) if isinstance(node, And) else node.with_parts(parts)
    needed: list[Any] = guards(node.value, specials)
    if isinstance(node.value, Field):  # only the codes that a threshold would let through
        needed = [x for x in needed if node.thresholds and node.passes(np.array(x.constant), Column(""))]
    return _all_of([replace(node, value=guarded(node.value, specials)), *needed])


def _all_of(tests: list[Any]) -> Condition:
    whole = join(And, tests)
    return join(And, list(dict.fromkeys(whole.operands))) if isinstance(whole, And) else whole
