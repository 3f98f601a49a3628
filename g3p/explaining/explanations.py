"""`explain`: for each case, a model's prediction, the reason for it, and the rows behind it."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
import pandas as pd

from g3p.arrays import Integers, offsets_of
from g3p.data.bags import Bags
from g3p.explaining.evidence import Finding, concept_finder, finder, statements
from g3p.models.card_model import AnyCard, NumericCardModel, ScorecardModel
from g3p.models.concept_model import ConceptModel
from g3p.models.model import Model, OneVsRestModel, RuleModel
from g3p.models.predictions import beside, context, prediction_table
from g3p.models.reasons import ranked_reasons
from g3p.parallel import in_order, uncollected
from g3p.rules.conditions import And, Condition, Or
from g3p.rules.printing import label_text
from g3p.rules.values import Field, Value, tables_in

_BATCH_ROWS = 50_000  # evidence holds a number per row for every node of every rule
_LEADING = 3  # the variables or concepts whose rows a one-line explanation shows
_LISTED, _WITH_VALUES = 100, 5  # rows, in one line
_CELL_LENGTH = 16_000  # Excel holds 32,767 UTF-16 units in a cell, and Python's csv reads 131,072 characters
_VALUE_LENGTH = 1_000
_FAINT = 0.005  # log-odds that would print as zero
_NEVER = np.iinfo(np.int64).max
_BRIEF = ["reason", "rows", "values", "failed"]
_DETAILED = ["subject", "note", "table", "row", "values", "failed"]

# For each case asked about, the reason and the findings: what most caused the prediction, or the nearest
# miss, and then, in detail, all else that counted.
_Explanations = Iterator[tuple[str, list[Finding]]]
_Row = tuple[str, int]  # its table, and its place there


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
    explained = in_order(lambda batch: _table(model, bags[batch].unshared(), detail), batches, jobs)
    return pd.concat(explained, ignore_index=True)


@uncollected()
def _table(model: Model, bags: Bags, detail: bool) -> pd.DataFrame:
    writer, cases, lines = _Writer(bags), [], []
    for case, explanation in enumerate(_explained(model, bags, range(len(bags)), detail)):
        for line in writer.detailed(*explanation) if detail else [writer.brief(*explanation)]:
            cases.append(case)
            lines.append([_clipped(each, _CELL_LENGTH) if type(each) is str else each for each in line])
    names = _DETAILED if detail else _BRIEF
    said = pd.DataFrame(lines, columns=[*names, *writer.context_names])
    table = prediction_table(model, bags).iloc[cases].reset_index(drop=True).join(said.iloc[:, : len(names)])
    if detail:
        table = table.astype({"row": "Int64"}).drop(columns=[] if bags.tables[1:] else "table")
    if isinstance(model, RuleModel) and bags.time is not None and not bags.tables[1:]:
        held = (ticks := _first_held(model.rule.condition, bags)[cases]) != _NEVER
        table["first_held"] = pd.Series(bags.time.decoded(ticks * held)).convert_dtypes().where(held)
    table = beside(table, said.iloc[:, len(names) :])
    return beside(table, context(bags, "bag").iloc[cases].reset_index(drop=True))


def _first_held(condition: Condition, bags: Bags) -> Integers:
    """Per case, the time of the row after which it first held; the as-of if it has held only since."""
    held = condition.holds(bags.prefixes())
    held[:-1] &= (np.diff(bags.times) != 0) | (np.diff(bags.owners) != 0)  # rows of one time arrive together
    ticks = bags.reduce(np.minimum, np.where(held, bags.times, _NEVER), empty=_NEVER)
    since = _NEVER if bags.as_of is None else np.where(condition.holds(bags), bags.as_of, _NEVER)
    return np.minimum(ticks, since)


def _units(model: Model) -> dict[Value, float]:
    """A column's spread in training, or else a value's largest threshold. No other case bears on them."""
    leaves: Any = [leaf for term in model.terms for leaf in term.condition.leaves()]
    limits = [(leaf.value, getattr(leaf, name)) for leaf in leaves for name in leaf.thresholds]
    sizes = sorted(((value, abs(x)) for value, x in limits if not isinstance(x, str)), key=itemgetter(1))
    known = ((Field(each.name), each.profile) for each in model.schema if each.profile)
    return dict(sizes) | {column: ((x.high or 0) - (x.low or 0)) / 4 for column, x in known}


def _explained(model: Model, bags: Bags, cases: Iterable[int], detail: bool) -> _Explanations:
    match model:
        case RuleModel():
            return _by_rule(model, bags, cases)
        case ScorecardModel() | NumericCardModel():
            return _by_card(model, bags, cases, detail)
        case ConceptModel():
            return _by_concepts(model, bags, cases, detail)
        case OneVsRestModel():
            return _by_class(model, bags, detail)


def _by_rule(model: RuleModel, bags: Bags, cases: Iterable[int]) -> _Explanations:
    condition = model.rule.condition
    joined = isinstance(condition, And | Or) and condition.aggregated
    for findings in map(finder(condition, bags, _units(model)), cases):
        findings.sort(key=attrgetter("shortfall"))
        notes = [f"{each.subject}: {each.note}" if joined or findings[1:] else each.note for each in findings]
        yield "; ".join(notes), findings


def _by_card(card: AnyCard, bags: Bags, cases: Iterable[int], detail: bool) -> _Explanations:
    leading, reasons = (each.tolist() for each in ranked_reasons(card, bags, _LEADING))
    units = _units(card)
    finders = [finder(each.condition, bags, units) for each in card.variables]
    titles: list[Any] = [  # a value in bands is only measured, and so fails nothing
        {"title": f"variable {number}: "} | ({} if each.is_rule else {"subject": each.name, "failed": ""})
        for number, each in enumerate(card.variables, 1)
    ]
    for case in cases:
        places = dict.fromkeys([*leading[case], *range(len(finders) * detail)])
        findings = [each._replace(**titles[n]) for n in places if n >= 0 for each in finders[n](case)]
        yield "; ".join(filter(None, reasons[case])), findings


def _by_concepts(model: ConceptModel, bags: Bags, cases: Iterable[int], detail: bool) -> _Explanations:
    concepts, positive = model.merged(), model.decide(bags)
    finders = [concept_finder(model, each, bags) for each in concepts]
    if model.boosting is None:
        yield from ((each.note, [each]) for each in (finders[0](case, not positive[case]) for case in cases))
        return
    log_odds = model.merged_log_odds(bags)
    presence = {n: model.presence(each, bags) for n, each in enumerate(concepts) if each.positive}
    for case in cases:
        votes, side = [each[case] for each in log_odds], 1 if positive[case] else -1
        ranked = [n for n, vote in enumerate(votes) if abs(vote) >= _FAINT]
        ranked.sort(key=lambda n: -side * votes[n])
        top = [n for n in ranked[:_LEADING] if side * votes[n] > 0]
        # A negative's nearest miss is the concept of the positive class that came closest to being present.
        absent = [n for n in presence if side < 0 and presence[n][case] <= 0.5]
        nearest, findings = sorted(absent, key=lambda n: -presence[n][case])[:1], []
        for n in dict.fromkeys(nearest + (ranked if detail else top)):
            finding = finders[n](case, n in nearest or (votes[n] > 0) != concepts[n].positive)
            findings.append(finding._replace(title=f"concept {n + 1} ({votes[n]:+.2f}): "))
        total = model.prior_log_odds + sum(votes)
        parts = [f"{votes[n]:+.2f} from concept {n + 1}" for n in top]
        parts.append(f"{total - sum(votes[n] for n in top):+.2f} from the prior and the rest")
        yield f"log-odds {total:+.2f}: {', '.join(parts)}", findings


def _by_class(model: OneVsRestModel, bags: Bags, detail: bool) -> _Explanations:
    """The winning class explains a case. One that no rule claims gets the nearest miss of any."""
    claimed = np.any([each.decide(bags) for each in model.members], axis=0) | (model.default is None)
    asked = (model.decide(bags) == np.arange(len(model.members))[:, None]) | ~claimed  # classes × cases
    members = zip(model.standing_alone, asked, strict=True)
    by_class = [_explained(each, bags, np.flatnonzero(own).tolist(), detail) for each, own in members]
    why = "the most probable class" if model.default is None else "the first rule that holds"
    for case in range(len(bags)):
        findings = []
        for place in np.flatnonzero(asked[:, case]):
            (reason, own), title = next(by_class[place]), f"for {label_text(model.classes[place])}: "
            findings += [each._replace(title=title + each.title) for each in own]
        if claimed[case]:
            yield f"{why}: {reason}", findings
        else:
            findings.sort(key=attrgetter("shortfall"))
            yield "no rule holds, so this is the default class", findings if detail else findings[:1]


class _Writer:
    """Turns explanations into lines. Each ends with the excluded columns and the dates of its rows."""

    def __init__(self, bags: Bags) -> None:
        rows_of, frame = cache(lambda table: bags.on(table).unshared()), context(bags, "row")
        stated = cache(lambda table, value: statements(value, rows_of(table), per_row=True))
        self._stating = cache(lambda table, values: [stated(table, each) for each in dict.fromkeys(values)])
        self._numbers = cache(lambda table: (rows_of(table).source_rows + 1).item)
        self._table, self._is_one_table = bags.table, len(bags.tables) == 1
        self.context_names, self._context = frame.columns, list(frame.astype(object).fillna("").to_numpy().T)

    def brief(self, reason: str, findings: list[Finding]) -> list[Any]:
        rows = list(shown := _by_row(findings))
        values = [f"{self._name(at, 'row ')}: {self._values(at, shown[at])}" for at in rows[:_WITH_VALUES]]
        values += [f"and {len(rows) - _WITH_VALUES:,} more"] * (len(rows) > _WITH_VALUES)
        numbers = _listed([self._name(row) for row in rows[:_LISTED]], len(rows))
        failed = next((each.title + each.failed for each in findings if each.failed), "")
        stated = "; ".join([each.removesuffix(": ") for each in values])
        return [reason, numbers, stated, failed, *self._context_of(rows)]

    def detailed(self, reason: str, findings: list[Finding]) -> Iterator[list[Any]]:
        for finding in findings or [Finding("", reason)]:
            start, failed = [finding.title + finding.subject, finding.note], finding.failed
            if not (shown := _by_row([finding])):
                yield [*start, None, None, "", failed, *self._context_of([])]
            for row, values in shown.items():
                number = self._numbers(row[0])(row[1])
                yield [*start, row[0], number, self._values(row, values), failed, *self._context_of([row])]
                failed = ""

    def _name(self, row: _Row, word: str = "") -> str:
        table, place = row
        return f"{'' if self._is_one_table else table + ' '}{word}{self._numbers(table)(place)}"

    def _values(self, row: _Row, values: tuple[Value, ...]) -> str:
        table, place = row
        return ", ".join([_clipped(state(place), _VALUE_LENGTH) for state in self._stating(table, values)])

    def _context_of(self, rows: list[_Row]) -> Iterator[str]:
        """A value that all the rows share is given once."""
        for column in self._context:
            found = [column[place] for table, place in rows if table == self._table]
            found = found[:1] if len(set(found)) == 1 else found
            yield _listed(list(map(_text, found[:_LISTED])), len(found))


def _by_row(findings: list[Finding]) -> dict[_Row, tuple[Value, ...]]:
    """Their rows in order, each with all the values to show for it."""
    shown: dict[_Row, tuple[Value, ...]] = {}
    for finding in findings:
        for table, places, values in finding.rows:
            for place in places:
                shown[table, place] = shown.get((table, place), ()) + values
    return shown


def _text(value: Any) -> str:
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)


def _listed(texts: list[str], count: int) -> str:
    return ", ".join(texts) + (f", and {count - len(texts)} more" if count > len(texts) else "")


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."
