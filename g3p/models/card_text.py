"""The lines of a card's text that are the model, written and read. All else in the text is comment."""

import hashlib
import json
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

from msgspec.structs import asdict, astuple

from g3p.data.bags import Label
from g3p.data.clock import Clock
from g3p.data.columns import ROWS, Column, Scope
from g3p.data.meaning import read_level
from g3p.errors import G3PWarning, RuleError
from g3p.models.band_text import (
    LABEL,
    NUMBER,
    SIGN,
    UNSIGNED,
    bound_variable,
    parse_bands,
    parse_number,
    parse_value,
)
from g3p.models.base import Origin
from g3p.models.card_description import (
    WEIGHTED,
    band_rows,
    bands_table,
    link,
    possible_totals,
    scale_sentence,
    subject,
)
from g3p.models.card_model import AnyCard, NumericCardModel, ScorecardModel
from g3p.models.front import scaled
from g3p.models.model import Model, OneVsRestModel, members_of
from g3p.models.variables import Variable
from g3p.models.wording import aligned
from g3p.records import Record, decode, encode, replace
from g3p.rules.conditions import And, Condition, Or, Rule
from g3p.rules.parsing import parse_rule
from g3p.rules.printing import label_text, number_text, visible
from g3p.rules.values import Aggregate, Call, Field, Use
from g3p.rules.windows import BY_ROWS, SECONDS

_REST = "the rest"
_MARGIN = 70  # the figures of shorter lines stand in a column
_STATEMENTS = {
    "title": rf"scorecard for ({LABEL})(?:, against ({_REST}|{LABEL}))?",
    "Cut-off": rf"cut-off:\s*a total of ({NUMBER}) or more means ({LABEL}), and less means ({LABEL})\.?",
    "Log-odds": rf"log-odds:\s*({NUMBER})(?:\s*\+\s*({NUMBER})\s*[×x*]\s*total)?",
    "Base value": rf"base value:\s*({NUMBER})",
    "Range": rf"range:\s*({NUMBER}) to ({NUMBER})",
    "Scale": rf"scale:\s*({NUMBER}) at odds of ({NUMBER}) to 1, doubling every ({NUMBER})\.?",
    "weights": r"class weights have moved\b.*",
    "Data": r"data:\s*(\{.*\})",
}
# Without a line's number before them, bare points could be that number with the points deleted.
_LINE = re.compile(rf"(?:[0-9]+[.)]?\s+({NUMBER})|({SIGN}\s*{UNSIGNED}))\s+(.+)", re.IGNORECASE)
_BANDED = re.compile(r"(?:[0-9]+[.)]?\s+)?by\s+(.+)", re.IGNORECASE)
_BAND = re.compile(rf"({NUMBER})\s++(?!(?:{NUMBER}\s+)?if\s)(.+)", re.IGNORECASE)
_OF_A_CARD = re.compile(r"^[ \t\ufeff]*(scorecard for |log-odds:|base value:)", re.IGNORECASE | re.MULTILINE)
_CHECK = re.compile(r"^#.*\(check ([0-9a-f]{8})\)", re.MULTILINE)


class _Data(Record, omit_defaults=True):
    """What it takes to read new data as the training data was read, and to fit the card again.

    A bare name is a column of numbers.
    """

    tabular: bool | None = None
    reading: dict[str, Any] = {}  # noqa: RUF012  # msgspec copies it
    columns: tuple[str | Column, ...] = ()
    respected: dict[str, Any] = {}  # noqa: RUF012
    usual_cutoff: int | None = None  # any other is the user's choice


def title_line(card: AnyCard, *, member: bool) -> str:
    if isinstance(card, NumericCardModel):
        return f"Scorecard for {subject(card)}"
    negative, positive = map(label_text, card.classes)
    return f"Scorecard for {positive}, against {_REST if member else negative}"


def variable_lines(card: AnyCard) -> list[str]:
    """The first is their heading. That and the training figures are comments."""
    header = [each for each in bands_table(card).header if each != "Score"]
    rows = [
        ("# No.", header[2], "Variable and band", *header[3:]),
        *(row[: len(header)] for row in _rows(card)),
    ]
    lines = aligned([row[:3] for row in rows], ragged=True)
    if len(header) > 3:
        margin = max(
            len(line) for line, row in zip(lines, rows, strict=True) if len(line) <= _MARGIN and row[3]
        )
        figures = aligned([row[3:] for row in rows], ragged=False)
        lines = [f"{a:{margin}}  # {b}" if b else a for a, b in zip(lines, figures, strict=True)]
    return lines if card.variables else []


def _rows(card: AnyCard) -> Iterator[tuple[str, ...]]:
    for number, each in enumerate(card.variables, 1):
        if not each.is_rule:
            yield str(number), "", f"BY {each.name}", "", ""
        for text, points, *figures in band_rows(card, each):
            said = (str(number), points, f"IF {each.name}") if each.is_rule else ("", points, f"  {text}")
            yield *said, *figures


def link_lines(card: AnyCard, *, member: bool) -> list[str]:
    """How the lines' total becomes an answer."""
    if isinstance(card, NumericCardModel):
        limits = ["Range: {} to {}".format(*map(number_text, card.limits))] if card.limits else []
        return [f"Base value: {number_text(card.base)}", *limits]
    negative, positive = map(label_text, card.classes)
    totals = possible_totals(card)
    decides = not member and (card.moved_cutoff is not None or totals[0] < card.cutoff <= totals[-1])
    cutoff = f"Cut-off: a total of {card.cutoff} or more means {positive}, and less means {negative}."
    lines = [cutoff] * decides + [f"Log-odds: {link(card)}"] + [WEIGHTED] * card.weighted
    if card.scale:
        stated = "Scale: {} at odds of {} to 1, doubling every {}".format(
            *map(number_text, astuple(card.scale))
        )
        lines += [stated, f"# {visible(scale_sentence(card) or '')}"]
    return lines


def statements(model: Model) -> Iterator[str]:
    """The lines that say what the model predicts, in their order in the text."""
    for card in members_of(model):
        listed, linked = variable_lines(card), link_lines(card, member=card is not model)
        yield title_line(card, member=card is not model)
        yield from listed + linked if isinstance(card, ScorecardModel) else linked + listed


_USUAL = {"kind": "number", "scope": "row", "clock": {}, "spelling": {}, "table": ROWS}


def data_line(model: Model) -> str:
    schema = (replace(each, profile=None) for each in model.schema)
    columns = (each.name if each == Column(each.name) else each for each in schema)
    origin, usual = model.origin, getattr(model, "usual_cutoff", None)
    data = encode(_Data(model.tabular, dict(origin.reading), tuple(columns), origin.respected, usual))
    for column in (each for each in data.get("columns", ()) if isinstance(each, dict)):
        # msgspec leaves a default out only if it is the very same object.
        for entries, defaults in (column.get("clock", {}), asdict(Clock())), (column, _USUAL):
            for key in [key for key, default in defaults.items() if entries.get(key, ...) == default]:
                del entries[key]
    return f"Data: {visible(json.dumps(data, ensure_ascii=False))}"


def check(model: Model) -> str:
    """Eight digits that change with any edit that changes a prediction."""
    said = [
        (
            aligned(
                [("# No.", bands_table(card).header[2], "Rule"), *(r[:3] for r in _rows(card))], ragged=True
            ),
            card.base + 0.0 if isinstance(card, NumericCardModel) else (link(card), card.cutoff),
            *filter(None, [getattr(card, "limits", None), encode(getattr(card, "scale", None))]),
        )
        for card in members_of(model)
        if card.variables
    ]
    return hashlib.sha256(json.dumps(said).encode()).hexdigest()[:8]


def is_card(text: str) -> bool:
    return _OF_A_CARD.search(text.replace("\r", "\n")) is not None


def parse_card(text: str) -> Model:
    """The model in a card's text. It has no front and no figures, since those are in comments."""
    sections, data = _sections(text)
    typed = [[_typed(line) for line in section.lines] for section in sections]
    conditions = [each.condition for variables in typed for each in variables]
    if problem := Origin(reading=data.reading).fault():
        raise RuleError(problem)
    banded = [each.subject for variables in typed for each in variables if not each.is_rule]
    schema = _schema(data, conditions, banded)
    time = next(({"time": column.name} for column in schema if column.kind == "time"), {})
    of_rows = not time and not any(each.aggregated for each in conditions)
    tabular = of_rows if data.tabular is None else data.tabular
    cards = [_card(*each, schema, tabular, data.usual_cutoff) for each in zip(sections, typed, strict=True)]
    model: Model = cards[0]
    if len(cards) > 1:
        members = tuple(card for card in cards if isinstance(card, ScorecardModel))
        if not all(section.against == _REST and "Cut-off" not in section.said for section in sections):
            raise RuleError("Several cards must each be for one class against the rest, with no cut-off.")
        model = OneVsRestModel(classes=tuple(card.classes[1] for card in members), members=members)
    origin = Origin(reading=time | data.reading, settings=data.respected)
    model = replace(model, schema=schema, tabular=tabular, origin=origin)
    if problem := model.fault():
        raise RuleError(problem)
    if (fitted := _CHECK.search(text)) and fitted[1] != check(model):
        message = (
            "This card has been edited, so the figures in its comments no longer apply, and nothing has "
            "checked its totals against the labels. `g3p refit` fits it to data again."
        )
        warnings.warn(message, G3PWarning, stacklevel=2)
    return model


class _Line(NamedTuple):
    """A rule with its points, or a value with the points and the text of each of its bands."""

    place: int  # in the text
    subject: Any
    bands: list[tuple[float, str]]


class _Section(NamedTuple):
    """One card, as far as it has been read."""

    name: str
    against: str | None  # None for a numeric label
    lines: list[_Line]
    said: dict[str, tuple[str, ...]]


def _card(
    section: _Section, typed: list[Variable], schema: tuple[Column, ...], tabular: bool, usual: int | None
) -> AnyCard:
    name, against, lines, said = section
    needed, *allowed = (
        ("Base value", "Range") if against is None else ("Log-odds", "Cut-off", "Scale", "weights")
    )
    if stray := set(said) - {needed, *allowed}:
        raise RuleError(
            f"The line {stray.pop()!r} does not go with the title. A card for classes is headed "
            "'Scorecard for ill, against well', and one for a number 'Scorecard for cost'."
        )
    if needed not in said:
        raise RuleError(f"The card for {name} lacks its line '{needed}: ...'.")
    classes = (
        (f"non-{_label(name)}" if against == _REST else _label(against), _label(name)) if against else ()
    )
    variables = tuple(_bound(*each, classes, schema, tabular) for each in zip(lines, typed, strict=True))
    if against is None:
        limits: Any = tuple(map(parse_number, said.get("Range", ()))) or None
        return NumericCardModel(variables=variables, base=parse_number(said[needed][0]), limits=limits)
    if variables and said[needed][1] is None:
        raise RuleError(
            "A card with variables needs the log-odds of a point, as in 'Log-odds: -1.2 + 0.5 × total'."
        )
    intercept, slope = (parse_number(each or "1") for each in said[needed])
    card = ScorecardModel(
        classes=classes, variables=variables, intercept=intercept, slope=slope, weighted="weights" in said
    )
    if problem := card.fault():
        raise RuleError(problem)
    if "Scale" in said:
        card = scaled(card, *map(parse_number, said["Scale"]))
    if "Cut-off" not in said:
        return card
    total, positive, negative = said["Cut-off"]
    if (_label(negative), _label(positive)) != classes:
        raise RuleError("The cut-off must name the classes of the title, in the same order.")
    cutoff = math.ceil(parse_number(total))
    card = replace(card, usual_cutoff=usual)
    return card if cutoff == card.cutoff else replace(card, moved_cutoff=cutoff)


def _typed(line: _Line) -> Variable:
    with _on_line(line.place):
        if isinstance(line.subject, Rule):
            return Variable.rule(line.subject.condition, line.bands[0][0])
        return parse_bands(line.subject, line.bands)


def _bound(
    line: _Line, typed: Variable, classes: tuple[Label, ...], schema: tuple[Column, ...], tabular: bool
) -> Variable:
    with _on_line(line.place):
        if classes and (odd := [each for each in typed.points if each % 1]):
            raise RuleError(f"Points are whole numbers, and {number_text(odd[0])} is not.")
        variable = bound_variable(
            replace(typed, points=tuple(map(int, typed.points))) if classes else typed, schema, tabular
        )
        if variable.is_rule:
            then, otherwise = classes[:: -1 if variable.points[1] > 0 else 1] or (None, None)
            if line.subject.then not in (None, then) or line.subject.otherwise not in (None, otherwise):
                raise RuleError(
                    "A card's line takes no THEN or ELSE: the sign of its points says which way it counts."
                )
    return variable


@contextmanager
def _on_line(place: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:  # ours, and those of JSON
        raise RuleError(f"Line {place}: {error}") from None


def _sections(text: str) -> tuple[list[_Section], _Data]:
    sections: list[_Section] = []
    data, bands = _Data(), None  # those of the value that is being read
    for place, whole in enumerate(re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff")), 1):
        if not (content := whole.strip()) or content.startswith("#"):
            continue
        with _on_line(place):
            if bands is not None and (band := _BAND.fullmatch(content)) and not _BANDED.fullmatch(content):
                bands.append((parse_number(band[1]), band[2]))
                continue
            (kind, parts), bands = _statement(content), None
            if kind == "Data":
                data = decode(json.loads(parts[0]), _Data)
            elif kind == "title":
                sections.append(_Section(parts[0], parts[1], [], {}))
            elif not sections:
                raise RuleError("A card starts with its title, such as 'Scorecard for ill, against well'.")
            elif kind == "line":
                sections[-1].lines.append(
                    _Line(place, parse_rule(parts[2]), [(parse_number(parts[0] or parts[1]), "")])
                )
            elif kind == "banded":
                bands = list[tuple[float, str]]()
                sections[-1].lines.append(_Line(place, parse_value(parts[0]), bands))
            elif sections[-1].said.setdefault(kind, parts) is not parts:
                raise RuleError(f"The card has a second line {kind!r}.")
    if not sections:
        raise RuleError("The text holds no title, such as 'Scorecard for ill, against well'.")
    return sections, data


def _statement(content: str) -> tuple[str, tuple[Any, ...]]:
    for kind, pattern in ("line", _LINE), ("banded", _BANDED):
        if found := pattern.fullmatch(content):
            return kind, found.groups()
    for kind, shape in _STATEMENTS.items():
        if found := re.fullmatch(rf"{shape}\s*(?:#.*)?", content, re.IGNORECASE):
            return kind, found.groups()
    raise RuleError(
        f"Cannot read {visible(content[:60])!r}. A rule goes on one line, after its signed points, as "
        "in '+2  IF age > 60'. A value in bands is headed 'BY age', and each band "
        "is a line such as '+2  over 60'. The other lines keep their wording, and a comment starts with #."
    )


def _schema(data: _Data, conditions: list[Condition], banded: list[Any]) -> tuple[Column, ...]:
    """The training columns, and then any others that the rules read, as the rules take them to be."""
    columns = {each.name: each for each in (Column(c) if isinstance(c, str) else c for c in data.columns)}
    nodes = [node for condition in conditions for node in condition.descendants()]
    uses = [use for condition in conditions for use in condition.uses]
    time = data.reading.get("time") or "time"
    timed = Use(time, "date") in uses or any(each.needs_time for each in conditions)
    if timed and all(each.kind != "time" for each in columns.values()):
        columns[time] = Column(time, kind="time", clock=_clock(nodes))
    beside_aggregates = (
        node.children for node in nodes if isinstance(node, And | Or | Call) and node.aggregated
    )
    of_bags = timed or any(each.aggregated for each in conditions)
    plain = chain(*beside_aggregates, banded * of_bags)
    features = {name for part in plain if not part.aggregated for name in part.columns}
    of_any_kind = {node.value for node in nodes if isinstance(node, Aggregate) and node.record.takes == "any"}
    for use in sorted(uses, key=lambda use: (use.kind != "number", use.kind is None)):
        kind = use.kind or ("level" if Field(use.column) in of_any_kind else "number")
        categories = () if kind in ("level", "text") else None
        scope: Scope = "bag" if use.column in features else "row"
        columns.setdefault(use.column, Column(use.column, categories, kind, scope))
    return tuple(_knowing(column, uses) for column in columns.values())


def _clock(nodes: list[Any]) -> Clock:
    """The kind of time that the rules' units imply: dates, unless they have no unit or one of the user's."""
    spans = [getattr(node, name, None) for node in nodes for name in ("window", "within")]
    timed = [node for node in nodes if isinstance(node, Call | Aggregate) and "{unit}" in node.record.words]
    units = (each.unit or "" for each in (*spans, *timed) if each and each.unit != BY_ROWS)
    unit = max(units, default="days")
    return Clock() if unit in (*SECONDS, "months") else Clock(dated=False, unit=unit)


def _knowing(column: Column, uses: list[Use]) -> Column:
    """A category that an edit names is matched, like the others, in any of its spellings."""
    known = column.spelling.categories
    named = dict.fromkeys(
        category for use in uses if use.column == column.name for category in use.categories
    )
    if column.kind != "level" or not (new := tuple(category for category in named if category not in known)):
        return column
    for category in new:
        if (meant := read_level(category, column.spelling.description)) in known:
            raise RuleError(
                f"In column {column.name!r}, write {category!r} as the training data did: {meant!r}."
            )
    return replace(column, spelling=replace(column.spelling, categories=known + new))


def _label(text: str) -> Any:
    return parse_rule(f"x > 0 THEN {text}").then
