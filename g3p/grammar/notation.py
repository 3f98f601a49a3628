"""Reading lark's notation. This is the only module that knows lark's trees.

The file is parsed with the grammar of grammars that lark ships, since `Lark(text).rules` has lost the line
numbers, the unused rules and the odds of optional parts.
"""

import json
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from g3p.grammar.productions import Reference, Word
from g3p.grammar.source import Source

MAX_NESTING = 30
MAX_REPEATS = 100


@dataclass(frozen=True)
class Choice:
    options: "tuple[Expression, ...]"


@dataclass(frozen=True)
class Series:
    parts: "tuple[Expression, ...]"


@dataclass(frozen=True)
class Repeat:
    body: "Expression"
    least: int
    most: int | None
    line: int


Expression = Word | Reference | Choice | Series | Repeat


@dataclass(frozen=True)
class Definition:
    body: Expression
    line: int


def definitions(source: Source) -> dict[str, Definition]:
    """The file's rules and terminals, by name. Declarations and imports define nothing."""
    found: dict[str, Definition] = {}
    for item in _parse(source).children:
        if item.data == "override_rule":
            raise source.error(item.meta.line, "%override is not supported. Edit the rule itself.")
        if item.data in ("rule", "token"):
            name = item.children[0].lstrip("!?")
            if name in found:
                raise source.error(item.meta.line, f"{name} is already defined on line {found[name].line}.")
            found[name] = Definition(_expression(source, item.children[-1], 0), item.meta.line)
    return found


@cache
def _parser() -> Lark:
    return Lark.open_from_package(
        "lark", "lark.lark", ["grammars"], parser="lalr", propagate_positions=True, maybe_placeholders=False
    )


def _parse(source: Source) -> Any:
    text = source.text + "\n"
    try:
        return _parser().parse(text)
    except UnexpectedInput as error:
        raise source.error(
            error.line,
            "this is not lark's notation. A rule reads `name: ... | ...`, with quotes and brackets closed."
            f"\n{error.get_context(text).rstrip()}",
        ) from None


def _expression(source: Source, node: Tree[Token], depth: int) -> Expression:
    line = getattr(node.meta, "line", 0)
    if depth > MAX_NESTING:
        raise source.error(line, f"brackets may nest at most {MAX_NESTING} deep.")
    tokens = [child for child in node.children if isinstance(child, Token)]
    parts = tuple(_expression(source, child, depth + 1) for child in node.children if isinstance(child, Tree))
    match node.data:
        case "expansions":
            return Choice(parts)
        case "expansion" | "alias":
            return Series(parts)
        case "maybe":
            return Repeat(parts[0], 0, 1, line)
        case "expr":
            return Repeat(parts[0], *_repeats(source, tokens, line), line)
        case "name":
            return Reference(str(tokens[0]), line)
        case "literal":
            return _word(source, tokens[0], line)
    raise source.error(line, "templates and character ranges are not supported.")


def _repeats(source: Source, tokens: list[Token], line: int) -> tuple[int, int | None]:
    if tokens[0].type == "OP":
        return int(tokens[0] == "+"), 1 if tokens[0] == "?" else None
    least, most = float(tokens[0]), float(tokens[-1])
    if not 0 <= least <= most <= MAX_REPEATS:
        raise source.error(line, f"~ takes a count, or a rising range, from 0 to {MAX_REPEATS}.")
    return int(least), int(most)


def _word(source: Source, token: Token, line: int) -> Word:
    try:
        if token.type == "REGEXP":
            body, _, flags = token[1:].rpartition("/")
            return Word(regexes=(re.compile(f"(?{flags}){body}" if flags else body).pattern,), line=line)
        text = json.loads(token.removesuffix("i"), strict=False)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise source.error(line, f"{token} cannot be read: {error}.") from None
    if token.endswith("i"):
        return Word(regexes=(f"(?i){re.escape(text)}",), line=line)
    return Word(literals=(text,), line=line)
