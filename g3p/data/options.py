"""What a user can say about how to read a source."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from g3p.errors import DataError
from g3p.records import replace

NONE = "none"
BAG_NAMES = ("bag", "bag_id")
LABEL_NAMES = ("label", "class", "target")
WEIGHT_NAME = "bag_weight"
LABEL_END = "label_end"  # when a case's label became known
LAYOUT = ("encoding", "delimiter", "decimal", "header", "sheet")
DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}

Order = Literal["dmy", "mdy", "ymd"]
ColumnKey = str | int  # a column's name, or its position from 1
_HEADERS = {NONE: "0", "no": "0", "false": "0", "yes": "1", "true": "1"}
_CHOICES = {"decimal": (".", ","), "bag_label": ("same", "any"), "date_order": get_args(Order)}


@dataclass(kw_only=True)
class Options:
    """The keywords of `g3p.read`, which describes them. None leaves the choice to the reader."""

    bag: ColumnKey | None = None
    label: ColumnKey | None = None
    positive: Any = None
    nominal: Sequence[ColumnKey] = ()
    numeric: Sequence[ColumnKey] = ()
    ignore: Sequence[ColumnKey] = ()
    missing: Any = ()
    labels: Any = None
    bag_label: str | None = None
    weight_column: ColumnKey | None = None
    weights: bool = False
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: int | str | None = None
    sheet: str | None = None
    bag_table: Any = None
    time: ColumnKey | None = None
    as_of: Any = None
    text: Sequence[ColumnKey] = ()
    date_order: Order | None = None
    time_unit: str | None = None
    time_zone: str | None = None
    trust: Sequence[ColumnKey] = ()
    schema: Any = None
    missing_in: Sequence[tuple[str, str]] = ()  # columns, each with a marker of its own
    preferred: Any = None  # the positive class, if none is given and it is one of two
    attributes: Sequence[str] = ()  # a model's, where its data had a header
    # A model's `Bags.reading`. Its layout was another file's, so it only settles what this one leaves open.
    remembered: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("nominal", "numeric", "text", "ignore", "trust"):
            setattr(self, name, _several(getattr(self, name)))
        if isinstance(self.missing, Mapping):
            self.missing = [
                f"{name}={each}" for name, some in self.missing.items() for each in _several(some)
            ]
        self.missing = tuple(str(marker).strip() for marker in _several(self.missing))
        if (unit := self.time_unit) is not None:
            if not re.fullmatch("[A-Za-z]+", str(unit)):
                raise DataError(f"--time-unit takes one word, such as minutes or cycles, not {unit!r}.")
            self.time_unit = str(unit).lower().removesuffix("s") + "s"
        if (mark := self.delimiter) is not None:
            self.delimiter = DELIMITERS.get(mark.lower(), mark)
            if len(self.delimiter) != 1 or not mark.isascii() or mark in '"\r\n':
                raise DataError(f"--delimiter takes one character, or 'tab' or 'space', not {mark!r}.")
        if self.header is not None:  # becomes its line from 1, or 0 for no header
            if not (line := _HEADERS.get(str(self.header).lower(), str(self.header))).isdecimal():
                raise DataError(f"--header takes the header's line number, or 'none', not {self.header!r}.")
            self.header = int(line)
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError) as error:
            raise DataError(f"--encoding: {error}.") from error
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) not in (None, *choices):
                option = name.replace("_", "-")
                raise DataError(f"--{option} takes {' or '.join(map(repr, choices))}, not {given!r}.")
        if self.bag_table is not None and self.labels is not None:
            raise DataError("A bag table holds the labels, so --labels cannot go with --bag-table.")

    def for_bag_table(self) -> "Options":
        """The encoding is that of every file. The rows' layout only settles what this one leaves open."""
        layout = {name: getattr(self, name) for name in LAYOUT if getattr(self, name) is not None}
        unset: dict[str, Any] = dict.fromkeys({*LAYOUT, "time", "bag_table", "schema"} - {"encoding"})
        return replace(self, **unset, remembered={**self.remembered, **layout, "sheet": None, "time": None})

    @property
    def is_database(self) -> bool:
        return self.schema is not None or "database" in self.remembered

    @property
    def expected_names(self) -> set[str]:
        """Case-folded names that mark a row as the header."""
        roles = ("bag", "time", "label", "as_of")[: 4 if self.bag_table is None else 2]
        keys = [key for role in roles for key in (getattr(self, role), self.remembered.get(role))]
        keys += [*self.nominal, *self.numeric, *self.text, *self.ignore]
        words = (word for key in keys if isinstance(key, str) for word in (key, *key.split(",")))
        given = {word.casefold() for word in words if word and not word.isdecimal()}
        return {*BAG_NAMES, *LABEL_NAMES, *given, *map(str.casefold, self.attributes)} - {NONE}


def _several(given: Any) -> Any:
    return () if given is None else (given,) if isinstance(given, str | int | float) else tuple(given)
