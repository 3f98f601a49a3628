"""Trying each pair of common events in order, and each event in bursts.

Where only the order or the timing differs, no part of the right rule scores above chance, so evolution has no
slope to climb. These rules join its first population.
"""

from collections.abc import Iterator
from functools import partial
from itertools import islice, product
from typing import Any

import numpy as np

from g3p.grammar.derivation import Deriver
from g3p.grammar.menus import Detail, landmarks
from g3p.grammar.primitives import Language, Operator, Tree
from g3p.grammar.productions import Setting
from g3p.grammar.values import Values
from g3p.rules.conditions import Condition, Followed, Quantified
from g3p.rules.rounding import Floats
from g3p.search.scoring import SENSITIVITY, SPECIFICITY, Programs, Scorer
from g3p.search.tuning import tuned

_EVENTS, _THRESHOLDS, _KEPT, _TRIED = 48, 16, 20, 300
_FOR_PAIRS, _FOR_BURSTS = Detail(spans=3), Detail(amounts=8, spans=6)


def scout(language: Language, values: Values, scorer: Scorer, deriver: Deriver) -> list[Tree]:
    operators = [each for each in language.options if isinstance(each, Operator)]
    ordering = [each for each in operators if each.verb == "followed"]
    bursting = [each for each in operators if each.verb != "followed" and "within" in each.settings]
    events: list[Any] = landmarks(language.menus("test"), _EVENTS) if ordering or bursting else []
    # A threshold holds of many rows, so it is slow to try, and it seldom marks an event.
    spare = [each for each in events if each and each.bounds][_THRESHOLDS:]
    events = [each for each in events if each not in spare]

    def listed(operator: Operator, setting: Setting, detail: Detail) -> list[Any]:
        if setting not in operator.settings:
            return [None]
        return language.pset.terminals[operator.args[operator.settings.index(setting)]][0].menu.listed(detail)

    delays = dict.fromkeys(delay for each in ordering for delay in listed(each, "within", _FOR_PAIRS))
    bursts = dict.fromkeys(
        (amount + (each.verb == "most"), None, delay)
        for each in bursting
        for amount, delay in product(listed(each, "amount", _FOR_BURSTS), listed(each, "within", _FOR_BURSTS))
    )
    pairs = product(filter(None, events), repeat=2)
    groups = [[Quantified("some", Followed(one, other, delay)) for delay in delays] for one, other in pairs]
    groups += [[Quantified("count", event, *burst) for burst in bursts] for event in [None, *events]]
    best = islice(filter(deriver.derive, islice(_best_first(scorer, groups), _TRIED)), _KEPT)
    better = (tuned(scorer, values, each, language.fixed, partial(_leads, scorer)) for each in best)
    return list(filter(None, map(deriver.derive, better)))


def _leads(scorer: Scorer, programs: Programs) -> Floats:
    """How far each is above chance."""
    points = scorer.points(programs)
    return points[:, SENSITIVITY] + points[:, SPECIFICITY] - 1


def _best_first(scorer: Scorer, groups: list[list[Quantified]]) -> Iterator[Condition]:
    """The best of each group, as it is or denied, whichever speaks for the positive class."""
    clauses = [clause for group in groups for clause in group]
    leads, seen = _leads(scorer, scorer.compile(clauses)), set[int]()
    owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    for place in np.argsort(-np.abs(leads), kind="stable").tolist():
        if owners[place] not in seen:
            seen.add(owners[place])
            yield clauses[place] if leads[place] > 0 else _denied(clauses[place])


def _denied(clause: Quantified) -> Quantified:
    if clause.amount is None:
        return Quantified("no", clause.condition)
    return Quantified("most", clause.condition, clause.amount - 1, None, clause.within)
