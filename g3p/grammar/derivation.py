"""Whether a grammar allows a given condition, and by which tree."""

from collections.abc import Iterator
from functools import cache
from operator import attrgetter
from typing import Any

from g3p.grammar.primitives import Language, Leaf, Node, Operator, Tree
from g3p.grammar.productions import SETTINGS
from g3p.rules.conditions import And, Condition, Followed, Or, Quantified

Nodes = tuple[Node, ...]
_SIZE = attrgetter("size")


class Deriver:
    """Operands may come in any order: as given, by size, or with any one of them first or last."""

    def __init__(self, language: Language) -> None:
        self._pset = language.pset
        self._routes = cache(self._find_routes)
        self._whole = cache(self._derive_whole)
        self._group = cache(self._derive_group)

    def derive(self, condition: Condition) -> Tree | None:
        nodes = self._whole(condition, self._pset.ret)
        return None if nodes is None else Tree(nodes)

    def _find_routes(self, type_: type) -> list[tuple[Nodes, type]]:
        """The types that can stand in for this one, each with the `same` nodes that lead to it."""
        routes: list[tuple[Nodes, type]] = [((), type_)]
        seen = {type_}
        for route, reached in routes:
            for operator in self._pset.primitives[reached]:
                if operator.verb == "same" and operator.args[0] not in seen:
                    seen.add(operator.args[0])
                    routes.append(((*route, operator), operator.args[0]))
        return routes

    def _operators(self, type_: type, verb: str) -> Iterator[tuple[Nodes, Operator]]:
        for route, reached in self._routes(type_):
            yield from ((route, each) for each in self._pset.primitives[reached] if each.verb == verb)

    def _derive_whole(self, part: Any, type_: type) -> Nodes | None:
        if isinstance(part, And | Or):
            verb = "and" if isinstance(part, And) else "or"
            return next(
                filter(None, (self._group(verb, order, type_) for order in _orders(part.operands))), None
            )
        if isinstance(part, Quantified | Followed):
            settings = {name: value for name in SETTINGS if (value := getattr(part, name, None)) is not None}
            parts = (*settings.values(), *(part.parts or [None]))
            return self._applied(getattr(part, "kind", "followed"), parts, type_, tuple(settings))
        for route, reached in self._routes(type_):
            for maker in self._pset.terminals[reached]:
                if maker.menu.admits(part):
                    return (*route, Leaf(maker, part))
        return None

    def _derive_group(self, verb: str, parts: tuple[Any, ...], type_: type) -> Nodes | None:
        return self._whole(parts[0], type_) if len(parts) == 1 else self._applied(verb, parts, type_)

    def _applied(
        self, verb: str, parts: tuple[Any, ...], type_: type, settings: tuple[str, ...] = ()
    ) -> Nodes | None:
        for route, operator in self._operators(type_, verb):
            if operator.settings == settings and (arguments := self._shared_out(verb, parts, operator.args)):
                return (*route, operator, *arguments)
        return None

    def _shared_out(self, verb: str, parts: tuple[Any, ...], types: list[type]) -> Nodes | None:
        """Split the parts into one run for each type."""
        reached: dict[int, Nodes] = {0: ()}
        for left, type_ in zip(reversed(range(len(types))), types, strict=True):
            last = len(parts) - left
            reached = {
                end: (*nodes, *run)
                for start, nodes in reached.items()
                for end in range(start + 1 if left else last, last + 1)
                if (run := self._group(verb, parts[start:end], type_))
            }
        return reached.get(len(parts))


def _orders(operands: tuple[Condition, ...]) -> Iterator[tuple[Condition, ...]]:
    yield operands
    yield tuple(sorted(operands, key=_SIZE))
    for place, operand in enumerate(operands):
        others = sorted(operands[:place] + operands[place + 1 :], key=_SIZE)
        yield (operand, *others)
        yield (*others, operand)
