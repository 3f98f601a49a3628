"""A query as a line of steps, each of which reads the one before."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

BAG = "g3p_bag"
ROW = "g3p_row"  # a row's number in its table
TIME = "g3p_time"  # a row's time, in ticks
END = "g3p_end"  # a bag's as-of, in ticks


@dataclass
class Step:
    name: str
    keys: tuple[str, ...]  # the columns that it passes on
    grouped: bool = False  # whether its expressions are aggregates over the keys
    joins: str = ""
    columns: dict[str, str] = field(default_factory=dict)  # expression → its name

    def add(self, expression: str) -> str:
        """The name by which the next step knows the expression."""
        return self.columns.setdefault(expression, f"{self.name}_{len(self.columns) + 1}")

    def select(self, source: str) -> str:
        keys = ", ".join(self.keys)
        columns = ",\n    ".join([keys, *(f"{each} AS {name}" for each, name in self.columns.items())])
        return f"SELECT {columns}\n  FROM {source}{self.joins}" + f"\n  GROUP BY {keys}" * self.grouped


class Workings:
    """Values for each row of a source, in as few steps as their use of one another allows."""

    def __init__(self, name: str, source: str, *, keep: bool) -> None:
        """With `keep`, the source's own columns are passed on."""
        self._name, self._source, self._keep = name, source, keep
        self._names: dict[str, str] = {}  # by expression
        self._depths: dict[str, int] = {}  # by name
        self._steps: defaultdict[int, list[str]] = defaultdict(list)

    def let(self, expression: str, name: str | None = None) -> str:
        """The name by which later expressions know this one."""
        if name is None and expression in self._names:
            return self._names[expression]
        name = name or self._names.setdefault(expression, f"{self._name}_{len(self._names) + 1}")
        depth = 1 + max(
            (self._depths.get(word, 0) for word in re.findall(r"\bg3p_\w+", expression)), default=0
        )
        self._depths[name] = depth
        self._steps[depth].append(f"{expression} AS {name}")
        return name

    def selects(self) -> dict[str, str]:
        """The steps by name. The last has the name of the whole."""
        selects, source = {}, self._source
        for depth in range(1, len(self._steps) + 1):
            name = self._name if depth == len(self._steps) else f"{self._name}_step_{depth}"
            columns = ["*"] * (self._keep or depth > 1) + self._steps[depth]
            selects[name], source = "SELECT " + ",\n    ".join(columns) + f"\n  FROM {source}", name
        return selects
