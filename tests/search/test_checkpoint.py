import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import g3p
from g3p.grammar import loading
from tests.cases import cases
from tests.generated import noisy, quick

RELEASED = Path(__file__).parents[1] / "stored/checkpoint_v1"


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
        (lambda text: json.dumps(json.loads(text) | {"version": 2}), "needs a later g3p"),
    ],
)
def test_a_damaged_or_later_checkpoint_is_refused(tmp_path, damage, message):
    resumed(tmp_path, quick(generations=1))
    (path,) = tmp_path.iterdir()
    path.write_text(damage(path.read_text()))
    with pytest.raises(g3p.ModelError, match=message):
        resumed(tmp_path, quick())


def test_a_checkpoint_of_format_1_opens_whole(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "checkpoint")
    stored = json.loads((folder / "search-0-0.json").read_text())["state"]
    settings = {"grammar": folder / "grammar.lark", "population": 30, "archive": 5}
    data = g3p.read(folder / "bags.csv")
    assert (
        list(resumed(folder, quick(**settings, generations=3), data).model_.hypervolume)
        == stored["hypervolume"]
    )
    assert json.loads((folder / "search-0-0.json").read_text())["state"] == stored
    further = resumed(folder, quick(**settings, generations=8), data)  # as the release went on
    assert [round(144 * each) for each in further.model_.hypervolume] == [
        75,
        86,
        93,
        104,
        105,
        108,
        109,
        109,
        109,
    ]
    assert str(further.rule_) == "IF (SOME row HAS b > 0.935) AND (EVERY row HAS a <= 0.6) THEN 1 ELSE 0"


def test_the_furthest_matching_of_the_earlier_folders_is_taken_and_left_alone(tmp_path):
    earlier = {"other": quick("dnf"), "short": quick(generations=2), "long": quick(generations=6)}
    for name, model in earlier.items():
        resumed(tmp_path / name, model)
    before, steps = {path: path.read_bytes() for path in tmp_path.glob("*/*")}, []
    checkpoint = g3p.Checkpoint(tmp_path / "new", resume=True, earlier=[tmp_path / name for name in earlier])
    model = quick().fit(*noisy(), progress=lambda done, planned: steps.append(done), checkpoint=checkpoint)
    assert (steps[0], model.model_) == (7, quick().fit(*noisy()).model_)
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_search_begun_with_the_released_rich_grammar_goes_on_with_it(tmp_path):
    former = Path(loading.__file__).with_name("former") / "rich.lark"
    released = "180505558ea02457f4510b4b744e387ed70be67bc3a9414f60e6f516205550f8"
    assert hashlib.sha256(former.read_text("utf-8").encode()).hexdigest() == released
    resumed(tmp_path, quick(former, generations=2))
    further = resumed(tmp_path, quick("rich", generations=4))
    assert further.front_.equals(quick(former, generations=4).fit(*noisy()).front_)


def test_a_search_on_cases_resumes_to_the_unbroken_result(tmp_path):
    data = cases(), np.arange(120) % 2
    resumed(tmp_path, quick("rich", generations=2), data)
    assert (
        resumed(tmp_path, quick("rich", generations=4), data).model_
        == quick("rich", generations=4).fit(*data).model_
    )
