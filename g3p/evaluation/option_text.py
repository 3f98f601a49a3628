"""The text of a learner with its options, such as `rule:generations=50` or `dd --method emdd --as-rule`."""

import ast
import re
from collections.abc import Iterator, Mapping
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from g3p.errors import G3PError, suggestion

_NAME = re.compile(r"\s*(?P<name>[\w-]+)\s*(?:\((?P<bracketed>.*)\)\s*|(?P<rest>.*))", re.DOTALL)
_SEPARATOR = re.compile(r"[\s,;:]*")
_OPTION = re.compile(
    r"""
    (?P<dashes>--)? (?P<key>[A-Za-z][\w-]*)
    (?:
        (?: \s*=\s* | (?(dashes) \s+ (?! -- | [\w-]+= ) | (?!)) )
        (?P<value> "[^"]*" | '[^']*' | \{[^}]*\} | (?! ["'] ) (?: (?! :[\w-]+= ) [^\s,;] )+ )
    )?
    (?= [\s,;:] | $ )
    """,
    re.VERBOSE,
)
_WORDS = {"none": None, "true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "a word"}


def split_name(text: str) -> tuple[str, str]:
    """The name, and the text of its options."""
    match = _NAME.fullmatch(text)
    if match is None:
        raise G3PError("It does not start with a name.")
    return match["name"], match["rest"] or match["bracketed"] or ""


def read_options(
    text: str, types: Mapping[str, Any], aliases: Mapping[str, str]
) -> Iterator[tuple[str, Any]]:
    """Each option as a parameter's name and a value of the type that `types` gives for it."""
    for spelt, raw in _scan(text):
        key = spelt.casefold().replace("-", "_")
        if raw is None and key not in types and key.removeprefix("no_") in types:
            key, raw = key.removeprefix("no_"), "false"
        key = aliases.get(key, key)
        if key not in types:
            hint = suggestion(key, types) or f" Its options are {', '.join(types)}."
            raise G3PError(f"It has no option {spelt!r}.{hint}")
        yield key, _typed(spelt, raw, _members(types[key]))


def _scan(text: str) -> Iterator[tuple[str, str | None]]:
    while text := _SEPARATOR.sub("", text, count=1):
        match = _OPTION.match(text)
        if match is None:
            raise G3PError(f"Cannot read {text!r}. Write an option as NAME=VALUE.")
        yield match["key"], match["value"]
        text = text[match.end() :]


def _members(annotation: Any) -> set[Any]:
    """The plain types in a union."""
    if get_origin(annotation) in (Union, UnionType):
        return {kind for member in get_args(annotation) for kind in _members(member)}
    if get_origin(annotation) is Literal:
        return {type(choice) for choice in get_args(annotation)}
    return {annotation if annotation in (*_KINDS, NoneType) else Any}


def _typed(spelt: str, raw: str | None, kinds: set[Any]) -> Any:
    if raw is None:
        if bool not in kinds:
            raise G3PError(f"The option {spelt!r} needs a value, as in {spelt}=VALUE.")
        return True
    value = _literal(raw)
    if type(value) is int and value in (0, 1) and kinds <= {bool, NoneType}:
        return bool(value)
    if type(value) is int and float in kinds and int not in kinds:
        return float(value)
    if type(value) in kinds or (Any in kinds and str not in kinds):
        return value
    if str in kinds:
        return raw  # such as a grammar file called 1
    wanted = " or ".join(words for kind, words in _KINDS.items() if kind in kinds)
    raise G3PError(f"The option {spelt!r} takes {wanted}, not {raw!r}.")


def _literal(raw: str) -> Any:
    if raw[0] in "'\"":
        return raw[1:-1]
    if raw.casefold() in _WORDS:
        return _WORDS[raw.casefold()]
    try:
        return ast.literal_eval(raw)
    except (ValueError, SyntaxError, TypeError):
        return raw
