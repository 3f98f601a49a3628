import importlib

import pytest

from reports import harness
from reports.harness import Study, filled

PAGE = """# Title

## First

Prose.

|  | a | b |
| :--- | ---: | ---: |
| x | 1 | 2 |

## Second

|  | a | b |
| :--- | ---: | ---: |
| x | 3 | 4 |
| y | 5 | 6 |
"""


def test_only_the_measured_cells_change():
    assert filled(PAGE, "Second", ["x"], {"b": "9"}) == PAGE.replace("| 3 | 4 |", "| 3 | 9 |")
    assert filled(PAGE, "First", ["z"], ["7", "8"]) == PAGE.replace("| 2 |\n", "| 2 |\n| z | 7 | 8 |\n")
    with pytest.raises(LookupError, match="Third"):
        filled(PAGE, "Third", ["x"], {})


def test_a_study_resumes_and_forgets_only_the_chosen(tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "HERE", tmp_path)
    study = Study("trial", ("new",), tmp_path)
    assert [study.saved(learner, "fold 1", lambda: 1) for learner in ("new", "old")] == [1, 1]
    study.forget()
    assert [study.saved(learner, "fold 1", lambda: 2) for learner in ("new", "old")] == [2, 1]


@pytest.mark.parametrize("name", sorted(path.parent.name for path in harness.HERE.glob("*/study.py")))
def test_every_study_imports_and_is_in_the_index(name):
    assert importlib.import_module(f"reports.{name}.study").NAMES
    assert name in (harness.HERE / "README.md").read_text("utf-8")
