"""What new data is read like: a model's training data, and the names that its columns had."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from g3p.arrays import Array
from g3p.data.bags import Bags, Label
from g3p.data.class_names import class_counts, is_numeric, named_class
from g3p.data.columns import Column
from g3p.data.database.schema import Plan
from g3p.data.options import NONE, Options
from g3p.data.table import Table, are_unnamed, unnamed
from g3p.errors import DataError, listing
from g3p.records import encode, replace


@dataclass(frozen=True)
class Training:
    schema: Sequence[Column]
    classes: Sequence[Label] = ()  # with two: the negative, then the positive; none for a numeric label
    tabular: bool = False
    reading: Mapping[str, Any] = field(default_factory=dict)
    needed: Collection[str] = ()  # the columns that new data must have, without a fault

    @property
    def time(self) -> Column | None:
        return next((column for column in self.schema if column.kind == "time"), None)

    @classmethod
    def of(cls, bags: Bags, y: Array | None) -> "Training":
        found = {} if y is None or is_numeric(y) else class_counts(y)
        classes = sorted(found, key=lambda label: label == bags.positive)
        return cls([column.bare() for column in bags.columns], classes, bags.tabular, bags.reading)

    @classmethod
    def behind(cls, model: Any) -> "Training":
        return cls(model.schema, model.classes, model.tabular, model.origin.reading)

    @classmethod
    def needed_by(cls, model: Any, front: Collection[str] | None = None) -> "Training":
        """Of a database, only what the model predicts from; or its whole front, which has these columns."""
        whole = cls.behind(model)
        if not (plan := Plan.of(whole.reading)):
            return whole
        needed, rules = (model.columns, model.rules) if front is None else (front, model.kept_rules)
        times = [column for column in model.schema if column.kind == "time"]
        first = times[0].table if times else next((join.name for join in plan.joins if join.many), "")
        nodes = (node for rule in rules for node in rule.condition.descendants() if hasattr(node, "table"))
        tables = {node.table or first for node in nodes if node.table or not node.columns}
        plan = plan.reaching({*tables, *(plan.source(name)[0] for name in needed)})
        schema = [column for column in model.schema if column.name in needed or column in times]
        return replace(whole, schema=schema, reading={**whole.reading, "database": encode(plan)})


def as_remembered(options: Options, model: Training) -> Options:
    before = model.reading
    if options.positive is not None and not model.classes:
        raise DataError("The model predicts a number, so it has no positive class.")
    if options.positive is not None and named_class(options.positive, model.classes) != model.classes[-1]:
        raise DataError(f"The model's positive class is {model.classes[-1]!r}; only training can change it.")
    return replace(
        options,
        positive=None,
        missing=(*options.missing, *before.get("missing", ())),
        bag_label=options.bag_label or before.get("bag_label"),
        time_zone=options.time_zone or before.get("time_zone"),
        attributes=() if "width" in before else [column.source for column in model.schema],
        remembered=before,
    )


def align(tables: Sequence[Table], model: Training, options: Options) -> None:
    """Give the rows and any bag table the names that a model knows, and check that no column is lacking."""
    rows, known = tables[0], dict.fromkeys(column.source for column in model.schema)
    if names := _by_number(rows, list(known)) or _by_position(rows, list(known), options):
        rows.rename(names)
        rows.named = True
    for table in tables:
        table.respell(known)
    present = {name for table in tables for name in table.names}
    wanted = [each for each in model.schema if each.kind != "time" and each.name in model.needed]
    wanted += [each for each in model.schema if each.kind == "time" and options.time is None]
    if lacking := [each for each in wanted if each.source not in present]:
        first = lacking[0]
        holder = tables[-1] if first.scope == "bag" else rows
        forgotten = first.scope == "bag" and holder is rows and options.remembered.get("bag_table")
        hint = " In training it came from a --bag-table." if forgotten else holder.hint(first.source, known)
        names = [each.source for each in lacking]
        raise DataError(f"{holder.source} lacks the column {listing(names)}, which the model needs.{hint}")


def lacks_as_of(column: str | None = None) -> DataError:
    usual = f"a bag table with the column {column!r}, or " if column else ""
    return DataError(
        "The model was trained with an as-of time and this data has none, so later rows would reach its "
        f"rules. Give {usual}--as-of with a column or a time; in Python, give g3p.read `as_of`."
    )


def _by_number(table: Table, attributes: list[str]) -> list[str] | None:
    """The model's names for columns that are numbered from 0, as in pandas and scikit-learn."""
    if not table.named:
        numbers = list(map(str, range(len(table.names))))
        return numbers if table.layout.get("format") == "DataFrame" and {*numbers} == {*attributes} else None
    if attributes != list(map(unnamed, range(len(attributes)))) or set(attributes) <= set(table.names):
        return None
    prefix = "x" if "x0" in table.names and "0" not in table.names else ""
    by_number = {f"{prefix}{place}": name for place, name in enumerate(attributes)}
    names = [by_number.get(name, name) for name in table.names]
    return names if names != table.names and len(set(names)) == len(names) else None


def _by_position(table: Table, attributes: list[str], options: Options) -> list[str] | None:
    """Unnamed columns stand as in training, with or without the label, or else are just the attributes."""
    width, before = len(table.names), options.remembered
    if table.named:
        fits = are_unnamed(attributes) and len(attributes) == width and not table.match(*attributes)
        return attributes if fits else None
    trained = [unnamed(place) for place in range(before.get("width", 0))]
    unlabelled = [name for name in trained if name != before.get("label")]
    declared = {name for name in (table.bag, table.label) if name}
    given = (str(key) for key in (options.bag, options.label) if key not in (None, NONE))
    placed = declared | {table.find(key, "--bag or --label") for key in given}
    if not declared and placed <= {before.get("bag"), before.get("label")} and width == len(trained):
        return trained
    if not placed and width == len(unlabelled):
        return unlabelled
    if width - len(placed) != len(attributes):
        raise DataError(
            f"X has {width - len(placed)} features, but g3p is expecting {len(attributes)} features as "
            f"input. {table.source} has no column names, so its columns are matched by position."
        )
    remaining = iter(attributes)
    kept = {name: name if name in declared else f"{name} of the file" for name in placed}
    return [kept.get(name) or next(remaining) for name in table.names]
