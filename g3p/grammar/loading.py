"""From a grammar file to checked productions. Nothing here depends on the data."""

import graphlib
import os
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from g3p.errors import G3PWarning, GrammarError, suggestion
from g3p.grammar.expansion import Alternative, Expander
from g3p.grammar.kinds import speaks_of_bags
from g3p.grammar.notation import Choice, Definition, Expression, Repeat, Series, definitions
from g3p.grammar.phrases import PLACEHOLDERS, Applied, Phrase, read_phrase
from g3p.grammar.productions import Grammar, Operation, Pattern, Production, Reference, Word, depth_of, least
from g3p.grammar.source import Source, read_source, shipped
from g3p.records import replace

MAX_SYMBOLS = 500
MAX_PRODUCTIONS = 5000
_DEFAULTS = {"max_size": r"[1-9]\d{0,2}", "size_objective": "true|false", "prune": "true|false"}

Line = tuple[Phrase, float, int]  # an alternative's meaning, share and line number


def load_grammar(grammar: str | os.PathLike[str]) -> Grammar:
    return compile_grammar(read_source(grammar))


def former_edition(grammar: Grammar) -> Grammar | None:
    """A shipped grammar as it was in an earlier release, whose checkpoints number its productions."""
    for path in Path(__file__).with_name("former").glob("*.lark"):
        if read_source(shipped()[path.stem]).text == grammar.source.text:
            return load_grammar(path)
    return None


@lru_cache(maxsize=16)
def compile_grammar(source: Source) -> Grammar:
    defined = definitions(source)
    productions = _normal_form(source, _conditions(source, defined, _uses(source, defined)))
    if len(productions) > MAX_PRODUCTIONS:
        raise source.error(None, f"a grammar may multiply out to at most {MAX_PRODUCTIONS:,} alternatives.")
    _check_ends(source, productions, defined)
    return Grammar(source, productions, speaks_of_bags(source, productions), _defaults(source))


def _uses(source: Source, defined: dict[str, Definition]) -> dict[str, list[str]]:
    """For each symbol that `start` leads to, the symbols that it names."""
    if len(defined) > MAX_SYMBOLS:
        raise source.error(None, f"a grammar may define at most {MAX_SYMBOLS} symbols, not {len(defined)}.")
    if "start" not in defined:
        raise source.error(1, "the grammar has no rule called start.")
    uses: dict[str, list[str]] = {name: [] for name in defined}
    for name, definition in defined.items():
        for reference in _references(definition.body):
            if reference.symbol in defined:
                uses[name].append(reference.symbol)
            elif reference.symbol not in PLACEHOLDERS:
                hint = suggestion(reference.symbol, defined) or suggestion(reference.symbol, PLACEHOLDERS)
                raise source.error(reference.line, f"{reference.symbol} is not defined.{hint}")
    used = {"start", *_reached("start", uses)}
    for name in (name for name in defined if name not in used):
        warnings.warn(
            str(source.error(defined[name].line, f"{name} is never used.")), G3PWarning, stacklevel=2
        )
    return {name: named for name, named in uses.items() if name in used}


def _references(expression: Expression) -> Iterator[Reference]:
    match expression:
        case Reference():
            yield expression
        case Repeat():
            yield from _references(expression.body)
        case Choice(parts) | Series(parts):
            for part in parts:
                yield from _references(part)


def _reached(name: str, uses: dict[str, list[str]]) -> set[str]:
    reached, frontier = set[str](), set(uses[name])
    while frontier:
        reached |= frontier
        frontier = {named for each in frontier for named in uses[each]} - reached
    return reached


def _conditions(
    source: Source, defined: dict[str, Definition], uses: dict[str, list[str]]
) -> dict[str, list[Line]]:
    """The symbols that stand for whole conditions. The others, such as a list of columns, are inlined."""
    expander = Expander(source)
    for name in set(PLACEHOLDERS) - set(defined):
        expander.inlined[name] = [Alternative((Word(placeholders=(name,)),))]
    whole = {"start"} | {name for name in uses if name in _reached(name, uses)}
    needs = {name: [each for each in named if each not in whole] for name, named in uses.items()}
    conditions: dict[str, list[Line]] = {"start": []}
    for name in graphlib.TopologicalSorter(needs).static_order():
        line = defined[name].line
        alternatives = expander.expand(defined[name].body, line)
        if name in whole or any(_is_condition(source, each) for each in alternatives):
            conditions[name] = _read(source, alternatives, line)
        else:
            expander.inlined[name] = alternatives
    return conditions | {name: _read(source, chain, 0) for name, chain in expander.chains.items()}


def _is_condition(source: Source, alternative: Alternative) -> bool:
    try:
        read_phrase(source, alternative.items, 0)
    except GrammarError:
        return False
    return True


def _read(source: Source, alternatives: list[Alternative], line: int) -> list[Line]:
    lines = [each.items[0].line if each.items else line for each in alternatives]
    return [
        (read_phrase(source, each.items, where), each.share, where)
        for each, where in zip(alternatives, lines, strict=True)
    ]


def _normal_form(source: Source, conditions: dict[str, list[Line]]) -> tuple[Production, ...]:
    """One operation to a production: each nested phrase gets a symbol of its own."""
    made: dict[Operation | Pattern, Production] = {}

    def body_of(phrase: Phrase, line: int) -> Operation | Pattern:
        if isinstance(phrase, Applied):
            return Operation(phrase.verb, tuple(symbol_of(operand, line) for operand in phrase.operands))
        if isinstance(phrase, Reference):
            return Operation("same", (phrase.symbol,))
        return replace(
            phrase, where=tuple(_tests(source, conditions, each, line) for (each,) in phrase.where)
        )

    def symbol_of(phrase: Phrase, line: int) -> str:
        if isinstance(phrase, Reference):
            return phrase.symbol
        body = body_of(phrase, line)
        return made.setdefault(body, Production(f"part {len(made) + 1}", body, 1.0, line)).symbol

    written = [
        Production(name, body_of(phrase, line), share, line)
        for name, lines in conditions.items()
        for phrase, share, line in lines
    ]
    return (*written, *made.values())


def _tests(
    source: Source, conditions: dict[str, list[Line]], first: Phrase, line: int
) -> tuple[Pattern, ...]:
    """The single tests that a phrase after WHERE may stand for."""
    phrases = [first]
    for phrase in phrases:
        if isinstance(phrase, Reference):
            phrases += [each for each, _, _ in conditions[phrase.symbol] if each not in phrases]
        elif not isinstance(phrase, Pattern) or phrase.role != "test":
            raise source.error(
                line, 'WHERE takes single tests of a row, or choices of them, with "AND" between.'
            )
    return tuple(phrase for phrase in phrases if isinstance(phrase, Pattern))


def _check_ends(source: Source, productions: tuple[Production, ...], defined: dict[str, Definition]) -> None:
    ending = least(productions, depth_of)
    uses: dict[str, list[str]] = {each.symbol: [] for each in productions if each.symbol not in ending}
    for each in productions:
        if each.symbol in uses:
            uses[each.symbol] += [argument for argument in each.arguments if argument in uses]
    for name in uses:
        if name in defined and name in _reached(name, uses):
            raise source.error(
                defined[name].line,
                f"{name} never ends: it needs an alternative that does not lead back to it.",
            )


def _defaults(source: Source) -> dict[str, int | bool]:
    """The comments of the form `// @default max_size = 12`."""
    defaults: dict[str, int | bool] = {}
    for number, line in enumerate(source.text.split("\n"), 1):
        if found := re.match(r"\s*//\s*@default\b(.*)", line):
            name, _, value = (part.strip() for part in found[1].partition("="))
            if name not in _DEFAULTS or not re.fullmatch(_DEFAULTS[name], value):
                raise source.error(
                    number,
                    "@default takes `max_size = N`, or `size_objective` or `prune` with `= true|false`.",
                )
            defaults[name] = int(value) if value.isdigit() else value == "true"
    return defaults
