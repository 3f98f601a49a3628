import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import g3p
from g3p.grammar.notation import shipped
from g3p.learners import rule
from g3p.rules.binding import bind_rule
from tests.cases import cases
from tests.generated import noisy, quick

STORED = Path(__file__).parents[1] / "stored"


def resumed(folder, model, data=None):
    return model.fit(*(data or noisy()), checkpoint=g3p.Checkpoint(folder, resume=True))


@pytest.mark.parametrize("grammar", ["mi", "rich"])
def test_a_search_that_died_resumes_to_the_unbroken_result(tmp_path, grammar):
    def die(done, planned):
        if done == 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        quick(grammar).fit(*noisy(), progress=die, checkpoint=g3p.Checkpoint(tmp_path, every=3))
    steps = []
    model = quick(grammar).fit(
        *noisy(),
        progress=lambda done, planned: steps.append(done),
        checkpoint=g3p.Checkpoint(tmp_path, resume=True),
    )
    assert steps[0] == 7
    assert model.model_ == quick(grammar).fit(*noisy()).model_


def test_more_generations_extend_a_finished_search_and_fewer_are_refused(tmp_path):
    resumed(tmp_path, quick(generations=5, restarts=2))
    assert resumed(tmp_path, quick(restarts=2)).model_ == quick(restarts=2).fit(*noisy()).model_
    with pytest.raises(g3p.ModelError, match="at generation 15, past the 5"):
        resumed(tmp_path, quick(generations=5))


@pytest.mark.parametrize(
    ("model", "data", "changed"),
    [
        (quick("dnf"), None, "grammar"),
        (quick(), noisy(1), "data"),
        (quick(population=50), None, "population"),
    ],
)
def test_a_changed_run_is_refused(tmp_path, model, data, changed):
    resumed(tmp_path, quick(generations=1))
    with pytest.raises(g3p.ModelError, match=f"made with other {changed}"):
        resumed(tmp_path, model, data)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: text.replace('"<="', '">"', 1), "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"version": 3}), "needs a later g3p"),
    ],
)
def test_a_damaged_or_later_checkpoint_is_refused(tmp_path, damage, message):
    resumed(tmp_path, quick(generations=1))
    (path,) = tmp_path.iterdir()
    path.write_text(damage(path.read_text()))
    with pytest.raises(g3p.ModelError, match=message):
        resumed(tmp_path, quick())


def test_a_checkpoint_of_format_1_opens_whole(tmp_path):
    folder = shutil.copytree(STORED / "checkpoint_v1", tmp_path / "checkpoint")
    stored = json.loads((folder / "search-0-0.json").read_text())["state"]
    settings = {"grammar": folder / "grammar.lark", "population": 30, "archive": 5}
    data = g3p.read(folder / "bags.csv")
    assert (
        list(resumed(folder, quick(**settings, generations=3), data).model_.hypervolume)
        == stored["hypervolume"]
    )
    further = resumed(folder, quick(**settings, generations=8), data).model_.hypervolume
    assert list(further[:4]) == stored["hypervolume"] and further[-1] > further[3]


@pytest.mark.parametrize("name", sorted(path.name for path in (STORED / "checkpoints_v1").iterdir()))
def test_a_released_checkpoint_keeps_its_rules_and_goes_on(name, tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / "checkpoints_v1" / name, tmp_path / "checkpoint")
    recorded = json.loads((folder / "recorded.json").read_text())
    monkeypatch.chdir(STORED / "data")
    bags, y = g3p.read(recorded["data"], **recorded["read"])
    settings = recorded["settings"] | dict(zip(["grammar"], folder.glob("*.lark"), strict=False))
    ended, finish = [], rule._model
    monkeypatch.setattr(rule, "_model", lambda *given: ended.extend(given[-1]) or finish(*given))
    resumed(folder, g3p.RuleClassifier(**settings | {"generations": recorded["generation"]}), (bags, y))
    for part in ("archive", "hall_of_fame"):
        before = [bind_rule(g3p.parse_rule(text), bags.columns).condition for text in recorded[part]]
        after = [tree.condition() for tree in getattr(ended[0], part).trees]
        assert [(each.size, each.columns) for each in after] == [(each.size, each.columns) for each in before]
        assert np.array_equal([each.holds(bags) for each in after], [each.holds(bags) for each in before])
    assert len(resumed(folder, g3p.RuleClassifier(**settings), (bags, y)).model_.hypervolume) == 9


def test_the_furthest_matching_of_the_earlier_folders_is_taken_and_left_alone(tmp_path):
    earlier = {"other": quick("dnf"), "short": quick(generations=2), "long": quick(generations=6)}
    for name, model in earlier.items():
        resumed(tmp_path / name, model)
    before, steps = {path: path.read_bytes() for path in tmp_path.glob("*/*")}, []
    checkpoint = g3p.Checkpoint(tmp_path / "new", resume=True, earlier=[tmp_path / name for name in earlier])
    model = quick().fit(*noisy(), progress=lambda done, planned: steps.append(done), checkpoint=checkpoint)
    assert (steps[0], model.model_) == (7, quick().fit(*noisy()).model_)
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_search_goes_on_with_the_text_that_a_shipped_grammar_had(tmp_path, monkeypatch):
    unbroken = quick("dnf", generations=4).fit(*noisy())
    resumed(tmp_path, quick("dnf", generations=2))
    later = shipped() | {"dnf": shipped()["conjunctive"]}
    for module in ("grammar.notation", "search.checkpoint"):
        monkeypatch.setattr(f"g3p.{module}.shipped", lambda: {"dnf": later["dnf"]})
    assert resumed(tmp_path, quick("dnf", generations=4)).front_.equals(unbroken.front_)


def test_a_search_on_cases_resumes_to_the_unbroken_result(tmp_path):
    data = cases(), np.arange(120) % 2
    resumed(tmp_path, quick("rich", generations=2), data)
    assert (
        resumed(tmp_path, quick("rich", generations=4), data).model_
        == quick("rich", generations=4).fit(*data).model_
    )
