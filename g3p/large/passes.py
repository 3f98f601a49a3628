"""`predict`, `explain`, `score` and `inspect` on data in parts, with the results that the whole gives."""

import pickle
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd

from dd import positive_class
from g3p.arrays import Integers
from g3p.data.bags import Bags
from g3p.data.inspection import announce, census, describe
from g3p.data.options import Options
from g3p.data.reading import Understood, conform, read_like, understand
from g3p.data.roles import Training
from g3p.data.table import Table
from g3p.errors import DataError, Findings, Held, holding, notice, release
from g3p.explaining.score import rule_model, score
from g3p.export.spreadsheet import csv_values
from g3p.large.budget import Workers
from g3p.large.parts import Parts, among
from g3p.large.sample import strata_of_parts
from g3p.metrics.tallies import added
from g3p.models.model import Model
from g3p.models.predictions import case_keys
from g3p.records import replace
from g3p.rules.conditions import Rule

Read = Callable[[Any, Options], Understood]
_UNITS = ("D", "s", "ms")  # to which a column of dates may be printed
SMALLEST_SAMPLE = 2**24  # bytes; a process takes far more than this when idle


def answer_parts(parts: Parts, workers: Workers, model: Model, answer: Any) -> Iterator[pd.DataFrame]:
    """Consecutive tables of what `answer` makes from the model and some cases, in the order of the source."""

    def answered(found: Understood, part: int) -> tuple[Path, pd.DataFrame]:
        """A file of the part's lines, cut into stretches of the source; and some of them as examples."""
        table = pd.DataFrame(answer(model, found.bags))
        table = table.set_axis(_lines(found.bags, parts.first_lines(part), table))
        with ZipFile(path := parts.folder / uuid.uuid4().hex, "w") as file:
            for stretch, lines in table.groupby(table.index * len(parts.all) // len(parts.cases)):
                file.writestr(str(stretch), pickle.dumps(lines))
        dates = (each.fillna(pd.Timestamp(0)).dt for _, each in table.select_dtypes("datetime").items())
        most_digits = ((each.floor("us") - each.floor(unit)).argmax() for each in dates for unit in _UNITS)
        return path, table.iloc[[0, *most_digits]] if len(table) else table

    found = _each_part(parts, workers, "Answering", partial(_read_for, model, False), answered)
    examples = pd.concat(each for _, each in found)
    for stretch in map(str, parts.all):
        tables = [examples]  # beside which a column has the type and the digits that it has in the whole
        for path, _ in found:
            with ZipFile(path) as file, suppress(KeyError):
                tables.append(pickle.loads(file.read(stretch)))
        table = pd.concat(tables)
        for name in table.select_dtypes("datetime"):
            table[name] = csv_values(table[name])
        yield table.iloc[len(examples) :].sort_index(kind="stable")


def _lines(bags: Bags, firsts: Integers, table: pd.DataFrame) -> Integers:
    """For each line of the table, where its case first comes in the source."""
    if len(table) == len(bags) and (table["bag"].to_numpy() == bags.ids).all():
        return firsts
    names = list(keys := case_keys(bags))
    listed = pd.DataFrame(keys | {"first": firsts}).drop_duplicates(names)
    return table[names].merge(listed, how="left")["first"].to_numpy()


def score_parts(parts: Parts, workers: Workers, subject: Model | Rule) -> Any:
    read: Read = partial(_read_for, subject, True)
    said = Held()
    if isinstance(subject, Rule):
        sample, said = _settled(parts, workers)
        if sample.y is None:
            raise DataError(f"{parts.source} has no labels. Give --label.")
        with holding():  # a part on its own might lack a class
            negative, positive = rule_model(subject, sample.bags, sample.y, parts.options.positive).classes
        like = Training.of(sample.bags, sample.y)
        subject = replace(subject, then=positive, otherwise=negative if negative in like.classes else None)
        read = partial(understand, sample=like)
    scored = partial(score, subject, positive=parts.options.positive)
    return added(_each_part(parts, workers, "Scoring", read, lambda found, _: scored(*found[:2]), said))


def describe_parts(parts: Parts, workers: Workers) -> dict[str, Any]:
    sample, said = _settled(parts, workers)
    if "links" in sample.choices:  # the parts of a database share rows, so their counts would not add up
        release(said)
        notice(f"All but the links is of a sample: {len(sample.bags):,} of the {len(parts.cases):,} cases.")
        return describe(sample)
    like, told = Training.of(sample.bags, sample.y), Held()
    counts = workers.run("Inspecting", lambda at: census(understand(*parts.open(at), like)), parts.all, told)
    found = sum(counts, Findings())
    release(said | {key: told[key] for key in said if key in told})
    return describe(sample, found)


def _each_part(
    parts: Parts, workers: Workers, name: str, read: Read, work: Callable[..., Any], said: Held | None = None
) -> list[Any]:
    """The results of the parts that have cases. What they tell takes the place of what a sample `said`."""

    def worked(part: int) -> Any:
        source, options = parts.open(part)
        found = read(source, options)
        if isinstance(source, Table):  # the parts of a database share rows, which would be counted again
            announce(parts.source, found.bags, found.y)
        return work(found, part) if len(found.bags) else None

    results = list(workers.run(name, worked, parts.all, told := Held()))
    workers.close()
    release((said or {}) | told)
    return [each for each in results if each is not None]


def _read_for(model: Any, need_labels: bool, source: Any, options: Options) -> Understood:
    bags, y = read_like(Training.needed_by(model), source, options, model.columns, need_labels)
    return Understood(conform(bags, model.schema, model.columns), y, {})


def _settled(parts: Parts, workers: Workers) -> tuple[Understood, Held]:
    """A sample that settles the types and the classes for all parts. It has the cases of the witnesses."""
    classes = Counter[str]()
    with suppress(DataError):  # there may be no labels, and any fault in them is met again later
        classes = strata_of_parts(parts, workers)
    if parts.options.preferred is None and len(classes) == 2:  # a sample may not show which is the rarer
        preferred = positive_class(dict(sorted(classes.items())))
        parts = replace(parts, options=replace(parts.options, preferred=preferred))
    odd = among(np.concatenate([side.hashes(side.witnesses) for side in parts.sides]))
    share = max(workers.budget.sample, SMALLEST_SAMPLE) / parts.size
    return parts.sample(lambda hashes: (hashes / 2.0**64 < share) | odd(hashes))
