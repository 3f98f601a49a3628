"""The examples in the pages on rules and models are true."""

import re
from pathlib import Path

from g3p.models.storage import load_model
from g3p.rules.parsing import parse_rule

DOCS = Path(__file__).parents[2] / "docs"


def test_the_example_rules_print_as_shown():
    examples = re.findall(r"^IF .*", (DOCS / "rule-language.md").read_text("utf-8"), re.MULTILINE)
    assert examples
    assert [str(parse_rule(text)) for text in examples] == examples


def test_the_example_model_loads(tmp_path):
    example = re.search(r"```json\n(.*?)```", (DOCS / "model-format.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "model.json").write_text(example[1])
    assert str(load_model(tmp_path).rule) == "IF SOME row HAS dose > 5 THEN ill ELSE well"
