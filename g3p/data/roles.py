"""Which column is the bag id, which the label, and what the user said about the others."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from g3p.data.columns import Kind
from g3p.data.options import BAG_NAMES, LABEL_NAMES, LAYOUT, NONE, WEIGHT_NAME, ColumnKey, Options
from g3p.data.table import Table
from g3p.errors import DataError


@dataclass(frozen=True)
class Roles:
    bag: str | None = None
    label: str | None = None
    weight: str | None = None
    kinds: Mapping[str, Kind] = field(default_factory=dict)  # of the columns that are not left to inference
    ignore: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        taken = [name for name in (self.bag, self.label, self.weight) if name is not None]
        if len(set(taken)) < len(taken):
            twice = max(taken, key=taken.count)
            raise DataError(f"Column {twice!r} can only be one of the bag id, the label and the weight.")

    def of_kind(self, kind: Kind) -> list[str]:
        return sorted(name for name in self.kinds if self.kinds[name] == kind)

    def others(self, table: Table) -> list[str]:
        """The columns that are attributes, or set aside."""
        return [name for name in table.names if name not in (self.bag, self.label, self.weight)]


def training_roles(table: Table, options: Options) -> Roles:
    ignore = _find_all(table, options.ignore, "--ignore") | table.ignored
    bag = _chosen(table, options.bag, "--bag", table.bag or table.match(*BAG_NAMES))
    weight = _chosen(table, options.weight_column, "--weight-column", table.match(WEIGHT_NAME))
    named = (name for name in (table.label, *map(table.match, LABEL_NAMES)) if name and name not in ignore)
    label = next(named, None)
    if options.labels is not None:
        ignore, label = ignore | ({label} if label else set()), None
    else:
        free = [name for name in table.names if name not in ignore and name not in (bag, weight)]
        last = free[-1] if free and table.label_last else None
        label = _chosen(table, options.label, "--label", label or last)
    if options.bag is not None and table.bag not in (None, bag):
        ignore |= {table.bag}
    kinds: dict[str, Kind] = dict.fromkeys(_find_all(table, options.nominal, "--nominal"), "level")
    for name in _find_all(table, options.numeric, "--numeric"):
        if kinds.setdefault(name, "number") != "number":
            raise DataError(f"Column {name!r} cannot be both --nominal and --numeric.")
    return Roles(bag, label, weight, kinds, ignore)


def prediction_roles(table: Table, options: Options, attributes: dict[str, Kind], *, tabular: bool) -> Roles:
    """The roles in new data for a model, which has these `attributes`."""

    def usual(*candidates: str | None) -> str | None:
        return next((name for name in map(table.match, candidates) if name and name not in attributes), None)

    before = options.remembered
    bag = None if tabular else usual(before.get("bag"), table.bag, *BAG_NAMES)
    if bag is None and options.bag is None and not tabular and table.sizes is None:
        name = before.get("bag") or BAG_NAMES[0]
        raise DataError(
            f"The model judges bags, but {table.source} has no bag column {name!r}.{table.hint(name)} "
            "Name it with --bag, or give --bag none to judge each row alone."
        )
    bag = _chosen(table, options.bag, "--bag", bag)
    label = None
    if options.labels is None:
        label = usual(before.get("label"), table.label, *LABEL_NAMES)
        label = _chosen(table, options.label, "--label", label)
    weight = usual(before.get("weight_column"), WEIGHT_NAME)
    weight = _chosen(table, options.weight_column, "--weight-column", weight)
    return Roles(bag, label, weight, attributes, frozenset(table.names).difference(attributes))


def to_remember(table: Table, options: Options, roles: Roles) -> dict[str, Any]:
    """The options that a model keeps, ready for JSON: columns by name, and only what was given or settled."""
    given = {
        "nominal": roles.of_kind("level"),
        "numeric": roles.of_kind("number"),
        "ignore": sorted(roles.ignore),
        "missing": list(options.missing),
        "positive": None if options.positive is None else str(options.positive),
        "bag_label": options.bag_label,
        "weight_column": roles.weight,
        "width": None if table.named else len(table.names),
    } | {name: getattr(options, name) for name in LAYOUT}
    bag = roles.bag or (None if table.sizes is None else BAG_NAMES[0])
    return {"bag": bag, "label": roles.label} | {k: v for k, v in given.items() if v not in (None, [])}


def _chosen(table: Table, given: ColumnKey | None, option: str, default: str | None) -> str | None:
    if given is None:
        return default
    if str(given).lower() == NONE and given not in table.names:
        return None
    return table.find(given, option)


def _find_all(table: Table, keys: Iterable[ColumnKey], option: str) -> frozenset[str]:
    """Columns, where one key may list several with commas between."""
    found: set[str] = set()
    for key in keys:
        parts = key.split(",") if isinstance(key, str) and not table.match(key) else [key]
        found.update(table.find(part, option) for part in parts if part != "")
    return frozenset(found)
