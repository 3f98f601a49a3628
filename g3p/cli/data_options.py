"""The options of every command that reads data, and the loading that they share."""

import functools
import logging
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import click

from g3p.data.options import Options
from g3p.errors import DataError, G3PWarning
from g3p.records import replace

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from g3p.data.bags import Bags
    from g3p.data.reading import Understood

log = logging.getLogger(__name__)

_COLUMNS: dict[str, Any] = {"metavar": "COLUMNS", "multiple": True}
_OPTIONS: dict[str, dict[str, Any]] = {
    "bag": {
        "metavar": "COLUMN",
        "help": "The bag id, by name or position from 1, or 'none'. Usually bag or bag_id.",
    },
    "label": {
        "metavar": "COLUMN",
        "help": "The label. Usually label, class or target, else the last column.",
    },
    "positive": {
        "metavar": "CLASS",
        "help": "The class that rules describe, or a cut such as '>=8' in a numeric label.",
    },
    "bag_table": {
        "metavar": "FILE",
        "help": "A table with a line for each case: its id, its features and its label.",
    },
    "schema": {
        "metavar": "FILE",
        "help": "A TOML file that links the tables of DATA, a folder or a database. `g3p schema` drafts one.",
    },
    "time": {"metavar": "COLUMN", "help": "The rows' time: dates, or plain numbers."},
    "time_unit": {"metavar": "NAME", "help": "What a plain-number time counts, such as minutes or cycles."},
    "time_zone": {
        "metavar": "ZONE",
        "help": "The zone of times that have none, such as Asia/Tokyo or +09:00.",
    },
    "as_of": {
        "metavar": "COLUMN|TIME",
        "help": "Each case's time, one for all, or 'none'. Only the rows from strictly before it are used.",
    },
    "date_order": {
        "type": click.Choice(["dmy", "mdy", "ymd"]),
        "help": "The order of day, month and year in dates like 01/02/2024.",
    },
    "nominal": _COLUMNS | {"help": "Columns that hold categories, even if they look like numbers: a,b,c."},
    "numeric": _COLUMNS | {"help": "Columns that hold numbers, even if they look like codes or classes."},
    "text": _COLUMNS | {"help": "Columns that hold free text, even if they look like categories or ids."},
    "ignore": _COLUMNS | {"help": "Columns to show beside a row but never learn from."},
    "trust": _COLUMNS
    | {"help": "Columns that are right, although a check for leakage or mismatch doubts them."},
    "missing": {
        "metavar": "[COLUMN=]TEXT",
        "multiple": True,
        "help": "Another spelling of a missing value, in every column or in one.",
    },
    "labels": {"metavar": "FILE", "help": "Take the labels from a second table, keyed by bag id."},
    "bag_label": {
        "type": click.Choice(["same", "any"]),
        "help": "The rows of a bag must agree on the label, or any positive row makes it positive.",
    },
    "weights": {"is_flag": True, "help": "Insist on weights, which are otherwise used if the data has them."},
    "weight_column": {
        "metavar": "COLUMN",
        "help": "Weigh bags by this column. Usually bag_weight, or 'none'.",
    },
    "encoding": {"metavar": "NAME", "help": "The encoding of text files that are not UTF-8, such as cp1252."},
    "delimiter": {"metavar": "CHAR", "help": "The character between fields, or 'tab' or 'space'."},
    "decimal": {"metavar": "MARK", "help": "The decimal mark, '.' or ','."},
    "header": {"metavar": "LINE", "help": "The line of the column names, from 1, or 'none'."},
    "sheet": {"metavar": "NAME", "help": "The worksheet of an Excel file."},
    "strict": {
        "is_flag": True,
        "help": "Stop at a warning about the data, such as that it is unlike a model's.",
    },
}


@dataclass(frozen=True)
class Reading:
    """The reading options on a command line."""

    keywords: Mapping[str, Any] = field(default_factory=dict)  # those of `g3p.read`
    weights: bool = False
    strict: bool = False

    @property
    def options(self) -> Options:
        return Options(**self.keywords)

    def ignoring(self, aside: Iterable[str | None]) -> tuple[Any, ...]:
        return (*self.options.ignore, *filter(None, aside))

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Under --strict, the warnings of the block become one error."""
        if not self.strict:
            yield
            return
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", G3PWarning)
            yield
        if found := [str(each.message) for each in caught if issubclass(each.category, G3PWarning)]:
            raise DataError("\n".join([*found, "Without --strict, the work would go on with a warning."]))

    def understand(self, data: str, **changes: Any) -> "Understood":
        from g3p.data.reading import understand

        with self.watching():
            return understand(data, replace(self.options, **changes))


@dataclass(frozen=True)
class Dataset:
    name: str
    bags: "Bags"
    y: Any  # one label per bag; None only where labels were not needed
    weights: "NDArray[Any] | None"  # per bag

    @property
    def numeric(self) -> bool:
        """Whether the labels are numbers to predict, rather than classes."""
        from g3p.data.class_names import is_numeric

        return is_numeric(self.y)


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reading options to a command, which receives them all as `reading`."""

    @functools.wraps(command)
    def with_reading(*arguments: Any, **given: Any) -> Any:
        keywords = {name: given.pop(name) for name in _OPTIONS}
        weights = keywords.pop("weights") or keywords["weight_column"] not in (None, "none")
        strict = keywords.pop("strict")
        return command(*arguments, reading=Reading(keywords, weights, strict), **given)

    for name in reversed(_OPTIONS):
        data_option(name)(with_reading)
    return with_reading


def data_option(name: str) -> Callable[..., Any]:
    return click.option("--" + name.replace("_", "-"), **_OPTIONS[name])


def load_training(data: str | None, reading: Reading, *, aside: Iterable[str | None] = ()) -> Dataset:
    """Data to learn from; without any, the bundled Musk1. `aside` names columns for `Bags.per_bag`."""
    from g3p.data.reading import MUSK1

    if data is None:
        log.info("No DATA was given, so this is the bundled Musk1 (Dietterich, Lathrop & Lozano-Pérez; UCI).")
        data = str(MUSK1)
    return for_training(data, reading.understand(data, ignore=reading.ignoring(aside)), reading)


def for_training(data: str, understood: "Understood", reading: Reading) -> Dataset:
    dataset = _labelled(data, understood, reading)
    if (dataset.y == dataset.y[0]).all():
        kind = "value of its label" if dataset.numeric else "class"
        raise DataError(f"{data} has only one {kind}, {str(dataset.y[0])!r}, and learning needs two.")
    return dataset


def load_labelled(data: str, reading: Reading, **changes: Any) -> Dataset:
    """Data to score a typed rule on. `changes` are what the rule implies for the reading options."""
    return _labelled(data, reading.understand(data, **changes), reading)


def load_for_model(
    data: str,
    model: Any,
    reading: Reading,
    *,
    need_labels: bool = False,
    needed: Collection[str] | None = None,
    whole: bool = False,
) -> Dataset:
    """Unless `whole`, only what is needed of a database is read."""
    from g3p.data.reading import conform, read_like
    from g3p.data.training import Training

    training = Training.behind(model) if whole else Training.needed_by(model, needed)
    with reading.watching():
        bags, y = read_like(
            training, data, reading.options, model.columns if needed is None else needed, need_labels
        )
        bags = conform(bags, model.schema, model.columns)
    return _dataset(data, bags, y, reading)


def load_test(data: str, bag_table: str | None, training: Dataset, reading: Reading) -> Dataset:
    """Labelled test data, read as the training data was, before any fit. It has no weights.

    `data` has the rows, which with a `bag_table` may be the training rows again. A column that is lacking or
    faulty is refused only later, if the model turns out to need it.
    """
    from g3p.data.reading import read_like
    from g3p.data.training import Training

    options = replace(reading.options, bag_table=bag_table)
    with reading.watching():
        bags, y = read_like(Training.of(training.bags, training.y), data, options, (), need_labels=True)
    return _dataset(bag_table or data, bags.with_store(weights=None), y, Reading())


def _dataset(data: str, bags: "Bags", y: Any, reading: Reading) -> Dataset:
    from g3p.data.inspection import announce, short_name

    announce(data, bags, y)
    if reading.weights and bags.weights is None:
        raise DataError(f"--weights was given, but {data} has none. Name their column with --weight-column.")
    return Dataset(short_name(data), bags, y, bags.weights)


def _labelled(data: str, understood: "Understood", reading: Reading) -> Dataset:
    if understood.y is None:
        raise DataError(f"{data} has no labels. Give --label or --labels.")
    return _dataset(data, understood.bags, understood.y, reading)
