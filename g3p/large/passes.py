"""`predict`, `explain`, `score` and `inspect` on data in parts, with the results that the whole gives."""

import pickle
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dd import positive_class
from g3p.data.bags import Bags
from g3p.data.class_names import class_counts, find_label
from g3p.data.inspection import describe
from g3p.data.numerals import is_number
from g3p.data.reading import Training, conform, read_like, understand
from g3p.data.table import notice
from g3p.errors import DataError
from g3p.explaining.score import score
from g3p.large.parts import Parts, Workers
from g3p.metrics.tallies import added
from g3p.models.model import Model
from g3p.records import replace
from g3p.rules.conditions import Rule

Answer = Callable[[Model, Bags], pd.DataFrame]
About = dict[str, Any]


def answer_parts(parts: Parts, workers: Workers, model: Model, answer: Answer) -> Iterator[pd.DataFrame]:
    """Consecutive tables of results. Each part leaves its lines in a scratch file, cut into stretches."""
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
    bags, _ = read_like(
        Training.needed_by(model, model.columns), rows, options, model.columns, need_labels=False
    )
    table = answer(model, conform(bags, model.schema, model.columns))
    table = table.set_axis(_lines(bags, options.bag_table and options.bag_table.numbers, table))
    with ZipFile(path := parts.folder / uuid.uuid4().hex, "w") as file:
        for stretch, lines in table.groupby(table.index * parts.count // parts.n_lines):
            file.writestr(str(stretch), pickle.dumps(lines))
    return path


def _lines(bags: Bags, cases: NDArray[np.int64] | None, table: pd.DataFrame) -> NDArray[np.int64]:
    """For each line of the table, where its case first comes in the bag table or else among the rows."""
    firsts = bags.reduce(np.minimum, bags.source_rows, empty=0) if cases is None else cases
    if len(table) == len(bags) and (table["bag"].to_numpy() == bags.ids).all():
        return firsts
    keys = pd.DataFrame({"bag": bags.ids, "first": firsts})
    if bags.time is not None and bags.as_of is not None:
        keys["as_of"] = bags.time.decoded(bags.as_of)
    names = [name for name in keys if name != "first"]
    return table[names].merge(keys.drop_duplicates(names), how="left")["first"].to_numpy()


def score_parts(parts: Parts, workers: Workers, subject: Model | Rule, *, weighted: bool) -> Any:
    if isinstance(subject, Rule) and subject.then is None and parts.options.positive is None:
        # A part on its own might take the other class for the positive one.
        counts = sum(workers.run("Counting", partial(_classes, parts), parts.filled), Counter[Any]())
        if len(counts) == 2:
            denied = None if subject.otherwise is None else find_label(subject.otherwise, list(counts))
            eligible = {label: counts[label] for label in sorted(counts, key=str) if label != denied}
            subject = replace(subject, then=positive_class(eligible))
    return added(workers.run("Scoring", partial(_score, parts, subject, weighted), parts.filled))


def _classes(parts: Parts, part: int) -> Counter[Any]:
    return Counter(class_counts(parts.labels(part)[1]))


def _score(parts: Parts, subject: Model | Rule, weighted: bool, part: int) -> Any:
    if isinstance(subject, Rule):
        found = understand(*parts.open(part))
        bags, y = found.bags, found.y
    else:
        bags, y = read_like(
            Training.needed_by(subject, subject.columns), *parts.open(part), subject.columns, need_labels=True
        )
    if weighted and bags.weights is None:
        raise DataError("--weights was given, but the data has none. Name their column with --weight-column.")
    return score(subject, bags, y, positive=parts.options.positive, sample_weight=bags.weights)


def describe_parts(parts: Parts, workers: Workers) -> About:
    """The first part settles the kinds of the columns, as a sample does for learning."""
    (first,) = workers.run("Sampling", partial(_described, parts), parts.filled[:1])
    if "links" in first:  # the parts of a database share rows, so their counts would not add up
        notice(f"All but the links is of a sample: {first['bags']:,} of the {parts.n_lines:,} cases.")
        return {name: each for name, each in first.items() if name != "sizes"}
    kinds: Any = {
        option: [each["name"] for each in first["columns"] if each["type"] == option]
        for option in ("numeric", "nominal", "text")
    }
    if parts.options.positive is None and first["label_column"]:
        kinds["numeric" if first["numeric_label"] else "nominal"].append(first["label_column"])
    settled = replace(parts, options=replace(parts.options, **kinds, ignore=list(first["set_aside"])))
    found = [first, *workers.run("Inspecting", partial(_described, settled), parts.filled[1:])]
    whole: About = first | {
        name: sum(each[name] for each in found) for name in ("bags", "instances", "ids", "empty_bags")
    }
    for name in "classes", "rows_left_out", "sizes":
        whole[name] = dict(sum((Counter(each[name]) for each in found), Counter[Any]()))
    for name in "numeric_label", "as_of":
        whole[name] = first[name] and _spanning([each[name] for each in found])
    if whole["numeric_label"]:
        whole["numeric_label"]["median"] = float(
            np.median([each["numeric_label"]["median"] for each in found])
        )
    whole["classes"] = dict(sorted(whole["classes"].items()))
    if len(whole["classes"]) != 2 or parts.options.positive is None:
        whole["positive"] = positive_class(whole["classes"]) if len(whole["classes"]) == 2 else None
    by_name = [{column["name"]: column for column in each["columns"]} for each in found]
    sizes = _sizes(whole.pop("sizes"))
    return whole | {
        "bag_sizes": sizes,
        "columns": [_column([each[name] for each in by_name if name in each]) for name in by_name[0]],
        "own_columns": [
            name for name in first["own_columns"] if all(name in each["own_columns"] for each in found)
        ],
    }


def _described(parts: Parts, part: int) -> About:
    found = understand(*parts.open(part))
    return describe(found) | {"sizes": Counter(found.bags.sizes.tolist())}


def _sizes(counts: dict[int, int]) -> About:
    rising = sorted(counts)
    ends = np.cumsum([counts[size] for size in rising])
    middles = np.array(rising)[np.searchsorted(ends, [(ends[-1] + 1) // 2, ends[-1] // 2 + 1])]
    return {"min": rising[0], "median": float(middles.mean()), "max": rising[-1]}


def _column(found: list[About]) -> About:
    whole = found[0] | {"missing": sum(each["missing"] for each in found)}
    if "levels" in whole:
        return whole | {"levels": sorted({level for each in found for level in each["levels"]})}
    if "distinct" in whole:  # the texts themselves would not fit
        return whole | {"distinct": max(each["distinct"] for each in found), "at_least": True}
    return _spanning([whole, *found])


def _spanning(found: list[About]) -> About:
    """Times are given as text: dates, which sort as they are, or plain numbers."""

    def rank(end: Any) -> tuple[float, str]:
        return (float(end), "") if is_number(str(end)) else (0, end)

    ends = sorted((each[end] for each in found for end in ("min", "max") if each[end] is not None), key=rank)
    return found[0] | ({"min": ends[0], "max": ends[-1]} if ends else {})
