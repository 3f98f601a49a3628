"""The model as a Python module that imports nothing but `math`."""

import inspect
from collections.abc import Iterator

from g3p.data.numerals import MISSING_NUMBERS
from g3p.export import python_runtime
from g3p.export.python_rules import number, of_bag
from g3p.models.concept import Concept, ConceptModel, NominalAxis, NumericAxis
from g3p.models.model import Model
from g3p.models.one_vs_rest import OneVsRestModel
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.models.usage import missing_markers, missing_numbers, nominal_columns
from g3p.rules.printing import visible

_HEAD = '''"""A model exported by g3p.

predict(rows) takes one bag, as a list with a dict for each row, and returns its label.
None is a missing cell.
"""

import math'''
_LEGEND = """# numeric: column, centre, scale, the value that a missing cell takes
# nominal: column, the cost of each level, of any other level, and of a missing cell"""


def to_python(model: Model) -> str:
    parts = list(_definitions(model))
    return (
        "\n\n\n".join(
            [
                "\n\n".join([_HEAD, f"CLASSES = {list(model.classes)!r}\n{_columns(model)}"]),
                *parts,
                *_helpers(parts),
            ]
        )
        + "\n"
    )


def _columns(model: Model) -> str:
    nominal, markers = nominal_columns(model), missing_markers(model)
    lists = {
        "numeric": [name for name in model.columns if name not in nominal],
        "nominal": [name for name in model.columns if name in nominal],
        "missing numbers": [*sorted(MISSING_NUMBERS), *markers, *missing_numbers(model)],
        "missing levels": ["", "?", *markers],
    }
    return "COLUMNS = {\n" + "".join(f"    {key!r}: {each!r},\n" for key, each in lists.items()) + "}"


def _helpers(parts: list[str]) -> list[str]:
    """The source of the runtime's functions that the parts call, directly or not, without annotations."""
    needed: list[str] = []
    for name, function in vars(python_runtime).items():  # each comes before those that it calls
        if inspect.isfunction(function) and any(f"{name}(" in text for text in (*parts, *needed)):
            body = inspect.getsource(function).split(":\n", 1)[1].rstrip()
            needed.append(f"def {name}({', '.join(inspect.signature(function).parameters)}):\n{body}")
    return needed


def _function(name: str, *lines: str) -> str:
    return "\n    ".join([f"def {name}(rows):", *lines])


def _definitions(model: Model) -> Iterator[str]:
    read = "rows = _read(rows, COLUMNS)"
    if isinstance(model, OneVsRestModel):
        yield from _one_vs_rest(model, read)
        return
    yield _function("predict", read, f"return CLASSES[1] if {_decision(model, '')} else CLASSES[0]")
    if not isinstance(model, RuleModel):
        yield _function(
            "probability", '"""The probability of CLASSES[1]."""', read, "return _probability(rows)"
        )
    yield from _binary(model, "")


def _one_vs_rest(model: OneVsRestModel, read: str) -> Iterator[str]:
    suffixes = [f"_{place}" for place in range(len(model.members))]
    if model.default is None:
        claims = ", ".join(f"_probability{suffix}(rows)" for suffix in suffixes)
        yield _function("predict", read, f"claims = [{claims}]", "return CLASSES[claims.index(max(claims))]")
    else:
        steps = (
            f"if {_decision(member, suffixes[place])}:\n        return CLASSES[{place}]"
            for place, member in enumerate(model.members)
        )
        yield _function("predict", read, *steps, f"return {model.default!r}")
    for member, suffix in zip(model.members, suffixes, strict=True):
        yield from _binary(member, suffix)


def _decision(model: Model, suffix: str) -> str:
    if isinstance(model, ScorecardModel):
        return f"_total{suffix}(rows) >= {model.cutoff}"
    return f"_holds{suffix}(rows)" if isinstance(model, RuleModel) else f"_probability{suffix}(rows) > 0.5"


def _binary(model: Model, suffix: str) -> Iterator[str]:
    match model:
        case RuleModel():
            yield _function(f"_holds{suffix}", f"# {model.rule}", f"return {of_bag(model.rule.condition)}")
        case ScorecardModel():
            steps = (
                f"if {of_bag(item.rule.condition)}:\n        total += {item.points}" for item in model.items
            )
            yield _function(f"_total{suffix}", "total = 0", *steps, "return total")
            log_odds = f"{number(model.intercept)} + {number(model.slope)} * _total{suffix}(rows)"
            yield _function(f"_probability{suffix}", f"return _logistic({log_odds})")
        case ConceptModel():
            yield from _concepts(model, suffix)


def _concepts(model: ConceptModel, suffix: str) -> Iterator[str]:
    presence = "_noisy_or" if model.combine == "noisy-or" else "_most_likely_cause"
    if (boosting := model.boosting) is None:
        yield _function(f"_probability{suffix}", f"return {presence}(rows, _CONCEPTS{suffix}[0])")
    else:
        vote = f"_vote({presence}(rows, concept), concept, {boosting.n_bags}, {boosting.one_sided})"
        steps = [
            f"total = {number(boosting.prior)}",
            f"for concept in _CONCEPTS{suffix}:",
            f"    total += {vote}",
        ]
        yield _function(f"_probability{suffix}", *steps, "return _logistic(2 * total)")
    lines = (line for concept in model.concepts for line in _concept(concept))
    yield "\n    ".join([f"{_LEGEND}\n_CONCEPTS{suffix} = [", *lines]) + "\n]"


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
