"""The model as a Python module that needs only the standard library."""

from collections.abc import Iterator
from typing import Any, assert_never

from g3p.data.columns import Column
from g3p.export.inputs import Inputs
from g3p.export.python_rules import RulePython, number
from g3p.export.python_source import carried
from g3p.models.card import Item
from g3p.models.concept import Concept, ConceptModel, NominalAxis, NumericAxis
from g3p.models.model import Model
from g3p.models.numeric_card import NumericCardModel
from g3p.models.one_vs_rest import Member, OneVsRestModel
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.rules.printing import condition_text, visible

_OF_A_BAG = "predict(rows) takes one bag, as a list with a dict for each row, and returns its label."
_OF_A_CASE = """predict(rows, case) takes one id's rows, as dicts, and the case's line of the bag table.
predict_all(rows, cases) takes both whole tables, and returns a label for each case."""
_OF_TIME = "Rows from the as-of onwards are never seen. `as_of=` overrides the one in the data."
_LEGEND = """# numeric: column, centre, scale, the value that a missing cell takes
# nominal: column, the cost of each level, of any other level, and of a missing cell"""


def to_python(model: Model, inputs: Inputs) -> str:
    writer = _Writer(inputs)
    code = "\n\n\n".join([_constants(model, inputs), *writer.definitions(model), *writer.reading()])
    imports, helpers = carried(code)
    usage = [
        _OF_A_CASE if inputs.bag_table else _OF_A_BAG,
        *[_OF_TIME] * inputs.cut,
        "None is a missing cell.",
    ]
    head = "\n".join(['"""A model exported by g3p.\n', *usage, '"""\n', *imports])
    return "\n\n\n".join([f"{head}\n\n{code}", *helpers]) + "\n"


def _constants(model: Model, inputs: Inputs) -> str:
    tables: dict[str, dict[str, Any]] = {"COLUMNS": {each.name: _description(each) for each in inputs.rows}}
    if inputs.bag_table:
        tables["OWN_COLUMNS"] = {each.name: _description(each) for each in inputs.own}
    if time := inputs.time:
        tables["TIME"] = {
            "name": time.name,
            "dated": time.clock.dated,
            "order": time.clock.order,
            "ticks per unit": time.clock.per_unit,
            "as-of column": inputs.as_of,
            "as-of time": inputs.as_of_time,
            **_description(time),
        }
    texts = (
        f"{name} = {{\n" + "".join(f"    {key!r}: {value!r},\n" for key, value in table.items()) + "}"
        for name, table in tables.items()
    )
    return "\n".join([f"CLASSES = {list(model.classes)!r}", *texts])


def _description(column: Column) -> dict[str, Any]:
    """What `read_level` or `read_number` needs of it."""
    keys = (
        ("levels", "aliases", "numerals")
        if column.kind in ("level", "text")
        else ("decimal", "missing numbers")
    )
    return {key: column.spelling.description[key] for key in ("missing", *keys)}


class _Writer:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._rules = inputs, RulePython(inputs)
        self._bag = "rows, case" if inputs.bag_table else "rows"  # what the inner functions take
        self._given = self._bag + ", as_of=None" * bool(inputs.time)

    def definitions(self, model: Model) -> Iterator[str]:
        match model:
            case RuleModel() | ScorecardModel() | ConceptModel():
                yield self._public(
                    "predict", f"return CLASSES[1] if {self._decision(model, '')} else CLASSES[0]"
                )
                if not isinstance(model, RuleModel):
                    answer = f"return _probability({self._bag})"
                    yield self._public("probability", answer, about="The probability of CLASSES[1].")
                yield from self._member(model, "")
            case NumericCardModel():
                total = f"{number(model.base)} + _total({self._bag})"
                yield self._public("predict", f"return round({total}, {model.decimals}) + 0.0")
                yield self._total(model.items, "")
            case OneVsRestModel():
                yield self._public("predict", *self._contest(model))
                for place, member in enumerate(model.members):
                    yield from self._member(member, f"_{place}")
            case _:
                assert_never(model)

    def reading(self) -> Iterator[str]:
        """What takes the raw rows, and any case, to what the inner functions take."""
        inputs = self._inputs
        rows = "[_typed(row, COLUMNS) for row in rows]" if inputs.bag_table else "_read(rows, COLUMNS)"
        if inputs.time:
            heads = "[case]" if inputs.bag_table else "rows"
            rows = f"_read_timed(rows, COLUMNS, TIME, _end(as_of, {heads}, TIME))"
        yield _function(
            f"_bag({self._given})", f"return {rows}" + ", _typed(case, OWN_COLUMNS)" * inputs.bag_table
        )
        if inputs.bag_table:
            each = f"predict({self._given.removesuffix('=None')}) for rows, case"
            given = self._given.replace("case", "cases")
            yield _function(
                f"predict_all({given})", f"return [{each} in _by_case(rows, cases, {inputs.bag!r})]"
            )

    def _public(self, name: str, *lines: str, about: str = "") -> str:
        read = f"{self._bag} = _bag({self._given.removesuffix('=None')})"
        return _function(f"{name}({self._given})", *[f'"""{about}"""'] * bool(about), read, *lines)

    def _inner(self, name: str, *lines: str) -> str:
        return _function(f"{name}({self._bag})", *lines)

    def _contest(self, model: OneVsRestModel) -> Iterator[str]:
        if model.default is None:
            claims = (f"_probability_{place}({self._bag})" for place in range(len(model.members)))
            yield f"claims = [{', '.join(claims)}]"
            yield "return CLASSES[claims.index(max(claims))]"
        else:
            for place, member in enumerate(model.members):
                yield f"if {self._decision(member, f'_{place}')}:\n        return CLASSES[{place}]"
            yield f"return {model.default!r}"

    def _decision(self, model: Member, suffix: str) -> str:
        match model:
            case RuleModel():
                return f"_holds{suffix}({self._bag})"
            case ScorecardModel():
                return f"_total{suffix}({self._bag}) >= {model.cutoff}"
            case ConceptModel():
                return f"_probability{suffix}({self._bag}) > 0.5"
            case _:
                assert_never(model)

    def _member(self, model: Member, suffix: str) -> Iterator[str]:
        match model:
            case RuleModel(rule=rule):
                yield self._inner(
                    f"_holds{suffix}", f"# {rule}", f"return {self._rules.of_bag(rule.condition)}"
                )
            case ScorecardModel():
                yield self._total(model.items, suffix)
                log_odds = f"{number(model.intercept)} + {number(model.slope)} * _total{suffix}({self._bag})"
                yield self._inner(f"_probability{suffix}", f"return _logistic({log_odds})")
            case ConceptModel():
                yield self._inner(f"_probability{suffix}", *self._votes(model, suffix))
                lines = (line for concept in model.concepts for line in _concept(concept))
                yield "\n    ".join([f"{_LEGEND}\n_CONCEPTS{suffix} = [", *lines]) + "\n]"
            case _:
                assert_never(model)

    def _total(self, items: tuple[Item, ...], suffix: str) -> str:
        lines = ["total = 0"]
        for item in items:
            test = f"if {self._rules.of_bag(item.rule.condition)}:"
            lines += [f"# {condition_text(item.rule.condition)}", test, f"    total += {item.points}"]
        return self._inner(f"_total{suffix}", *lines, "return total")

    def _votes(self, model: ConceptModel, suffix: str) -> Iterator[str]:
        if self._inputs.own:
            yield "rows = [row | case for row in rows]"
        presence = "_noisy_or" if model.combine == "noisy-or" else "_most_likely_cause"
        if (boosting := model.boosting) is None:
            yield f"return {presence}(rows, _CONCEPTS{suffix}[0])"
            return
        yield f"total = {number(boosting.prior)}"
        yield f"for concept in _CONCEPTS{suffix}:"
        smoothing = f"{boosting.n_bags}, {boosting.one_sided}"
        yield f"    total += _vote({presence}(rows, concept), concept, {smoothing})"
        yield "return _logistic(2 * total)"


def _function(head: str, *lines: str) -> str:
    return "\n    ".join([f"def {head}:", *lines])


def _concept(concept: Concept) -> Iterator[str]:
    yield f"{{  # summary: {visible(str(concept.summary))}"
    yield f'    "weight": {number(concept.weight if concept.positive else -concept.weight)},'
    yield '    "numeric": ['
    for axis in concept.axes:
        if isinstance(axis, NumericAxis):
            yield f"        {(axis.column, float(axis.centre), float(axis.scale), float(axis.fill))!r},"
    yield "    ],"
    yield '    "nominal": ['
    for axis in concept.axes:
        if isinstance(axis, NominalAxis):
            costs = {level: float(cost) for level, cost in axis.costs}
            yield f"        {(axis.column, costs, float(axis.other), float(axis.missing))!r},"
    yield "    ],"
    yield "},"
