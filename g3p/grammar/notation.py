"""A grammar file, from its path to plain sequences of words and symbols. Only this knows lark's notation.

The file is parsed with the grammar of grammars that lark ships, since `Lark(text).rules` has lost the line
numbers, the unused rules and the odds of optional parts.
"""

import json
import math
import os
import re
from collections.abc import Callable, Container, Sequence
from functools import cache
from itertools import chain, product
from pathlib import Path
from typing import Any, NamedTuple

from lark import Lark, Token, Tree, UnexpectedInput
from msgspec.structs import astuple

from g3p.errors import GrammarError, suggestion
from g3p.files import cache_file
from g3p.records import Record

MAX_BYTES = 200_000
MAX_BLANK = 500
MAX_NESTING = 30
MAX_REPEATS = 100
MAX_WORDS = 500_000  # in all the alternatives together, multiplied out
_UNSUPPORTED = ("override_rule", "template_usage", "literal_range")


class Source(NamedTuple):
    name: str
    text: str

    def error(self, line: int | None, cause: str) -> GrammarError:
        return GrammarError(f"{self.name}, line {line}: {cause}" if line else f"{self.name}: {cause}")


def read_source(grammar: str | os.PathLike[str]) -> Source:
    """A file, or else the shipped grammar of that name."""
    path, known = Path(grammar), shipped()
    if not path.is_file():
        if path.as_posix().removeprefix("grammars/").removesuffix(".lark") not in known:
            raise GrammarError(
                f"There is no grammar file {str(path)!r}, and the shipped grammars are {', '.join(known)}."
                + suggestion(path.stem, known)
            )
        path = known[path.stem]
    if path.stat().st_size > MAX_BYTES:
        raise GrammarError(f"{grammar}: a grammar may have at most {MAX_BYTES:,} bytes.")
    try:
        return Source(str(grammar), path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Source(str(grammar), "").error(line, "this is not UTF-8 text. Save it as UTF-8.") from None


def shipped() -> dict[str, Path]:
    """The grammars that come with g3p: in the package of a wheel, and beside it in a checkout."""
    here = Path(__file__).parent
    folder = here / "shipped" if (here / "shipped").is_dir() else here.parents[1] / "grammars"
    return {path.stem: path for path in sorted(folder.glob("*.lark"))}


class Word(Record):
    """What may stand at one place of a rule: any of these texts, matches or things from the data."""

    literals: tuple[str, ...] = ()
    regexes: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = ()
    line: int = 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Word) and astuple(self)[:3] == astuple(other)[:3]  # on whichever line

    def __hash__(self) -> int:
        return hash(astuple(self)[:3])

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


class Reference(Record):
    symbol: str
    line: int

    def __str__(self) -> str:
        return self.symbol


Item = Word | Reference


class Alternative(NamedTuple):
    items: tuple[Item, ...]
    share: float = 1.0  # its chance among the alternatives of its symbol


def definitions(source: Source) -> dict[str, Any]:
    """lark's tree for each rule and terminal, by name. Declarations and imports define nothing."""
    text, found = source.text + "\n", dict[str, Any]()
    if blank := re.search(rf"\s{{{MAX_BLANK + 1}}}", text):  # lark's lexer takes quadratic time over these
        line = text.count("\n", 0, blank.start()) + 1
        raise source.error(line, f"at most {MAX_BLANK} spaces and empty lines may follow one another.")
    try:
        tree: Any = _parser().parse(text)
    except UnexpectedInput as error:
        cause = "this is not lark's notation. A rule reads `name: ... | ...`, with quotes and brackets closed"
        raise source.error(error.line, f"{cause}.\n{error.get_context(text).rstrip()}") from None
    for node in tree.find_pred(lambda node: node.data in _UNSUPPORTED):
        raise source.error(node.meta.line, "%override, templates and character ranges are not supported.")
    for node in (each for each in tree.children if each.data in ("rule", "token")):
        if (name := node.children[0].lstrip("!?")) in found:
            raise source.error(node.meta.line, f"{name} is already defined on line {found[name].meta.line}.")
        found[name] = node
    return found


@cache
def _parser() -> Lark:
    options = {"parser": "lalr", "propagate_positions": True, "maybe_placeholders": False}
    tables = cache_file(__file__, "lark")
    return Lark.open_from_package("lark", "lark.lark", ["grammars"], cache=tables, **options)


class Expander:
    """Multiplies out choices, optional parts and repeats, into plain sequences of words and symbols.

    `merges` says of a word whether a choice among such words may stand as one.
    """

    def __init__(self, source: Source, defined: Container[str], merges: Callable[[Word], bool]) -> None:
        self.inlined: dict[str, list[Alternative]] = {}  # symbols that are only parts of a condition
        self.chains: dict[str, list[Alternative]] = {}  # symbols made for `*` and `+`
        self._source, self._defined, self._merges, self._words = source, defined, merges, 0

    def expand(self, node: Any, depth: int = 0) -> list[Alternative]:
        line = getattr(node.meta, "line", 0)
        if depth > MAX_NESTING:
            raise self._source.error(line, f"brackets may nest at most {MAX_NESTING} deep.")
        tokens = [child for child in node.children if isinstance(child, Token)]
        parts = [self.expand(child, depth + 1) for child in node.children if isinstance(child, Tree)]
        match node.data:
            case "expansions":
                return self._merged(_either(parts))
            case "maybe" | "expr":
                return self._repeated(parts[0], tokens or ["?"], line)
            case "literal":
                return [Alternative((self._word(tokens[0], line),))]
            case "name" if tokens[0] not in self._defined:
                return [Alternative((Word(placeholders=(str(tokens[0]),), line=line),))]
            case "name":
                return self.inlined.get(tokens[0]) or [Alternative((Reference(str(tokens[0]), line),))]
        return self._product(parts, line)

    def _word(self, token: Token, line: int) -> Word:
        try:
            if token.type == "REGEXP":
                body, _, flags = token[1:].rpartition("/")
                return Word(regexes=(re.compile(f"(?{flags}){body}" if flags else body).pattern,), line=line)
            text = json.loads(token.removesuffix("i"), strict=False)
        except (re.error, ValueError, OverflowError, RecursionError) as error:
            raise self._source.error(line, f"{token} cannot be read: {error}.") from None
        if token.endswith("i"):
            return Word(regexes=(f"(?i){re.escape(text)}",), line=line)
        return Word(literals=(text,), line=line)

    def _merged(self, alternatives: list[Alternative]) -> list[Alternative]:
        """A choice of single columns, operators or values is one word, in which the search moves freely."""
        alone = [each.items[0] for each in alternatives if len(each.items) == 1]
        words = [item for item in alone if isinstance(item, Word) and self._merges(item)]
        if len(words) < len(alternatives):
            return alternatives
        literals, regexes, placeholders = (
            tuple(dict.fromkeys(text for word in words for text in getattr(word, part)))
            for part in ("literals", "regexes", "placeholders")
        )
        return [Alternative((Word(literals, regexes, placeholders, words[0].line),))]

    def _product(self, parts: list[list[Alternative]], line: int) -> list[Alternative]:
        longest = sum(max(len(each.items) for each in part) for part in parts)
        self._words += math.prod(map(len, parts)) * max(longest, 1)
        if self._words > MAX_WORDS:
            raise self._source.error(line, f"the grammar multiplies out to more than {MAX_WORDS:,} words.")
        return [
            Alternative(tuple(chain(*(each.items for each in chosen))), math.prod(x.share for x in chosen))
            for chosen in product(*parts)
        ]

    def _repeated(self, once: list[Alternative], signs: Sequence[str], line: int) -> list[Alternative]:
        if signs[0] in ("+", "*"):
            return _either([[Alternative(())]] * (signs[0] == "*") + [self._chain(once, line)])
        least, most = (0, 1) if signs[0] == "?" else (float(signs[0]), float(signs[-1]))
        if not 0 <= least <= most <= MAX_REPEATS:
            raise self._source.error(line, f"~ takes a count, or a rising range, from 0 to {MAX_REPEATS}.")
        return _either([self._product([once] * times, line) for times in range(int(least), int(most) + 1)])

    def _chain(self, links: list[Alternative], line: int) -> list[Alternative]:
        """`("AND" x)+` becomes `"AND" chain`, with `chain: "(" x ")" | "(" x ")" "AND" chain`."""
        leading = all(_is_connective(link.items[:1]) for link in links)
        if not leading and not all(_is_connective(link.items[-1:]) for link in links):
            raise self._source.error(line, 'what `*` or `+` repeats must begin or end with "AND" or "OR".')
        joint, rest = (slice(1), slice(1, None)) if leading else (slice(-1, None), slice(-1))
        joints = _either([[Alternative(items)] for items in dict.fromkeys(x.items[joint] for x in links)])
        opening, closing = Word(("(",), line=line), Word((")",), line=line)
        bodies = [Alternative((opening, *link.items[rest], closing), link.share) for link in links]
        name = f"repeat {len(self.chains) + 1}"
        again = [Alternative((Reference(name, line),))]
        self.chains[name] = _either([bodies, self._product([bodies, joints, again], line)])
        return self._product([joints, again] if leading else [again, joints], line)


def _either(options: list[list[Alternative]]) -> list[Alternative]:
    return [Alternative(each.items, each.share / len(options)) for option in options for each in option]


def _is_connective(items: tuple[Item, ...]) -> bool:
    return any(isinstance(item, Word) and item.text in ("AND", "OR") for item in items)
