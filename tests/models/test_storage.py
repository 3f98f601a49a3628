import copy
import json
import random

import jsonschema
import numpy as np
import pytest

from g3p.errors import ModelError
from g3p.export.formats import FORMATS, export
from g3p.learners.estimators import RuleClassifier
from g3p.learners.fitting import settings_of
from g3p.metrics.tallies import HeldOut
from g3p.models import storage
from g3p.models.base import Origin
from g3p.models.model import RuleModel
from g3p.models.storage import load_model, model_json, save_model
from g3p.records import encode, replace
from g3p.rules.parsing import parse_rule
from g3p.rules.values import MAX_NESTING
from tests.rules.awkward import KINDS, Awkward, cases, nested

SCHEMA = json.loads(export(Awkward(0).model("rule"), "schema"))
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
ORIGIN = Origin(
    "RuleClassifier", {"a": [1, {"b": None}]}, 3, {}, {"g3p": "1"}, HeldOut(5, 0.5, 0.5, ((1, 1), (1, 1)))
)
GONE = object()


def document_of(kind):
    return json.loads(model_json(Awkward(1).model(kind)))


def changed(document, path, value):
    document = part = copy.deepcopy(document)
    for key in path[:-1]:
        part = part[key]
    if value is GONE:
        del part[path[-1]]
    else:
        part[path[-1]] = value
    return document


def paths(value, path=()):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield (*path, key)
        yield from paths(value[key], (*path, key))


@pytest.fixture
def load(tmp_path):
    def loading(content):
        file = tmp_path / "model.json"
        file.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return load_model(file)

    return loading


def test_a_model_comes_back_from_a_file_or_a_folder(tmp_path):
    model = replace(Awkward(0).model("rule"), origin=ORIGIN)
    save_model(model, tmp_path)
    assert load_model(tmp_path) == load_model(tmp_path / "model.json") == model


def test_numpy_scalars_and_endless_settings_are_saved(tmp_path):
    origin = Origin(settings=settings_of(RuleClassifier(time_budget=float("inf"), population=np.int64(5))))
    save_model(
        RuleModel(classes=(np.int64(0), np.int64(1)), rule=parse_rule("x > 1"), origin=origin), tmp_path
    )
    assert load_model(tmp_path).origin.settings.items() >= {"time_budget": "inf", "population": 5}.items()


@pytest.mark.parametrize("kind", KINDS)
def test_saved_models_follow_the_published_schema(kind):
    for model, _ in cases(kind, 4 if kind == "rule" else 1):
        VALIDATOR.validate(json.loads(model_json(model)))


def test_the_schema_is_valid_and_strict():
    VALIDATOR.check_schema(SCHEMA)
    document = json.loads(model_json(RuleModel(classes=(0, 1), rule=parse_rule("x > 1"), origin=ORIGIN)))
    VALIDATOR.validate(document)
    for path, value in [
        (["version"], 4),
        (["rule", "condition", "operator"], "=>"),
        (["extra"], 1),
        (["rule"], GONE),
    ]:
        assert not VALIDATOR.is_valid(changed(document, path, value))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged"),
        (b'{"format": "g3p-model", "vers', "damaged"),
        (b"\x80\x04\x95 a pickle", "damaged"),
        (b"[1, 2]", "not a g3p model"),
        (b'{"format": "g3p-model", "version": 1, "version": 1}', "'version' is repeated"),
        (b'{"format": "g3p-model", "version": "1"}', "version is missing or damaged"),
        (b'{"format": "g3p-model", "version": 4, "new": 1}', "version 4.*Upgrade g3p"),
        (b'{"format": "g3p-model", "version": 2, "members": 7, "digests": {}}', "not laid out as version 2"),
        pytest.param(b"[" * 100_000, "nested too deeply|recursion", id="deep"),
    ],
)
def test_a_file_that_is_no_model(load, content, message):
    with pytest.raises(ModelError, match=message):
        load(content)


@pytest.mark.parametrize(
    ("kind", "path", "value", "message"),
    [
        ("rule", ["type"], "os.system", r"At \$.type: Invalid value 'os.system'"),
        (
            "rule",
            ["front", 0, "counts", "tp"],
            True,
            r"At \$.front\[0\].counts.tp: Expected `int \| float`, got `bool`",
        ),
        ("rule", ["front", 0, "counts", "tp"], -1, "negative"),
        ("rule", ["rule", "then"], "another", "labels are not the model's classes"),
        ("concept", ["classes"], ["no", True], "all text, all numbers"),
        ("scorecard", ["classes"], [0, True], "all text, all numbers"),
        ("scorecard", ["classes"], [1, 1.0], "listed twice"),
        ("rules-vs-rest", ["members", 0, "classes", 0], True, r"At \$.members\[0\]"),
        ("rule", ["classes"], ["one"], "cannot have 1 classes"),
        ("rule", ["schema"], [{"name": "z", "levels": None}], "not in the schema"),
        ("rule", ["fronts"], [], "unknown field `fronts`"),
        ("rule", ["origin", "reading", "bag"], 5, "option 'bag' is damaged"),
        ("rule", ["origin", "reading", "missing"], None, "option 'missing' is damaged"),
        ("concept", ["concepts"], GONE, "missing required field `concepts`"),
        ("concept", ["concepts"], [], "exactly one concept"),
        ("boosted", ["boosting", "prior"], float("nan"), "not finite"),
        ("scorecard", ["slope"], 0, "slope"),
        ("scorecard", ["variables", 0, "points", 1], 10**9, "points come to more"),
        ("rules-vs-rest", ["default"], None, "need a default"),
        ("rules-vs-rest", ["members", 0], GONE, "one member for each class"),
    ],
)
def test_a_wrong_value_is_named(load, kind, path, value, message):
    with pytest.raises(ModelError, match=message):
        load(changed(document_of(kind), path, value))


@pytest.mark.filterwarnings("ignore:The model's file was edited")
@pytest.mark.parametrize("kind", KINDS[:5])
def test_a_damaged_model_is_refused_or_works(load, kind):
    awkward, rng = Awkward(1), random.Random(0)
    document, bags, refused = document_of(kind), awkward.bags(3), 0
    for path in rng.choices(list(paths(document)), k=40):
        value = rng.choice([GONE, None, True, -1, 0, 10**30, 0.5, "", "x", [], [[]], {}])
        try:
            model = load(changed(document, path, value))
        except ModelError:
            refused += 1
            continue
        assert len(model.predict(bags)) == 3
        assert all(export(model, name) for name in FORMATS if name != "schema")
    assert refused > 20


def test_nesting_has_a_limit(load):
    model = RuleModel(classes=(0, 1), rule=parse_rule(nested(MAX_NESTING)))
    document = json.loads(model_json(model))
    assert load(document) == model
    for extra in (1, 100):
        condition = document["rule"]["condition"]
        for _ in range(extra):
            condition = {"type": "and", "operands": [condition, encode(parse_rule("x > 0").condition)]}
        with pytest.raises(ModelError, match="nested more than 64"):
            load(changed(document, ["rule", "condition"], condition))


def test_size_has_a_limit(load, monkeypatch):
    monkeypatch.setattr(storage, "MAX_BYTES", 100)
    with pytest.raises(ModelError, match="larger than"):
        load(document_of("rule"))


def test_no_model_there(tmp_path):
    with pytest.raises(ModelError, match="no model at"):
        load_model(tmp_path)


@pytest.mark.parametrize(("release", "percent"), [("1.0.0", "fraction"), ("1.1.0", None)])
def test_a_model_of_the_first_release_that_was_saved_again_keeps_its_percentages(release, percent):
    document = {"format": "g3p-model", "version": 2, "origin": {"versions": {"g3p": release}, "reading": {}}}
    assert storage.FORMAT.read(json.dumps(document).encode())["origin"]["reading"].get("percent") == percent
