"""`explain`: for each case, a model's prediction, the reason for it, and the rows behind it."""

import gc
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import chain, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from g3p.data.bags import Bags
from g3p.data.ranges import Integers, offsets_of
from g3p.explaining.evidence import TABLE_STRIDE, ConceptEvidence, Evidence, Finding, statements
from g3p.models.card_model import AnyCard, NumericCardModel, ScorecardModel
from g3p.models.concept_model import ConceptModel
from g3p.models.model import Model, OneVsRestModel, RuleModel
from g3p.models.predictions import beside, context, prediction_table
from g3p.models.reasons import ranked_reasons
from g3p.parallel import in_order
from g3p.rules.conditions import And, Condition, Or
from g3p.rules.printing import label_text
from g3p.rules.values import Field, Value, table_of, tables_in
from g3p.runtime import uncollected

_BATCH_ROWS = 50_000  # evidence holds a number per row for every node of every rule
_LEADING = 3  # the variables or concepts whose rows a one-line explanation shows
_LISTED_ROWS = 100
_ROWS_WITH_VALUES = 5
_CELL_LENGTH = 16_000  # Excel holds 32,767 UTF-16 units in a cell, and Python's csv reads 131,072 characters
_VALUE_LENGTH = 1_000
_FAINT = 0.005  # log-odds that would print as zero
_NEVER = np.iinfo(np.int64).max
_BRIEF = ["reason", "rows", "values", "failed"]
_DETAILED = ["subject", "note", "table", "row", "values", "failed"]


class _Explanation(NamedTuple):
    reason: str
    leading: list[Finding]  # what most caused the prediction; for a negative, the nearest miss comes first
    others: Callable[[], list[Finding]] = list  # everything else that counted


_Explainer = Callable[[int], _Explanation]  # takes the place of a case


def explain(model: Model, bags: Bags, *, detail: bool = False, jobs: int = 1) -> pd.DataFrame:
    """One line per case: its prediction, the `reason`, and the `rows` behind it with their `values`.

    For a negative, `rows` starts with the nearest miss, and `failed` is what that row failed. Rows are
    numbered as in the source, from 1, and their excluded columns and dates come last. `detail` gives
    instead one line for each row and each clause, rule or concept that it counts for, with no row left out.
    Where the data is one table with times, a single rule also gets `first_held`.
    """
    # Only a batch at a time has its own copy of the rows that cases share.
    tables = [table for rule in model.rules for table in tables_in(rule.condition, bags)] or [bags.table]
    bags, sizes = bags.on(tables[0]), sum(bags.on(table).sizes for table in set(tables))
    starts = np.unique(offsets_of(np.asarray(sizes))[:-1] // _BATCH_ROWS, return_index=True)[1].tolist()
    batches = [slice(*ends) for ends in pairwise([0, *starts[1:], len(bags)])]
    spread = cache(partial(_spread, model, bags))

    def explained(batch: slice) -> pd.DataFrame:
        with uncollected():
            table = _table(model, Evidence(bags[batch].unshared(), spread), detail)
            gc.collect(0)  # a batch's evidence holds reference cycles, which would keep its rows in memory
        return table

    return pd.concat(in_order(explained, batches, jobs), ignore_index=True)


def _table(model: Model, evidence: Evidence, detail: bool) -> pd.DataFrame:
    bags, cases, lines, contexts = evidence.bags, [], [], []
    explainer, writer = _explainer(model, evidence), _Writer(evidence)
    for case in range(len(bags)):
        for line, rows in writer.detailed(explainer(case)) if detail else [writer.brief(explainer(case))]:
            cases.append(case)
            lines.append([_clipped(each, _CELL_LENGTH) if type(each) is str else each for each in line])
            contexts.append(writer.context(rows))
    table = prediction_table(model, bags).iloc[cases].reset_index(drop=True)
    table = table.join(pd.DataFrame(lines, columns=_DETAILED if detail else _BRIEF))
    if detail:
        table["row"] = table["row"].astype("Int64")
        table = table if bags.tables[1:] else table.drop(columns="table")
    if isinstance(model, RuleModel) and bags.time is not None and not bags.tables[1:]:
        ticks = _first_held(model.rule.condition, bags)[cases]
        held = ticks != _NEVER
        table["first_held"] = pd.Series(bags.time.decoded(ticks * held)).convert_dtypes().where(held)
    table = beside(table, pd.DataFrame(contexts, columns=context(bags[:0], "row").columns))
    return beside(table, context(bags, "bag").iloc[cases].reset_index(drop=True))


def _first_held(condition: Condition, bags: Bags) -> Integers:
    """Per case, the time of the row after which it first held; the as-of if it has held only since."""
    held = condition.holds(bags.prefixes())
    held[:-1] &= (np.diff(bags.times) != 0) | (np.diff(bags.owners) != 0)  # rows of one time arrive together
    ticks = bags.reduce(np.minimum, np.where(held, bags.times, _NEVER), empty=_NEVER)
    return (
        ticks
        if bags.as_of is None
        else np.where((ticks == _NEVER) & condition.holds(bags), bags.as_of, ticks)
    )


def _spread(model: Model, bags: Bags, value: Value) -> float:
    """A column's is that of training, so that a case's nearest miss does not depend on the other cases."""
    for profile in (each.profile for each in model.schema if value == Field(each.name)):
        if profile and profile.low is not None and profile.high is not None and profile.low < profile.high:
            return (profile.high - profile.low) / 4
    sample = next(table_of(value, bags).batches())
    with np.errstate(over="ignore", invalid="ignore"):
        deviation = pd.Series(value.evaluate(sample, not value.aggregated)).std()
    return deviation if 0 < deviation < np.inf else 1.0


def _explainer(model: Model, evidence: Evidence) -> _Explainer:
    match model:
        case RuleModel():
            return _rule_explainer(model.rule.condition, evidence)
        case ScorecardModel() | NumericCardModel():
            return _card_explainer(model, evidence)
        case ConceptModel():
            return _concept_explainer(model, evidence.bags)
        case OneVsRestModel():
            return _one_vs_rest_explainer(model, evidence)


def _rule_explainer(condition: Condition, evidence: Evidence) -> _Explainer:
    find, joined = evidence.finder(condition), isinstance(condition, And | Or) and condition.aggregated

    def explainer(case: int) -> _Explanation:
        if len(findings := find(case)) == 1 and not joined:
            return _Explanation(findings[0].note, findings)
        findings.sort(key=attrgetter("shortfall"))
        return _Explanation("; ".join([f"{each.subject}: {each.note}" for each in findings]), findings)

    return explainer


def _card_explainer(model: AnyCard, evidence: Evidence) -> _Explainer:
    leading, reasons = (each.tolist() for each in ranked_reasons(model, evidence.bags, _LEADING))
    finders = [evidence.finder(each.condition) for each in model.variables]
    titles: list[Any] = [  # a value in bands is only measured, and so fails nothing
        {"title": f"variable {number}: "} | ({} if each.is_rule else {"subject": each.name, "failed": ""})
        for number, each in enumerate(model.variables, 1)
    ]

    def findings(places: Iterable[int], case: int) -> list[Finding]:
        return [each._replace(**titles[place]) for place in places for each in finders[place](case)]

    def explainer(case: int) -> _Explanation:
        top = [place for place in leading[case] if place >= 0]
        others = [place for place in range(len(finders)) if place not in top]
        reason = "; ".join(filter(None, reasons[case]))
        return _Explanation(reason, findings(top, case), partial(findings, others, case))

    return explainer


def _concept_explainer(model: ConceptModel, bags: Bags) -> _Explainer:
    concepts, positive = [ConceptEvidence(model, each, bags) for each in model.merged()], model.decide(bags)

    def of_one_concept(case: int) -> _Explanation:
        finding = concepts[0].finding(case, missed=not positive[case])
        return _Explanation(finding.note, [finding])

    if model.boosting is None:
        return of_one_concept
    prior, log_odds = model.prior_log_odds, model.merged_log_odds(bags)

    def nearest_miss(case: int) -> list[int]:
        """The concept of the positive class that came closest to being present, if any fell short."""
        presence = {
            place: each.presence[case] for place, each in enumerate(concepts) if each.concept.positive
        }
        absent = [place for place in presence if presence[place] <= 0.5]
        return sorted(absent, key=presence.__getitem__, reverse=True)[:1]

    def explainer(case: int) -> _Explanation:
        votes, side = [each[case] for each in log_odds], 1 if positive[case] else -1
        ranked = [place for place, vote in enumerate(votes) if abs(vote) >= _FAINT]
        ranked.sort(key=lambda place: -side * votes[place])
        top = [place for place in ranked[:_LEADING] if side * votes[place] > 0]
        nearest = [] if positive[case] else nearest_miss(case)

        def finding(place: int) -> Finding:
            missed = place in nearest or (votes[place] > 0) != concepts[place].concept.positive
            title = f"concept {place + 1} ({votes[place]:+.2f}): "
            return concepts[place].finding(case, missed)._replace(title=title)

        total, leading = prior + sum(votes), list(dict.fromkeys(nearest + top))
        parts = [f"{votes[place]:+.2f} from concept {place + 1}" for place in top]
        parts.append(f"{total - sum(votes[place] for place in top):+.2f} from the prior and the rest")
        return _Explanation(
            f"log-odds {total:+.2f}: {', '.join(parts)}",
            list(map(finding, leading)),
            lambda: [finding(place) for place in ranked if place not in leading],
        )

    return explainer


def _one_vs_rest_explainer(model: OneVsRestModel, evidence: Evidence) -> _Explainer:
    winners = model.decide(evidence.bags)
    of_member = cache(lambda place: _explainer(model.members[place], evidence))
    claimed = cache(lambda place: model.members[place].decide(evidence.bags))

    def named(place: int, findings: list[Finding]) -> list[Finding]:
        label = label_text(model.classes[place])
        return [each._replace(title=f"for {label}: {each.title}") for each in findings]

    def explainer(case: int) -> _Explanation:
        winner, places = winners[case], range(len(model.members))
        if model.default is not None and not claimed(winner)[case]:
            misses = [each for place in places for each in named(place, of_member(place)(case).leading)]
            misses.sort(key=attrgetter("shortfall"))
            return _Explanation("no rule holds, so this is the default class", misses[:1], lambda: misses[1:])
        reason, leading, others = of_member(winner)(case)
        why = "the most probable class" if model.default is None else "the first rule that holds"
        return _Explanation(f"{why}: {reason}", named(winner, leading), lambda: named(winner, others()))

    return explainer


class _Writer:
    """Turns explanations into lines of text, each with the rows that it speaks of."""

    def __init__(self, evidence: Evidence) -> None:
        bags = evidence.bags
        self._tables, self._own = bags.tables, bags.tables.index(bags.table)
        self._rows_of = cache(lambda table: evidence.on(bags.tables[table]).bags)
        self._numbers = cache(lambda table: (self._rows_of(table).source_rows + 1).item)
        self._context = context(bags, "row").astype(object).fillna("").to_numpy()
        self._statements = cache(self._statements_of)

    def brief(self, explanation: _Explanation) -> tuple[list[Any], list[int]]:
        findings = explanation.leading
        rows, values = list(dict.fromkeys(chain(*[each.rows for each in findings]))), []
        for row in rows[:_ROWS_WITH_VALUES]:
            shown = chain(*[each.values for each in findings if row in each.rows])
            values.append(f"{self._name(row, 'row ')}: {self._values(row, shown)}".removesuffix(": "))
        if len(rows) > _ROWS_WITH_VALUES:
            values.append(f"and {len(rows) - _ROWS_WITH_VALUES:,} more")
        numbers = _listed([self._name(row) for row in rows[:_LISTED_ROWS]], len(rows))
        failed = next((each.title + each.failed for each in findings if each.failed), "")
        return [explanation.reason, numbers, "; ".join(values), failed], rows

    def detailed(self, explanation: _Explanation) -> Iterator[tuple[list[Any], list[int]]]:
        for finding in explanation.leading + explanation.others() or [Finding("", explanation.reason)]:
            start = [finding.title + finding.subject, finding.note]
            if not finding.rows:
                yield [*start, None, None, "", finding.failed], []
            for place, row in enumerate(finding.rows):
                failed = "" if place else finding.failed
                yield [*start, *self._source(row), self._values(row, finding.values), failed], [row]

    def context(self, rows: list[int]) -> list[str]:
        """Each excluded column and date over the rows. A value that they all share is given once."""
        if not self._context.size:
            return [""] * self._context.shape[1]
        rows = [row % TABLE_STRIDE for row in rows if row // TABLE_STRIDE == self._own]
        texts = (
            _text(column[0])
            if len(set(column)) == 1
            else _listed(list(map(_text, column[:_LISTED_ROWS])), len(rows))
            for column in self._context[rows].T
        )
        return [_clipped(each, _CELL_LENGTH) for each in texts]

    def _source(self, row: int) -> tuple[str, int]:
        """Its table, and its number there."""
        table, place = divmod(row, TABLE_STRIDE)
        return self._tables[table], self._numbers(table)(place)

    def _name(self, row: int, word: str = "") -> str:
        table, number = self._source(row)
        return f"{table} {word}{number}" if self._tables[1:] else f"{word}{number}"

    def _statements_of(self, value: Value, table: int) -> Callable[[int], str] | None:
        """None for a value of another table."""
        rows = self._rows_of(table)
        return statements(value, rows, per_row=True) if tables_in(value, rows) in ([], [rows.table]) else None

    def _values(self, row: int, values: Iterable[Value]) -> str:
        table, place = divmod(row, TABLE_STRIDE)
        stating = (self._statements(each, table) for each in dict.fromkeys(values))
        return ", ".join([_clipped(state(place), _VALUE_LENGTH) for state in stating if state])


def _text(value: Any) -> str:
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)


def _listed(texts: list[str], count: int) -> str:
    return ", ".join(texts) + (f", and {count - len(texts)} more" if count > len(texts) else "")


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."
