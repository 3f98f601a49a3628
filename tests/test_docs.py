"""The examples in the README and the manual run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import g3p
from g3p.cli.main import main
from g3p.learners.samples import sample_rules
from tests.generated import grammar_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("reports/**/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)


def run_command(line):
    words = shlex.split(line, comments=True)
    arguments, target = (words[1:-2], words[-1]) if ">" in words else (words[1:], None)
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    if target:
        Path(target).write_text(result.stdout, "utf-8")
    return result.stdout


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed, names = "", {}
    for language, text in blocks(page):
        if language == "python":
            exec(text, names)
        elif language == "sh":
            printed += "".join(
                run_command(line) for line in text.splitlines() if line.startswith(("g3p", "./run"))
            )
        elif language == "text":
            assert text.strip() in printed
    assert "Held out" in printed
    assert names["model"].rules_


def test_the_example_grammars_are_sound():
    texts = [text for language, text in blocks("docs/grammars.md") if language == "lark"]
    assert [len(sample_rules(grammar_of(text), None, 5, 0)) for text in texts] == [5] * 5


def test_the_reference_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in g3p.__all__ if f"`{name}" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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
