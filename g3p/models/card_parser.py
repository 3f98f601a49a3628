"""Reading a card from its text, as `card_text` writes it and as a person may have edited it."""

import json
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from itertools import pairwise, product
from typing import Any, NamedTuple

from g3p.data.bags import Label
from g3p.data.columns import Clock, Column
from g3p.data.meaning import read_level
from g3p.errors import RuleError, raised_as, tell, warn
from g3p.models.base import Origin
from g3p.models.card_model import AnyCard, NumericCardModel, Scale, ScorecardModel
from g3p.models.card_text import REST, DataLine, check
from g3p.models.model import Model, OneVsRestModel
from g3p.models.variables import MISSING, OTHER, Variable
from g3p.records import decode, replace, sound
from g3p.rules.binding import bind_rule
from g3p.rules.conditions import And, Or, Rule
from g3p.rules.monotonic import constraints_of, sign_of
from g3p.rules.parsing import parse_rule
from g3p.rules.predicates import IsMissing
from g3p.rules.printing import NUMERAL, number_text, visible
from g3p.rules.values import Aggregate, Call, Field, Use, Value, chained, together
from g3p.rules.windows import BY_ROWS, SECONDS

_matched = partial(re.fullmatch, flags=re.IGNORECASE)
_QUOTED = r'"(?:\\.|[^"\\])*"'
_LABEL = rf'{_QUOTED}|[^\s,"#]+?'
_NUMBER = r"(?:[-+−–]\s*)?(?:[0-9]++\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?"
_EDGE = rf"{_NUMBER}%?"
_STATEMENTS = {
    # Without a line's number before them, bare points could be that number with the points deleted.
    "rule": rf"(?:[0-9]+[.)]?\s+|(?=[-+−–]))({_NUMBER})\s+(.+)",
    "bands": r"(?:[0-9]+[.)]?\s+)?by\s+(.+)",
    "title": rf"scorecard for ({_LABEL})(?:, against ({REST}|{_LABEL}))?",
    "Cut-off": rf"cut-off:\s*a total of ({_NUMBER}) or more means ({_LABEL}), and less means ({_LABEL})\.?",
    "Log-odds": rf"log-odds:\s*({_NUMBER})(?:\s*\+\s*({_NUMBER})\s*[×x*]\s*total)?",
    "Base value": rf"base value:\s*({_NUMBER})",
    "Range": rf"range:\s*({_NUMBER}) to ({_NUMBER})",
    "Scale": rf"scale:\s*({_NUMBER}) at odds of ({_NUMBER}) to 1, doubling every ({_NUMBER})\.?",
    "weights": r"class weights have moved\b.*",
    "Data": r"data:\s*(\{.*\})",
}
_BAND = rf"({_NUMBER})\s++(?!(?:{_NUMBER}\s+)?if\s|by\s)(.+)"
_RANGES = (
    rf"{OTHER}|any value",
    rf"up to (?P<high>{_EDGE})",
    rf"over (?P<low>{_EDGE})(?: to (?P<high>{_EDGE}))?",
    rf"(?P<least>{_EDGE}) (?:or more|to (?P<high>{_EDGE}))",
)


class _Section(NamedTuple):
    """One card, as it is written."""

    classes: tuple[Label, ...]  # none for a numeric label
    against_rest: bool
    variables: dict[int, Variable]  # by the number of their line
    said: dict[str, tuple[str, ...]]  # the parts of each other statement


def parse_card(text: str) -> Model:
    """The model in a card's text. It has no front and no figures, since those are in comments."""
    sections, data = _sections(text)
    variables = [each for section in sections for each in section.variables.values()]
    origin = sound(Origin(reading=data.reading, question=data.question), RuleError)
    schema = _schema(data, variables)
    time = next(({"time": column.name} for column in schema if column.kind == "time"), {})
    plain = not time and not any(each.condition.aggregated for each in variables)
    tabular = plain if data.tabular is None else data.tabular
    cards: list[Any] = [_card(each, schema, tabular, data) for each in sections]
    model = cards[0]
    if len(cards) > 1:
        if not all(each.against_rest and "Cut-off" not in each.said for each in sections):
            raise RuleError("Several cards must each be for one class against the rest, with no cut-off.")
        model = OneVsRestModel(classes=tuple(card.classes[1] for card in cards), members=tuple(cards))
    respected = _directions(variables, schema) if data.columns and data.respected is None else data.respected
    origin = replace(origin, reading=time | data.reading, settings=respected or {})
    model = sound(replace(model, schema=schema, tabular=tabular, origin=origin), RuleError)
    recorded = data.respected or {}
    asked = constraints_of(recorded.get("increasing"), recorded.get("decreasing"), schema)
    for variable, (name, way) in product(cards[0].variables, asked.items()):
        if _breaks(variable, sign_of(variable.subject, {name: way})):
            tell(_refuse_broken, variable.name, name)
    if (written := re.search(r"(?m)^#.*\(check ([0-9a-f]{8})\)", text)) and written[1] != check(model):
        warn(
            "This card has been edited, so the figures in its comments no longer apply, and nothing has "
            "checked its totals against the labels. `g3p refit` fits it to data again."
        )
    return model


def parse_value(text: str) -> Value:
    """Read a value such as `COUNT OF rows (IN THE LAST 30 DAYS)`."""
    condition = parse_rule(f"{_uncommented(text)} IS MISSING").condition
    if not isinstance(condition, IsMissing):
        raise RuleError(f"{visible(text)!r} is a rule, and only a value such as MEAN OF spend has bands.")
    return condition.value


def bound_variable(variable: Variable, columns: Sequence[Column], tabular: bool) -> Variable:
    """The variable with what it lists as categories or as numbers, whichever its column holds."""
    by_name = {each.name: each for each in columns}
    if variable.is_categorical and all(NUMERAL.fullmatch(str(each)) for each, _ in variable.listed):
        plain: Any = bind_rule(Rule(replace(variable, listed=()).condition), columns).condition
        if plain.value.result(by_name.__getitem__).kind == "number":
            variable = replace(variable, listed=tuple((float(each), band) for each, band in variable.listed))
    bound: Any = bind_rule(Rule(variable.condition), columns).condition
    if variable.is_rule:
        return replace(variable, subject=bound)
    if not (tabular or bound.aggregated) and any(by_name[each].scope == "row" for each in bound.columns):
        raise RuleError(f"{variable.name} has a value for each row. Aggregate it, as with MEAN OF or MAX OF.")
    return replace(variable, subject=bound.value)


def _sections(text: str) -> tuple[list[_Section], DataLine]:
    sections, data = list[_Section](), DataLine()
    for number, line, bands in _lines(text):
        with raised_as(RuleError, f"Line {number}: "):
            kind, parts = _statement(line)
            if kind == "Data":
                data = decode(json.loads(parts[0]), DataLine)
            elif kind == "title":
                sections.append(_Section(_classes(*parts), parts[1] == REST, {}, {}))
            elif not sections:
                raise RuleError("A card starts with its title, such as 'Scorecard for ill, against well'.")
            elif kind == "rule":
                sections[-1].variables[number] = _rule(_number(parts[0]), parts[1], sections[-1].classes)
            elif kind == "bands":
                sections[-1].variables[number] = _banded(parse_value(parts[0]), bands)
            elif sections[-1].said.setdefault(kind, parts) is not parts:
                raise RuleError(f"The card has a second line {kind!r}.")
    if not sections:
        raise RuleError("The text holds no title, such as 'Scorecard for ill, against well'.")
    return sections, data


def _lines(text: str) -> list[tuple[int, str, list[Any]]]:
    """Each statement after the number of its line. A BY has the points and the text of the bands below it."""
    found, in_bands = list[tuple[int, str, list[Any]]](), False
    for number, line in enumerate(map(str.strip, re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))), 1):
        if in_bands and (band := _matched(_BAND, line)):
            found[-1][2].append(band.groups())
        elif line and not line.startswith("#"):
            found.append((number, line, []))
            in_bands = bool(_matched(_STATEMENTS["bands"], line))
    return found


def _statement(line: str) -> tuple[str, tuple[Any, ...]]:
    for kind, shape in _STATEMENTS.items():
        if found := _matched(rf"{shape}\s*(?:#.*)?", line):
            return kind, found.groups()
    raise RuleError(
        f"Cannot read {visible(line[:60])!r}. A rule goes on one line, after its signed points, as "
        "in '+2  IF age > 60'. A value in bands is headed 'BY age', and each band "
        "is a line such as '+2  over 60'. The other lines keep their wording, and a comment starts with #."
    )


def _card(section: _Section, schema: tuple[Column, ...], tabular: bool, data: DataLine) -> AnyCard:
    classes, said, variables = section.classes, section.said, []
    needed, *allowed = ("Log-odds", "Cut-off", "Scale", "weights") if classes else ("Base value", "Range")
    if stray := set(said) - {needed, *allowed}:
        raise RuleError(
            f"The line {stray.pop()!r} does not go with the title. A card for classes is headed "
            "'Scorecard for ill, against well', and one for a number 'Scorecard for cost'."
        )
    if needed not in said:
        raise RuleError(f"A card lacks its line '{needed}: ...'.")
    for number, each in section.variables.items():
        with raised_as(RuleError, f"Line {number}: "):
            if classes and (odd := [points for points in each.points if points % 1]):
                raise RuleError(f"Points are whole numbers, and {number_text(odd[0])} is not.")
            whole = replace(each, points=tuple(map(int, each.points)))
            variables.append(bound_variable(whole if classes else each, schema, tabular))
    if not classes:
        limits: Any = tuple(map(_number, said.get("Range", ()))) or None
        return NumericCardModel(variables=tuple(variables), base=_number(*said[needed]), limits=limits)
    if variables and said[needed][1] is None:
        raise RuleError("The card needs the log-odds of a point, as in 'Log-odds: -1.2 + 0.5 × total'.")
    card = ScorecardModel(
        classes=classes,
        variables=tuple(variables),
        intercept=_number(said[needed][0]),
        slope=_number(said[needed][1] or "1"),
        weighted="weights" in said,
        scale=sound(Scale(*map(_number, said["Scale"])), RuleError) if "Scale" in said else None,
    )
    if "Cut-off" not in said:
        return sound(card, RuleError)
    total, positive, negative = said["Cut-off"]
    if _classes(positive, negative) != classes:
        raise RuleError("The cut-off must name the classes of the title, in the same order.")
    card = sound(replace(card, usual_cutoff=data.usual_cutoff, picked=data.picked), RuleError)
    cutoff = math.ceil(_number(total))
    return card if cutoff == card.cutoff and not card.picked else replace(card, moved_cutoff=cutoff)


def _classes(positive: str, negative: str | None) -> tuple[Any, ...]:
    if negative is None:
        return ()
    rule = parse_rule(f"x > 0 THEN {positive}" + ("" if negative == REST else f" ELSE {negative}"))
    return f"non-{rule.then}" if negative == REST else rule.otherwise, rule.then


def _rule(points: float, text: str, classes: tuple[Label, ...]) -> Variable:
    rule, (then, otherwise) = parse_rule(text), classes[:: -1 if points > 0 else 1] or (None, None)
    if rule.then not in (None, then) or rule.otherwise not in (None, otherwise):
        raise RuleError("A line takes no THEN or ELSE: the sign of its points says which way it counts.")
    return Variable.rule(rule.condition, points)


def _banded(value: Value, bands: list[tuple[str, str]]) -> Variable:
    """The variable with these points and bands, which may come in any order."""
    parts = [(part, place) for place, (_, text) in enumerate(bands) for part in _parts(text)]
    is_count = Variable(value, ()).is_count
    from_zero = is_count and not any(_matched("(up to|over|any) .*", part) for part, _ in parts)
    ranges, listed, missing = [], [], []
    for part, place in parts:
        if _matched(rf"{MISSING}|no \S+", part):
            missing.append(place)
        elif span := _range(f"{part} to {part}" if from_zero and part.isdecimal() else part):
            ranges.append((*span, place))
        else:
            listed.append((part, place))
    ranges.sort()
    if not ranges:
        raise RuleError(f"Bands are ranges, such as 'up to 5' and 'over 5', or have one for '{OTHER}'.")
    lows, highs, order = zip(*ranges, strict=True)
    if lows[1:] != highs[:-1] or lows[0] > (-1 if from_zero else -math.inf) or highs[-1] < math.inf:
        raise RuleError("The bands must cover every number once: each starts where the one below it ends.")
    if len(set(order)) < len(order):
        raise RuleError("A band holds one range. Give the other a line of its own.")
    if len(missing) > 1 or not (missing or is_count):
        raise RuleError(f"Exactly one band must say '{MISSING}', as in 'over 5, or {MISSING}'.")
    band_of = {place: band for band, place in enumerate(dict.fromkeys([*order, *range(len(bands))]))}
    members = [(_member(part, numeric=len(ranges) > 1), band_of[place]) for part, place in listed]
    variable = Variable(
        value,
        points=tuple(_number(bands[place][0]) for place in band_of),
        edges=highs[:-1],
        listed=tuple(sorted(members, key=lambda member: member[1])),
        missing=band_of[missing[0]] if missing else 0,
    )
    return sound(variable, RuleError)


def _parts(band: str) -> list[str]:
    """What a band holds: its text, cut at each comma and any `or` after it."""
    band, part = _uncommented(band), rf'(?i)\s*(?:or\s+)?((?:{_QUOTED}|[^",])++)(?:,|$)'
    if re.sub(part, "", band):
        raise RuleError(f"Cannot read the band {visible(band[:60])!r}.")
    return [each.strip() for each in re.findall(part, band)]


def _range(text: str) -> tuple[float, float] | None:
    """The numbers over the one, and up to the other."""
    for found in filter(None, (_matched(shape, text) for shape in _RANGES)):
        ends = {name: _number(each) for name, each in found.groupdict().items() if each}
        return ends.get("low", ends.get("least", -math.inf) - 1), ends.get("high", math.inf)
    return None


def _member(text: str, numeric: bool) -> float | str:
    """A special value or a category."""
    if not _matched(_EDGE if numeric else _LABEL, text):
        raise RuleError(
            f"Cannot read the band {visible(text[:60])!r}. Write a range as 'over 5 to 10', and put a "
            "category that has spaces in double quotes."
        )
    return _number(text) if numeric else parse_rule(f"x IN {{{text}}}").condition.uses[0].categories[0]


def _number(text: str) -> float:
    plain = re.sub(r"\s", "", re.sub("[−–]", "-", text))
    if not math.isfinite(number := float(plain.removesuffix("%"))):
        raise RuleError(f"The number {text} is too large.")
    return float(Decimal(repr(number)).scaleb(-2)) if plain.endswith("%") else number


def _uncommented(text: str) -> str:
    found = re.match(rf'((?:{_QUOTED}|[^"#])*+)#', text)
    return found[1].strip() if found else text


def _directions(variables: list[Variable], schema: tuple[Column, ...]) -> dict[str, Any]:
    """The monotonic constraints that a card meets, which include any that it was fitted under."""
    steps, found = [step for each in variables for step in each.steps()], dict[str, Any]()
    for name in (column.name for column in schema if column.kind == "number"):
        way = together(chained(rule.direction(name), "up" if n > 0 else "down") for rule, n in steps)
        if way in ("up", "down"):
            found.setdefault("increasing" if way == "up" else "decreasing", []).append(name)
    return found


def _breaks(variable: Variable, sign: int | None) -> bool:
    """Missing and special values are not ranges, and may have any points."""
    ranges = variable.points[: 2 if variable.is_rule else len(variable.edges) + 1]
    steps = [after - before for before, after in pairwise(ranges)]
    return any(steps) if sign is None else any(sign * step < 0 for step in steps)


def _refuse_broken(variable: str, column: str) -> None:
    raise RuleError(
        f"The points of {variable!r} break the card's monotonic constraint on {column!r}. Mend them, fit "
        'them with `g3p refit`, or take the column out of "respected" in the Data line.'
    )


def _schema(data: DataLine, variables: list[Variable]) -> tuple[Column, ...]:
    """The training columns, and then any others that the card reads, as it takes them to be."""
    columns = {each.name: each for each in (Column(c) if isinstance(c, str) else c for c in data.columns)}
    nodes = [node for each in variables for node in each.condition.descendants()]
    uses = [use for each in variables for use in each.condition.uses]
    time = data.reading.get("time") or "time"
    timed = Use(time, "date") in uses or any(each.condition.needs_time for each in variables)
    if timed and all(each.kind != "time" for each in columns.values()):
        columns[time] = Column(time, kind="time", clock=_clock(nodes))
    # On bags, a column that stands beside an aggregate, or in bands of its own, is a feature of the case.
    joins = (node for node in nodes if isinstance(node, And | Or | Call) and node.aggregated)
    beside: list[Any] = [each for node in joins for each in node.children]
    if timed or any(node.aggregated for node in nodes):
        beside += [each.subject for each in variables if not each.is_rule]
    features = {name for each in beside if not each.aggregated for name in each.columns}
    of_any_kind = {node.value for node in nodes if isinstance(node, Aggregate) and node.record.takes == "any"}
    for use in sorted(uses, key=lambda use: (use.kind != "number", use.kind is None)):
        kind = use.kind or ("level" if Field(use.column) in of_any_kind else "number")
        column = Column(use.column, () if kind in ("level", "text") else None, kind)
        column = columns.get(use.column, replace(column, scope="bag") if use.column in features else column)
        columns[use.column] = _knowing(column, use.categories)
    return tuple(columns.values())


def _clock(nodes: list[Any]) -> Clock:
    """The kind of time that the card's units imply: dates, unless they have no unit or one of the user's."""
    spans = [getattr(node, name, None) for node in nodes for name in ("window", "within")]
    timed = [node for node in nodes if isinstance(node, Call | Aggregate) and "{unit}" in node.record.words]
    unit = max((each.unit or "" for each in spans + timed if each and each.unit != BY_ROWS), default="days")
    return Clock() if unit in (*SECONDS, "months") else Clock(dated=False, unit=unit)


def _knowing(column: Column, categories: tuple[str, ...]) -> Column:
    """A category that an edit names is matched, like the others, in any of its spellings."""
    known = column.spelling.categories
    new = [each for each in dict.fromkeys(categories) if column.kind == "level" and each not in known]
    for category in new:
        if (meant := read_level(category, column.spelling.description)) in known:
            raise RuleError(f"In column {column.name!r}, write {category!r} as training did: {meant!r}.")
    return replace(column, spelling=replace(column.spelling, categories=(*known, *new)))
