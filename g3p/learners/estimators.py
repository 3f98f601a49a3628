"""The learners as scikit-learn estimators: its conventions around a fit, and `load` for a saved model."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

import dd
from g3p.arrays import Array, Floats
from g3p.data.bags import Bags
from g3p.data.ids import by_id, warn_of_training_ids
from g3p.data.labels import as_classes, find_label
from g3p.data.reading import conform
from g3p.data.stored import factorize
from g3p.errors import DataError, G3PError, listing, raised_as, suggestion
from g3p.explaining.explanations import explain
from g3p.export.formats import export
from g3p.files import write_text
from g3p.learners.concepts import fit_concepts
from g3p.learners.constraints import Special, special_of
from g3p.learners.fitting import ClassFitter, Fitter
from g3p.learners.problem import Problem
from g3p.learners.rule import RuleSearch
from g3p.learners.scorecard import ClassCardSearch, NumberCardSearch
from g3p.metrics.counts import Counts
from g3p.models.card_model import CardModel, ScorecardModel
from g3p.models.card_text import bands_frame
from g3p.models.front import front_table, pick, scaled
from g3p.models.model import Candidate, Model, RuleModel, members_of
from g3p.models.predictions import predict_rows, predictions, top_of
from g3p.models.storage import load_model, save_model
from g3p.records import replace
from g3p.rules.conditions import Rule
from g3p.tasks.task import checked_labels

METHODS = {"quickdd": dd.QuickDD, "maxdd": dd.MaxDD, "emdd": dd.EMDD, "pwdd": dd.PWDD}


class Estimator(BaseEstimator, Fitter):
    @property
    def rules_(self) -> list[Rule]:
        """The model's rules, in the order in which they are printed."""
        return list(self._fitted().rules)

    @property
    def rule_(self) -> Rule:
        """The rule of a model that has just one."""
        if len(rules := self.rules_) != 1:
            raise AttributeError(f"This model has {len(rules)} rules, so it has rules_ but no rule_.")
        return rules[0]

    @property
    def front_(self) -> pd.DataFrame:
        """The rules or cards that `pick` chooses among."""
        if not members_of(model := self._fitted())[0].candidates:
            raise AttributeError("This model has no front. Only a fitted rule or scorecard keeps one.")
        return front_table(model)

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted().schema)

    @property
    def feature_names_in_(self) -> Array:
        """The training columns, if they had names."""
        names = [column.name for column in self._fitted().schema]
        if names == [f"x{number}" for number in range(1, len(names) + 1)]:
            raise AttributeError("The training columns had no names.")
        return np.array(names, object)

    def predict(self, X: Any) -> Array:
        return self._fitted().predict(self._conformed(X))

    def predict_frame(
        self, X: Any, *, top: int | float | None = None, reasons: int = 0, points: bool = False
    ) -> pd.DataFrame:
        """What `g3p predict` writes: each case's id, prediction, and any probability and total.

        `top` keeps a count or a share of the cases, ranked. A card can add so many `reasons`, and each
        variable's value and `points`.
        """
        columns = predictions(self._fitted(), self._conformed(X), reasons=reasons, points=points)
        return pd.DataFrame(columns if top is None else top_of(self.model_, columns, top))

    def predict_rows(self, X: Any) -> pd.DataFrame:
        """What the model says of each row on its own."""
        return predict_rows(self._fitted(), self._conformed(X))

    def explain(self, X: Any, *, detail: bool = False) -> pd.DataFrame:
        """For each case, the prediction and the rows that caused it, or else the nearest miss."""
        return explain(self._fitted(), self._conformed(X), detail=detail)

    def pick(self, index: int | None = None, **constraints: Any) -> Self:
        """A copy that uses another kept rule or card: one by its index, or the best within constraints."""
        return self._with(pick(self._fitted(), index, **constraints))

    def export(self, format: str = "text", **options: Any) -> str:
        """The model as text, json, python, sql, latex or markdown. SQL takes the option `table`."""
        return export(self._fitted(), format, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the JSON file that `g3p.load` reads."""
        save_model(self._fitted(), path)

    def report(
        self,
        X: Any,
        y: Any = None,
        path: str | os.PathLike[str] = "report.html",
        *,
        test: Any = None,
        by: str | Sequence[str] = (),
        question: str | None = None,
    ) -> None:
        """Write a self-contained HTML page on how the model does on these cases, and on `test`, an (X, y).

        Cases without labels get a report of their drift. `by` names columns to break the results down by, and
        `question` says what the label means.
        """
        from g3p.report.page import page_html  # fitting needs no jinja2
        from g3p.report.results import results_on

        write_text(path, page_html(results_on(self._fitted(), (X, y), test, by, question)))

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _repr_html_(self) -> str:
        if not hasattr(self, "model_"):
            return super()._repr_html_()
        from g3p.report.page import model_html

        return model_html(self.model_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _with(self, model: Model) -> Self:
        other = copy.copy(self)
        other.model_ = model
        return other

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.model_

    def _conformed(self, X: Any) -> Bags:
        model = self._fitted()
        return conform(X, model.schema, model.columns)


class Learner(ClassifierMixin, Estimator, ClassFitter):
    as_rule = False  # whether its models are rules, which give no probabilities

    @property
    def classes_(self) -> Array:
        return np.unique(self._fitted().classes)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. If the classes were cut from a number, `y` may hold the numbers."""
        warn_of_training_ids(self._cases, X)
        model, bags = self._fitted(), self._conformed(X)
        codes, labels = factorize(as_classes(checked_labels(y, bags), model.classes[-1]))
        known = [find_label(each, model.classes) for each in labels.tolist()]  # a fold may lack a class
        if known[1:] and known.count(None) == len(known):
            raise DataError(
                f"The labels are {listing(labels.tolist())}, but the classes {listing(model.classes)}."
            )
        right = np.array(known, object)[codes] == np.array(model.classes, object)[model.decide(bags)]
        return float(np.average(right, weights=by_id(bags, sample_weight)))

    @available_if(lambda self: not self.as_rule)
    def predict_proba(self, X: Any) -> Floats:
        """Cases × `classes_`."""
        return self._fitted().probabilities(self._conformed(X))[:, np.argsort(self.model_.classes)]

    @available_if(lambda self: not self.as_rule)
    def decision_function(self, X: Any) -> Floats:
        """Above zero where `classes_[1]` is predicted. For a card, it is the points beyond the cut-off.

        With more than two classes, it has the log of each one's probability.
        """
        if isinstance(card := self._fitted(), ScorecardModel):
            return card.margins(self._conformed(X)) * (1 if card.classes[1] == self.classes_[1] else -1)
        logs = np.log(self.predict_proba(X).clip(np.finfo(float).tiny))
        return logs if len(self.classes_) > 2 else logs[:, 1] - logs[:, 0]


class RuleClassifier(Learner, RuleSearch):
    """One readable rule, chosen from a Pareto front of sensitivity against specificity.

    The defaults are those of Zafra & Ventura (2007). `fit` also takes `checkpoint`, a `g3p.Checkpoint`, with
    which the search saves itself and can be resumed.

    Parameters
    ----------
    grammar
        The path of a `.lark` file, or the name of a shipped one: mi, conjunctive, dnf, rich or alert.
    population, archive, generations, crossover, mutation, max_depth
        SPEA2's sizes and length, the operators' probabilities, and the greatest height of a tree.
    max_size, size_objective, prune
        A cap on the comparisons in a rule; whether brevity is a third objective; and whether each comparison
        of the chosen rule must pay for itself. None leaves each to the grammar's `@default`.
    patience, time_budget
        Stop once the hypervolume has not grown for so many generations, or after so many seconds of search.
    seed_rules
        Rules or their texts, which join the first population.
    min_sensitivity, min_specificity
        The least that a rule must reach on the training cases, from 0 to 1.
    increasing, decreasing
        Numeric columns in which a higher value can only speak for the positive class, or only against it.
    special
        Codes that are not quantities: a list, or a list for each column. None recognises them.
    restarts, n_jobs, scheduler
        Independent searches whose fronts are merged. They run in `n_jobs` processes or on the Dask scheduler
        at this address. A single search uses `n_jobs` threads. The result does not depend on either.
    class_weight
        None, "balanced", or a weight for each label.
    positive
        The class that the rule describes.

    Attributes
    ----------
    rule_
        The chosen rule. With more than two classes there is one for each, in `rules_`.
    front_
        The front as a DataFrame, with figures from the training cases. `pick` takes its index.
    candidates_
        The front, and after it the rules that no other of their size or less dominates.
    """

    as_rule = True

    @property
    def candidates_(self) -> pd.DataFrame:
        return front_table(self._fitted(), shorter=True)


class _CardEstimator(Estimator):
    @property
    def points_(self) -> list[int | float]:
        return [points for card in members_of(self._fitted()) for _, points in card.steps]

    @property
    def bands_(self) -> pd.DataFrame:
        return bands_frame(self._fitted())


class ScorecardClassifier(Learner, _CardEstimator, ClassCardSearch):
    """A few variables in bands, each band worth whole points, whose total gives a probability.

    One fit gives a card for each number of variables, and chooses the shortest that validation cannot tell
    from the best.

    Parameters
    ----------
    max_variables, max_size, max_rules
        The most variables, the most comparisons, and the most entries in `rules_`. The limit is 32
        comparisons unless one is given. With more than two classes, they are for each class's card.
    grammar
        What a variable may be: a path or a shipped name. On bags, concepts join in if it allows NEAR.
    increasing, decreasing
        Columns in which the probability of the positive class may only rise, or only fall.
    keep, only_keep
        Rules, or values such as "MEAN OF spend", that every card must have; and whether to add no others.
        With more than two classes, a rule that ends with THEN and a class is for that class's card.
    edges
        For values that every card must have, the edges of their bands, as in {"age": [40, 60]}.
    special
        Codes that are not quantities: a list, or a list by column. By default they are recognised.
    class_weight
        None, "balanced", or a weight for each label. The probabilities are then for the weighted cases.
    positive
        The class that points count towards.
    n_jobs
        Threads that score rules on large data. The result does not depend on it.

    Attributes
    ----------
    bands_
        A DataFrame with each band's variable, points, training cases and rate.
    rules_, points_
        The same card as overlapping rules, about one for each cut, and the points of each.
    front_
        A DataFrame of the card for each number of variables, with training figures. `pick` takes its index.
    """

    def scaled(self, score: float, odds: float, double: float) -> Self:
        """A copy on a lender's scale: `score` at `odds` against positive, which `double` points double."""
        return self._with(scaled(self._fitted(), score, odds, double))


class ScorecardRegressor(RegressorMixin, _CardEstimator, NumberCardSearch):
    """A base value, and a round amount in the label's units for each band of a few variables.

    The parameters are those of `ScorecardClassifier`, less the ones about classes. `increasing` and
    `decreasing` name the columns in which the prediction may only rise, or only fall.

    Attributes
    ----------
    base_
        What the amounts are added to. The other attributes are those of `ScorecardClassifier`.
    """

    @property
    def base_(self) -> float:
        return self._fitted().base

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the label's variance that the card explains."""
        warn_of_training_ids(self._cases, X)
        return super().score(X, by_id(X, y), by_id(X, sample_weight))


@dataclass(eq=False, repr=False)
class ConceptClassifier(Learner):
    """Fits one of `dd`'s estimators, and sums up each of its concepts in a short NEAR rule.

    estimator: a `dd` estimator; None is `dd.QuickDD(initial_scale="auto")`. Its `random_state` gives
        way to the one here.
    max_terms: the most terms in a short rule.
    as_rule: make the short rule the model, in place of the probabilistic concept. Not for boosting.
    table: of a database, the one table whose rows the concepts lie in. By default, that with most numbers.
    special: codes that are not quantities, and count as missing. None recognises them.
    class_weight: None, "balanced", or a weight for each class.
    positive: the class that a single concept stands for.
    random_state: draws the starting bags, and the samples that are taken of large data.
    n_jobs: the number of threads. The result is the same for any number.
    """

    estimator: dd.DiverseDensity | None = None
    max_terms: int = 16
    _: KW_ONLY
    as_rule: bool = False
    table: str | None = None
    special: Special = None

    def _check_parameters(self) -> None:
        if not isinstance(self.estimator, dd.DiverseDensity | None):
            raise G3PError(f"estimator must be one of dd's, such as dd.QuickDD(), not {self.estimator!r}.")
        if self.estimator is not None and self.estimator.positive is not None:
            raise G3PError("Give `positive` to the ConceptClassifier, not to its estimator.")
        if not isinstance(self.max_terms, Integral) or self.max_terms < 1:
            raise G3PError(f"max_terms must be a whole number of at least 1, not {self.max_terms!r}.")
        if self.as_rule and isinstance(self.estimator, dd.BoostedDD):
            raise G3PError("A boosted model is no single rule. For a short list of rules, fit a scorecard.")
        with raised_as(G3PError):
            self._estimator().check_parameters()

    def _estimator(self) -> dd.DiverseDensity:
        return dd.QuickDD(initial_scale="auto") if self.estimator is None else clone(self.estimator)

    def _fit_binary(self, problem: Problem) -> Model:
        estimator = self._estimator().set_params(positive=True, random_state=problem.seed % 2**32)
        if self.n_jobs not in (None, 1):
            estimator.set_params(n_jobs=self.n_jobs)
        problem = replace(problem, special=special_of(self.special, problem.bags))
        model = fit_concepts(estimator, problem, self.table, int(self.max_terms))
        if not self.as_rule:
            return model
        rule = Candidate(model.concepts[0].summary, cast(Counts, model.concepts[0].counts))
        return RuleModel(classes=problem.classes, rule=rule.rule, shorter=(rule,))


def concept_learner(
    method: str = "quickdd",
    scaling: str | None = None,
    rounds: int | None = None,
    shrinkage: float | None = None,
    initial_scale: float | str | None = None,
    min_max: bool = False,
    **parameters: Any,
) -> ConceptClassifier:
    """From a command's options. None leaves one at its default, and `rounds` asks for boosting."""
    if method not in METHODS:
        known = ", ".join(METHODS)
        raise G3PError(f"The method is one of {known}, not {method!r}.{suggestion(method, METHODS)}")
    if rounds is None:
        if shrinkage is not None:
            raise G3PError("Shrinkage applies to boosting: give the number of rounds too.")
        if method == "maxdd" and scaling is not None:
            raise G3PError("maxdd takes no scaling: it always fits the point and the scale together.")
        estimator = METHODS[method]() if scaling is None else METHODS[method](scaling)
    elif method != "quickdd" or scaling not in (None, "once"):
        raise G3PError("Boosting uses QuickDD Scaling Once: leave out the method and scaling, or the rounds.")
    else:
        estimator = dd.BoostedDD(rounds) if shrinkage is None else dd.BoostedDD(rounds, shrinkage)
    with raised_as(G3PError, "The initial scale is a number or auto: "):
        scale = "auto" if initial_scale is None or initial_scale == "auto" else float(initial_scale)
    estimator.set_params(initial_scale=scale, normalize=min_max or "robust")
    learner = ConceptClassifier(estimator, **parameters)
    learner._check_parameters()
    return learner


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator in a `model.json`, the run folder around one, or a card's text. No code is run."""
    model = load_model(path)
    first, of_concepts = members_of(model)[0], model.origin.learner == ConceptClassifier.__name__
    kind: Any = ScorecardClassifier if model.classes else ScorecardRegressor
    if not isinstance(first, CardModel):
        kind = RuleClassifier if isinstance(first, RuleModel) and not of_concepts else ConceptClassifier
    # A card's text has no settings for its classes, and its constraints mean nothing without them.
    typed = {"positive": model.classes[1]} if len(model.classes) == 2 and not model.origin.learner else {}
    return _built(kind, {**model.origin.settings, **typed})._with(model)


def _built(kind: Any, settings: Mapping[str, Any]) -> Any:
    known = kind().get_params(deep=False)
    return kind(**{name: _revived(value) for name, value in settings.items() if name in known})


def _revived(value: Any) -> Any:
    """A setting that was one of `dd`'s estimators, as that estimator."""
    name = value.get("estimator") if isinstance(value, Mapping) else None
    for kind in (*METHODS.values(), dd.BoostedDD):
        if name == kind.__name__ and isinstance(value.get("settings"), Mapping):
            return _built(kind, value["settings"])
    return value
