"""Why a condition or a concept holds of a case or fails to: the rows behind it, or the nearest miss.

Everything here takes cases that share no rows. It evaluates them all at once, and gives a function that then
words the findings on one of them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from g3p.arrays import Floats, Mask
from g3p.data.bags import Bags
from g3p.data.columns import ROWS
from g3p.errors import counted
from g3p.models.concept_model import Concept, ConceptModel, NumericAxis, distance
from g3p.rules import printing
from g3p.rules.conditions import And, Followed, Or, Quantified, explicit, features_of
from g3p.rules.predicates import Near, Predicate
from g3p.rules.printing import condition_text, name_text, number_text, span_text, value_text
from g3p.rules.values import Aggregate, Call, Constant, Field, Value, table_of
from g3p.rules.windows import burst_lengths, in_window

_TIE_BREAK = 1e-3  # distance only orders the rows that fail equally many comparisons


class Rows(NamedTuple):
    """Some rows of one table, with the values that are worth showing for them."""

    table: str
    places: Sequence[int]
    values: tuple[Value, ...]


class Finding(NamedTuple):
    """What one clause or concept says of one case."""

    subject: str  # the clause or the concept
    note: str
    rows: Sequence[Rows] = ()
    failed: str = ""  # what the first of the rows, or else the case, failed
    shortfall: float = 0.0  # roughly, the number of comparisons that the case would have to pass as well
    title: str = ""  # which part of the model this belongs to, ready to go before the subject


Finder = Callable[[int], list[Finding]]  # takes the place of a case
Units = Mapping[Value, float]  # in which misses on any scale are compared


def finder(condition: Any, bags: Bags, units: Units) -> Finder:
    """A case gets a finding for each clause that has the same outcome as the whole condition."""
    meant = explicit(condition, () if bags.tabular else features_of(bags.columns))
    if isinstance(meant, Quantified):
        return _of_quantifier(meant, condition_text(condition), table_of(meant, bags).unshared(), units)
    if isinstance(meant, Predicate) or not meant.aggregated:
        return _of_values(meant, bags, units)
    outcomes = meant.holds(bags)
    parts = [((part.holds(bags) == outcomes).tolist(), finder(part, bags, units)) for part in meant.parts]
    return lambda case: [each for agrees, find in parts if agrees[case] for each in find(case)]


def _of_values(condition: Any, bags: Bags, units: Units) -> Finder:
    """For a condition on features and aggregates: each value that it compares, followed by its parts."""
    compared = dict.fromkeys(value for leaf in condition.leaves() for value in leaf.children)
    parts = dict.fromkeys(part for value in compared for part in _arguments(value) if part not in compared)
    sources = [_sources(each, bags) for each in compared | parts if isinstance(each, Aggregate)]
    # The date of a row is shown with that row anyway.
    undated = (each for each in parts if not each.aggregated or each.result(bags.column).kind != "date")
    stated, further = ([statements(each, bags, per_row=False) for each in of] for of in (compared, undated))
    text, (shortfalls, failure) = condition_text(condition), _misses(condition, bags, False, units)

    def find(case: int) -> list[Finding]:
        note, shortfall = ", ".join([state(case) for state in stated]), shortfalls.item(case)
        if further:
            note += f" ({', '.join([state(case) for state in further])})"
        failed = failure(case) if shortfall else ""
        return [Finding(text, note, [rows(case) for rows in sources], failed, shortfall)]

    return find


def _arguments(value: Value) -> Iterator[Any]:
    """The values of the case that a value is computed from, other than constants."""
    for argument in value.arguments if isinstance(value, Call) else ():
        if not isinstance(argument, Constant):
            yield from (argument, *_arguments(argument))


def _sources(aggregate: Aggregate, cases: Bags) -> Callable[[int], Rows]:
    """For a case, the rows that give an aggregate its result."""
    bags, choose = table_of(aggregate, cases).unshared(), aggregate.record.sources
    among, values = _among(aggregate.counted(bags), bags), aggregate.inputs(bags)[0]
    shown = _shown(aggregate, bags)

    def sources(case: int) -> Rows:
        if (places := among(case)) and choose:
            places = sorted({places[each] for each in choose(values[places])})
        return Rows(bags.table, places, shown)

    return sources


def _of_quantifier(clause: Quantified, text: str, bags: Bags, units: Units) -> Finder:
    mask, inside, shown = clause.counted(bags), in_window(clause.window, bags), _shown(clause, bags)
    sizes = bags.reduce(np.add, inside, empty=0, dtype=np.int64)
    figures = np.column_stack([clause.holds(bags), sizes, clause.needed(sizes)]).tolist()
    matches, tally = _among(mask, bags), cache(partial(_tally, clause, bags))
    followers = [each.followers(bags) for each in clause.walk() if isinstance(each, Followed)]
    if clause.within:
        bursts = burst_lengths(mask, clause.within, bags)
    elif clause.condition:
        shortfalls, failure = _misses(clause.condition, bags, True, units)
        misses = _among(inside & ~mask, bags, shortfalls)

    def find(case: int) -> list[Finding]:
        rows, (held, size, needed), failed, shortfall = matches(case), figures[case], text, 0.0
        note, all_match = tally(len(rows), size), len(rows) == size
        if clause.within:  # only the greatest burst counts
            rows = rows and rows[(end := bursts[rows].argmax() + 1) - bursts[rows].max() : end]
            note += f", at most {len(rows):,} of them within {span_text(clause.within).lower()}"
        lacking, later = needed - len(rows), rows
        for each in followers:
            rows = sorted({*rows, *(later := each[later].tolist())})
        if held:
            failed = ""
        elif clause.forbids:
            note += f", and only {needed - 1:,} may" if needed > 1 else ", and none may"
            shortfall = 1 - lacking
        else:
            note, shortfall = note + f", short of {needed:,}" * (needed > 1), lacking
            if not (clause.within or all_match):  # some row is to blame
                rows = misses(case)[: None if clause.kind == "every" else 1]
                failed, shortfall = failure(rows[0]), shortfalls.item(rows[0]) + lacking - 1
        return [Finding(text, note, [Rows(bags.table, rows, shown)], failed, shortfall)]

    return find


def _tally(clause: Quantified, bags: Bags, matching: int, size: int) -> str:
    window = f" in the last {span_text(clause.window).lower()}" if clause.window else ""
    rows = counted(size, "row") + f" of {bags.table}" * (bags.table != ROWS) + window
    if clause.condition is None or not size:
        return rows
    if bags.tabular:
        return "the row matches" if matching else "the row does not match"
    return f"{matching:,} of {rows} {'matches' if 1 in (matching, size) else 'match'}"


def _among(mask: Mask, bags: Bags, order: Floats | None = None) -> Callable[[int], list[int]]:
    """For a case, its rows in the mask. Given a number for each row, they come in its rising `order`."""
    places = np.flatnonzero(mask)
    bounds = np.searchsorted(places, bags.offsets).tolist()
    rows = (places if order is None else places[np.lexsort((order[mask], bags.owners[mask]))]).tolist()
    return lambda case: rows[bounds[case] : bounds[case + 1]]


def _shown(node: Quantified | Aggregate, bags: Bags) -> tuple[Value, ...]:
    """The time of the rows, the columns that the node reads, and what it computes from them."""
    names = [time.name for time in [bags.time] if time] + list(node.columns)
    holders = (each for each in node.descendants() if isinstance(each, Predicate | Aggregate))
    return (*map(Field, names), *(each.value for each in holders if isinstance(each.value, Call)))


@np.errstate(over="ignore", invalid="ignore")
def _misses(condition: Any, bags: Bags, per_row: bool, units: Units) -> tuple[Floats, Callable[[int], str]]:
    """Per row or case, the fewest comparisons that it would have to pass as well.

    They come as a number, with a little added for their distance, and in words for one that fails any.
    """
    parts = [_misses(part, bags, per_row, units) for part in condition.parts]
    counts = np.array([each for each, _ in parts])
    if isinstance(condition, And):
        return counts.sum(axis=0), lambda at: " AND ".join([say(at) for fails, say in parts if fails[at]])
    if isinstance(condition, Or):
        nearest = counts.argmin(axis=0)
        return counts.min(axis=0), lambda at: parts[nearest[at]][1](at)
    truth, text = condition.truth(bags, per_row), condition_text(condition)
    if isinstance(condition, Followed):
        (first, say), text = parts[0], f"{printing.followed_text(condition)} {condition_text(condition.then)}"
        return np.where(truth, 0, first + 1), lambda at: say(at) if first[at] else text
    limits, far = [getattr(condition, each) for each in condition.thresholds], np.ones(1)
    if isinstance(condition, Near):
        terms = np.array([term.distance(bags, per_row) for term in condition.terms])
        far = np.sqrt(terms.sum(axis=0))
    elif limits and not isinstance(limits[0], str):
        found = condition.value.evaluate(bags, per_row)
        far = np.abs(found - found.clip(limits[0], limits[-1])) / (units.get(condition.value) or 1)
    shortfalls = np.where(truth, 0, 1 + _TIE_BREAK * (1 - np.nan_to_num(1 / (1 + far))))
    return shortfalls, partial(_too_far, condition, terms) if isinstance(condition, Near) else lambda _: text


def _too_far(near: Near, distances: Floats, at: int) -> str:
    total, worst = distances[:, at].sum(), printing.term_text(near.terms[distances[:, at].argmax()])
    why = "a missing value at" if np.isnan(total) else f"distance {total:.4g}, most of all from"
    return f"NEAR ({why} {worst})"


def concept_finder(model: ConceptModel, concept: Concept, cases: Bags) -> Callable[[int, bool], Finding]:
    """For a case, the rows that cause a concept's presence; or, if it is missed, the nearest row."""
    bags, subject = table_of(concept.summary.condition, cases).unshared(), "NEAR the concept"
    presence, distances = model.presence(concept, bags), distance(concept.axes, bags)
    worst_axes = cache(lambda: np.column_stack([axis.distance(bags) for axis in concept.axes]).argmax(axis=1))
    read = {axis.column for axis in concept.axes}
    shown = tuple(Field(name) for name in concept.summary.columns if name in read)
    # Under noisy-or, a row is a cause if it is at least half as likely to belong as the best one.
    reach = np.log(2) if model.combine == "noisy-or" else 0

    def find(case: int, missed: bool) -> Finding:
        start, end = bags.offsets[case : case + 2]
        if start == end:
            return Finding(subject, "no rows, so the concept is absent", shortfall=np.inf)
        rows = start + np.argsort(distances[start:end], kind="stable")
        least, note = distances[rows[0]], f"the concept is present with probability {presence[case]:.3f}"
        if not (missed and concept.axes):
            causes = rows[distances[rows] <= least + reach].tolist()
            return Finding(subject, note, [Rows(bags.table, causes, shown)])
        axis = concept.axes[worst_axes()[rows[0]]]
        centre = f", centred at {axis.centre:.6g}" if isinstance(axis, NumericAxis) else ""
        failed = f"distance {least:.4g}, most of all from {name_text(axis.column)}{centre}"
        nearest = Rows(bags.table, rows[:1].tolist(), (Field(axis.column), *shown))
        return Finding(subject, note, [nearest], failed, least)

    return find


def statements(value: Value, bags: Bags, *, per_row: bool) -> Callable[[int], str]:
    """For a row or a case, a value as the model sees it: `dose = 9`, or `MEAN OF dose is 4.5`."""
    column, found = value.result(bags.column), value.evaluate(bags, per_row)
    if column.kind == "date" and not column.name and bags.time:  # the time of a row
        column = bags.time
    elif per_row and bags.time and value == Field(bags.time.name):
        found = bags.times  # floats would lose the last digits
    name, stored, missing = value_text(value), isinstance(value, Field), column.is_missing(found)
    text: Callable[[Any], str] = cache(partial(printing.result_text, column))
    if column.kind == "number":
        text = number_text if stored else "{:z.10g}".format
    opening = f"{name} {'=' if stored else 'is'} "
    return lambda place: f"{name} is missing" if missing[place] else opening + text(found.item(place))
