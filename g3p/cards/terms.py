"""Between the variables that users keep and read, and the terms that the selection works with."""

from typing import Any, NamedTuple

import numpy as np

from g3p.arrays import Floats
from g3p.cards.bands import BINS, MISSING_BIN, ORDERED
from g3p.cards.pool import Candidate, Pool
from g3p.cards.pricing import Term
from g3p.cards.regression import regress, whole_points
from g3p.cards.selection import Draft, Selection
from g3p.errors import RuleError
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.conditions import Quantified
from g3p.rules.editing import denied, plainly
from g3p.rules.monotonic import sign_of
from g3p.rules.values import Aggregate, Call
from g3p.settings import CardSettings


class Kept(NamedTuple):
    """A variable that every card must have. Its points are ignored, and without any its bands are learnt."""

    variable: Variable
    only_edges: bool = False  # whether the bands of missing and special values are still to be settled


class Found(NamedTuple):
    variables: list[Variable]  # with whole points
    step: float  # the coefficient of a point
    intercept: float

    @property
    def n_rules(self) -> int:
        """Special values take further rules, beside those of the cuts."""
        return sum(len(each.steps()) for each in self.variables)


def kept_term(kept: Kept, pool: Pool) -> Term:
    variable, bags = kept.variable, pool.bags
    if (sign := sign_of(variable.subject, pool.constraints)) is None:
        raise RuleError(f"No points can make the kept variable {variable.name!r} monotonic as asked.")
    if not variable.points:
        if (place := pool.add(variable.subject)) < 0:
            raise RuleError(f"The kept variable {variable.name!r} is the same for every training case.")
        return Term(place, np.zeros((BINS, 0)))
    variable = _completed(variable, pool) if kept.only_edges else variable
    if (count := len(variable.points)) > BINS:
        raise RuleError(f"The kept variable {variable.name!r} has more than {BINS} bands.")
    bands, ranges = variable.bands(bags), 2 if variable.is_rule else len(variable.edges) + 1
    steps, host = np.zeros((BINS, count - 1)), np.bincount(bands, minlength=count)[:ranges].argmax()
    steps[:ranges, : ranges - 1] = np.tri(ranges, ranges - 1, -1) * (sign or 1)
    steps[ranges:count] = steps[host] + np.eye(count - ranges, count - 1, ranges - 1)
    own = Candidate(variable.subject, variable.size - count + 1, shape=(ranges, 0, sign))
    return Term(pool.append(own, bands.astype(np.uint8)), steps, variable)


def _completed(variable: Variable, pool: Pool) -> Variable:
    """Each special value gets a band. So do missing values, or if there are none, the commonest band."""
    special = pool.specials_of(variable.subject)
    values, count = variable.values(pool.bags), len(variable.edges) + 1 + len(special)
    variable = replace(variable, listed=tuple(zip(special, range(count - len(special), count), strict=True)))
    apart, commonest = np.isnan(values).any(), np.bincount(variable.bands(pool.bags, values)).argmax()
    missing = count if apart else int(commonest) * (not variable.is_count)
    return replace(variable, points=(0,) * (count + apart), missing=missing)


def finished(draft: Draft, selection: Selection, slope: float) -> Found:
    """The card with whole points, whose scores are those of the draft times `slope`."""
    objective, pool, terms, design = selection.objective, selection.pool, draft.terms, draft.design
    ends = np.cumsum([0, *(each.count for each in terms)])
    ways, least = np.ones(ends[-1]), np.ones(ends[-1], np.int64)
    for term, start, end in zip(terms, ends, ends[1:], strict=False):
        if term.fixed:  # the labels decide the signs that no constraint does
            ranges, _, sign = pool.candidates[term.candidate].shape
            free = np.s_[start + (ranges - 1) * abs(sign) : end]
            ways[free] = np.where(draft.fit.coefficients[1:][free] < 0, -1, 1)
            least[start:end] = term.fixed.is_rule
    design = design * np.append(1, ways)
    fit = regress(design, objective, selection.prices.ridge, draft.fit, within=1e-4)
    fit = replace(fit, coefficients=fit.coefficients * slope)
    selection.prices.update(draft.fit.scores)
    points, step = whole_points(fit, objective, least, pool.settings.coarseness * selection.prices.detail)
    variables, totals = [], np.zeros(len(design))
    for number, term in enumerate(terms):
        own = np.s_[ends[number] : ends[number + 1]]
        variable, by_bin = _variable(term, term.steps @ (points * ways)[own], pool, number < selection.kept)
        totals += (earned := by_bin[pool.codes[term.candidate]])
        variables.append((-earned.std(), number, variable))
    return Found([each for *_, each in sorted(variables)], step, objective.intercept(step * totals))


def _variable(term: Term, points: Floats, pool: Pool, kept: bool) -> tuple[Variable, Floats]:
    """The variable that has these points by bin, once its lowest band has none; and those points."""
    own: Any = pool.candidates[term.candidate]
    if term.fixed:
        variable, firsts = term.fixed, list(range(len(term.fixed.points)))
    elif own.is_rule:
        # A rule that most cases pass says less to the reader than its opposite does.
        opposite = pool.codes[term.candidate].mean() > 2 / 3 and denied(own.subject)
        variable = Variable(plainly(opposite or own.subject, pool.bags), ())
        firsts = [1, 0] if opposite else [0, 1]
    else:
        steps, points = term.steps.copy(), points.copy()
        if (end := _empty_end(own.subject)) is not None and MISSING_BIN not in pool.codes[term.candidate]:
            host = end % own.shape[0]
            steps[MISSING_BIN], points[MISSING_BIN] = steps[host], points[host]
        variable, firsts = _banded(term._replace(steps=steps), own, points, pool.settings.search.set_size)
        variable = variable if kept or len(firsts) > 2 else _as_rule(variable)
    ranges = 1 if variable.is_rule else len(variable.edges) + 1
    ordinary = firsts if variable.is_categorical else firsts[:ranges]
    # Where rules are limited, the missing band gets no points, and so needs no rule.
    sparing = pool.settings.max_rules < CardSettings.max_rules and not variable.is_rule
    points = points - (points[firsts[variable.missing]] if sparing else points[ordinary].min())
    return replace(variable, points=tuple(int(each) for each in points[firsts])), points


def _as_rule(variable: Variable) -> Variable:
    """A count or a share of some rows that is cut only at zero asks whether there is such a row."""
    match variable:
        case Variable(Aggregate("count" | "share", _, where, window, table), edges=(0,), missing=0) if where:
            return Variable(Quantified("some", where, window=window, table=table), ())
    return variable


def _empty_end(value: Any) -> int | None:
    """The range that suits a case with no rows, if training had none: the first, the last, or none."""
    match value:
        case Aggregate("max" | "share"):
            return 0
        case Aggregate("min") | Call("since", [Aggregate("last_time")]):
            return -1
    return None


def _banded(term: Term, own: Candidate, points: Floats, few: int) -> tuple[Variable, list[int]]:
    """Bins with the same steps are one band. Beside the variable comes the first bin of each band."""
    ordered, categorical, _ = own.shape
    bins = [0, *sorted(range(1, ordered), key=lambda each: -points[each])] if categorical else range(ordered)
    listed = range(1, ordered) if categorical else range(ORDERED, ORDERED + len(own.listed))
    steps = {code: (term.steps[code] + 0.0).tobytes() for code in (*bins, *listed, MISSING_BIN)}
    distinct = list(dict.fromkeys(steps.values()))
    bands = {code: distinct.index(each) for code, each in steps.items()}
    firsts = [next(code for code in bands if bands[code] == band) for band in range(len(distinct))]
    members = sorted(zip(own.listed, map(bands.__getitem__, listed), strict=True), key=lambda x: x[::-1])
    if categorical and sum(band == 0 for _, band in members) > few and members[-1][1]:
        members = [each for each in members if each[1]]
    edges = [float(own.edges[code - 1]) for code in firsts if 0 < code < ordered and not categorical]
    variable = Variable(own.subject, (), tuple(edges), tuple(members))
    return replace(variable, missing=0 if variable.is_count else bands[MISSING_BIN]), firsts
