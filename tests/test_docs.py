"""Every example in the README and the manual runs, and every link leads somewhere.

A page runs in a folder that holds what the tutorial wrote. docs/architecture.md has the conventions.
"""

import ast
import contextlib
import io
import re
import runpy
import shlex
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
import sqlglot
from click.testing import CliRunner

import dd
import g3p
import g3p.report
from g3p.cli.main import COMMANDS, main
from g3p.data.database.schema import Schema
from g3p.learners.samples import sample_rules
from g3p.settings import CardSettings, SearchSettings
from tests.generated import grammar_of

ROOT = Path(__file__).parents[1]
TUTORIAL = ROOT / "docs/tutorial.md"
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOT_RUN = "# Not run by the tests."
BLOCK = re.compile(r"(?:`([\w.]+\.\w+)`:\n\n)?^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SMALL = {"population": 60, "archive": 15, "generations": 4, "cv": 2, "folds": 2, "repeats": 1, "jobs": 1}


class Reader:
    """Follows one page in the current folder. It has a method for each language of fenced block."""

    def __init__(self):
        self.names, self.printed = {}, ""

    def follow(self, page):
        blocks = BLOCK.findall(whole := page.read_text("utf-8"))
        assert whole.count("```") == 2 * len(blocks), "an indented block would not be run"
        for file_name, language, text in blocks:
            if language in ("csv", "json", "card", "lark", "toml") and file_name:
                Path(file_name).write_text(text, "utf-8")
            if not text.startswith(NOT_RUN):
                getattr(self, language)(text, file_name)

    def sh(self, text, _):
        for line in text.replace("\\\n", " ").splitlines():
            program, *words = shlex.split(line, comments=True)
            assert program in ("g3p", "./run"), line
            arguments, target = (words[:-2], words[-1]) if ">" in words else (words, None)
            defaults = dict.fromkeys(COMMANDS, SMALL)
            result = CliRunner().invoke(main, arguments, catch_exceptions=False, default_map=defaults)
            assert result.exit_code == 0, f"{line}\n{result.output}"
            self.printed += result.stdout
            if target:
                Path(target).write_text(result.stdout, "utf-8")

    def python(self, text, _):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(text, self.names)
        self.printed += output.getvalue()

    def text(self, text, _):
        assert text.strip() in self.printed

    def output(self, text, _):
        """A fit prints it, and the searches here are smaller, so only its first line must match."""
        assert text.splitlines()[0] in self.printed

    def rule(self, text, _):
        bags, y = shop()
        for line in text.splitlines():
            assert line in g3p.score(line, bags, y).to_dict()["rule"]

    def lark(self, text, _):
        assert len(sample_rules(grammar_of(text), shop(), 20, 0)) == 20

    def sql(self, text, _):
        assert all(sqlglot.parse(text, read="postgres"))

    def toml(self, text, _):
        assert Schema.load(tomllib.loads(text)).for_cases()

    def csv(self, _, file_name):
        assert len(g3p.read(file_name, bag="none", label="none")[0])

    def card(self, _, file_name):
        assert g3p.load(file_name).rules_

    json = card


class ExportsReader(Reader):
    """The page on exports has its own names for the tables, and its Python is about other models."""

    def follow(self, page):
        shutil.copy("visits.csv", "trips.csv")
        shutil.copy("test.csv", "households.csv")
        super().follow(page)

    def python(self, text, _):
        exported = runpy.run_path("exported.py")
        imports = [node for node in ast.parse(text).body if isinstance(node, ast.ImportFrom)]
        assert {each.name for node in imports for each in node.names} <= set(exported)


def shop():
    return g3p.read("visits.csv", bag_table="train.csv", time="time", as_of="as_of")


@pytest.fixture(scope="module")
def small_searches():
    budgets = {"events": 4, "values": 24, "row_values": 8, "filters": 12, "additions": 100}
    budgets |= {"concept_lengths": (4,), "local_concepts": 1, "radii": 3}
    search = replace(CardSettings().search, population=30, archive=10, generations=2, **budgets)
    cards = CardSettings(search=search, simplest=2000, concept_lengths=(3,))
    with pytest.MonkeyPatch.context() as patch:
        for small in SearchSettings(**budgets), cards:
            patch.setattr(type(small).__init__, "__defaults__", tuple(vars(small).values()))
        for name in "population", "archive", "generations":
            patch.setitem(g3p.RuleClassifier.__init__.__kwdefaults__, name, SMALL[name])
        yield


@pytest.fixture(scope="module")
def tutorial_folder(tmp_path_factory, small_searches):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("tutorial")):
        Reader().follow(TUTORIAL)
    return folder


@pytest.mark.parametrize("page", [page for page in MANUAL if page != TUTORIAL], ids=lambda page: page.name)
def test_the_examples_run_and_print_what_the_page_shows(page, tutorial_folder, tmp_path, monkeypatch):
    shutil.copytree(tutorial_folder, tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "grammars", tmp_path / "grammars")
    monkeypatch.chdir(tmp_path)
    (ExportsReader if page.name == "sql.md" else Reader)().follow(page)


@pytest.mark.parametrize(
    ("package", "page"), [(g3p, "api.md"), (g3p.report, "reports.md"), (dd, "diverse-density.md")]
)
def test_the_manual_has_every_public_name(package, page):
    words = re.findall(r"\w+", (ROOT / "docs" / page).read_text("utf-8"))
    assert set(package.__all__) <= set(words)


@pytest.mark.parametrize(
    "page",
    [*MANUAL, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("reports/**/*.md"))],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
