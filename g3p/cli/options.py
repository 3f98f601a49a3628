"""The options that several commands share, and the reading of data and models that they describe."""

import functools
import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from g3p.data.options import Options
from g3p.errors import DataError, G3PWarning, notice
from g3p.large.budget import Budget, Workers, parse_size
from g3p.records import Record, replace

if TYPE_CHECKING:
    from g3p.data.bags import Bags, Examples
    from g3p.data.reading import Understood
    from g3p.large.parts import Parts
    from g3p.models.model import Model

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

_TYPES = {"N": int, "K": int, "X": float, "SECONDS": float, "DIR": Path, "PATH": Path}
_READING = {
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


def option(spelling: str, text: str, default: Any = None, **more: Any) -> Decorator:
    """An option as its help spells it. In "--seed N", the placeholder gives the type; a switch has none."""
    flag, _, placeholder = spelling.partition(" ")
    if placeholder:
        more = {"metavar": placeholder, "type": _TYPES.get(placeholder)} | more
    elif "type" not in more:
        more["is_flag"] = True
    return click.option(flag, help=text, **more, **({} if default is None else {"default": default}))


def stacked(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda done, each: each(done), reversed(decorators), command)


def gathered(name: str, build: Callable[..., Any], *decorators: Decorator, keys: Any = None) -> Decorator:
    """Options that the command receives as one argument, which `build` makes of these `keys` or its own."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathering(**given: Any) -> Any:
            own = {key: given.pop(key) for key in keys or inspect.signature(build).parameters}
            return command(**{name: build(**own)}, **given)

        return stacked(*decorators)(gathering)

    return decorate


pick_option = option(
    "--pick INDEX|CONSTRAINT",
    "Use another of the model's rules or cards: by its index, or by a constraint such as 'top<=10%', "
    "'sensitivity>=0.95', 'total>=3', 'probability>=0.5', 'cost_fn=5,cost_fp=1' or 'size<=3'.",
)


def _scale(text: str) -> tuple[float, ...]:
    try:
        score, odds, double = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not three numbers, such as 600,50,20.") from None
    return score, odds, double


scale_option = option(
    "--scale SCORE,ODDS,DOUBLE",
    "Put a card on a lender's scale. 600,50,20 is a score of 600 at odds of 50 to 1 against the positive "
    "class, and 20 points to double them.",
    type=_scale,
)


def open_model(path: str, pick: str | None, scale: tuple[float, ...] | None = None) -> "Model":
    """The model in a file or a run's folder, as `--pick` and `--scale` ask for it."""
    from g3p.models.front import pick_by_text, scaled
    from g3p.models.model import RuleModel
    from g3p.models.storage import load_model

    model = load_model(path)
    if pick is not None:
        model = pick_by_text(model, pick)
        if isinstance(model, RuleModel):
            notice(f"Picked: {model.rule}")
    return scaled(model, *scale) if scale else model


def write_out(text: str) -> None:
    """Write to stdout in UTF-8 whatever the locale, with nothing stripped or translated."""
    click.echo(text.encode(), nl=False)


def _budget(jobs: int, memory: str | None, scheduler: str | None) -> Budget:
    if jobs == 0:
        raise click.BadParameter("give the number of cores, or -1 for all.", param_hint="'--jobs'")
    return Budget(None if memory is None else parse_size(memory), jobs, scheduler)


budget_options = gathered(
    "budget",
    _budget,
    option("--jobs N", "Cores to use; -1 for all. The result is the same.", -1),
    option("--memory SIZE", "A limit such as 2GB, or else half the machine's. More data is read in parts."),
    option("--scheduler ADDRESS", "A Dask cluster, for large data and for restarts."),
)


def _announced(data: str, bags: "Bags", y: Any) -> "Examples":
    from g3p.data.bags import Examples
    from g3p.data.inspection import announce

    announce(data, bags, y)
    return Examples(bags, y, bags.weights)


class Reading:
    """The reading options on a command line, and the ways to read DATA with them."""

    def __init__(self, strict: bool = False, **options: Any) -> None:
        self.strict, self.options = strict, Options(**options)

    def but(self, aside: Iterable[str | None] = (), **changes: Any) -> "Reading":
        """With other options. The columns `aside` are excluded too, and `Bags.per_bag` gives them."""
        changes["ignore"] = (*self.options.ignore, *filter(None, aside))
        return Reading(self.strict, **vars(self.options) | changes)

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

    def understand(self, data: str) -> "Understood":
        from g3p.data.reading import understand

        with self.watching():
            return understand(data, self.options)

    def labelled(self, data: str, understood: "Understood | None" = None) -> "Examples":
        """Data with labels, which may have been `understood` already."""
        bags, y, _ = understood or self.understand(data)
        if y is None:
            raise DataError(f"{data} has no labels. Give --label or --labels.")
        return _announced(data, bags, y)

    def training(self, data: str | None, understood: "Understood | None" = None) -> "Examples":
        """Data to learn from; without any, the bundled Musk1."""
        from g3p.data.reading import MUSK1

        if data is None:
            credit = "Dietterich, Lathrop & Lozano-Pérez; UCI"
            notice(f"No DATA was given, so this is the bundled Musk1 ({credit}).")
        found = self.labelled(data or str(MUSK1), understood)
        if (found.y == found.y[0]).all():
            kind = "value of its label" if found.bags.numeric_label else "class"
            raise DataError(f"{data} has only one {kind}, {str(found.y[0])!r}, and learning needs two.")
        return found

    def for_model(
        self, data: str, model: Any, *, need_labels: bool = False, whole: bool = False
    ) -> "Examples":
        """Unless `whole`, only what the model needs of a database is read."""
        from g3p.data.reading import conform, read_like
        from g3p.data.roles import Training

        training = Training.behind(model) if whole else Training.needed_by(model)
        with self.watching():
            bags, y = read_like(training, data, self.options, model.columns, need_labels)
            bags = conform(bags, model.schema, model.columns)
        return _announced(data, bags, y)

    def test_source(self, data: Any, test: Any, test_rows: str | None) -> tuple[str, Any] | None:
        """The files of the test set, if there is one: its rows, and any bag table."""
        if test_rows is not None and (test is None or self.options.bag_table is None):
            raise click.UsageError("--test-rows goes with --bag-table, and with --test for a second one.")
        if test is None or self.options.bag_table is None:
            return None if test is None else (test, None)
        if (rows := test_rows or data) in (None, "-"):
            raise click.UsageError("The second bag table needs its rows in a file. Name it with --test-rows.")
        return str(rows), test

    def test(self, data: str, bag_table: str | None, training: "Examples") -> "Examples":
        """Labelled test data, read as the training data was, before any fit. It has no weights.

        A column that is lacking or faulty is refused only later, if the model turns out to need it.
        """
        from g3p.data.reading import read_like
        from g3p.data.roles import Training

        options = replace(self.options, bag_table=bag_table, weights=False)
        with self.watching():
            bags, y = read_like(Training.of(training.bags, training.y), data, options, (), need_labels=True)
        return _announced(bag_table or data, bags.with_store(weights=None), y)

    def is_large(self, data: str, budget: Budget, model: Any = None) -> bool:
        options = replace(self.options, remembered=model.origin.reading if model else {})
        if not options.is_database:
            return budget.is_exceeded_by(data, options.bag_table)
        from g3p.data.database.tables import sources_read

        return budget.is_exceeded_by(*sources_read(data, options))

    @contextmanager
    def in_parts(self, data: str, budget: Budget, model: Any = None) -> Iterator[tuple["Parts", Workers]]:
        """DATA in parts, for learning or for a model."""
        from g3p.cli.progress import exiting_on_sigterm, progress_bar
        from g3p.data.roles import Training
        from g3p.large.parts import partitioned

        training = model and Training.needed_by(model)
        with exiting_on_sigterm(), partitioned(data, self.options, budget, progress_bar, training) as found:
            yield found


DATA_OPTIONS = {  # by keyword
    name.split()[0][2:].replace("-", "_"): option(name, text, multiple=name.endswith(("COLUMNS", "TEXT")))
    for name, text in _READING.items()
}
data_options = gathered("reading", Reading, *DATA_OPTIONS.values(), keys=DATA_OPTIONS)


class Splitting(Record):
    group: str | None
    fold_column: str | None
    split_by_time: bool

    @property
    def excluded(self) -> list[str | None]:
        return [self.group, self.fold_column]

    def of(self, bags: "Bags") -> dict[str, Any]:
        """The keywords of `compare` and `make_splits`."""
        groups, fold_ids = (None if column is None else bags.per_bag(column) for column in self.excluded)
        return {"groups": groups, "fold_ids": fold_ids, "by_time": self.split_by_time}


split_options = gathered(
    "splitting",
    Splitting,
    option("--group COLUMN", "Keep the cases that share this column's value in one fold. It is no feature."),
    option("--fold-column COLUMN", "Your own split: each of its values is a test fold. It is no feature."),
    option("--split-by-time", "Test on the latest fifth of the cases, after the earlier ones. Needs --time."),
)


test_rows_option = option("--test-rows FILE", "The rows of the second bag table, if they are not in DATA.")
_FORMATS = click.Choice(["png", "svg", "pdf"], case_sensitive=False)
report_options = stacked(
    option("--question TEXT", "What the label means, in your words. It heads the report."),
    option("--by COLUMN", "Also report the results by this column. Repeatable.", multiple=True),
    option("--figures", "Also save each of the report's figures in this format.", type=_FORMATS),
)


def _class_weight(text: str) -> Any:
    try:
        pairs = [] if text == "balanced" else [part.rsplit("=", 1) for part in text.split(",")]
        return {label.strip(): float(weight) for label, weight in pairs} or text
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither 'balanced' nor like 'fail=5,ok=1'.") from None


run_options = stacked(
    click.argument("data", required=False),
    option("--class-weight WEIGHTS", "'balanced', or each class's, as in 'fail=5,ok=1'.", type=_class_weight),
    option("--seed N", "The random seed, which fixes the result.", 0, type=click.IntRange(0, 2**32 - 1)),
    budget_options,
    option("--cv K", "Folds for the held-out estimate; 0 skips it. By default 5, but large data needs none."),
    split_options,
    option("--test FILE", "Labelled data that has no part in the fit. With --bag-table, a second bag table."),
    test_rows_option,
    option("--out DIR", "The run's folder.", "g3p-run"),
    report_options,
    option("--json", "Print JSON instead of tables."),
    data_options,
)
