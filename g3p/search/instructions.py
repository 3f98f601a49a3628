"""The kernel's instruction set. A program is a rule's nodes in prefix order, one 64-bit integer each.

From the lowest bit: the opcode, the node's size, three flags, and two arguments. Ornate nodes are those that
say more than a plain threshold or SOME; of two equally good rules, that with fewer is kept. A leaf agrees or
opposes if it can move with or against a trend that the user has asked for.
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
SIZE_SHIFT, SIZE_MASK = 4, 127
ORNATE, AGREES, OPPOSES = 1 << 13, 1 << 14, 1 << 15
FIRST_SHIFT, SECOND_SHIFT, ARGUMENT_MASK = 16, 39, 2**23 - 1
AMOUNT_UNIT = 10_000  # amounts are exact to four decimals

NOTHING, ALL_ROWS, ALL_VERDICTS, SCRATCH = range(4)  # the slots that every index begins with


def leaf(within: int, without: int = NOTHING, size: int = 1) -> int:
    """The bits of the slot `within` that are not in the slot `without`. Every test has this form."""
    return LEAF | size << SIZE_SHIFT | within << FIRST_SHIFT | without << SECOND_SHIFT


def amount(value: float) -> int:
    return AMOUNT | ORNATE | round(value * AMOUNT_UNIT) << FIRST_SHIFT


def operation(verb: Verb, arity: int) -> int:
    return _OPCODES[verb] | ORNATE * (verb in ("every", "no")) | arity << FIRST_SHIFT
