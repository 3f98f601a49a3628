"""The options of every command that reads data, and the loading that they share."""

import functools
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import click

from g3p.data.options import Options
from g3p.errors import DataError, G3PWarning, notice
from g3p.records import replace

if TYPE_CHECKING:
    from g3p.data.bags import Bags
    from g3p.data.reading import Understood

_HELP = {
    "--bag COLUMN": "The bag id, by name or position from 1, or 'none'. Usually bag or bag_id.",
    "--label COLUMN": "The label. Usually label, class or target, else the last column.",
    "--positive CLASS": "The class that rules describe, or a cut such as '>=8' in a numeric label.",
    "--bag-table FILE": "A table with a line for each case: its id, its features and its label.",
    "--schema FILE": "A TOML file that links the tables of a folder or a database. `g3p schema` drafts one.",
    "--time COLUMN": "The rows' time: dates, or plain numbers.",
    "--time-unit NAME": "What a plain-number time counts, such as minutes or cycles.",
    "--time-zone ZONE": "The zone of times that have none, such as Asia/Tokyo or +09:00.",
    "--as-of COLUMN|TIME": "Each case's time, one for all, or 'none'. Only strictly earlier rows are used.",
    "--date-order dmy|mdy|ymd": "The order of day, month and year in dates like 01/02/2024.",
    "--nominal COLUMNS": "Columns that hold categories, even if they look like numbers: a,b,c.",
    "--numeric COLUMNS": "Columns that hold numbers, even if they look like codes or classes.",
    "--text COLUMNS": "Columns that hold free text, even if they look like categories or ids.",
    "--ignore COLUMNS": "Columns to show beside a row but never learn from.",
    "--trust COLUMNS": "Columns that are right, although a check for leakage or mismatch doubts them.",
    "--missing [COLUMN=]TEXT": "Another spelling of a missing value, in every column or in one.",
    "--labels FILE": "Take the labels from a second table, keyed by bag id.",
    "--bag-label same|any": "A bag's rows must agree on the label, or any positive row makes it positive.",
    "--weights": "Insist on weights, which are otherwise used if the data has them.",
    "--weight-column COLUMN": "Weigh bags by this column. Usually bag_weight, or 'none'.",
    "--encoding NAME": "The encoding of text files that are not UTF-8, such as cp1252.",
    "--delimiter CHAR": "The character between fields, or 'tab' or 'space'.",
    "--decimal MARK": "The decimal mark, '.' or ','.",
    "--header LINE": "The line of the column names, from 1, or 'none'.",
    "--sheet NAME": "The worksheet of an Excel file.",
    "--strict": "Stop at a warning about the data, such as that it is unlike a model's.",
}


def _declared(spelling: str) -> tuple[str, Any]:
    flag, _, value = spelling.partition(" ")
    repeats = value.endswith(("COLUMNS", "TEXT"))
    kind: Any = {"metavar": value, "multiple": repeats} if value else {"is_flag": True}
    return flag[2:].replace("-", "_"), click.option(flag, help=_HELP[spelling], **kind)


DATA_OPTIONS = dict(map(_declared, _HELP))  # by keyword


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
        with warnings.catch_warnings(record=True, action="always", category=G3PWarning) as caught:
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
    weights: Any  # one per bag, or None


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reading options to a command, which receives them all as `reading`."""

    @functools.wraps(command)
    def with_reading(*arguments: Any, weights: bool, strict: bool, **given: Any) -> Any:
        keywords = {name: given.pop(name) for name in DATA_OPTIONS if name in given}
        return command(*arguments, reading=Reading(keywords, weights, strict), **given)

    for declare in reversed(DATA_OPTIONS.values()):
        declare(with_reading)
    return with_reading


def load_training(data: str | None, reading: Reading, *, aside: Iterable[str | None] = ()) -> Dataset:
    """Data to learn from; without any, the bundled Musk1. `aside` names columns for `Bags.per_bag`."""
    from g3p.data.reading import MUSK1

    if data is None:
        credit = "Dietterich, Lathrop & Lozano-Pérez; UCI"
        notice(f"No DATA was given, so this is the bundled Musk1 ({credit}).")
    data = data or str(MUSK1)
    return for_training(data, reading.understand(data, ignore=reading.ignoring(aside)), reading)


def for_training(data: str, understood: "Understood", reading: Reading) -> Dataset:
    dataset = _dataset(data, understood.bags, understood.y, reading)
    if (dataset.y == dataset.y[0]).all():
        kind = "value of its label" if dataset.bags.numeric_label else "class"
        raise DataError(f"{data} has only one {kind}, {str(dataset.y[0])!r}, and learning needs two.")
    return dataset


def load_labelled(data: str, reading: Reading, **changes: Any) -> Dataset:
    """Data to score a typed rule on. `changes` are what the rule implies for the reading options."""
    return _dataset(data, *reading.understand(data, **changes)[:2], reading)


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
        bags, y = read_like(training, data, reading.options, needed or model.columns, need_labels)
        bags = conform(bags, model.schema, model.columns)
    return _dataset(data, bags, y, reading, labelled=False)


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


def _dataset(data: str, bags: "Bags", y: Any, reading: Reading, *, labelled: bool = True) -> Dataset:
    from g3p.data.inspection import announce, short_name

    if labelled and y is None:
        raise DataError(f"{data} has no labels. Give --label or --labels.")
    announce(data, bags, y)
    if reading.weights and bags.weights is None:
        raise DataError(f"--weights was given, but {data} has none. Name their column with --weight-column.")
    return Dataset(short_name(data), bags, y, bags.weights)
