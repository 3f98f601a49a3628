"""A grammar file, from its path to plain sequences of words and symbols. Only this knows lark's notation.

The file is parsed with the grammar of grammars that lark ships, since `Lark(text).rules` has lost the line
numbers, the unused rules and the odds of optional parts.
"""

import itertools
import json
import math
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from g3p.errors import GrammarError, suggestion

MAX_BYTES = 200_000
MAX_BLANK = 500
MAX_NESTING = 30
MAX_REPEATS = 100
MAX_WORDS = 500_000  # in all the alternatives together, multiplied out


@dataclass(frozen=True)
class Source:
    name: str
    text: str

    def error(self, line: int | None, cause: str) -> GrammarError:
        return GrammarError(f"{self.name}, line {line}: {cause}" if line else f"{self.name}: {cause}")


def read_source(grammar: str | os.PathLike[str]) -> Source:
    path = _locate(Path(grammar))
    if path.stat().st_size > MAX_BYTES:
        raise GrammarError(f"{grammar}: a grammar may have at most {MAX_BYTES:,} bytes.")
    try:
        return Source(str(grammar), path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise GrammarError(
            f"{grammar}, line {line}: this is not UTF-8 text. Save the file as UTF-8."
        ) from None


def shipped() -> dict[str, Path]:
    """The grammars that come with g3p: in the package of a wheel, and beside it in a checkout."""
    here = Path(__file__).parent
    folder = here / "shipped" if (here / "shipped").is_dir() else here.parents[1] / "grammars"
    return {path.stem: path for path in sorted(folder.glob("*.lark"))}


def shipped_name(text: str) -> str | None:
    return next((name for name, path in shipped().items() if path.read_text("utf-8") == text), None)


def _locate(path: Path) -> Path:
    if path.is_file():
        return path
    known = shipped()
    if path.stem in known and path.suffix in ("", ".lark") and path.parent in (Path(), Path("grammars")):
        return known[path.stem]
    raise GrammarError(
        f"There is no grammar file {str(path)!r}, and the shipped grammars are {', '.join(known)}."
        + suggestion(path.stem, known)
    )


@dataclass(frozen=True)
class Word:
    """What may stand at one place of a rule: any of these texts, matches or things from the data."""

    literals: tuple[str, ...] = ()
    regexes: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = ()
    line: int = field(default=0, compare=False)

    def spells(self, text: str) -> bool:
        return text in self.literals or any(re.fullmatch(regex, text) for regex in self.regexes)

    def only(self, fits: Callable[[str], object]) -> bool:
        """Whether it allows nothing but literals that fit."""
        return not self.regexes and not self.placeholders and all(map(fits, self.literals))

    @property
    def numbers(self) -> list[float]:
        return [float(text) for text in self.literals]

    @property
    def text(self) -> str | None:
        """The one literal, if that is all that it allows."""
        return self.literals[0] if len(self.literals) == 1 and self.only(lambda text: True) else None

    def __str__(self) -> str:
        quoted = [f'"{text}"' for text in self.literals] + [f"/{regex}/" for regex in self.regexes]
        return " | ".join([*quoted, *self.placeholders])


@dataclass(frozen=True)
class Reference:
    symbol: str
    line: int

    def __str__(self) -> str:
        return self.symbol


Item = Word | Reference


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
    if blank := re.search(rf"\s{{{MAX_BLANK + 1}}}", text):  # lark's lexer takes quadratic time over these
        line = text.count("\n", 0, blank.start()) + 1
        raise source.error(line, f"at most {MAX_BLANK} spaces and empty lines may follow one another.")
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


@dataclass(frozen=True)
class Alternative:
    items: tuple[Item, ...]
    share: float = 1.0


class Expander:
    """Multiplies out choices, optional parts and repeats, into plain sequences of words and symbols.

    `merges` says of a word whether a choice among such words may stand as one.
    """

    def __init__(self, source: Source, merges: Callable[[Word], bool]) -> None:
        self.inlined: dict[str, list[Alternative]] = {}  # symbols that are only parts of a condition
        self.chains: dict[str, list[Alternative]] = {}  # symbols made for `*` and `+`
        self._source, self._merges = source, merges
        self._words = 0

    def expand(self, expression: Expression, line: int) -> list[Alternative]:
        match expression:
            case Choice(options):
                return _merge_words(_either(self.expand(option, line) for option in options), self._merges)
            case Series(parts):
                return self._product([self.expand(part, line) for part in parts], line)
            case Repeat(body, least, None, where):
                chain = self._chain(self.expand(body, where), where)
                return chain if least else _either([[Alternative(())], chain])
            case Repeat(body, least, int(most), where):
                once = self.expand(body, where)
                return _either(self._product([once] * times, where) for times in range(least, most + 1))
            case Reference(symbol, where) if symbol in self.inlined:
                return [Alternative(_placed(each.items, where), each.share) for each in self.inlined[symbol]]
        assert isinstance(expression, Item)
        return [Alternative((expression,))]

    def _product(self, parts: list[list[Alternative]], line: int) -> list[Alternative]:
        longest = sum(max(len(each.items) for each in part) for part in parts)
        self._words += math.prod(map(len, parts)) * max(longest, 1)
        if self._words > MAX_WORDS:
            raise self._source.error(line, f"the grammar multiplies out to more than {MAX_WORDS:,} words.")
        return [
            Alternative(
                tuple(item for each in chosen for item in each.items),
                math.prod(each.share for each in chosen),
            )
            for chosen in itertools.product(*parts)
        ]

    def _chain(self, links: list[Alternative], line: int) -> list[Alternative]:
        """`("AND" x)+` becomes `"AND" chain`, with `chain: x | x "AND" chain`."""
        leading = all(_is_connective(link.items[:1]) for link in links)
        if not leading and not all(_is_connective(link.items[-1:]) for link in links):
            raise self._source.error(line, 'what `*` or `+` repeats must begin or end with "AND" or "OR".')
        joint, rest = (slice(1), slice(1, None)) if leading else (slice(-1, None), slice(-1))
        joints = [Alternative(items) for items in dict.fromkeys(link.items[joint] for link in links)]
        joints = _either([each] for each in joints)
        bodies = [Alternative(_bracketed(link.items[rest], line), link.share) for link in links]
        name = f"repeat {len(self.chains) + 1}"
        chain = [Alternative((Reference(name, line),))]
        self.chains[name] = _either([bodies, self._product([bodies, joints, chain], line)])
        return self._product([joints, chain] if leading else [chain, joints], line)


def _either(options: Iterable[list[Alternative]]) -> list[Alternative]:
    listed = list(options)
    return [Alternative(each.items, each.share / len(listed)) for option in listed for each in option]


def _merge_words(alternatives: list[Alternative], merges: Callable[[Word], bool]) -> list[Alternative]:
    """A choice of single columns, operators or values is one word, so that the search moves freely in it."""
    alone = [each.items[0] for each in alternatives if len(each.items) == 1]
    words = [item for item in alone if isinstance(item, Word) and merges(item)]
    if len(words) < len(alternatives):
        return alternatives
    literals, regexes, placeholders = (
        tuple(dict.fromkeys(text for word in words for text in getattr(word, part)))
        for part in ("literals", "regexes", "placeholders")
    )
    return [Alternative((Word(literals, regexes, placeholders, words[0].line),))]


def _is_connective(items: tuple[Item, ...]) -> bool:
    return any(isinstance(item, Word) and item.text in ("AND", "OR") for item in items)


def _bracketed(items: tuple[Item, ...], line: int) -> tuple[Item, ...]:
    return Word(("(",), line=line), *items, Word((")",), line=line)


def _placed(items: tuple[Item, ...], line: int) -> tuple[Item, ...]:
    """A placeholder has no line of its own, so it takes that of its use."""
    return tuple(
        Word(placeholders=item.placeholders, line=line) if isinstance(item, Word) and not item.line else item
        for item in items
    )
