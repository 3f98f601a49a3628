"""A query as a fixed line of steps, each of which reads the one before."""

from dataclasses import dataclass, field

BAG = "g3p_bag"


@dataclass
class Step:
    name: str
    grouped: bool = False  # whether its expressions are aggregates over a bag's rows
    columns: dict[str, str] = field(default_factory=dict)  # expression → its name

    def add(self, expression: str) -> str:
        """The name by which the next step knows the expression."""
        return self.columns.setdefault(expression, f"{self.name}_{len(self.columns) + 1}")

    def select(self, source: str) -> str:
        columns = ",\n    ".join(
            [BAG, *(f"{expression} AS {name}" for expression, name in self.columns.items())]
        )
        return f"SELECT {columns}\n  FROM {source}" + (f"\n  GROUP BY {BAG}" if self.grouped else "")


@dataclass
class Query:
    """Rules use only `per_bag` and what follows it. A step that nothing was added to is left out."""

    filled: Step = field(default_factory=lambda: Step("filled"))
    distance: Step = field(default_factory=lambda: Step("distance"))
    per_bag: Step = field(default_factory=lambda: Step("per_bag", grouped=True))
    presence: Step = field(default_factory=lambda: Step("presence"))
    score: Step = field(default_factory=lambda: Step("score"))
    claim: Step = field(default_factory=lambda: Step("claim"))

    def steps(self) -> list[Step]:
        return [step for step in vars(self).values() if step.columns or step.grouped]
