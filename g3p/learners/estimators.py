"""The learners as scikit-learn estimators: its conventions around a fit and its model."""

import copy
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from g3p.arrays import Array, Floats
from g3p.data.bags import Bags
from g3p.data.ids import by_id, warn_of_training_ids
from g3p.data.labels import as_classes
from g3p.data.reading import conform
from g3p.explaining.explanations import explain
from g3p.export.formats import export
from g3p.files import write_text
from g3p.learners.fitting import ClassFitter, Fitter
from g3p.learners.rule import RuleSearch
from g3p.learners.scorecard import ClassCardSearch, NumberCardSearch
from g3p.models.card_model import ScorecardModel
from g3p.models.card_text import bands_frame
from g3p.models.front import front_table, pick, scaled
from g3p.models.model import Model, RuleModel, members_of
from g3p.models.predictions import check_ranks, predict_rows, predictions, top_of
from g3p.models.storage import save_model
from g3p.rules.conditions import Rule


class Estimator(BaseEstimator, Fitter):
    @property
    def rules_(self) -> list[Rule]:
        """The model's rules, in the order in which they are printed."""
        return list(self._fitted().rules)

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
        if top is not None:
            check_ranks(self._fitted())
        columns = predictions(self._fitted(), self._conformed(X), reasons=reasons, points=points)
        return pd.DataFrame(columns if top is None else top_of(columns, top))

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

    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def _conformed(self, X: Any) -> Bags:
        model = self._fitted()
        return conform(X, model.schema, model.columns)


class Learner(ClassifierMixin, Estimator, ClassFitter):
    @property
    def classes_(self) -> Array:
        return np.unique(self._fitted().classes)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. If the classes were cut from a number, `y` may hold the numbers."""
        warn_of_training_ids(self._cases, X)
        labels = as_classes(np.asarray(by_id(X, y)), self._fitted().classes[-1])
        return super().score(X, labels, by_id(X, sample_weight))

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: Any) -> Floats:
        """Cases × `classes_`."""
        probabilities: Any = self._fitted().probabilities(self._conformed(X))
        return probabilities[:, np.argsort(self.model_.classes)]

    @available_if(lambda self: self._has_probabilities())
    def decision_function(self, X: Any) -> Floats:
        """Above zero where `classes_[1]` is predicted. For a card, it is the points beyond the cut-off.

        With more than two classes, it has the log of each one's probability.
        """
        if isinstance(card := self._fitted(), ScorecardModel):
            return card.margins(self._conformed(X)) * (1 if card.classes[1] == self.classes_[1] else -1)
        logs = np.log(self.predict_proba(X).clip(np.finfo(float).tiny))
        return logs if len(self.classes_) > 2 else logs[:, 1] - logs[:, 0]

    def _has_probabilities(self) -> bool:
        return True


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

    @property
    def rule_(self) -> Rule:
        if not isinstance(model := self._fitted(), RuleModel):
            raise AttributeError("With more than two classes there is a rule for each: see rules_.")
        return model.rule

    @property
    def front_(self) -> pd.DataFrame:
        return front_table(self._fitted())

    @property
    def candidates_(self) -> pd.DataFrame:
        return front_table(self._fitted(), shorter=True)

    def _has_probabilities(self) -> bool:
        return False


class _CardEstimator(Estimator):
    @property
    def points_(self) -> list[int | float]:
        return [points for card in members_of(self._fitted()) for _, points in card.steps]

    @property
    def bands_(self) -> pd.DataFrame:
        return bands_frame(self._fitted())

    @property
    def front_(self) -> pd.DataFrame:
        return front_table(self._fitted())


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
        card: Any = self._fitted()
        return card.base

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the label's variance that the card explains."""
        warn_of_training_ids(self._cases, X)
        return super().score(X, by_id(X, y), by_id(X, sample_weight))
