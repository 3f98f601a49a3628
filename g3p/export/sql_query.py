"""A query as a line of steps, each of which reads the one before."""

from dataclasses import dataclass, field

BAG = "g3p_bag"


@dataclass
class Step:
    name: str
    keys: tuple[str, ...] = (BAG,)  # the columns that it passes on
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
