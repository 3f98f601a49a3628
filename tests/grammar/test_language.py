from random import Random

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from deap import gp

import g3p
from g3p.cli.main import main
from g3p.grammar.notation import shipped
from g3p.grammar.productions import load_grammar
from g3p.grammar.samplers import Detail
from g3p.rules.printing import condition_text
from g3p.search.scoring import Space
from g3p.search.variation import Grower
from g3p.settings import SearchSettings
from tests.generated import mixed_bags, space_of

TEST = '\ntest: NUMERIC ("<=" | ">") NUMBER'


def samples(grammar, bags=None):
    grower = Grower(space_of(grammar, bags).language, Random(0), 15, 100)
    return [tree.condition() for tree in grower.ramped_half_and_half(200)]


def test_a_grammar_is_a_typed_primitive_set():
    pset = space_of("mi").language.pset
    assert isinstance(pset, gp.PrimitiveSetTyped)
    (some,) = pset.primitives[pset.ret]
    assert [each.kind for each in pset.primitives[some.args[0]]] == ["same", "and", "or"]


def test_deleting_the_or_line_leaves_no_or():
    lines = shipped()["mi"].read_text().splitlines()
    assert any(" OR " in condition_text(each) for each in samples("mi"))
    edited = "\n".join(line for line in lines if '"OR"' not in line)
    assert not any(" OR " in condition_text(each) for each in samples(edited))


@pytest.mark.parametrize("columns", ['("a" | "n")', "/[an]/", "chosen", "CHOSEN"])
def test_a_symbol_can_be_kept_to_some_columns(columns):
    named = f'\n{columns}: "a" | "n"' if columns.isalpha() else ""
    found = samples(f'start: "SOME" {columns} ">" NUMBER{named}')
    assert {leaf.value.name for each in found for leaf in each.leaves()} == {"a", "n"}


def test_part_of_a_rule_can_be_fixed():
    found = samples(
        'start: "SOME" "colour" "=" "red" "AND" "a" "BETWEEN" "0.25" "AND" "0.5" "AND" test' + TEST
    )
    assert all(
        condition_text(each).startswith("SOME row HAS colour = red AND a BETWEEN 0.25 AND 0.5 AND")
        for each in found
    )


@pytest.mark.parametrize(
    ("shape", "sizes"),
    [
        ('test ("AND" test)?', {1, 2}),
        ('test ["AND" test]', {1, 2}),
        ('test ("OR" test)~2..3', {3, 4}),
        ('(test "AND")+ test', set(range(2, 16))),
        ('test (("AND" | "OR") test)*', set(range(1, 16))),
    ],
)
def test_optional_and_repeated_parts_give_their_sizes(shape, sizes):
    found = {each.size for each in samples(f"start: {shape}{TEST}")}
    assert found <= sizes
    assert len(found) >= min(len(sizes), 10)


def test_a_quantifier_reaches_to_the_next_clause():
    (found, *_) = samples('start: "SOME" "a" ">" "1" "AND" "b" ">" "2" "OR" "AT LEAST" "3" "n" "IS MISSING"')
    assert condition_text(found) == "(SOME row HAS a > 1 AND b > 2) OR (AT LEAST 3 rows HAVE n IS MISSING)"


def test_on_a_plain_table_no_rule_has_a_quantifier():
    assert not any(each.aggregated for each in samples("rich", mixed_bags(0, [1] * 50, tabular=True)))


@pytest.mark.parametrize("grammar", ["mi", "conjunctive", "dnf", "rich", "alert"])
def test_whatever_is_grown_can_be_derived_again(grammar):
    deriver = space_of(grammar).language
    assert all(deriver.derive(each).condition() == each for each in samples(grammar)[:60])


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ("a > 1 AND b > 1", {"mi", "conjunctive", "dnf"}),
        ("(a > 1 OR b > 1) AND n > 1", {"mi"}),
        ("(a > 1 AND b > 1) OR (n > 1 AND a <= 0)", {"dnf"}),
        ("a BETWEEN 1 AND 2", set()),
    ],
)
def test_each_grammar_derives_just_its_own_rules(text, allowed):
    condition = g3p.parse_rule(f"SOME row HAS {text}").condition
    assert {
        name for name in ("mi", "conjunctive", "dnf") if space_of(name).language.derive(condition)
    } == allowed


def test_the_simplest_rules_are_listed_with_every_column_and_category():
    rules = [tree.condition() for tree in space_of("mi").language.simplest(Detail(cuts=3), 1000)]
    assert len(set(rules)) == len(rules) == 2 * (3 * 3 + 4)
    space = space_of("rich")
    rules = [tree.condition() for tree in space.language.simplest(Detail(cuts=2, amounts=1), 5000)]
    assert all(each.size == 1 and space.language.derive(each) for each in rules)
    assert {condition_text(each).split()[0] for each in rules} >= {"SOME", "EVERY", "AT", "COUNT", "MEAN"}


def test_the_command_prints_samples_that_parse(tmp_path):
    (tmp_path / "my.lark").write_text('start: "SOME" /f\\d+/ ">" NUMBER "AND" "element" "=" "c"')
    for grammar in ("rich", "alert", str(tmp_path / "my.lark")):
        result = CliRunner().invoke(main, ["grammar", grammar, "--samples", "30"])
        assert len([g3p.parse_rule(line) for line in result.stdout.splitlines()]) == 30


def test_the_command_checks_against_data(tmp_path):
    (tmp_path / "my.lark").write_text('start: "dose" ">" NUMBER')
    (tmp_path / "data.csv").write_text("doses,label\n1,0\n2,1\n3,0\n")
    result = CliRunner().invoke(main, ["grammar", str(tmp_path / "my.lark"), str(tmp_path / "data.csv")])
    assert result.exit_code == 1
    assert "line 1: the data has no column 'dose'" in result.stderr


def test_wide_data_is_screened_but_a_rule_may_name_any_column():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 30))).add_prefix("x")
    bags, _ = g3p.read(frame, label="none")
    language = Space(
        load_grammar("mi"), bags, frame["x17"].to_numpy() > 0, SearchSettings(columns=4)
    ).language
    drawn = {leaf.value.name for each in language.makers for leaf in each.sampler.listed(Detail())}
    assert len(drawn) == 4 and "x17" in drawn
    assert all(language.derive(g3p.parse_rule(f"{name} > 0.5").condition) for name in frame)
