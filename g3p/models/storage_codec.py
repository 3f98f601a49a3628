"""Models to and from JSON values. The fields' annotations say what each value must be."""

import dataclasses
import json
import math
from collections.abc import Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from g3p.data.columns import Column
from g3p.errors import ModelError, suggestion
from g3p.models.concept import ConceptModel, NominalAxis, NumericAxis
from g3p.models.model import Model
from g3p.models.one_vs_rest import OneVsRestModel
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.models.storage_checks import fault
from g3p.rules import tree
from g3p.rules.soundness import MAX_NESTING

# Where one of several classes may stand, the key "type" says which.
_TAGS: dict[Any, str] = {
    RuleModel: "rule",
    ConceptModel: "concepts",
    ScorecardModel: "scorecard",
    OneVsRestModel: "one-vs-rest",
    NumericAxis: "numeric",
    NominalAxis: "nominal",
    tree.NumericTerm: "numeric",
    tree.NominalTerm: "nominal",
    tree.Comparison: "comparison",
    tree.Between: "between",
    tree.OneOf: "one-of",
    tree.IsMissing: "is-missing",
    tree.Near: "near",
    tree.And: "and",
    tree.Or: "or",
    tree.Quantified: "quantified",
    tree.Summary: "summary",
}
_KIND_NAMES = {str: "text", int: "a whole number", float: "a number", bool: "true or false", NoneType: "null"}
_CONTAINER_NAMES: dict[type, str] = {dict: "an object", list: "a list"}
_MAX_DEPTH = 2 * MAX_NESTING + 16  # each level of a rule is an object and a list
_Path = tuple[str | int, ...]


def encode(value: Any) -> Any:
    if isinstance(value, Column):
        plain = Column(value.name, value.levels)
        differing = [key for key in _field_hints(Column) if getattr(value, key) != getattr(plain, key)]
        return {key: encode(getattr(value, key)) for key in ("name", "levels", *differing)}
    if dataclasses.is_dataclass(value):
        tag = {"type": _TAGS[type(value)]} if type(value) in _TAGS else {}
        return tag | {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): encode(each) for key, each in value.items()}
    if isinstance(value, tuple | list | np.ndarray):
        return [encode(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # JSON has no such number, and only a recorded setting can be one
    return value.item() if isinstance(value, np.generic) else value


def decode(document: Any, hint: Any = Model) -> Any:
    """The value of type `hint` that some JSON describes, or a `ModelError` that says where it is wrong."""
    return _decode(document, hint, ())


def _decode(value: Any, hint: Any, path: _Path) -> Any:
    if len(path) > _MAX_DEPTH:
        raise _error(path[:4], f"It is nested more than {MAX_NESTING} levels deep.")
    options = _options(hint)
    if isinstance(value, dict):
        return _decode_object(value, options, path)
    for option in options:
        if isinstance(value, list) and get_origin(option) is tuple:
            return _decode_list(value, get_args(option), path)
        if type(value) is option or (get_origin(option) is Literal and value in get_args(option)):
            return _in_range(value, path)
    if type(value) is int and float in options:
        return float(_in_range(value, path))
    raise _mismatch(value, options, path)


def _decode_object(value: dict[str, Any], options: tuple[Any, ...], path: _Path) -> Any:
    if get_origin(options[0]) is Mapping:
        return {key: _decode(each, get_args(options[0])[1], (*path, key)) for key, each in value.items()}
    classes: dict[str | None, Any]
    classes = {_TAGS.get(option): option for option in options if dataclasses.is_dataclass(option)}
    if not classes:
        raise _mismatch(value, options, path)
    given = dict(value)
    tag = None if None in classes else _decode(given.pop("type", None), Literal[*classes], (*path, "type"))
    hints = _field_hints(classes[tag])
    if unknown := [key for key in given if key not in hints]:
        raise _error(path, f"The key {unknown[0]!r} is unknown.{suggestion(unknown[0], hints)}")
    if classes[tag] is Column:
        hints = {key: hints[key] for key in ("name", "levels", *given)}
    if absent := [key for key in hints if key not in given]:
        raise _error(path, f"The key {absent[0]!r} is missing.")
    built = classes[tag](**{key: _decode(given[key], hints[key], (*path, key)) for key in hints})
    if problem := fault(built):
        raise _error(path, problem)
    return built


def _decode_list(values: list[Any], hints: tuple[Any, ...], path: _Path) -> Any:
    if hints[-1] is Ellipsis:
        hints = hints[:1] * len(values)
    if len(values) != len(hints):
        raise _error(path, f"Expected {len(hints)} values, found {len(values)}.")
    decoded = [_decode(each, hints[place], (*path, place)) for place, each in enumerate(values)]
    return decoded if Any in hints else tuple(decoded)


def _in_range(value: Any, path: _Path) -> Any:
    if isinstance(value, int | float) and not abs(value) <= np.finfo(float).max.item():
        raise _error(path, "The number is not finite.")
    return value


@cache
def _options(hint: Any) -> tuple[Any, ...]:
    """The types that may stand where `hint` does."""
    if hint is Any:
        return Mapping[str, Any], tuple[Any, ...], *_KIND_NAMES
    if hint is Model:
        return tuple(each for each in _TAGS if issubclass(each, Model))
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


@cache
def _field_hints(cls: Any) -> dict[str, Any]:
    hints = get_type_hints(cls)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls)}


def _mismatch(value: Any, options: tuple[Any, ...], path: _Path) -> ModelError:
    wanted = " or ".join(dict.fromkeys(map(_describe, options)))
    found = _CONTAINER_NAMES.get(type(value)) or json.dumps(value)[:40]
    return _error(path, f"Expected {wanted}, found {found}.")


def _describe(option: Any) -> str:
    if get_origin(option) is Literal:
        return " or ".join(map(json.dumps, get_args(option)))
    return "a list" if get_origin(option) is tuple else _KIND_NAMES.get(option, "an object")


def _error(path: _Path, problem: str) -> ModelError:
    return ModelError(f"At /{'/'.join(map(str, path))}: {problem}" if path else problem)
