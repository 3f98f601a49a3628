"""The kernel's instruction set. A program is a rule's nodes in prefix order, one 64-bit integer each.

From the lowest bit: the opcode, the node's size, what it costs beyond that, three flags, and two arguments.
Ornate nodes are those that say more than a plain threshold or SOME; of two equally good rules, that with
fewer is kept. A leaf agrees or opposes if it can move with or against a trend that the user has asked for.
"""

from typing import Literal

from g3p.grammar.productions import Verb

LEAF, BAG_LEAF, AMOUNT, WINDOW, WITHIN, SAME, AND, OR, FOLLOWED, SOME, EVERY, NO, COUNT, MOST, PERCENT = (
    range(15)
)
_OPCODES: dict[Verb, int] = {
    "same": SAME,
    "and": AND,
    "or": OR,
    "followed": FOLLOWED,
    "some": SOME,
    "every": EVERY,
    "no": NO,
    "count": COUNT,
    "most": MOST,
    "percent": PERCENT,
}

OPCODE_MASK = 15
SIZE_SHIFT, SIZE_MASK = 4, 127
EXTRA_SHIFT, EXTRA_MASK = 11, 3
ORNATE, AGREES, OPPOSES = 1 << 13, 1 << 14, 1 << 15
FIRST_SHIFT, SECOND_SHIFT, ARGUMENT_MASK = 16, 39, 2**23 - 1
AMOUNT_UNIT = 10_000  # amounts are exact to four decimals
NEVER, ANY_DELAY = 2**63 - 1, 2**62  # the time of a verdict's bit, and a delay that reaches all others

# The slots that a shelf begins with. The last three serve only on that of the rows.
NOTHING, ALL, SCRATCH, VERDICTS, POSITIVES, EVERYTHING, RESERVED = range(7)


def leaf(within: int, without: int = NOTHING, size: int = 1, extra: int = 0, opcode: int = LEAF) -> int:
    """The bits of the slot `within` that are not in the slot `without`. Every test has this form."""
    price = min(size, SIZE_MASK) << SIZE_SHIFT | min(extra, EXTRA_MASK) << EXTRA_SHIFT
    return opcode | price | within << FIRST_SHIFT | without << SECOND_SHIFT


def setting(opcode: int, argument: int) -> int:
    """An amount, the slot of a window or the number of a delay, for the operation just before it."""
    return opcode | ORNATE | argument << FIRST_SHIFT


def operation(verb: Verb, arity: int) -> int:
    return _OPCODES[verb] | ORNATE * (verb in ("every", "no", "followed")) | arity << FIRST_SHIFT


def joined(codes: list[int], part: slice, connective: Literal["and", "or"], other: list[int]) -> list[int]:
    """A program in which one part is joined to another operand."""
    return [*codes[: part.start], operation(connective, 2), *other, *codes[part.start :]]
