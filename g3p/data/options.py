"""What a user can say about how to read a source."""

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
ColumnKey = str | int
"""A column's name, or its position from 1."""


@dataclass(frozen=True, kw_only=True)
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
        tidied = {
            name: _several(getattr(self, name)) for name in ("nominal", "numeric", "text", "ignore", "trust")
        }
        tidied["missing"] = tuple(str(marker).strip() for marker in _markers(self.missing))
        tidied["delimiter"] = _delimiter(self.delimiter)
        tidied["header"] = _header_line(self.header)
        tidied["time_unit"] = _plural(self.time_unit)
        for name, value in tidied.items():
            object.__setattr__(self, name, value)
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError) as error:
            raise DataError(f"--encoding: {error}.") from error
        if self.decimal not in (None, ".", ","):
            raise DataError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.bag_label not in (None, "same", "any"):
            raise DataError(f"--bag-label takes 'same' or 'any', not {self.bag_label!r}.")
        if self.date_order not in (None, *get_args(Order)):
            raise DataError(f"--date-order takes 'dmy', 'mdy' or 'ymd', not {self.date_order!r}.")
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


def _several(value: Any) -> Any:
    if value is None:
        return ()
    return (value,) if isinstance(value, str | int | float) else tuple(value)


def _markers(given: Any) -> Any:
    if not isinstance(given, Mapping):
        return _several(given)
    return [f"{column}={marker}" for column, markers in given.items() for marker in _several(markers)]


def _plural(unit: str | None) -> str | None:
    if unit is not None and not (isinstance(unit, str) and unit.isascii() and unit.isalpha()):
        raise DataError(f"--time-unit takes one word in the plural, such as minutes or cycles, not {unit!r}.")
    return unit and unit.lower().removesuffix("s") + "s"


def _delimiter(given: str | None) -> str | None:
    if given is None:
        return None
    delimiter = DELIMITERS.get(given.lower(), given)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise DataError(f"--delimiter takes one character, or 'tab' or 'space', not {given!r}.")
    return delimiter


def _header_line(given: int | str | None) -> int | None:
    """The header's line from 1, or 0 for no header."""
    if given is None:
        return None
    text = str(given).lower()
    if text.isdecimal():
        return int(text)
    if text in (NONE, "no", "false", "yes", "true"):
        return int(text in ("yes", "true"))
    raise DataError(f"--header takes the header's line number, or 'none', not {given!r}.")
