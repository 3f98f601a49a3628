"""From a learner's name and options to an estimator."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, get_type_hints

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import dd
from g3p.errors import G3PError, suggestion
from g3p.evaluation.option_text import read_options, split_name
from g3p.learners.concept import METHODS, concept_learner
from g3p.learners.rule import RuleClassifier
from g3p.learners.scorecard import ScorecardClassifier, ScorecardRegressor

_SYNONYMS = {
    "evolve": "rule",
    "mi": "rule",
    "quickdd": "dd",
    "boosteddd": "boosted-dd",
    "random-forest": "forest",
}
_ALIASES = {"seed": "random_state", "jobs": "n_jobs", "seed_rule": "seed_rules", "trees": "n_estimators"}
_RULE_LISTS, _COLUMN_LISTS = ("seed_rules", "keep"), ("increasing", "decreasing")  # these may be repeated
_SHARED = {"class_weight": Any, "random_state": int, "n_jobs": int}
_NOT_OPTIONS = ("return", "shared", "positive", "scheduler")  # the last two are the study's, not a learner's


@dataclass(frozen=True)
class _Family:
    build: Callable[..., Any]
    types: Mapping[str, Any]


def named_learners(learners: Mapping[str, Any] | Iterable[Any], *, numeric: bool = False) -> dict[str, Any]:
    """Estimators, for classes or for a numeric label, by the names that the results give them."""
    return {label: _estimator(learner, numeric) for label, learner in labelled_learners(learners).items()}


def labelled_learners(learners: Mapping[str, Any] | Iterable[Any]) -> dict[str, Any]:
    """The learners as they were given, each under a name. A name used again gets a number."""
    if isinstance(learners, str) or hasattr(learners, "fit"):
        learners = [learners]
    pairs = learners.items() if isinstance(learners, Mapping) else ((_label(each), each) for each in learners)
    named: dict[str, Any] = {}
    for label, learner in pairs:
        unique, copies = str(label), 1
        while unique in named:
            copies += 1
            unique = f"{label} ({copies})"
        named[unique] = learner
    if not named:
        raise G3PError(f"Name at least one learner: {', '.join(_FAMILIES)}.")
    return named


def parse_learner(text: str, *, numeric: bool = False) -> Any:
    """The estimator for a name with options, such as `rule:generations=50,class_weight=balanced`."""
    try:
        name, option_text = split_name(text)
        family = _family(name, numeric)
        return family.build(**_collected(read_options(option_text, family.types, _ALIASES)))
    except ValueError as error:  # dd and scikit-learn raise the plain kind
        raise G3PError(f"Learner {text!r}: {error}") from error


def _label(learner: Any) -> str:
    return learner.strip() if isinstance(learner, str) else " ".join(repr(learner).split())


def _estimator(learner: Any, numeric: bool) -> Any:
    if isinstance(learner, str):
        return parse_learner(learner, numeric=numeric)
    if isinstance(learner, type) or not all(hasattr(learner, each) for each in ("fit", "get_params")):
        raise G3PError(
            f"{learner!r} is neither a learner's name nor an instance of a scikit-learn estimator."
        )
    return learner


def _family(name: str, numeric: bool) -> _Family:
    folded = name.casefold().replace("_", "-")
    known = _SYNONYMS.get(folded, folded)
    if known not in _FAMILIES:
        raise G3PError(f"The name is not one of {', '.join(_FAMILIES)}.{suggestion(folded, _FAMILIES)}")
    if numeric and known not in _FOR_NUMBERS:
        raise G3PError(
            f"It needs classes, and the label is a number. Use {' or '.join(_FOR_NUMBERS)}, or make two "
            "classes of the label, as with --positive '>=8'."
        )
    return (_FOR_NUMBERS if numeric else _FAMILIES)[known]


def _collected(options: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in options:
        if key in _RULE_LISTS:
            settings.setdefault(key, []).append(value)
        elif key in _COLUMN_LISTS:
            settings.setdefault(key, []).extend(str(value).split(","))
        elif key in settings:
            raise G3PError(f"The option {key!r} is given twice.")
        else:
            settings[key] = value
    return settings


def _types(*builders: Any) -> dict[str, Any]:
    """The annotated parameters of functions and classes."""
    functions = (builder.__init__ if inspect.isclass(builder) else builder for builder in builders)
    hints = {name: hint for function in functions for name, hint in get_type_hints(function).items()}
    return {name: hint for name, hint in hints.items() if name not in _NOT_OPTIONS} | _SHARED


def _evolved(learner: type, **defaults: Any) -> _Family:
    own = inspect.signature(learner).parameters
    types = {name: hint for name, hint in _types(learner).items() if name in own}
    return _Family(partial(_checked, learner, **defaults), types)


def _checked(learner: Callable[..., Any], **settings: Any) -> Any:
    """A fault that every fold would meet is found before the first."""
    estimator = learner(**settings)
    estimator._check_parameters()
    return estimator


def _concept(**defaults: Any) -> _Family:
    """The options of `g3p dd`, and any other parameter of the algorithm that they choose."""
    outer = _types(concept_learner) | {"scaling": str}  # where `none` is a word, and not the default

    def build(**settings: Any) -> Any:
        learner = concept_learner(**defaults | {key: x for key, x in settings.items() if key in outer})
        algorithm: Any = learner.estimator
        for key in sorted(settings.keys() - outer.keys()):
            if key not in algorithm.get_params():
                raise G3PError(f"The option {key!r} does not apply to {type(algorithm).__name__}.")
            algorithm.set_params(**{key: settings[key]})
        learner._check_parameters()
        return learner

    return _Family(build, _types(*METHODS.values(), dd.BoostedDD) | outer)


def _forest(kind: Any) -> _Family:
    """Cross-validation gives it each bag's summaries, as it does to any learner of tables."""

    def build(**settings: Any) -> Any:
        forest = kind(**settings)
        forest._validate_params()
        return forest

    return _Family(build, dict.fromkeys(kind().get_params(), Any) | {"n_estimators": int})


_FAMILIES = {
    "rule": _evolved(RuleClassifier),
    "rich": _evolved(RuleClassifier, grammar="rich"),
    "dd": _concept(),
    "boosted-dd": _concept(rounds=dd.BoostedDD().rounds),
    "scorecard": _evolved(ScorecardClassifier),
    "forest": _forest(RandomForestClassifier),
}
_FOR_NUMBERS = {"scorecard": _evolved(ScorecardRegressor), "forest": _forest(RandomForestRegressor)}
