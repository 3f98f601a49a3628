"""The tables on the page about rules are complete and true, and the page on grammars names every value."""

import re
from pathlib import Path

import pandas as pd
import pytest

import g3p
from g3p.rules.binding import bind_rule
from g3p.rules.functions import AGGREGATORS, FUNCTIONS
from g3p.rules.values import Aggregate, Call

DOCS = Path(__file__).parents[2] / "docs"
RECORDS = [*FUNCTIONS.values(), *AGGREGATORS.values()]


def table(heading):
    """Each example in the first column of the table with this heading, and the last entry of its row."""
    text = (DOCS / "rule-language.md").read_text("utf-8")
    rows = re.search(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", text, re.MULTILINE)[1].splitlines()
    entries = [row.strip("| ").split(" | ") for row in rows]
    return [(example, each[-1]) for each in entries for example in re.findall("`(.*?)`", each[0])]


@pytest.fixture(scope="module")
def bags():
    """Two cases, of which the second has no rows."""
    rows = {"id": 1, "time": ["2026-01-01", "2026-01-02"], "spend": [1.5, 60], "items": [1, 2]}
    rows |= {"store": ["north", "online"], "note": ["paid", "refund"]}
    cases = {"id": [1, 2], "as_of": "2026-02-01", "joined": ["2020-01-01", "2021-01-01"], "label": [0, 1]}
    return g3p.read(pd.DataFrame(rows), bag_table=pd.DataFrame(cases), time="time", as_of="as_of")[0]


def condition_of(text, bags):
    return bind_rule(g3p.parse_rule(text), bags.columns).condition


def test_the_tables_have_every_function_and_aggregate(bags):
    examples = [example for example, _ in table("Function") + table("Aggregate")]
    nodes = [node for each in examples for node in condition_of(f"{each} IS MISSING", bags).descendants()]
    shown = {node.function for node in nodes if isinstance(node, Call | Aggregate)}
    assert shown == {*FUNCTIONS, *AGGREGATORS}


@pytest.mark.parametrize(("example", "stated"), table("Aggregate"))
def test_an_aggregate_gives_the_stated_result_on_no_rows(example, stated, bags):
    condition = f"{example} IS MISSING" if stated == "missing" else f"{example} BETWEEN {stated} AND {stated}"
    assert condition_of(condition, bags).holds(bags)[1]


@pytest.mark.parametrize(("example", "stated"), table("Quantifier"))
def test_a_quantifier_gives_the_stated_result_on_no_rows(example, stated, bags):
    assert condition_of(example, bags).holds(bags)[1] == {"true": True, "false": False}[stated]


@pytest.mark.parametrize("example", [example for example, _ in table("Condition")])
def test_a_condition_prints_as_shown(example):
    assert example in str(g3p.parse_rule(example))


@pytest.mark.parametrize("record", RECORDS, ids=[*FUNCTIONS, *AGGREGATORS])
def test_the_page_on_grammars_names_each_value(record):
    words = record.words.format(unit="TIME").removesuffix(" OF")
    rows = " ROWS?" if getattr(record, "takes", None) == "times" else "( OF)?"
    assert re.search(f'"{re.escape(words)}{rows}"', (DOCS / "grammars.md").read_text("utf-8"))
