"""What scripts/fuzz.py has found: each of these once crashed a parser, or held it for minutes."""

import json
from pathlib import Path

import pytest

from g3p import G3PError, parse_rule
from g3p.data.database.schema import Schema
from g3p.errors import suggestion
from g3p.grammar.notation import Source
from g3p.grammar.productions import compile_grammar
from g3p.models.card_parser import parse_card
from g3p.models.card_text import possible_totals
from g3p.models.storage import load_model

CARD = "Scorecard for yes, against no\n+1 IF x > 1\nLog-odds: 0 + 1 × total\n"
LINKS = 'links = ["cases.id -> people.id"]\n'


@pytest.mark.parametrize(
    ("text", "message"), [("SOME row IN THE LAST 30 İ HAS x > 0", "unit of time is one word")]
)
def test_rules(text, message):
    with pytest.raises(G3PError, match=message):
        parse_rule(text)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f'Data: {{"usual_cutoff": {"9" * 5000}}}', "Line 4: Exceeds the limit"),
        (f'Data: {{"columns": {"[" * 5000}}}', "Line 4: maximum recursion"),
        ('Data: {"columns": ["\\ud800"]}', "escape that is no character"),
        (f"Range:{' ' * 100_000}to", "Line 4: Cannot read"),
    ],
    ids=["long number", "nesting", "surrogate", "spaces"],
)
def test_cards(line, message):
    with pytest.raises(G3PError, match=message):
        parse_card(CARD + line)


@pytest.mark.parametrize(
    "text",
    [
        "links = " + "[" * 5000,
        "depth = " + "9" * 5000,
        f"{LINKS}types.{'a.' * 2000}b = 1",
        "links = [" + "9" * 15_000_000,
    ],
    ids=["nested lists", "long number", "nested keys", "huge number"],
)
def test_schemas(tmp_path, text):
    (tmp_path / "schema.toml").write_text(text)
    with pytest.raises(G3PError, match="cannot be read as a schema" + ": it is larger" * (len(text) > 10**6)):
        Schema.load(tmp_path / "schema.toml")


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["origin", "held_out", "log_loss"], None, "no log loss"),
        (["origin", "learner"], "\ud800", "escape that is no character"),
        (["origin", "held_out", "confusion", 0, 0], 10**400, "too large"),
        (["origin", "seed"], 10**400, "too large"),
        (["front", 0, "counts", "tp"], 10**30, "too large"),
    ],
    ids=["log loss", "surrogate", "confusion", "any integer", "count"],
)
def test_model_files(tmp_path, place, value, message):
    document = holder = json.loads(
        (Path(__file__).parent / "stored/models_v2/table_scorecard.json").read_bytes()
    )
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(G3PError, match=message):
        load_model(tmp_path)


def test_grammars():
    with pytest.raises(G3PError, match="line 1: at most 500 spaces and empty lines"):
        compile_grammar(Source("blank.lark", "start: a" + "\n" * 70_000 + "a: COLUMN"))


def test_a_suggestion_looks_only_at_the_start_of_a_huge_word():
    assert suggestion("depth" * 6_000_000, ["depth" * 200]).startswith(" Did you mean")


def test_a_card_of_thousands_of_lines_has_its_totals():
    lines = [f"-{2**power} IF x > {power}" for power in range(3)] + ["+16 IF x > 9"] * 2000
    card = parse_card("\n".join(["Scorecard for a, against b", *lines, "Log-odds: 0 + 1 * total"]))
    assert possible_totals(card) == [16 * high + low for high in range(2001) for low in range(-7, 1)]
