"""From a learner's name and options, such as `rule:generations=50` or `dd --as-rule`, to an estimator."""

import ast
import inspect
import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import dd
from g3p.errors import G3PError, suggestion
from g3p.learners.estimators import RuleClassifier, ScorecardClassifier, ScorecardRegressor, concept_learner
from g3p.tasks.numeric import Numeric
from g3p.tasks.task import Task

_CLASSIFIERS: dict[str, tuple[Any, dict[str, Any]]] = {  # what builds each, and any defaults of its own
    "rule": (RuleClassifier, {}),
    "rich": (RuleClassifier, {"grammar": "rich"}),
    "dd": (concept_learner, {}),
    "boosted-dd": (concept_learner, {"rounds": dd.BoostedDD().rounds}),
    "scorecard": (ScorecardClassifier, {}),
    "forest": (RandomForestClassifier, {}),
}
_REGRESSORS = {"scorecard": ScorecardRegressor, "forest": RandomForestRegressor}

_LEARNER = re.compile(r"\s*(?P<name>[\w-]*)\s*(?:\((?P<bracketed>.*)\)\s*|:?(?P<rest>.*))", re.DOTALL)
_OPTION = re.compile(
    r"""
    (?P<dashes>--)? (?P<key>[A-Za-z][\w-]*)
    (?: (?: \s*=\s* | (?(dashes) \s+ (?! -- | [\w-]+= ) | (?!)) )  # only after dashes can a space stand for =
        (?P<value> "[^"]*" | '[^']*' | \{[^}]*\} | [^\s,"'][^\s,]* )
    )?
    (?: [\s,]+ | $ )
    """,
    re.VERBOSE,
)
_WORDS = {"none": None, "true": True, "false": False}
_ALIASES = {"seed": "random_state", "seed_rule": "seed_rules", "trees": "n_estimators"}
_SWITCHES = ("prune", "size_objective")  # besides those whose default is true or false
_NAMING = ("grammar", "method", "scaling")  # their values are words, even `none` or `1`
# The types of the options that an estimator would not check before its fit.
_UNCHECKED: dict[str, Any] = {"random_state": int, "n_jobs": int, "edges": dict, "initial_scale": Real | str}
_OF_THE_STUDY = ("positive", "scheduler")


def labelled_learners(learners: Mapping[str, Any] | Iterable[Any]) -> dict[str, Any]:
    """The learners as they were given, each under a name. A name used again gets a number."""
    if isinstance(learners, str) or hasattr(learners, "fit"):
        learners = [learners]
    named: dict[str, Any] = {}
    for label, learner in learners.items() if isinstance(learners, Mapping) else ((x, x) for x in learners):
        if isinstance(learner, type) or not (isinstance(learner, str) or hasattr(learner, "get_params")):
            raise G3PError(f"{learner!r} is neither a learner's name nor an instance of an estimator.")
        label = " ".join(str(label).split())
        spellings = (label, *(f"{label} ({copy})" for copy in range(2, len(named) + 2)))
        named[next(each for each in spellings if each not in named)] = learner
    if not named:
        raise G3PError(f"Name at least one learner: {', '.join(_CLASSIFIERS)}.")
    return named


def parse_learner(text: str, task: Task | None = None) -> Any:
    """The estimator for a name with options. A fault that every fold would meet is found here."""
    parts: Any = _LEARNER.fullmatch(text)
    name = parts["name"].casefold().replace("_", "-")
    try:
        if name not in _CLASSIFIERS:
            raise G3PError(f"It is not one of {', '.join(_CLASSIFIERS)}.{suggestion(name, _CLASSIFIERS)}")
        if isinstance(task, Numeric) and name not in _REGRESSORS:
            raise G3PError(
                f"It needs classes, and the data has {task.NAME}. Use {' or '.join(_REGRESSORS)}, or make "
                "two classes of the label, as with --positive '>=8'."
            )
        build, defaults = (_REGRESSORS[name], {}) if isinstance(task, Numeric) else _CLASSIFIERS[name]
        return _built(build, defaults | _options(parts["rest"] or parts["bracketed"] or ""))
    except ValueError as error:  # dd and scikit-learn raise the plain kind
        raise G3PError(f"Learner {text!r}: {error}") from error


def _built(build: Any, options: dict[str, Any]) -> Any:
    """The options that `build` does not take are parameters of the estimator, or of the one inside it."""
    own = {x.name: x.default for x in inspect.signature(build).parameters.values() if x.kind != x.VAR_KEYWORD}
    estimator = build(**{name: value for name, value in options.items() if name in own})
    settings = estimator.get_params()
    inner = {name.removeprefix("estimator__"): name for name in settings if name.startswith("estimator__")}
    paths = inner | {name: name for name in settings if "__" not in name}
    defaults = {name: settings[path] for name, path in paths.items()} | own
    known = [name for name in defaults if name not in (*_OF_THE_STUDY, "estimator")]
    for name, value in options.items():
        if name not in known:
            hint = suggestion(name, known) or f" Its options are {', '.join(known)}."
            raise G3PError(f"It has no option {name!r}.{hint}")
        is_switch = name in _SWITCHES or isinstance(defaults[name], bool)
        if value is not None and is_switch != isinstance(value, bool) and name != "normalize":  # it is both
            raise G3PError(f"The option {name!r} takes {'true or false' if is_switch else 'a value'}.")
        if name not in own:
            estimator.set_params(**{paths[name]: value})
    getattr(estimator, "_check_parameters", estimator._validate_params)()
    return estimator


def _options(text: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    while text := text.strip():
        if (found := _OPTION.match(text)) is None:
            raise G3PError(f"Cannot read {text!r}. Write an option as NAME=VALUE.")
        key, raw, text = found["key"].casefold().replace("-", "_"), found["value"], text[found.end() :]
        if raw is None:
            key, raw = key.removeprefix("no_"), str(not key.startswith("no_"))
        key = _ALIASES.get(key, key)
        value = raw.strip("'\"") if key in _NAMING else _literal(raw)
        if not isinstance(value, _UNCHECKED.get(key, object) | None):
            raise G3PError(f"The option {key!r} cannot be {raw!r}.")
        if key in ("seed_rules", "keep"):
            options.setdefault(key, []).append(str(value))
        elif key in ("increasing", "decreasing"):
            options.setdefault(key, []).extend(str(value).split(","))
        elif key in options:
            raise G3PError(f"The option {key!r} is given twice.")
        else:
            options[key] = value
    return options


def _literal(raw: str) -> Any:
    if raw[0] in "'\"":
        return raw[1:-1]
    try:
        return _WORDS[raw.casefold()] if raw.casefold() in _WORDS else ast.literal_eval(raw)
    except (ValueError, SyntaxError, TypeError):
        return raw
