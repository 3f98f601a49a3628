"""What each column is for: as the options and the names say, or as it was in a model's training data."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from g3p.arrays import Array
from g3p.data.bags import Bags, Label
from g3p.data.columns import Column, Kind
from g3p.data.database.schema import Plan
from g3p.data.labels import class_counts, is_numeric, named_class
from g3p.data.meaning import is_plain_number
from g3p.data.options import BAG_NAMES, LABEL_END, LABEL_NAMES, LAYOUT, NONE, WEIGHT_NAME, ColumnKey, Options
from g3p.data.table import Table, are_unnamed, unnamed
from g3p.errors import DataError, listing, notice, suggestion
from g3p.records import Record, encode, replace

_KIND_OPTIONS: dict[str, Kind] = {"nominal": "level", "numeric": "number", "text": "text"}
_AS_GIVEN = ("bag_label", *LAYOUT, "date_order", "time_unit", "time_zone")  # a model keeps these options
AS_OF_NAME = re.compile(r"(?i)(as[\W_]?of|cut[\W_]?off[\W_]?(?=date|time))[\W_]?(date|time)?")


class Training(Record):
    schema: Sequence[Column]
    classes: Sequence[Label] = ()  # with two: the negative, then the positive; none for a numeric label
    tabular: bool = False
    reading: Mapping[str, Any] = {}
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
        as_of=NONE if options.as_of is None and before.get("all_rows") else options.as_of,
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


class Roles(Record):
    """Where there is a bag table, the label, the weight and the as-of are among its columns."""

    bag: str | None = None
    label: str | None = None
    weight: str | None = None
    time: str | None = None
    as_of: str | None = None
    kinds: Mapping[str, Kind] = {}  # of the columns that are not left to inference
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


class Names(Record):
    """The columns that an option may name."""

    tables: Sequence[Table]  # the rows and any bag table; of a database, only the bag table
    linked: Mapping[str, Table] | None = None  # a database's other tables, whose columns are `table.column`
    partial: bool = False  # a model may not read the table that an option is about

    def match(self, key: str) -> list[str]:
        """A linked column goes by its own name, or with its table's or a path's before it."""
        if own := list(filter(None, (table.match(key.strip()) for table in self.tables))):
            return own
        linked, (path, _, column) = self.linked or {}, key.rpartition(".")
        names = [name for name in linked if f".{path}".endswith(f".{name}")] or linked
        return [f"{name}.{found}" for name in names if (found := linked[name].match(key, column))]

    def hint(self, key: str) -> str:
        linked = ((name, each) for name, table in (self.linked or {}).items() for each in table.names)
        names = (f"{name}.{each}" if "." in key else each for name, each in linked)
        own = (name for table in self.tables for name in table.names)
        return suggestion(key, [*own, *names]) or self.tables[0].hint(key)

    def find(self, keys: Iterable[ColumnKey], option: str) -> Iterator[str]:
        """One key may list several columns, with commas between. A position counts in the first table."""
        for key in keys:
            for part in key.split(",") if isinstance(key, str) and not self.match(key) else [key]:
                if named := self.match(part.strip()) if isinstance(part, str) else []:
                    yield from named
                elif str(part).strip().isdecimal():
                    yield self.tables[0].find(part, f"--{option}")
                elif part and not self.partial:
                    raise DataError(f"The data has no column {part!r} for --{option}.{self.hint(str(part))}")


def find_roles(names: Names, options: Options, model: Training | None) -> Roles:
    """The roles in training data, or in new data for a model."""
    rows, heads, before = names.tables[0], names.tables[-1], options.remembered
    known = {each.source: each.kind for each in model.schema if each.kind != "time"} if model else {}
    ignore = set() if model else {*names.find(options.ignore, "ignore"), *rows.ignored, *heads.ignored}
    guessing = "label" not in before  # in training, and for a typed card, which remembers no columns

    def role(table: Table, option: str, *usual: str | None, besides: Collection[str] = ()) -> str | None:
        """The column that an option names; or else the one that the model remembers, or a usual one."""
        if (given := getattr(options, option)) is None:
            found = filter(None, map(table.match, (before.get(option), *usual)))
            return next((name for name in found if name not in known and name not in besides), None)
        is_none = str(given).lower() == NONE and given not in table.names
        return None if is_none else table.find(given, "--" + option.replace("_", "-"))

    bag = role(rows, "bag", rows.bag, *BAG_NAMES, "id" if model and guessing else None)
    if model and model.tabular and options.bag is None:
        bag = None
    if heads is not rows:
        bag = _shared_id(rows, heads, bag, options)
    elif model and bag is None and options.bag is None and not model.tabular and rows.sizes is None:
        name = before.get("bag") or BAG_NAMES[0]
        raise DataError(
            f"The model judges bags, but {rows.source} has no bag column {name!r}.{rows.hint(name)} "
            "Name it with --bag, or give --bag none to judge each row alone."
        )
    unweighted = () if options.weights else before.get("ignore", ())  # as after --weight-column none
    weight, time = role(heads, "weight_column", WEIGHT_NAME, besides=unweighted), role(rows, "time")
    if not (model or options.weight_column or weight) and rows.match(WEIGHT_NAME) not in (None, *ignore):
        raise DataError(f"Weights belong in the bag table. Move {WEIGHT_NAME!r} there, or --ignore it.")
    ignore.update(filter(None, [heads.match(LABEL_END), heads.match(WEIGHT_NAME), rows.bag]))
    ignore -= {bag, weight, time}
    as_of = role(heads, "as_of") if options.as_of is None else _given_as_of(heads, options)
    if as_of is None and bag and (time or names.linked is not None or heads is not rows):
        taken = {*known, *before.get("ignore", ()), time}  # but not `ignore`, which --group adds to
        as_of = _obvious_as_of(heads, options, taken, timed=bool(time) or names.linked is not None)
    free = [name for name in heads.names if name not in ignore and name not in (bag, weight, time, as_of)]
    last = free[-1:] if guessing and heads.label_last else []
    if options.labels is None:
        label = role(heads, "label", heads.label, *LABEL_NAMES, *last, besides=ignore)
    else:
        label = None
        ignore.update(filter(None, map(heads.match, (heads.label, *LABEL_NAMES))))
    trust = frozenset([*names.find(options.trust, "trust"), *before.get("trust", ())])
    if not model and (others := heads.outputs - {label} - ignore - trust):
        notice(f"Excluded {listing(sorted(others))}, declared like the label. --trust keeps a column.")
        ignore |= others
    together = [bag, label, weight, as_of, time if heads is rows or time == bag else None]
    if twice := [name for name in together if name and together.count(name) > 1]:
        raise DataError(f"Column {twice[0]!r} can only be one of the id, label, weight, time and as-of.")
    kinds = known if model else _kinds(names, options)
    return Roles(bag, label, weight, time, as_of, kinds, frozenset(ignore - {as_of}), trust)


def to_remember(rows: Table, options: Options, roles: Roles) -> dict[str, Any]:
    """For `Bags.reading`, ready for JSON: columns by name, and only what was given or settled."""
    before, given = options.remembered, {name: getattr(options, name) for name in _AS_GIVEN}
    trained = {
        **{option: roles.of_kind(kind) for option, kind in _KIND_OPTIONS.items()},
        "ignore": sorted(roles.ignore),
        "positive": None if options.positive is None else str(options.positive),
        "width": None if rows.named else len(rows.names),
    }
    settled = {
        **(before or trained),
        **{name: each for name, each in given.items() if each is not None},
        "trust": sorted(roles.trust),
        "missing": list(options.missing),
        "missing_in": [f"{column}={marker}" for column, marker in options.missing_in],
        "weight_column": roles.weight,
        "bag_table": options.bag_table is not None or None,
        "time": roles.time,
        "as_of": roles.as_of,
        "as_of_time": str(options.as_of) if roles.has_as_of(options) and not roles.as_of else None,
        "all_rows": options.as_of == NONE or None,
    }
    bag = roles.bag or (None if rows.sizes is None else BAG_NAMES[0])
    return {"bag": bag} | {name: x for name, x in settled.items() if name != "bag" and x not in (None, [])}


def _shared_id(rows: Table, cases: Table, bag: str | None, options: Options) -> str:
    """The id of the rows, which the bag table is given the same name for."""
    if not cases.named:
        raise DataError(f"{cases.source} needs a header, since its columns are known by name.")
    shared = [name for name in rows.names if cases.match(name)]
    if bag is None and (len(shared) != 1 or options.bag is not None):
        raise DataError("Rows are matched to the cases of a bag table by their id. Name it with --bag.")
    if not cases.match(bag := bag or shared[0]):
        likely = [name for name in cases.names if re.search(r"(?i)(^|[\W_])id$", name)] or cases.names
        raise DataError(
            f"{cases.source} has no column {bag!r} for --bag. If its id is {likely[0]!r}, rename that, "
            "or link the two tables in a --schema."
        )
    cases.respell([bag])
    return bag


def _given_as_of(heads: Table, options: Options) -> str | None:
    """The column that `--as-of` names, or None if it is a time."""
    if not isinstance(given := options.as_of, str) or given == NONE:
        return None
    is_time = re.search(r"\d\d|^\W*\d", given) and not re.fullmatch(r"[^\W\d]\w*", given)
    return heads.match(given) or (None if is_time else heads.find(given, "--as-of"))


def _obvious_as_of(heads: Table, options: Options, taken: Collection[Any], *, timed: bool) -> str | None:
    names = [name for name in filter(AS_OF_NAME.fullmatch, heads.names) if name not in taken]
    if options.as_of is not None or not names:
        return None
    if not timed or len(names) > 1:
        raise DataError(
            f"{heads.source} has the column {listing(names)}, but rows from after it would be used. Give "
            f"{'' if timed else '--time and '}--as-of {names[0]} to leave them out, or --as-of none."
        )
    notice(f"Took {names[0]!r} as the as-of. --as-of none uses every row.")
    return names[0]


def _kinds(names: Names, options: Options) -> dict[str, Kind]:
    told: dict[str, str] = {}
    apart = () if options.labels is None else (options.label, *LABEL_NAMES)  # the label of another file
    for option in _KIND_OPTIONS:
        for name in names.find((key for key in getattr(options, option) if key not in apart), option):
            if told.setdefault(name, option) != option:
                raise DataError(f"Column {name!r} cannot be both --{told[name]} and --{option}.")
    return {name: _KIND_OPTIONS[option] for name, option in told.items()}


def with_markers(options: Options, names: Names) -> Options:
    """The options with lists of missing markers taken apart, and those of one column in `missing_in`."""
    before, layout = options.remembered, names.tables[0].layout
    commas = "," in (options.decimal, layout.get("decimal")) or layout.get("delimiter") == ";"
    everywhere, by_column = list(before.get("missing", ())), list[tuple[str, str]]()
    for marker in before.get("missing_in", ()):
        by_column += _by_column(marker, names)
    for marker in (each for each in options.missing if each not in everywhere):
        if found := _by_column(marker, names):
            by_column += [(name, each) for name, text in found for each in _listed(text, commas=commas)]
        elif not (named := re.match(r"(\w[^=<>!]*)=", marker)):
            everywhere += _listed(marker, commas=commas)
        elif not names.partial:
            raise DataError(f"--missing {marker}: there is no column {named[1]!r}.{names.hint(named[1])}")
    return replace(options, missing=everywhere, missing_in=tuple(dict.fromkeys(by_column)))


def _listed(text: str, *, commas: bool) -> list[str]:
    """The markers in a list such as -7,-8,-9. A comma may also be a decimal mark, or part of a phrase."""
    parts = [each.strip() for each in text.split(",") if each.strip()] or [text]
    if not all(is_plain_number(each, ".") for each in parts):
        return [text] if ", " in text or "=" in text else parts
    return [text] if re.fullmatch(r"-?\d+,\d+" if commas else r"-?\d+,0\d+", text) else parts


def _by_column(marker: str, names: Names) -> list[tuple[str, str]]:
    """A column's name may itself hold `=`, so each is tried, from the last."""
    for sign in reversed(list(re.finditer("=", marker))):
        if found := names.match(marker[: sign.start()]):
            return [(name, marker[sign.end() :].strip()) for name in found]
    return []
