"""The type check: every symbol speaks either of one row or of a whole bag."""

from g3p.grammar.productions import Operation, Production
from g3p.grammar.source import Source

_NAMES = {False: "a row condition", True: "a statement about a bag"}


def speaks_of_bags(source: Source, productions: tuple[Production, ...]) -> bool:
    """Whether the start symbol does. Raises where the two kinds are mixed. Every symbol must end."""
    kinds: dict[str, bool] = {}
    while len(kinds) < len({production.symbol for production in productions}):
        for production in productions:
            if (kind := _kind(production, kinds)) is not None:
                kinds.setdefault(production.symbol, kind)
    for production in productions:
        if fault := _fault(production, kinds):
            raise source.error(production.line, fault)
    return kinds[productions[0].symbol]


def _kind(production: Production, kinds: dict[str, bool]) -> bool | None:
    body = production.body
    if not isinstance(body, Operation):
        return body.role == "clause"
    return kinds.get(body.arguments[0]) if body.verb in ("same", "and", "or") else body.verb != "followed"


def _fault(production: Production, kinds: dict[str, bool]) -> str | None:
    body, kind = production.body, kinds[production.symbol]
    if isinstance(body, Operation):
        if body.verb in ("and", "or") and len({kinds[argument] for argument in body.arguments}) > 1:
            return (
                f"{body.verb.upper()} joins {_NAMES[False]} with {_NAMES[True]}. Give the row condition a "
                'quantifier of its own, and close a quantifier\'s reach with "(" and ")". '
                'Before a test of the bag\'s own columns, write "OWN".'
            )
        if body.verb not in ("same", "and", "or") and any(kinds[each] for each in body.arguments):
            what = "FOLLOWED BY" if body.verb == "followed" else "a quantifier"
            return f"{what} needs {_NAMES[False]}, but what it is given is already {_NAMES[True]}."
    if _kind(production, kinds) != kind:
        return (
            f"this alternative is {_NAMES[not kind]}, but another of {production.symbol} is {_NAMES[kind]}."
        )
    return None
