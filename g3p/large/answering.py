"""A model's predictions or explanations for data in parts, in the order that the whole would give them."""

import pickle
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.coercion import conform
from g3p.data.reading import Training, read_like
from g3p.large.parts import Parts
from g3p.large.workers import Workers
from g3p.models.model import Model

Answer = Callable[[Model, Bags], pd.DataFrame]


def answers(parts: Parts, workers: Workers, model: Model, answer: Answer) -> Iterator[pd.DataFrame]:
    """Tables that follow one another. Each part leaves its lines in a scratch file, cut into stretches."""
    files = list(workers.run("Answering", partial(_answered, parts, model, answer), parts.filled))
    workers.close()
    for stretch in map(str, range(parts.count)):
        tables = []
        for path in files:
            with ZipFile(path) as file:
                tables += [pickle.loads(file.read(stretch))] if stretch in file.NameToInfo else []
        if tables:
            yield pd.concat(tables).sort_index(kind="stable")


def _answered(parts: Parts, model: Model, answer: Answer, part: int) -> Path:
    rows, options = parts.open(part)
    bags, _ = read_like(Training.behind(model), rows, options, model.columns, need_labels=False)
    table = answer(model, conform(bags, model.schema, model.columns))
    table = table.set_axis(_lines(bags, options.bag_table and options.bag_table.numbers, table))
    with ZipFile(path := parts.folder / uuid.uuid4().hex, "w") as file:
        for stretch, lines in table.groupby(table.index * parts.count // parts.n_lines):
            file.writestr(str(stretch), pickle.dumps(lines))
    return path


def _lines(bags: Bags, cases: NDArray[np.int64] | None, table: pd.DataFrame) -> NDArray[np.int64]:
    """For each line of the table, where its bag first comes in the bag table or else among the rows."""
    firsts = bags.reduce(np.minimum, bags.source_rows, empty=0) if cases is None else cases
    if len(table) == len(bags) and (table["bag"].to_numpy() == bags.ids).all():
        return firsts
    keys = pd.DataFrame({"bag": bags.ids, "first": firsts})
    if bags.time is not None and bags.as_of is not None:
        keys["as_of"] = bags.time.decoded(bags.as_of)
    names = [name for name in keys if name != "first"]
    return table[names].merge(keys.drop_duplicates(names), how="left")["first"].to_numpy()
