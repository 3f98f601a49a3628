"""From a learner's name and options, such as `rule:generations=50` or `dd --as-rule`, to an estimator."""

import ast
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import dd
from g3p.errors import G3PError, suggestion
from g3p.learners.concept import METHODS, concept_learner
from g3p.learners.rule import RuleClassifier
from g3p.learners.scorecard import ScorecardClassifier, ScorecardRegressor
from g3p.tasks.multiclass import Multiclass
from g3p.tasks.numeric import Numeric
from g3p.tasks.task import Task

_NAME = re.compile(r"\s*(?P<name>[\w-]+)\s*(?:\((?P<bracketed>.*)\)\s*|(?P<rest>.*))", re.DOTALL)
_SEPARATOR = re.compile(r"[\s,;:]*")
_OPTION = re.compile(
    r"""
    (?P<dashes>--)? (?P<key>[A-Za-z][\w-]*)
    (?:
        (?: \s*=\s* | (?(dashes) \s+ (?! -- | [\w-]+= ) | (?!)) )
        (?P<value> "[^"]*" | '[^']*' | \{[^}]*\} | (?! ["'] ) (?: (?! :[\w-]+= ) [^\s,;] )+ )
    )?
    (?= [\s,;:] | $ )
    """,
    re.VERBOSE,
)
_WORDS = {"none": None, "true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "a word"}
_ALIASES = {"seed": "random_state", "seed_rule": "seed_rules", "trees": "n_estimators"}
_RULE_LISTS, _COLUMN_LISTS = ("seed_rules", "keep"), ("increasing", "decreasing")  # these may be repeated
_SHARED = {"class_weight": Any, "random_state": int, "n_jobs": int}
_NOT_OPTIONS = ("return", "shared", "positive", "scheduler")  # the last two are the study's, not a learner's
_CLASSES = Multiclass()


@dataclass(frozen=True)
class _Family:
    build: Callable[..., Any]
    types: Mapping[str, Any]


def named_learners(learners: Mapping[str, Any] | Iterable[Any], task: Task = _CLASSES) -> dict[str, Any]:
    """Estimators for a task, by the names that the results give them."""
    return {label: _estimator(learner, task) for label, learner in labelled_learners(learners).items()}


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


def parse_learner(text: str, task: Task = _CLASSES) -> Any:
    """The estimator for a name with options, such as `rule:generations=50,class_weight=balanced`."""
    try:
        if (found := _NAME.fullmatch(text)) is None:
            raise G3PError("It does not start with a name.")
        family = _family(found["name"], task)
        return family.build(**_collected(_options(found["rest"] or found["bracketed"] or "", family.types)))
    except ValueError as error:  # dd and scikit-learn raise the plain kind
        raise G3PError(f"Learner {text!r}: {error}") from error


def _label(learner: Any) -> str:
    return learner.strip() if isinstance(learner, str) else " ".join(repr(learner).split())


def _estimator(learner: Any, task: Task) -> Any:
    if isinstance(learner, str):
        return parse_learner(learner, task)
    if isinstance(learner, type) or not all(hasattr(learner, each) for each in ("fit", "get_params")):
        raise G3PError(
            f"{learner!r} is neither a learner's name nor an instance of a scikit-learn estimator."
        )
    return learner


def _family(name: str, task: Task) -> _Family:
    name, families = name.casefold().replace("_", "-"), _FAMILIES_OF.get(type(task), _FAMILIES)
    if name not in _FAMILIES:
        raise G3PError(f"The name is not one of {', '.join(_FAMILIES)}.{suggestion(name, _FAMILIES)}")
    if name not in families:
        raise G3PError(
            f"It needs classes, and the data has {task.NAME}. Use {' or '.join(families)}, or make two "
            "classes of the label, as with --positive '>=8'."
        )
    return families[name]


def _options(text: str, types: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each option as a parameter's name and a value of the type that `types` gives for it."""
    for spelt, raw in _scan(text):
        key = spelt.casefold().replace("-", "_")
        if raw is None and key not in types and key.removeprefix("no_") in types:
            key, raw = key.removeprefix("no_"), "false"
        key = _ALIASES.get(key, key)
        if key not in types:
            hint = suggestion(key, types) or f" Its options are {', '.join(types)}."
            raise G3PError(f"It has no option {spelt!r}.{hint}")
        yield key, _typed(spelt, raw, _members(types[key]))


def _scan(text: str) -> Iterator[tuple[str, str | None]]:
    while text := _SEPARATOR.sub("", text, count=1):
        match = _OPTION.match(text)
        if match is None:
            raise G3PError(f"Cannot read {text!r}. Write an option as NAME=VALUE.")
        yield match["key"], match["value"]
        text = text[match.end() :]


def _members(annotation: Any) -> set[Any]:
    """The plain types in a union."""
    if get_origin(annotation) in (Union, UnionType):
        return {kind for member in get_args(annotation) for kind in _members(member)}
    if get_origin(annotation) is Literal:
        return {type(choice) for choice in get_args(annotation)}
    return {annotation if annotation in (*_KINDS, NoneType) else Any}


def _typed(spelt: str, raw: str | None, kinds: set[Any]) -> Any:
    if raw is None:
        if bool not in kinds:
            raise G3PError(f"The option {spelt!r} needs a value, as in {spelt}=VALUE.")
        return True
    value = _literal(raw)
    if type(value) is int and value in (0, 1) and kinds <= {bool, NoneType}:
        return bool(value)
    if type(value) is int and float in kinds and int not in kinds:
        return float(value)
    if type(value) in kinds or (Any in kinds and str not in kinds):
        return value
    if str in kinds:
        return raw  # such as a grammar file called 1
    wanted = " or ".join(words for kind, words in _KINDS.items() if kind in kinds)
    raise G3PError(f"The option {spelt!r} takes {wanted}, not {raw!r}.")


def _literal(raw: str) -> Any:
    if raw[0] in "'\"":
        return raw[1:-1]
    if raw.casefold() in _WORDS:
        return _WORDS[raw.casefold()]
    try:
        return ast.literal_eval(raw)
    except (ValueError, SyntaxError, TypeError):
        return raw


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
    """Cross-validation gives it each case's aggregates, as it does to any learner of tables."""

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
_FAMILIES_OF: dict[type, dict[str, _Family]] = {  # for the tasks that have no classes
    Numeric: {"scorecard": _evolved(ScorecardRegressor), "forest": _forest(RandomForestRegressor)}
}
