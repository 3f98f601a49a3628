"""The exports that people read: text, Markdown, LaTeX and CSV."""

import ast
import csv
import io
import re
import sys

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from g3p.errors import G3PError
from g3p.export.documents import latex, markdown
from g3p.export.formats import export
from g3p.export.spreadsheet import safe_csv
from g3p.metrics.counts import Counts
from g3p.metrics.tallies import HeldOut
from g3p.models.base import Origin
from g3p.models.card_text import totals_table
from g3p.models.model import Candidate, RuleModel, members_of
from g3p.records import replace
from g3p.rules.parsing import parse_rule
from g3p.rules.printing import condition_text, visible
from tests.models.cards import BAGS, card_of, scorecard
from tests.rules.awkward import KINDS, ODD, Awkward, cases

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "scorecard" not in kind])
def test_the_text_is_the_rules_and_comments(kind):
    for model, _ in cases(kind, 3):
        _, *texts = re.split(r"^(?=IF )", export(model, "text"), flags=re.MULTILINE)
        assert tuple(map(parse_rule, texts)) == model.rules


def test_a_rules_text_shows_what_each_alternative_alone_catches_after_any_warning():
    rule = parse_rule("IF x > 1 OR (y > 2 AND z > 3) THEN 1 ELSE 0")
    front = (Candidate(rule, Counts(5, 5, 5, 5), alone=(7, 1)),)
    model = RuleModel(classes=(0, 1), rule=rule, front=front, tabular=True)
    assert export(model).splitlines() == [
        "IF x > 1              # alone catches 7 training rows",
        "OR (y > 2 AND z > 3)  # alone catches 1 training row",
        "THEN 1 ELSE 0",
    ]
    assert export(replace(model, front=())) == f"{rule}\n"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", ["text", "markdown"])
def test_a_model_that_does_not_beat_guessing_says_so_first(kind, form):
    model = Awkward(0).model(kind)
    ones = ((1,) * len(model.classes),) * len(model.classes)
    for p_value, warned in [(0.4, True), (1e-6, False)]:
        text = export(
            replace(model, origin=Origin(held_out=HeldOut(5, 0.5, 0.5, ones, p_value=p_value))), form
        )
        assert ("does not beat guessing" in text.splitlines()[0]) == ("guessing" in text) == warned


def test_a_scorecard_can_be_worked_from_its_text_alone():
    model = scorecard()
    text = export(model, "text")
    items = re.findall(r"^ +\d+ +([-+]\d+)  (IF .*)$", text, re.MULTILINE)
    totals = sum(int(points) * parse_rule(rule).condition.holds(BAGS) for points, rule in items)
    cutoff = int(re.search(r"Cut-off: a total of (-?\d+) or more", text)[1])
    table = dict(re.findall(r"^# +(-?\d+) +(0\.\d+)$", text, re.MULTILINE))
    assert (totals >= cutoff).tolist() == model.decide(BAGS).tolist()
    assert [float(table[str(total)]) for total in totals] == pytest.approx(
        model.probability(BAGS), abs=0.0005
    )
    assert "ELSE" not in text


def test_certain_totals_share_a_line():
    rows = totals_table(card_of({"a > 0": -4, "b > 0": 1, "c > 0": 2, "d > 0": 1}, slope=5)).rows
    assert rows == [
        ("-4 to -2", "< 0.001"),
        ("-1", "0.007"),
        ("0", "0.500"),
        ("1", "0.993"),
        ("2 to 4", "> 0.999"),
    ]


def test_a_concept_is_labelled_a_summary():
    model = Awkward(0).model("boosted", ("well", "ill"))
    repeated = replace(model.concepts[0], weight=2, bag="b7")
    origin = Origin(held_out=HeldOut(5, 0.5, 0.5, ((1, 1), (1, 1))))
    text = export(replace(model, concepts=(repeated, repeated), origin=origin), "text")
    assert "The rules are summaries" in text.replace("\n# ", " ")
    assert re.search(r"# +1 +ill +4 .* 90.0% +row 5, in bag b7\n", text)
    assert "Concept 2" not in text
    assert "5-fold cross-validation: accuracy 50.0%" in text


def shown(model):
    """The texts that may stand for each of its variables, or else of its rules."""
    names = [[each.name] for member in members_of(model) for each in getattr(member, "variables", ())]
    return names or [[condition_text(rule.condition), str(rule)] for rule in model.rules]


@pytest.mark.parametrize("kind", KINDS)
def test_markdown_renders_each_rule_as_it_is(kind):
    for model, _ in cases(kind, 4):
        blocks = MARKDOWN.parse(export(model, "markdown"))
        tokens = [each for block in blocks for each in block.children or [block]]
        code = [token.content.strip() for token in tokens if token.type in ("fence", "code_inline")]
        code += [token.content for token in tokens if token.type == "text" and "scorecard" in kind]
        assert all(set(texts) & set(code) for texts in shown(model))
        assert not [token for token in tokens if re.match("html|em_|strong|link|image", token.type)]


def test_markdown_keeps_text_plain():
    for text in [*ODD, "&amp;", "[a](b)", "~~a~~", "a_b", "<!--"]:
        inline = MARKDOWN.parse(markdown.table(["a"], [[text]], "l"))[-5]
        assert [(each.type, each.content) for each in inline.children] == [("text", visible(text))]


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("$x^$", r"\$x\textasciicircum{}\$"),
        ("a<b_1 & 5%", r"a\textless{}b\_1 \& 5\%"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("a--b", "a-{}-b"),
        ("größe ± λ", r"größe \ensuremath{\pm} \ensuremath{\lambda}"),
        ("字", r"\ifdefined\Umathchar 字\else{[}U+5B57]\fi{}"),
    ],
)
def test_latex_keeps_text_plain(text, escaped):
    assert latex.escape(text) == escaped


@pytest.mark.parametrize("kind", KINDS)
def test_latex_has_every_rule_and_no_stray_special(kind):
    for model, _ in cases(kind, 3):
        document = export(model, "latex")
        assert all(latex.escape(texts[0]) in document for texts in shown(model))
        bare = re.sub(r"\\.", "", document)
        assert not set(bare) & set('$#%^_~<>|"')
        assert bare.count("{") == bare.count("}")


@pytest.mark.parametrize("kind", KINDS)
def test_python_imports_only_the_standard_library(kind):
    nodes = ast.walk(ast.parse(export(Awkward(0).model(kind), "python")))
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert {line.split()[1].split(".")[0] for line in imports} <= sys.stdlib_module_names


def test_no_cell_becomes_a_formula():
    texts = ["=1+1", "+a", "-a", "@a", " =a", "\t1", "a\r=b", "-1.5", "a=b", None]
    table = pd.DataFrame({"=head": texts, "number": -1, "id": "+"})
    header, *rows = csv.reader(io.StringIO(safe_csv(table), newline=""))
    assert header == ["'=head", "number", "id"]
    assert [row[0] for row in rows] == [
        "'=1+1",
        "'+a",
        "'-a",
        "'@a",
        "' =a",
        "'\t1",
        "a\r=b",
        "-1.5",
        "a=b",
        "",
    ]
    assert rows[0][1:] == ["-1", "+"]


def test_an_unknown_format():
    with pytest.raises(G3PError, match="Did you mean 'markdown'"):
        export(Awkward(0).model("rule"), "markdwn")
