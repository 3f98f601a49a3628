"""The kernel's instruction set. A program is a rule's nodes in prefix order, one 64-bit integer each.

From the lowest bit: the opcode, the node's size, and two arguments.
"""

from g3p.grammar.productions import Verb

LEAF, AMOUNT, SAME, AND, OR, SOME, EVERY, NO, COUNT, PERCENT = range(10)
_OPCODES: dict[Verb, int] = {
    "same": SAME,
    "and": AND,
    "or": OR,
    "some": SOME,
    "every": EVERY,
    "no": NO,
    "count": COUNT,
    "percent": PERCENT,
}

OPCODE_MASK = 15
SIZE_SHIFT, SIZE_MASK = 4, 1023
FIRST_SHIFT, SECOND_SHIFT, ARGUMENT_MASK = 14, 38, 2**24 - 1
AMOUNT_UNIT = 10_000  # amounts are exact to four decimals

NOTHING, ALL_ROWS, ALL_VERDICTS = range(3)  # the slots that every index begins with


def leaf(within: int, without: int = NOTHING, size: int = 1) -> int:
    """The bits of the slot `within` that are not in the slot `without`. Every test has this form."""
    return LEAF | size << SIZE_SHIFT | within << FIRST_SHIFT | without << SECOND_SHIFT


def amount(value: float) -> int:
    return AMOUNT | round(value * AMOUNT_UNIT) << FIRST_SHIFT


def operation(verb: Verb, arity: int) -> int:
    return _OPCODES[verb] | arity << FIRST_SHIFT
