"""The exports that people read: text, Markdown, LaTeX and CSV."""

import ast
import csv
import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from g3p.errors import G3PError
from g3p.export import latex, markdown
from g3p.export.formats import export
from g3p.export.spreadsheet import safe_csv
from g3p.metrics.estimates import HeldOut
from g3p.models.card_description import probability_rows
from g3p.models.model import Origin
from g3p.rules.parsing import parse_rule
from g3p.rules.printing import condition_text, visible
from tests.models.cards import card_of
from tests.rules.awkward import KINDS, ODD, Awkward, cases

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.mark.parametrize("kind", KINDS)
def test_the_text_is_the_rules_and_comments(kind):
    for model, _ in cases(kind, 3):
        lines = [line for line in export(model, "text").splitlines() if line and not line.startswith("#")]
        assert [parse_rule(re.sub(r"^ +\d+ +[-+]\d+ ", "", line)).condition for line in lines] == [
            rule.condition for rule in model.rules
        ]


def test_a_scorecard_can_be_worked_from_its_text_alone():
    for model, bags in cases("scorecard", 6):
        text = export(model, "text")
        items = re.findall(r"^ +\d+ +([-+]\d+)  (IF .*)$", text, re.MULTILINE)
        totals = sum(int(points) * parse_rule(rule).condition.holds(bags) for points, rule in items)
        cutoff = int(re.search(r"total of (-?\d+) or more", text)[1])
        table = dict(re.findall(r"^# +(-?\d+) +(0\.\d+)$", text, re.MULTILINE))
        assert (totals >= cutoff).tolist() == model.decide(bags).tolist()
        read = np.array([float(table.get(str(total), total > 0)) for total in totals])
        assert read == pytest.approx(model.probability(bags), abs=0.0005)


def test_certain_totals_share_a_line():
    rows = list(probability_rows(card_of({"a > 0": -4, "b > 0": 1, "c > 0": 2, "d > 0": 1}, slope=5)))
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
    origin = Origin(held_out=HeldOut(5, 0.8, 0.75, ((1, 1), (1, 1))))
    text = export(replace(model, concepts=(repeated, repeated), origin=origin), "text")
    assert "The rules are summaries" in text.replace("\n# ", " ")
    assert re.search(r"# +1 +ill +4 .* 90.0% +row 5, in bag b7\n", text)
    assert "Concept 2" not in text
    assert "5-fold cross-validation: 80.0%" in text


@pytest.mark.parametrize("kind", KINDS)
def test_markdown_renders_each_rule_as_it_is(kind):
    for model, _ in cases(kind, 4):
        blocks = MARKDOWN.parse(export(model, "markdown"))
        tokens = [each for block in blocks for each in block.children or [block]]
        code = [token.content.strip() for token in tokens if token.type in ("fence", "code_inline")]
        assert all({str(rule), condition_text(rule.condition)} & set(code) for rule in model.rules)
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
        assert all(latex.escape(condition_text(rule.condition)) in document for rule in model.rules)
        bare = re.sub(r"\\.", "", document)
        assert not set(bare) & set('$#%^_~<>|"')
        assert bare.count("{") == bare.count("}")


@pytest.mark.parametrize("kind", KINDS)
def test_python_imports_only_math(kind):
    nodes = ast.walk(ast.parse(export(Awkward(0).model(kind), "python")))
    assert [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)] == [
        "import math"
    ]


def test_no_cell_becomes_a_formula():
    texts = ["=1+1", "+a", "-a", "@a", " =a", "\t1", "a\r=b", "-1.5", "a=b", None]
    table = pd.DataFrame({"=head": texts, "number": -1, "id": "=c"})
    header, *rows = csv.reader(io.StringIO(safe_csv(table, verbatim=["id"]), newline=""))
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
    assert rows[0][1:] == ["-1", "=c"]


def test_an_unknown_format():
    with pytest.raises(G3PError, match="Did you mean 'markdown'"):
        export(Awkward(0).model("rule"), "markdwn")
