"""What `g3p inspect` shows of data in parts."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from dd import positive_class
from g3p.data.describing import describe
from g3p.data.numerals import is_number
from g3p.data.reading import understand
from g3p.large.parts import Parts
from g3p.large.workers import Workers
from g3p.records import replace

About = dict[str, Any]


def describe_parts(parts: Parts, workers: Workers) -> About:
    """The first part settles the kinds of the columns, as a sample does for learning."""
    (first,) = workers.run("Sampling", partial(_described, parts), parts.filled[:1])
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
