"""The meaning of rules in plain Python, for one case and one row at a time. None is a missing value."""

import math
import operator
import statistics
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise

from g3p.rules.conditions import And, Followed, Or, Quantified
from g3p.rules.predicates import Between, Compare, Contains, In, IsMissing, Near, NumericTerm
from g3p.rules.values import Aggregate, Constant, Field

SECONDS = {
    "seconds": 1,
    "minutes": 60,
    "hours": 3600,
    "days": 86400,
    "weeks": 7 * 86400,
    "years": 365.25 * 86400,
}
OPERATORS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "=": "eq", "!=": "ne"}


def on_paper(number, *inputs, digits=13):
    """To so many digits of the number, or of the inputs that were added up to give it."""
    magnitude = math.fsum(map(abs, inputs or [number]))
    return round(number, max(digits - 1 - Decimal(repr(magnitude)).adjusted(), 0))


def moment(ticks):
    return datetime(1970, 1, 1) + timedelta(microseconds=ticks)


FUNCTIONS = {
    "add": lambda now, a, b: on_paper(a + b, a, b),
    "subtract": lambda now, a, b: on_paper(a - b, a, b),
    "multiply": lambda now, a, b: on_paper(a * b, digits=11),
    "divide": lambda now, a, b: on_paper(a / b, digits=11) if b else None,
    "abs": lambda now, a: abs(a),
    "since": lambda now, date: None if now is None else now - date,
    "hour": lambda now, date: moment(date).hour,
    "weekday": lambda now, date: moment(date).isoweekday(),
    "month": lambda now, date: moment(date).month,
}
# Of the values that are present, the number of rows in the window, and whether there is a window or a WHERE.
AGGREGATES = {
    "count": lambda xs, rows, filtered: len(xs),
    "share": lambda xs, rows, filtered: on_paper(len(xs) / rows) if rows else None,
    "distinct": lambda xs, *_: len(set(xs)),
    "sum": lambda xs, rows, filtered: on_paper(math.fsum(xs), *xs) if xs or filtered else None,
    "mean": lambda xs, *_: on_paper(on_paper(math.fsum(xs), *xs) / len(xs)) if xs else None,
    "min": lambda xs, *_: min(xs, default=None),
    "max": lambda xs, *_: max(xs, default=None),
    "std": lambda xs, *_: on_paper(statistics.stdev(xs)) if xs[1:] else None,
    "first": lambda xs, *_: xs[0] if xs else None,
    "last": lambda xs, *_: xs[-1] if xs else None,
    "change": lambda xs, *_: on_paper(xs[-1] - xs[0], xs[-1], xs[0]) if xs else None,
    "first_time": lambda times, *_: min(times, default=None),
    "last_time": lambda times, *_: max(times, default=None),
    "gap": lambda times, *_: statistics.fmean(b - a for a, b in pairwise(times)) if times[1:] else None,
}


def plain(column, entry):
    if column.categories is not None:
        return None if entry < 0 else column.categories[entry]
    return None if math.isnan(entry) else entry


class Twin:
    """One case: its features, and a list of rows for each table. A row has its time under the key None."""

    def __init__(self, bags, place):
        store, case = bags._store, int(bags._places[place])
        self.columns = {column.name: column for column in store.columns}
        self.as_of = None if store.as_of is None else int(store.as_of[case])
        self.clock = next((each.clock for each in store.columns if each.kind == "time"), None)

        def record(columns, place):
            found = {each.name: plain(each, store.values[each.name][place].item()) for each in columns}
            return found | {None: next((found[each.name] for each in columns if each.kind == "time"), 0)}

        self.features, self.tables = record([each for each in store.columns if each.scope == "bag"], case), {}
        for name, table in store.tables.items():
            columns = [each for each in store.columns if each.scope == "row" and each.table == name]
            places = range(table.starts[case], table.starts[case] + table.sizes[case])
            self.tables[name] = [self.features | record(columns, place) for place in places]

    def rows(self, node=None):
        columns = [self.columns[name] for name in (node.columns if node else ())]
        named = [node and node.table, *(each.table for each in columns if each.scope == "row"), *self.tables]
        return self.tables[next(filter(None, named))]

    def now(self, rows):
        return (rows[-1][None] if rows else None) if self.as_of is None else self.as_of

    def ticks(self, unit):
        own = self.clock.unit or "seconds"
        return self.clock.per_unit * (1 if unit in (None, own) else SECONDS[unit] / SECONDS[own])

    def soon(self, first, then, span):
        return span is None or then[None] - first[None] <= span.length * self.ticks(span.unit)

    def window(self, rows, span):
        """The places of the rows in it."""
        if span and span.unit == "rows":
            return range(len(rows))[-int(span.length) :]
        return [place for place, row in enumerate(rows) if self.soon(row, {None: self.now(rows)}, span)]

    def value(self, value, row=None, rows=None):
        if isinstance(value, Constant):
            return value.number
        if isinstance(value, Field):
            found = (row or self.features)[value.name]
            dated = self.columns[value.name].kind == "date" and self.as_of is not None and self.clock.dated
            return None if dated and found is not None and found >= self.as_of else found
        if isinstance(value, Aggregate):
            found = self.aggregate(value)
        else:
            arguments = [self.value(each, row, rows) for each in value.arguments]
            found = (
                None
                if None in arguments
                else FUNCTIONS[value.function](self.now(rows or self.rows()), *arguments)
            )
        timed = found is not None and "{unit}" in value.record.words
        return on_paper(found / self.ticks(value.unit)) if timed else found

    def aggregate(self, node):
        rows = self.rows(node)
        inside = self.window(rows, node.window)
        chosen = [rows[place] for place in inside if self.matches(node.where, rows, place)]
        found = [self.value(node.value, row, rows) if node.value else row[None] for row in chosen]
        present = [each for each in found if each is not None]
        return AGGREGATES[node.function](present, len(inside), bool(node.where or node.window))

    def matches(self, node, rows, place):
        if isinstance(node, Followed):
            later = (
                each
                for each in range(place + 1, len(rows))
                if self.soon(rows[place], rows[each], node.within)
            )
            return self.matches(node.first, rows, place) and any(
                self.matches(node.then, rows, each) for each in later
            )
        return node is None or self.holds(node, rows[place], rows)

    def holds(self, node, row=None, rows=None):
        """Of a row or, with none, of the case. Every SOME must be spelt out."""
        if isinstance(node, And | Or):
            return (all if isinstance(node, And) else any)(
                self.holds(each, row, rows) for each in node.operands
            )
        if isinstance(node, Quantified):
            return self.quantified(node)
        if isinstance(node, Near):
            found = [(term, self.value(Field(term.column), row)) for term in node.terms]
            return all(x is not None for _, x in found) and sum(distance(*pair) for pair in found) <= 1
        found = self.value(node.value, row, rows)
        if found is None or isinstance(node, IsMissing):
            return found is None and isinstance(node, IsMissing)
        return {
            Compare: lambda: getattr(operator, OPERATORS[node.operator])(found, node.constant),
            Between: lambda: node.low <= found <= node.high,
            In: lambda: found in node.categories,
            Contains: lambda: node.text.encode().lower() in found.encode().lower(),
        }[type(node)]()

    def quantified(self, node):
        rows = self.rows(node)
        inside = self.window(rows, node.window)
        met = [rows[place] for place in inside if self.matches(node.condition, rows, place)]
        bursts = [
            sum(self.soon(row, then, node.within) for then in met[place:]) for place, row in enumerate(met)
        ]
        count, amount = max(bursts, default=0), node.amount or 0
        return {
            "some": count > 0,
            "no": count == 0,
            "every": count == len(inside),
            "count": count >= amount,
            "most": count <= amount,
            "percent": len(inside) > 0 and 100 * count >= amount * len(inside),
        }[node.kind]


def distance(term, found):
    if isinstance(term, NumericTerm):
        widths = (found - term.centre) / term.width
        return widths * widths
    return term.penalty * (found != term.category)


def twins(bags):
    return [Twin(bags, place) for place in range(len(bags))]
