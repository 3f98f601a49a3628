"""Writing a table of a model's answers for DATA, however large that is."""

from collections.abc import Callable
from itertools import chain
from typing import Any

from g3p.cli.budget_options import in_parts, is_large
from g3p.cli.data_options import Reading, load_for_model
from g3p.cli.model_options import write_out
from g3p.large.budget import Budget


def write_answers(
    model: Any,
    data: str,
    reading: Reading,
    budget: Budget,
    answer: Callable[..., Any],
    csv: Callable[..., str],
) -> None:
    """`answer` makes a table from the model and some bags, and `csv` makes text of it."""
    if not is_large(data, reading, budget):
        write_out(csv(answer(model, load_for_model(data, model, reading).bags)))
        return
    from g3p.large.answering import answers

    with in_parts(data, reading, budget, model) as found:
        with reading.watching():  # all parts are answered before the first line is written
            tables = answers(*found, model, answer)
            first = next(tables, None)
        for table in () if first is None else chain([first], tables):
            write_out(csv(table, header=table is first))
