"""Names and literals, spelt so that SQLite, DuckDB and PostgreSQL all read them alike."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal

from g3p.data.bags import Label
from g3p.errors import G3PError

_GROUP = 50  # operands in a row; the engines refuse an expression about 1,000 deep


def identifier(name: str) -> str:
    return _enclosed(name, '"')


def string(text: str) -> str:
    return _enclosed(text, "'")


def table_name(name: str) -> str:
    """`schema.table` has two parts. A name with a dot of its own comes in double quotes."""
    if re.fullmatch(r'"([^"]|"")+"(\."([^"]|"")+")*', name):
        return name
    if not all(parts := name.split(".")):
        raise G3PError(f"{name!r} is not a table's name.")
    return ".".join(map(identifier, parts))


def number(value: float | str) -> str:
    """A literal that becomes exactly this double."""
    value = float(value)
    text = repr(value)
    if abs(float(Decimal(text) - Decimal(value))) > 0.49 * math.ulp(value) or abs(value) > 1e50:
        text = f"{value:.17e}"  # SQLite may round the shortest form to the next double
    elif len(text) > 15 and "e" not in text:
        text += "e0"  # DuckDB would take it for a decimal, and convert that inexactly
    return text


def labels(classes: Sequence[Label]) -> list[str]:
    """The classes as literals of one type."""
    if any(isinstance(label, str) for label in classes):
        return [string(str(label)) for label in classes]
    return [number(label) if isinstance(label, float) else str(label).upper() for label in classes]


def double(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def whole(expression: str) -> str:
    return f"CAST({expression} AS BIGINT)"


def refusal(problem: str, cell: str) -> str:
    """A number that stops the query. SQLite casts any text, so it is given an overflow to stop at."""
    message = whole(f"{string(f'{problem}: ')} || {cell}")
    return f"ABS({message} - {2**63 - 1} - 1)"


def chained(parts: Sequence[str], separator: str) -> str:
    """The parts joined, in parenthesised groups if there are many."""
    while len(parts) > _GROUP:
        parts = [
            f"({separator.join(parts[start : start + _GROUP])})" for start in range(0, len(parts), _GROUP)
        ]
    return separator.join(parts)


def _enclosed(text: str, quote: str) -> str:
    if "\0" in text:
        raise G3PError(f"SQL cannot hold the NUL character in {text!r}.")
    return quote + text.replace(quote, quote * 2) + quote
