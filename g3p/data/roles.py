"""What each column is for: the id, the label, the time and so on, or a column that a model knows."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from g3p.data.columns import Column, Kind
from g3p.data.numerals import is_plain_number
from g3p.data.options import BAG_NAMES, LABEL_END, LABEL_NAMES, LAYOUT, NONE, WEIGHT_NAME, ColumnKey, Options
from g3p.data.table import Table, are_unnamed, listing, notice, unnamed
from g3p.errors import DataError, suggestion
from g3p.records import replace

_KIND_OPTIONS: dict[str, Kind] = {"nominal": "level", "numeric": "number", "text": "text"}
AS_OF_NAME = re.compile(r"(?i)(as[\W_]?of|cut[\W_]?off[\W_]?(?=date|time))[\W_]?(date|time)?")


@dataclass(frozen=True)
class Roles:
    """Where there is a bag table, the label, the weight and the as-of are among its columns."""

    bag: str | None = None
    label: str | None = None
    weight: str | None = None
    time: str | None = None
    as_of: str | None = None
    kinds: Mapping[str, Kind] = field(default_factory=dict)  # of the columns that are not left to inference
    ignore: frozenset[str] = frozenset()
    trust: frozenset[str] = frozenset()

    def has_as_of(self, options: Options) -> bool:
        return self.as_of is not None or options.as_of not in (None, NONE)

    def of_kind(self, kind: Kind) -> list[str]:
        return sorted(name for name in self.kinds if self.kinds[name] == kind)

    @property
    def spelt(self) -> list[str | None]:
        """The columns that must keep their spelling, even if they look like numbers."""
        return [self.bag, self.label, *self.of_kind("level"), *self.of_kind("text")]

    def keys(self, table: Table) -> bool:
        """Whether each of its rows has an id, a label or a time."""
        return any(map(table.match, (self.bag, self.label, self.time)))


def training_roles(rows: Table, cases: Table | None, options: Options) -> Roles:
    tables, per_case = [rows, *filter(None, [cases])], cases or rows
    ignore = _find_all(tables, options.ignore, "--ignore") | rows.ignored | per_case.ignored
    bag = _bag(rows, cases, options, rows.bag or rows.match(*BAG_NAMES))
    weight = _chosen(per_case, options.weight_column, "--weight-column", per_case.match(WEIGHT_NAME))
    ignore |= {
        name
        for name in (per_case.match(LABEL_END), per_case.match(WEIGHT_NAME))
        if name not in (None, weight)
    }
    time = _chosen(rows, options.time, "--time", None)
    as_of = as_of_column(per_case, options) or _obvious_as_of(per_case, options, time, bag, ignore)
    named = (
        name for name in (per_case.label, *map(per_case.match, LABEL_NAMES)) if name and name not in ignore
    )
    label = next(named, None)
    if options.labels is not None:
        ignore, label = ignore | ({label} if label else set()), None
    else:
        free = [
            name for name in per_case.names if name not in ignore and name not in (bag, weight, time, as_of)
        ]
        last = free[-1] if free and per_case.label_last else None
        label = _chosen(per_case, options.label, "--label", label or last)
    if options.bag is not None and rows.bag not in (None, bag):
        ignore |= {rows.bag}
    trust = _trusted(tables, options)
    if others := per_case.outputs - {label} - ignore - trust:
        notice(f"Excluded {listing(sorted(others))}, declared like the label. --trust keeps a column.")
        ignore |= others
    roles = Roles(bag, label, weight, time, as_of, _kinds(tables, options), ignore, trust)
    return _checked(roles, rows, cases, options)


def prediction_roles(
    rows: Table, cases: Table | None, options: Options, schema: Sequence[Column], *, tabular: bool
) -> Roles:
    """The roles in new data for a model."""
    kinds = {column.source: column.kind for column in schema if column.kind != "time"}
    before, per_case = options.remembered, cases or rows

    def usual(table: Table, *candidates: str | None) -> str | None:
        return next((name for name in map(table.match, candidates) if name and name not in kinds), None)

    bag = None if tabular else usual(rows, before.get("bag"), rows.bag, *BAG_NAMES)
    typed = "label" not in before  # a card that was typed remembers no columns
    if typed and bag is None and not tabular:
        bag = usual(rows, "id")
    if bag is None and options.bag is None and not (tabular or cases) and rows.sizes is None:
        name = before.get("bag") or BAG_NAMES[0]
        raise DataError(
            f"The model judges bags, but {rows.source} has no bag column {name!r}.{rows.hint(name)} "
            "Name it with --bag, or give --bag none to judge each row alone."
        )
    label = None
    if options.labels is None:
        label = usual(per_case, before.get("label"), per_case.label, *LABEL_NAMES)
        label = _chosen(per_case, options.label, "--label", label)
    weight = usual(per_case, before.get("weight_column"), WEIGHT_NAME)
    weight = _chosen(per_case, options.weight_column, "--weight-column", weight)
    time = _chosen(rows, options.time, "--time", rows.match(before.get("time")))
    as_of = usual(per_case, before.get("as_of")) if options.as_of is None else as_of_column(per_case, options)
    bag, trust = _bag(rows, cases, options, bag), _trusted([rows, per_case], options)
    as_of = as_of or _obvious_as_of(per_case, options, time, bag, {*kinds, *before.get("ignore", ())})
    if typed and label is None and options.label is None and options.labels is None and per_case.label_last:
        label = usual(per_case, *{per_case.names[-1]} - {bag, weight, time, as_of})
    roles = Roles(bag, label, weight, time, as_of, kinds, trust=trust)
    return _checked(roles, rows, cases, options)


def to_remember(rows: Table, options: Options, roles: Roles) -> dict[str, Any]:
    """The options that a model keeps, ready for JSON: columns by name, and only what was given or settled."""
    given = {option: roles.of_kind(kind) for option, kind in _KIND_OPTIONS.items()} | {
        "ignore": sorted(roles.ignore),
        "trust": sorted(roles.trust),
        "missing": list(options.missing),
        "missing_in": [f"{column}={marker}" for column, marker in options.missing_in],
        "positive": None if options.positive is None else str(options.positive),
        "bag_label": options.bag_label,
        "weight_column": roles.weight,
        "width": None if rows.named else len(rows.names),
    }
    given |= {
        name: getattr(options, name) for name in (*LAYOUT, "date_order", "time_unit", "time_zone")
    } | cases_read(options, roles)
    bag = roles.bag or (None if rows.sizes is None else BAG_NAMES[0])
    return {"bag": bag, "label": roles.label} | {k: v for k, v in given.items() if v not in (None, [])}


def cases_read(options: Options, roles: Roles) -> dict[str, Any]:
    """The part of `Bags.reading` that says how the cases were made."""
    return {
        "bag_table": options.bag_table is not None or None,
        "time": roles.time,
        "as_of": roles.as_of,
        "as_of_time": str(options.as_of) if roles.has_as_of(options) and not roles.as_of else None,
        "all_rows": takes_all_rows(options) or None,
    }


def _checked(roles: Roles, rows: Table, cases: Table | None, options: Options) -> Roles:
    of_heads = [roles.bag, roles.label, roles.weight, roles.as_of]
    for together in [of_heads, [roles.bag, roles.time]] if cases else [[*of_heads, roles.time]]:
        taken = list(filter(None, together))
        if len(set(taken)) < len(taken):
            raise DataError(
                f"Column {max(taken, key=taken.count)!r} can only be one of the bag id, the label, "
                "the weight, the time and the as-of."
            )
    if options.time_unit and roles.time is None:
        raise DataError("--time-unit says what the rows' time counts. Name that column with --time.")
    if roles.has_as_of(options):
        if roles.time is None:
            raise DataError("--as-of leaves out the later rows, so it needs their time. Name it with --time.")
        if roles.bag is None and rows.sizes is None:
            raise DataError("--as-of leaves out a bag's later rows, but there are no bags. Give --bag.")
    return replace(roles, ignore=roles.ignore - {roles.time, roles.as_of})


def _bag(rows: Table, cases: Table | None, options: Options, usual: str | None) -> str | None:
    """The bag id, which a bag table is given the same name for."""
    if cases is None:
        return _chosen(rows, options.bag, "--bag", usual)
    if not cases.named:
        raise DataError(f"{cases.source} needs a header, since its columns are known by name.")
    shared = [name for name in rows.names if cases.match(name)]
    bag = _chosen(rows, options.bag, "--bag", usual or (shared[0] if len(shared) == 1 else None))
    if bag is None:
        raise DataError("Rows are matched to the cases of a bag table by their id. Name it with --bag.")
    if not cases.match(bag):
        likely = [name for name in cases.names if re.search(r"(?i)(^|[\W_])id$", name)] or cases.names
        raise DataError(
            f"{cases.source} has no column {bag!r} for --bag. If its id is {likely[0]!r}, rename that, "
            "or link the two tables in a --schema."
        )
    cases.respell([bag])
    return bag


def as_of_column(per_case: Table, options: Options) -> str | None:
    """The column that `--as-of` names, or None if it is a time."""
    if not isinstance(given := options.as_of, str) or given == NONE:
        return None
    is_time = re.search(r"\d\d|^\W*\d", given) and not re.fullmatch(r"[^\W\d]\w*", given)
    return per_case.match(given) or (None if is_time else per_case.find(given, "--as-of"))


def takes_all_rows(options: Options) -> bool:
    """Whether the user has said that there is no as-of."""
    return options.as_of == NONE or (options.as_of is None and bool(options.remembered.get("all_rows")))


def _obvious_as_of(
    per_case: Table, options: Options, time: str | None, bag: str | None, taken: Collection[str]
) -> str | None:
    names = [name for name in filter(AS_OF_NAME.fullmatch, per_case.names) if name not in (*taken, time)]
    if options.as_of is not None or takes_all_rows(options) or not names or not bag:
        return None
    if time is None and options.bag_table is None:
        return None
    if time is None or len(names) > 1:
        raise DataError(
            f"{per_case.source} has the column {listing(names)}, but rows from after it would be used. Give "
            f"{'' if time else '--time and '}--as-of {names[0]} to leave them out, or --as-of none."
        )
    notice(f"Took {names[0]!r} as the as-of. --as-of none uses every row.")
    return names[0]


def _trusted(tables: Sequence[Table], options: Options) -> frozenset[str]:
    return _find_all(tables, options.trust, "--trust").union(options.remembered.get("trust", ()))


def _kinds(tables: Sequence[Table], options: Options) -> dict[str, Kind]:
    told: dict[str, str] = {}
    apart = () if options.labels is None else (options.label, *LABEL_NAMES)  # the label of another file
    for option in _KIND_OPTIONS:
        keys = [key for key in getattr(options, option) if key not in apart]
        for name in _find_all(tables, keys, f"--{option}"):
            if told.setdefault(name, option) != option:
                raise DataError(f"Column {name!r} cannot be both --{told[name]} and --{option}.")
    return {name: _KIND_OPTIONS[option] for name, option in told.items()}


def _chosen(table: Table, given: ColumnKey | None, option: str, default: str | None) -> str | None:
    if given is None:
        return default
    if str(given).lower() == NONE and given not in table.names:
        return None
    return table.find(given, option)


def _find_all(tables: Sequence[Table], keys: Iterable[ColumnKey], option: str) -> frozenset[str]:
    """Columns of either table, where one key may list several with commas between."""

    def holder(key: ColumnKey) -> Table | None:
        return next((table for table in tables if isinstance(key, str) and table.match(key.strip())), None)

    def find(key: ColumnKey) -> str:
        near = (
            table
            for table in tables
            if not str(key).strip().isdecimal() and suggestion(str(key), table.names)
        )
        return (holder(key) or next(near, tables[0])).find(key, option)

    found: set[str] = set()
    for key in keys:
        parts = key.split(",") if isinstance(key, str) and not holder(key) else [key]
        found.update(find(part) for part in parts if part != "")
    return frozenset(found)


def align(
    table: Table,
    schema: Sequence[Column],
    needed: Collection[str],
    options: Options,
    cases: Table | None = None,
) -> None:
    """Give the tables' columns the names that a model knows them by, and check that none is lacking."""
    sources = {column.name: column.source for column in schema}
    names, needed = list(dict.fromkeys(sources.values())), [sources.get(name, name) for name in needed]
    times = [column.name for column in schema if column.kind == "time"]
    if renumbered := _renumbered(table, names):
        table.rename(renumbered)
        table.named = True
    elif not table.named:
        table.rename(_names_by_position(table, names, options))
        table.named = True
    elif are_unnamed(names) and len(names) == len(table.names) and not any(map(table.match, names)):
        table.rename(names)
    known, tables = dict.fromkeys(names), [table, *filter(None, [cases])]
    for each in tables:
        each.respell(known)
    present = {name for each in tables for name in each.names}
    wanted = [*(name for name in needed if name not in times), *(times if options.time is None else ())]
    if lacking := [name for name in wanted if name not in present]:
        own = any(column.scope == "bag" for column in schema if column.name == lacking[0])
        holder = cases if own and cases else table
        forgotten = own and not cases and options.remembered.get("bag_table")
        raise DataError(
            f"{holder.source} lacks the column {listing(lacking)}, which the model needs."
            + (" In training it came from a --bag-table." if forgotten else holder.hint(lacking[0], known))
        )


def lacks_as_of(column: str | None = None) -> DataError:
    usual = f"a bag table with the column {column!r}, or " if column else ""
    return DataError(
        "The model was trained with an as-of time and this data has none, so later rows would reach its "
        f"rules. Give {usual}--as-of with a column or a time; in Python, give g3p.read `as_of`."
    )


def _renumbered(table: Table, attributes: list[str]) -> list[str] | None:
    """The model's names for columns that are numbered from 0, as in pandas and scikit-learn."""
    count = len(attributes)
    if not table.named:
        numbers = list(map(str, range(len(table.names))))
        return (
            numbers if table.layout.get("format") == "DataFrame" and set(numbers) == set(attributes) else None
        )
    if attributes != list(map(unnamed, range(count))) or set(attributes) <= set(table.names):
        return None
    for prefix in ("", "x"):
        by_number = {f"{prefix}{place}": unnamed(place) for place in range(count)}
        if f"{prefix}0" in table.names or not (prefix or set(attributes) & set(table.names)):
            names = [by_number.get(name, name) for name in table.names]
            if names != table.names:
                return names
    return None


def _names_by_position(table: Table, attributes: list[str], options: Options) -> list[str]:
    """Unnamed columns stand as in training, with or without the label, or else are just the attributes."""
    width, before = len(table.names), options.remembered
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


def with_markers(options: Options, tables: Sequence[Table]) -> Options:
    """The options with each marker that names a column moved to `missing_in`."""
    settled, everywhere = options.remembered.get("missing", ()), list[str]()
    by_column = [_split(marker, tables) for marker in options.remembered.get("missing_in", ())]
    for marker in options.missing:
        if marker in settled:
            everywhere.append(marker)
        elif found := _split(marker, tables):
            by_column += [(found[0], each) for each in listed_markers(found[1], options, tables[0])]
        else:
            everywhere += listed_markers(marker, options, tables[0])
            if name := re.match(r"(\w[^=<>!]*)=", marker):
                hint = suggestion(name[1], (each for table in tables for each in table.names))
                raise DataError(f"--missing {marker}: there is no column {name[1]!r}.{hint}")
    return replace(options, missing=everywhere, missing_in=tuple(dict.fromkeys(filter(None, by_column))))


def listed_markers(text: str, options: Options, table: Table) -> list[str]:
    """The markers in a list such as -7,-8,-9. A comma may also be a decimal mark, or part of a phrase."""
    parts = [each.strip() for each in text.split(",") if each.strip()] or [text]
    if not all(is_plain_number(each, ".") for each in parts):
        return [text] if ", " in text or "=" in text else parts
    commas = "," in (options.decimal, table.layout.get("decimal")) or table.layout.get("delimiter") == ";"
    return [text] if re.fullmatch(r"-?\d+,\d+" if commas else r"-?\d+,0\d+", text) else parts


def _split(marker: str, tables: Sequence[Table]) -> tuple[str, str] | None:
    """A column's name may itself hold `=`, so each is tried, from the last."""
    for sign in reversed(list(re.finditer("=", marker))):
        for table in tables:
            if name := table.match(marker[: sign.start()]):
                return name, marker[sign.end() :].strip()
    return None
