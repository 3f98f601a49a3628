import re

import pytest
from lark import Lark

from g3p.errors import G3PWarning, GrammarError
from g3p.grammar.notation import shipped
from g3p.grammar.productions import load_grammar
from tests.generated import grammar_of, space_of, table

TEST = 'test: NUMERIC "<=" NUMBER\n'


@pytest.mark.parametrize("name", ["mi", "conjunctive", "dnf", "rich", "alert"])
def test_shipped_grammars_are_lark_and_are_found_from_anywhere(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Lark(shipped()[name].read_text()).rules
    assert load_grammar(f"grammars/{name}.lark").productions == load_grammar(name).productions


def test_a_path_elsewhere_is_never_taken_for_a_shipped_grammar():
    with pytest.raises(GrammarError, match=r"no grammar file 'mine/mi\.lark'"):
        load_grammar("mine/mi.lark")
    with pytest.raises(GrammarError, match="Did you mean 'rich'"):
        load_grammar("rcih")


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('start: "SOME" test\ntest: (NUMERIC "<=" NUMBER\n', 2, "not lark's notation"),
        ('start: "SOME" tset\n' + TEST, 1, "tset is not defined. Did you mean 'test'"),
        (TEST, 1, "no rule called start"),
        ("start: test\n" + TEST + TEST, 3, "already defined on line 2"),
        ('start: test | loop\nloop: test "AND" loop\n' + TEST, 2, "loop never ends"),
        (
            'start: test\ntest: NUMERIC "<=" NUMBER\n | NUMERIC ">" LEVEL',
            3,
            "expected NUMBER or a quoted number",
        ),
        ('start: NOMINAL "<=" NUMBER', 1, "expected a NUMERIC column, but found NOMINAL"),
        ('start: NUMERIC "=" NUMBER', 1, "a fixed number"),
        ('start: test "XOR" test\n' + TEST, 1, "Did you mean 'OR'"),
        ('start: test "AND"\n' + TEST, 1, "the alternative ends"),
        ('start: "SOME" inner\ninner: "EVERY" test\n' + TEST, 1, "already a statement about a bag"),
        ('start: "SOME" test\n | test\n' + TEST, 2, "this alternative is a row condition"),
        ('start: test "AND" "COUNT" ">" NUMBER\n' + TEST, 1, "AND joins a row condition"),
        ('start: "AT LEAST" "0" test\n' + TEST, 1, "a whole number of rows, 1 or more"),
        ('start: "AT MOST" "1.5" test\n' + TEST, 1, "a whole number of rows, 0 or more"),
        ('start: "SOME" "IN THE LAST" "a week" test\n' + TEST, 1, "expected SPAN or a quoted length"),
        ('start: "EVERY" test "FOLLOWED BY" test\n' + TEST, 1, "nothing follows the last row"),
        ('start: "EVERY" "ROWS"', 1, "need a condition"),
        ('start: "SOME" test "FOLLOWED BY" c\nc: "NO" test\n' + TEST, 1, "FOLLOWED BY needs a row condition"),
        ('start: "OWN" test\n' + TEST, 1, "a condition that begins with its column"),
        (
            'start: "SUM" NUMERIC "WHERE" c ">" NUMBER\nc: test "OR" test\n' + TEST,
            1,
            "WHERE takes single conditions",
        ),
        ('start: "MEAN" NUMERIC "=" LEVEL', 1, "this value is a number"),
        ('start: "YEARS SINCE" NUMERIC ">" NUMBER', 1, "expected a DATE column"),
        ('start: "MAX" "MEAN" NUMERIC ">" NUMBER', 1, "not another aggregate"),
        ('start: NUMERIC "CONTAINS" WORD', 1, "expected a NOMINAL or TEXT column"),
        ("start: test+\n" + TEST, 1, "must begin or end with"),
        ('start: /(/ "<=" NUMBER', 1, "cannot be read"),
        ("start: test\n// @default size = 3\n" + TEST, 2, "@default takes"),
        ("start: " + "(" * 500 + "test" + " test)" * 500 + "\n" + TEST, 1, "nest at most"),
        ("start: " + '"(" test "AND" ' * 500 + "test" + ' ")"' * 500 + "\n" + TEST, 1, "nested more than"),
        ("start: test" + ' ("AND" test)?' * 40 + "\n" + TEST, 1, "multiplies out"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_grammar_gets_its_file_line_and_cause(text, line, cause):
    with pytest.raises(GrammarError, match=rf"my\.lark, line {line}: .*{re.escape(cause)}"):
        grammar_of(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('start: "colur" "=" LEVEL', "no column 'colur'. Did you mean 'colour'"),
        ('start: "colour" "<=" NUMBER', "'colour' is a categorical column"),
        ('start: "colour" "=" "gren"', "no category 'gren' there. Did you mean 'green'"),
        ('start: /z.*/ "<=" NUMBER', "no column's whole name matches"),
    ],
)
def test_a_grammar_that_cannot_fit_the_data_says_why(text, cause):
    with pytest.raises(GrammarError, match=rf"my\.lark, line 1: .*{re.escape(cause)}"):
        space_of(text)


def test_when_every_alternative_drops_out_the_reasons_are_given():
    bags, _ = table(x=[1.0, 2.0], label=[0, 1])
    with pytest.raises(
        GrammarError, match=r"(?s)no rule of this grammar fits.*line 2.*plain table.*line 1.*categorical"
    ):
        space_of('start: "SOME" NOMINAL "=" LEVEL\n | "COUNT" ">" NUMBER', bags)


def test_an_unused_rule_draws_a_warning():
    with pytest.warns(G3PWarning, match="line 3: spare is never used"):
        grammar_of("start: test\n" + TEST + "spare: test\n")


def test_forty_doubling_symbols_are_checked_without_being_multiplied_out():
    doubling = "".join(f's{n}: s{n + 1} "AND" s{n + 1}\n' for n in range(40))
    language = space_of(f"start: s0\n{doubling}s40: test\n{TEST}").language
    with pytest.raises(GrammarError, match="size of 1,099,511,627,776"):
        language.check_fits(100, 100)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-8", "\r")])
def test_a_file_as_an_editor_saves_it_reads_the_same(tmp_path, encoding, newline):
    (tmp_path / "saved.lark").write_text(shipped()["rich"].read_text().rstrip(), encoding, newline=newline)
    saved, clean = load_grammar(tmp_path / "saved.lark"), load_grammar("rich")
    assert (saved.productions, saved.defaults) == (clean.productions, clean.defaults)


def test_text_that_is_not_utf_8_is_refused(tmp_path):
    (tmp_path / "old.lark").write_text('\nstart: "größe" "<=" NUMBER', "cp1252")
    with pytest.raises(GrammarError, match="line 2: this is not UTF-8"):
        load_grammar(tmp_path / "old.lark")
