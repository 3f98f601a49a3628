"""Packing the rows, and any bag table, into `Bags`."""

import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.bags import Bags, Histories, Store, differ
from g3p.data.cells import Cells
from g3p.data.clock import NO_TIME, Clock
from g3p.data.columns import ROWS, Column
from g3p.data.formats.memory import frame_table
from g3p.data.grouping import Grouping
from g3p.data.membership import membership, places_of
from g3p.data.options import Options, Order
from g3p.data.ranges import Integers, offsets_of
from g3p.data.roles import Roles
from g3p.data.sheet import Sheet
from g3p.data.table import Table, listing
from g3p.data.text import Text
from g3p.data.times import read_times
from g3p.errors import DataError, G3PWarning
from g3p.records import replace


class Assembly:
    """Which rows each bag has is settled first, so that no other row bears on how a column is read."""

    def __init__(
        self, rows: Table, cases: Table | None, options: Options, roles: Roles, clock: Clock | None = None
    ) -> None:
        self.roles, self.cases, by_id = roles, None, None
        self.whole = _sheet(rows, options, roles, joined=cases is not None)
        # Where the label, the weight and the as-of are, with the lines that hold each bag's.
        self.heads = self.whole
        if cases is not None:
            self.cases = _sheet(cases, options.for_bag_table(), roles)
            by_id = self.cases.grouping
            lines = Grouping(by_id.ids[by_id.bag_of_row], np.arange(len(by_id.bag_of_row)))
            self.heads = replace(self.cases, grouping=lines)
        self.time, times, self.as_of = self._times(clock)
        self.members = membership(self.whole.grouping, by_id, times, self.as_of)
        self.members.tell(rows.source)
        self.rows = Sheet(rows.only(self.members.kept), options, roles, self.members.grouping)

    @property
    def reasons(self) -> dict[str, str]:
        """Each set-aside column, with the reason."""
        return self.rows.reasons | (self.cases.reasons if self.cases else {})

    def infer_attributes(self) -> None:
        if not self.members.sizes.any():
            raise DataError(self._why_all_are_empty())
        own, shadowed, others = self._divided()
        self.rows.infer(others)
        if self.cases:
            self.cases.infer(own)
        sheets = [self.rows, *filter(None, [self.cases])]
        _add_dates(sheets, self.time.clock.order if self.time else None)
        for sheet in sheets:
            sheet.tell_what_was_set_aside()
        for name in shadowed:
            self.rows.set_aside(self.rows.take(name), "also in the bag table")
        if clashing := [name for name in shadowed if name in own and name not in self.roles.ignore]:
            message = f"Both tables have the column {listing(clashing)}, and only the bag table's is used."
            warnings.warn(f"{message} To use both, rename one.", G3PWarning, stacklevel=2)
        if not (self.rows.attributes or (self.cases and self.cases.attributes) or self.time):
            table = self.rows.table
            raise DataError(
                f"{table.source} has no attribute to learn from; its columns are {listing(table.names)}."
                + (" If that should be several, give --delimiter." if len(table.names) == 1 else "")
            )

    def follow_schema(self, schema: Sequence[Column], needed: Collection[str]) -> None:
        if not self.members.sizes.any():
            warnings.warn(self._why_all_are_empty(), G3PWarning, stacklevel=2)
        of_rows = {column.name for column in schema if column.scope == "row"}
        own, _, others = self._divided(of_rows)
        order = self.time.clock.order if self.time else None
        self.rows.follow(others, schema, needed, order)
        if self.cases:
            self.cases.follow(own, schema, needed, order)

    def bags(self, **about: Any) -> Bags:
        """Finish. `about` are the fields of `Store` that do not come from the cells."""
        members, grouping, table = self.members, self.members.grouping, self.rows.table
        offsets, typed = offsets_of(members.sizes), self.rows.attributes
        if self.time is not None and grouping.times is not None:
            typed = {self.time: grouping.times} | typed
        typed = grouping.all_arranged(typed)
        if self.cases:
            typed |= {replace(column, scope="bag"): cells for column, cells in self.cases.attributes.items()}
        aside = pd.DataFrame(self.rows.aside) if self.rows.aside else None
        if aside is not None and grouping.order is not None:
            aside = aside.iloc[grouping.order].reset_index(drop=True)
        places = grouping.order if members.kept is None else grouping.arranged(members.kept)
        if table.numbers is not None:
            places = table.numbers if places is None else table.numbers[places]
        starts = offsets[:-1] if members.starts is None else members.starts
        store = Store(
            columns=tuple(typed),
            values={column.name: cells for column, cells in typed.items()},
            tables={ROWS: Histories(starts, members.sizes, members.starts is not None, places, aside)},
            ids=self.heads.grouping.ids,
            as_of=self.as_of,
            excluded_features=pd.DataFrame(self.cases.aside) if self.cases and self.cases.aside else None,
            named=table.named,
            source_names=tuple(table.names),
            weights=self._weights(),
            tabular=grouping.tabular,
            **about,
        )
        return Bags(store if self.cases else _with_own_columns(store))

    def _divided(self, of_rows: Collection[str] = ()) -> tuple[list[str], list[str], list[str]]:
        """The attributes of the bag table, the rows' columns that it shadows, and the rows' attributes."""
        roles = self.roles
        names = [name for name in self.rows.table.names if name not in (roles.bag, roles.time)]
        of_heads = (roles.bag, roles.label, roles.weight, roles.as_of)
        if self.cases is None:
            return [], [], [name for name in names if name not in of_heads]
        rivals = {roles.time, *(name for name in names if name in of_rows)}
        own = [name for name in self.cases.table.names if name not in (*of_heads, *rivals)]
        taken = {*of_heads, *own}
        return own, [name for name in names if name in taken], [name for name in names if name not in taken]

    def _times(self, known: Clock | None) -> tuple[Column | None, Integers | None, Integers | None]:
        """The time column, each row's time in the source, and each bag's as-of."""
        roles, heads = self.roles, self.heads
        if roles.time is None:
            return None, None, None
        columns = [self.whole.take(roles.time)]
        if roles.as_of is not None:
            columns.append(heads.take(roles.as_of))
        elif heads.options.as_of is not None:
            columns.append(_AsOfOption(heads.options))
        clock, (times, *ends) = read_times(columns, known, plain=roles.kinds.get(roles.time) == "number")
        if self.whole.grouping.tabular and (times == NO_TIME).any():
            raise DataError(f"{columns[0].table.where(int(times.argmin()))} has no time in {roles.time!r}.")
        time = Column(roles.time, kind="time", clock=replace(clock, cut=bool(ends)))
        if not ends:
            return time, times, None
        per_line = np.broadcast_to(ends[0], heads.grouping.bag_of_row.shape)
        as_of = heads.grouping.largest(per_line)
        agreed = as_of[heads.grouping.bag_of_row]
        wrong = (agreed == NO_TIME) | ((per_line != agreed) & (per_line != NO_TIME))
        cure = "" if self.cases else " To judge one id at several times, list its cases in a --bag-table."
        self._refuse(wrong, f"needs one as-of time in {columns[1].name!r}.{cure}")
        return time, times, as_of

    def _weights(self) -> NDArray[np.float64] | None:
        if self.roles.weight is None:
            return None
        per_line = self.heads.take(self.roles.weight).as_numbers()
        weights = self.heads.grouping.largest(per_line)
        agreed = weights[self.heads.grouping.bag_of_row]
        wrong = ~(agreed >= 0) | (per_line < agreed)
        self._refuse(wrong, f"needs one weight of zero or more in {self.roles.weight!r}.")
        return weights

    def _refuse(self, wrong: NDArray[np.bool_], problem: str) -> None:
        if wrong.any():
            line = int(wrong.argmax())
            raise DataError(f"{self.heads.table.where(line)}: {self.heads.grouping.name(line)} {problem}")

    def _why_all_are_empty(self) -> str:
        rows, cases = self.whole, self.heads
        if not self.members.left_out:
            return f"{rows.table.source} has no rows, so no case has any."
        if self.members.left_out.keys() != {"no_case"}:
            return f"No row of {rows.table.source} has a time before the as-of of its case."
        return (
            f"No row of {rows.table.source} belongs to a case: its ids are "
            f"{listing(rows.grouping.ids.tolist(), 3)}, and those of {cases.table.source} are "
            f"{listing(cases.grouping.ids.tolist(), 3)}."
        )


def typed_frames(
    rows: Table,
    cases: Table | None,
    options: Options,
    roles: Roles,
    schema: Sequence[Column],
    needed: Collection[str],
) -> list[pd.DataFrame]:
    """Each table with its columns typed, and no row left out. With a `schema`, they are read as a model's."""
    sheets = [_sheet(rows, options, roles, joined=True)]
    sheets += [_sheet(cases, options.for_bag_table(), roles, joined=True)] if cases else []
    typed: list[dict[str, Any]] = [{} for _ in sheets]
    if roles.bag:
        for columns, sheet, ids in zip(
            typed, sheets, _joinable([each.grouping.ids for each in sheets]), strict=True
        ):
            columns[roles.bag] = ids.take(sheet.grouping.bag_of_row)
    order = None
    if roles.time:
        times = [sheets[0].take(roles.time), *([sheets[-1].take(roles.as_of)] if roles.as_of else [])]
        known = next((column.clock for column in schema if column.kind == "time"), None)
        clock, ticks = read_times(times, known, plain=roles.kinds.get(roles.time) == "number")
        for columns, cells, each in zip((typed[0], typed[-1]), times, ticks, strict=False):
            columns[cells.name] = pd.Series(clock.decoded(np.where(each == NO_TIME, 0, each))).mask(
                each == NO_TIME
            )
        order = clock.order
    for columns, sheet in zip(typed, sheets, strict=True):
        names = [name for name in sheet.table.names if name not in columns and name not in roles.ignore]
        modelled = {column.name for column in schema}.intersection(names)
        sheet.follow(modelled, schema, needed, order)
        sheet.infer((name for name in names if name not in modelled), lenient=bool(schema))
    _add_dates(sheets, order)
    for columns, sheet in zip(typed, sheets, strict=True):
        columns |= sheet.aside | {
            column.name: column.decoded(each) for column, each in sheet.attributes.items()
        }
    frames = [
        pd.DataFrame({name: columns[name] for name in sheet.table.names if name in columns})
        for columns, sheet in zip(typed, sheets, strict=True)
    ]
    return [frame.astype(dict.fromkeys(frame.select_dtypes("category"), "string")) for frame in frames]


def _joinable(tables: list[NDArray[Any]]) -> list[Any]:
    """The distinct ids of each table, in one type, so that a plain join matches those that g3p does."""
    texts = [pd.Series(ids.astype(str), dtype="string").replace("", pd.NA) for ids in tables]
    if all(each.str.fullmatch(r"(0|-?[1-9][0-9]{0,17})(\.0)?").all() for each in texts):
        return [each.str.removesuffix(".0").astype("int64[pyarrow]").astype("Int64").array for each in texts]
    places = places_of(tables[0], tables[-1])
    texts[0] = texts[0].mask(places >= 0, texts[-1].reindex(places).array)
    return [each.array for each in texts]


def _add_dates(sheets: Sequence[Sheet], order: Order | None) -> None:
    """A column of dates that leaves the order of day and month open follows any that settles it."""
    for last in (False, True):
        orders = (column.clock.order for sheet in sheets for column in sheet.attributes)
        order = order or next(filter(None, orders), None)
        for sheet in sheets:
            sheet.add_dates(order, last=last)


def _sheet(table: Table, options: Options, roles: Roles, *, joined: bool = False) -> Sheet:
    table.keyed = roles.keys(table)
    table.load(roles.spelt)
    if roles.bag is not None:
        grouping = Grouping.by_column(table, roles.bag, gaps=joined)
    elif table.sizes is not None:
        grouping = Grouping.by_sizes(table.sizes)
    else:
        grouping = Grouping.row_by_row(table.count_rows(), table.numbers)
    if not len(grouping.ids) and not joined:
        raise DataError(f"{table.source} has no rows of data.")
    return Sheet(table, options, roles, grouping)


class _AsOfOption(Cells):
    """An as-of that is the same for every bag, as a column of one cell."""

    def __init__(self, options: Options) -> None:
        table = frame_table(pd.DataFrame({"--as-of": [options.as_of]}))
        table.source = "The option"
        super().__init__(table, "--as-of", table.take("--as-of"), options)

    def error(self, text: Text, level: int, problem: str) -> DataError:
        return DataError(
            f"--as-of names no column, and as a time it is {text.categories[level]!r}, {problem}"
        )


def _with_own_columns(store: Store) -> Store:
    """Give the bags those columns that vary among them but within none."""
    bags = Bags(store)
    inner = np.ones(bags.n_rows + 1, bool)
    inner[bags.offsets] = False
    later = np.flatnonzero(inner)  # the rows that follow another of their bag

    def is_own(cells: NDArray[Any]) -> bool:
        varies = (differ(cells[some], cells[some - 1]).any() for some in (later[:100], later))
        return not any(varies) and bool(differ(cells, cells[0]).any())

    if not len(later):
        return store
    own = {each.name for each in store.columns if each.kind != "time" and is_own(store.values[each.name])}
    columns = tuple(replace(each, scope="bag") if each.name in own else each for each in store.columns)
    return replace(
        store, columns=columns, values={**store.values, **{name: bags.feature(name) for name in own}}
    )
