import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest

from g3p.errors import G3PWarning
from g3p.models.base import Origin
from g3p.models.description import describe
from g3p.models.model import RuleModel
from g3p.records import replace
from g3p.report.page import bar_lengths, model_html, page_html, with_keywords
from g3p.report.results import Results, labelled, results_on
from g3p.rules.conditions import And, Or, Rule, explicit, features_of
from g3p.rules.parsing import parse_rule
from g3p.rules.printing import condition_text, rule_lines
from tests.report.examples import AWKWARD, Example
from tests.rules.dated import conditions_and_cases

EXAMPLE, OTHER, ODD = Example(), Example(seed=1), Example(AWKWARD)
KINDS = ["rule", "concept", "boosted", "scorecard"]
BROWSER = next(filter(shutil.which, ["chromium", "chromium-browser", "google-chrome"]), None)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.pieces = html, [], []
        self.feed(html)
        self.text = "".join(self.pieces)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.pieces.append(data)

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


@cache
def odd_page(kind):
    if kind.startswith("three "):
        model, y = ODD.three_classes(kind.removeprefix("three "))
        return Page(page_html(results_on(model, (ODD.bags, y), None)))
    test = Example(AWKWARD, seed=1)
    return Page(page_html(results_on(getattr(ODD, kind)(), (ODD.bags, ODD.y), (test.bags, test.y))))


@pytest.mark.parametrize("kind", [*KINDS, "three rule", "three concept"])
def test_a_page_stands_alone_and_keeps_the_users_text_as_text(kind):
    page = odd_page(kind)
    assert not {tag for tag, _ in page.tags} & {"script", "img", "image", "i", "link", "iframe"}
    assert not page.values("src") and "url(http" not in page.text
    assert all(name in page.text for name in AWKWARD[:2])
    ids = page.values("id")
    assert len(ids) == len(set(ids))
    assert {link.removeprefix("#") for link in page.values("href")} <= set(ids)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("rule", ["Pareto front", "against test", "Hypervolume", "thresholds fall"]),
        ("concept", ["is a summary", "agree on 90.0%", "training row 12", "against the spread of the data"]),
        ("boosted", ["3 concepts", "Votes for", "2. NEAR", "Accuracy by boosting round", "ROC curve"]),
        ("scorecard", ["A total of 3 or more", "ROC curve", "Gains and lift"]),
    ],
)
def test_each_kind_gets_its_figures(kind, expected):
    common = [
        "Held out, 5 folds",
        "optimistic",
        "Decisions on the test",
        "PSI",
        "Suspected leakage",
        "g3p 1.0",
    ]
    assert [words for words in expected + common if words not in odd_page(kind).text] == []


def test_the_page_opens_with_the_question_the_result_and_the_model():
    html = page_html(results_on(EXAMPLE.rule(), (EXAMPLE.bags, EXAMPLE.y), question="Will it fail?"))
    text = " ".join(Page(html.partition("<body>")[2]).text.split())
    assert text.startswith(
        "Will it fail? Rule for fail Of the 80 held-out cases, it flags 45%, which hold 70% of those that "
        "are fail and 20% of the others.IF SOME row HAS heat > 68"
    )
    assert "test cases" not in text


@pytest.mark.skipif(not BROWSER, reason="it needs Chromium or Chrome")
def test_in_a_browser_nothing_scrolls_or_spills_at_the_width_of_a_printed_page(tmp_path):
    check = """<script>document.body.textContent = "measured " + JSON.stringify([
      document.querySelectorAll("svg").length > 0,
      [...document.querySelectorAll("main *:not(svg *)")].filter(each =>
        each.getBoundingClientRect().right > innerWidth || getComputedStyle(each).overflowY == "auto"
      ).length])</script>"""
    html = re.sub("<meta http-equiv.*", "", odd_page("scorecard").html + odd_page("rule").html)
    (page := tmp_path / "page.html").write_text(html + check, "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking dump-dom"
    flags += " disable-sync disable-component-update window-size=760,1000" + " no-sandbox" * (
        getattr(os, "geteuid", None) is not None and os.geteuid() == 0
    )
    command = [
        BROWSER,
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path}/profile",
        page.as_uri(),
    ]
    assert "measured [true,0]" in subprocess.run(command, capture_output=True, text=True, timeout=120).stdout


@pytest.mark.parametrize("kind", KINDS)
def test_training_cases_are_never_passed_off_as_new(kind):
    model = getattr(EXAMPLE, kind)()
    assert results_on(model, (EXAMPLE.bags[::-1], EXAMPLE.y[::-1]), None).test is None
    new = results_on(model, (OTHER.bags, OTHER.y), None)
    assert new.training is None
    assert new.metrics["test"].figures["accuracy"] == np.mean(model.predict(OTHER.bags) == OTHER.y)


def test_without_a_fair_figure_the_headline_says_so():
    model = replace(EXAMPLE.rule(), front=(), origin=Origin(interrupted=True))
    text = Page(page_html(Results(model, labelled(model, EXAMPLE.bags, EXAMPLE.y), None))).text
    assert "Of the 80 training cases" in text and "no held-out estimate" in text and "stopped early" in text


def test_test_data_that_is_the_training_data_draws_a_warning():
    with pytest.warns(G3PWarning, match="exactly the training counts"):
        results_on(EXAMPLE.concept(), *[(EXAMPLE.bags, EXAMPLE.y)] * 2)


@pytest.mark.parametrize(
    "model",
    [
        replace(EXAMPLE.scorecard(), variables=()),
        EXAMPLE.boosted(rounds=0),
        RuleModel(classes=EXAMPLE.classes, schema=EXAMPLE.schema, rule=Rule(EXAMPLE.hot), tabular=True),
        EXAMPLE.rule(),
    ],
)
def test_bare_models_and_data_of_one_class_still_get_a_page(model):
    bags = OTHER.bags[OTHER.target]
    text = Page(page_html(results_on(model, (bags, ["fail"] * len(bags)), None))).text
    assert "n/a" in text and "nan" not in re.findall("[a-z]+", text)


def test_pages_are_the_same_from_two_threads_and_under_any_matplotlib_settings():
    results = results_on(EXAMPLE.boosted(), None, None)
    expected = page_html(results)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}), ThreadPoolExecutor(2) as pool:
        assert list(pool.map(page_html, [results] * 2)) == [expected] * 2
        assert matplotlib.rcParams["font.size"] == 30


def test_a_bands_bar_is_as_long_as_its_rate():
    model = EXAMPLE.scorecard()
    rates = np.array([EXAMPLE.target[each.condition.holds(EXAMPLE.bags)].mean() for each in model.variables])
    assert bar_lengths(describe(model).table)[4] == pytest.approx(100 * rates / rates.max(), abs=1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_notebook_gets_an_escaped_fragment_whose_style_stays_inside(kind):
    html = model_html(getattr(ODD, kind)())
    page = Page(html)
    assert "$x^$ <b>" in page.text and "75.0%" in page.text
    assert not {tag for tag, _ in page.tags} & {"html", "body", "img", "i"}
    selectors = re.findall(r"^(\S.*?) \{", html.partition("</style>")[0], flags=re.MULTILINE)
    assert selectors and all(selector.startswith(".g3p ") for selector in selectors)


def test_many_classes_are_listed_with_their_one_rule_or_their_number_of_rules():
    summary = condition_text(EXAMPLE.concept().concepts[0].summary.condition)
    assert describe(EXAMPLE.three_classes("concept")[0]).table.rows[2] == ("unsure", "3", summary)
    assert describe(EXAMPLE.three_classes("scorecard")[0]).table.rows[2] == ("unsure", "7", "12")


def test_a_rule_set_over_lines_is_the_same_rule():
    clauses = [condition for condition, _ in ODD.scorecard().steps]
    rules = [Rule(each) for each in clauses] + [Rule(Or((clauses[6], And(tuple(clauses[:5])))), *ODD.classes)]
    for rule in rules:
        assert parse_rule("\n".join(rule_lines(rule))) == rule
    assert len(rule_lines(rules[-1])) > 10


def test_keywords_inside_a_name_are_not_marked():
    text = condition_text(Example(("a AND b", "ORDER", "c", "d", "no", "yes")).planted)
    assert Page(with_keywords(text)).text == text
    assert re.findall("<b>(.*?)</b>", with_keywords(text)) == ["SOME", "HAS", "AND"]


def test_the_words_of_functions_and_units_are_marked():
    text = str(parse_rule("HOURS SINCE LAST row (IN THE LAST 1 WEEK, WHERE c = FUEL) / MAX OF x > 1"))
    marked = " ".join(re.findall("<b>(.*?)</b>", with_keywords(text)))
    assert marked == "IF HOURS SINCE LAST IN THE LAST WEEK WHERE MAX OF"


def test_a_page_for_any_values_on_shared_histories():
    conditions, bags = next(conditions_and_cases(5))
    rule = Rule(Or(tuple(explicit(each, features_of(bags.columns)) for each in conditions)), "yes", "no")
    model = RuleModel(classes=("no", "yes"), schema=tuple(each.bare() for each in bags.columns), rule=rule)
    html = page_html(results_on(model, (bags, np.resize(model.classes, len(bags))), None))
    assert bags.shared and "Where the thresholds fall" in html and html.count("<svg") > 2
