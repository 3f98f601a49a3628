import pytest
from sklearn.base import is_regressor

import dd
from g3p.errors import G3PError
from g3p.evaluation.learner_names import labelled_learners, parse_learner
from g3p.tasks.binary import Binary
from g3p.tasks.numeric import Numeric


@pytest.mark.parametrize(
    "text",
    [
        "rule:population=60,max_depth=5",
        "rule population=60 max_depth=5",
        " Rule(population = 60, max_depth = 5) ",
        "rule --population 60 --max-depth=5",
        "rule: population=60, max_depth=5",
    ],
)
def test_spellings(text):
    assert parse_learner(text).get_params() == parse_learner("rule").get_params() | {
        "population": 60,
        "max_depth": 5,
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rich", {"grammar": "rich"}),
        ("rich:grammar=grammars/dnf.lark", {"grammar": "grammars/dnf.lark"}),
        (
            "rule --prune --seed 3 --no-size-objective",
            {"prune": True, "random_state": 3, "size_objective": False},
        ),
        ("rule:prune=false,mutation=1,max_size=none", {"prune": False, "mutation": 1.0, "max_size": None}),
        ("rule seed_rule='a IN {p, q}' seed_rule=\"c = 'x'\"", {"seed_rules": ["a IN {p, q}", "c = 'x'"]}),
        ("rule:class_weight={'a': 2, 'b': 1}", {"class_weight": {"a": 2, "b": 1}}),
        ("scorecard:max_rules=10,class_weight=balanced", {"max_rules": 10, "class_weight": "balanced"}),
        ("dd --as-rule max_terms=4", {"as_rule": True, "max_terms": 4}),
        ("dd:scaling=none", {"estimator__scaling": "none"}),
        ("dd:method=maxdd,start_bags=3", {"estimator__start_bags": 3}),
        ("dd:initial_scale=100", {"estimator__initial_scale": 100}),
        ("boosted_dd:rounds=7,no_one_sided", {"estimator__rounds": 7, "estimator__one_sided": False}),
        ("forest:trees=5,max_features=0.5", {"n_estimators": 5, "max_features": 0.5}),
    ],
)
def test_options_reach_the_estimator(text, expected):
    settings = parse_learner(text).get_params()
    assert {name: settings[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("name", "algorithm"), [("dd", dd.QuickDD(initial_scale="auto")), ("boosted-dd", dd.BoostedDD())]
)
def test_the_concept_learners_have_the_defaults_of_g3p_dd(name, algorithm):
    assert parse_learner(name).estimator.get_params() == algorithm.get_params()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not one of rule"),
        ("forrest", "Did you mean 'forest'"),
        ("rule:generatoins=5", "no option 'generatoins'. Did you mean 'generations'"),
        ("scorecard:zzz=5", "Its options are .*max_rules"),
        ("rule:population=many", "population must be a whole number.*'many'"),
        ("rule:population=2.5", "must be a whole number"),
        ("rule:seed=abc", "cannot be 'abc'"),
        ("scorecard:edges=5", "cannot be '5'"),
        ("dd:method=3", "not '3'"),
        ("dd:shared=1", "no option 'shared'"),
        ("rule:prune=7", "takes true or false"),
        ("rule:population", "takes a value"),
        ("rule:population=", "Cannot read 'population='"),
        ("rule:grammar='open", "Cannot read"),
        ("rule:seed=1,random_state=2", "given twice"),
        ("rule:population=-4", "population"),
        ("rule:grammar=absent.lark", "no grammar file"),
        ("dd:start_bags=3", "no option 'start_bags'"),
        ("dd:method=emdd,scaling=first", "scaling"),
        ("dd:max_steps=-1", "max_steps"),
        ("forest:max_depth=deep", "max_depth"),
    ],
)
def test_errors_name_the_learner_and_the_cause(text, message):
    with pytest.raises(G3PError, match=message) as raised:
        parse_learner(text)
    assert repr(text) in str(raised.value)


def test_a_name_used_again_gets_a_number():
    assert list(labelled_learners(["forest", dd.EMDD(), "forest"])) == ["forest", "EMDD()", "forest (2)"]


@pytest.mark.parametrize("task", [Binary(), Numeric()])
def test_a_card_takes_its_size_and_lists_of_columns_and_rules(task):
    text = "scorecard:max_size=8,increasing='age,dose',increasing=load,keep='age > 60'"
    card = parse_learner(text, task)
    assert (card.max_size, card.increasing, card.keep) == (8, ["age", "dose", "load"], ["age > 60"])
    assert is_regressor(card) == (task == Numeric())


@pytest.mark.parametrize(
    ("text", "message"), [("rule", "--positive"), ("scorecard:class_weight=balanced", "no option")]
)
def test_what_needs_classes_is_refused_for_a_number(text, message):
    with pytest.raises(G3PError, match=message):
        parse_learner(text, Numeric())
