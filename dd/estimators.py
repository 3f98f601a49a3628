"""The scikit-learn classifiers: their base class, those that learn one concept, and boosting."""

import logging
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from itertools import accumulate
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from dd import algorithms, label_key, positive_class
from dd.algorithms import Map, Progress, Rows, Search, WeakLearner, half_log_odds, reweighted
from dd.instances import FeatureSpace, Hypothesis, Instances, Mask, Normalize, as_instances
from dd.kernels import DensityTask, Doubles

BagModel = Literal["noisy-or", "most-likely-cause"]

# The parameters that count something, with the least value of each, and those that may also be None.
_LEAST = {"max_steps": 0, "max_candidates": 1, "max_iterations": 1, "start_bags": 1, "rounds": 1}
_OPTIONAL = ("max_candidates", "start_bags")
_CHOICES = {"model": get_args(BagModel), "normalize": ("robust", True, False)}

logger = logging.getLogger(__name__)


@dataclass(eq=False, repr=False, kw_only=True)
class DiverseDensity(ClassifierMixin, BaseEstimator, ABC):
    """A two-class classifier of bags. Its subclasses all take these parameters:

    initial_scale: the scale of every column before optimising, or "auto" to choose it from the data.
    max_steps: the most quasi-Newton steps in one optimisation.
    model: "noisy-or" or "most-likely-cause", the way from the rows' probabilities to the bag's.
    normalize: "robust" maps each numeric column's training range, less its outliers, to [0, 1]. True maps the
        whole range, as the papers do, and False leaves the data's units.
    max_candidates: the most rows to try as a concept's point. None samples only on large data.
    positive: the positive label. None takes the data's own, else a conventional one, else the rarer.
    random_state: draws the starting bags, and the candidates where they are sampled.
    n_jobs: the number of threads. The result is the same for any number.
    """

    initial_scale: float | str = 1.0
    max_steps: int = 200
    model: BagModel = "noisy-or"
    normalize: Normalize = "robust"
    max_candidates: int | None = None
    positive: Any = None
    random_state: Any = 0
    n_jobs: int | None = 1

    _scalings: ClassVar[tuple[str, ...]] = ()  # the choices for `scaling`, where that is a parameter

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, progress: Progress | None = None) -> Self:
        """Learn from a `g3p.Bags`, a list of 2-D arrays or one table, with a label and a weight for each bag.

        `progress` is called with the rounds or restarts done and planned. If it returns True, the fit ends
        with the best so far.
        """
        self.check_parameters()
        instances = as_instances(X)
        labels, weights = _labels(y, len(instances)), _weights(sample_weight, len(instances))
        instances.announce_omissions()
        counted = (weights > 0) & instances.occupied
        wanted = X.positive_in(labels, self.positive) if hasattr(X, "positive_in") else self.positive
        target = self._settle_classes(labels[counted], wanted)
        space = FeatureSpace(instances, counted, target, self.normalize)
        relative = weights[counted] / weights.max()
        task = space.task(target, relative / relative.mean(), noisy_or=self.model == "noisy-or")
        self.n_features_in_, self.fill_ = len(instances.categories), space.fill
        self._names, self._categories = instances.names, instances.categories
        with _threads(self.n_jobs) as spread:
            self._learn(space, task, spread, progress or Search.progress)
        return self

    def predict_proba(self, X: Any) -> Doubles:
        """Bags × classes, in the order of `classes_`."""
        positive = self._batched_probability(X)
        return np.column_stack([1 - positive, positive][:: 1 if self._positive_place else -1])

    def predict(self, X: Any) -> NDArray[Any]:
        return self._labelled(self._batched_probability(X))

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if self._names is None:
            raise AttributeError("The training bags had no column names.")
        return np.array(self._names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = False
        return tags

    @abstractmethod
    def _learn(self, space: FeatureSpace, task: DensityTask, spread: Map, progress: Progress) -> None:
        """Set the fitted attributes."""

    @abstractmethod
    def _probability(self, instances: Instances) -> Doubles:
        """Per bag, the probability of the positive class."""

    def check_parameters(self) -> None:
        """Raise ValueError for a setting that no data could make right."""
        choices = _CHOICES | {"scaling": self._scalings}
        for name, value in self.get_params().items():
            if name in choices and value not in choices[name]:
                options = ", ".join(map(repr, choices[name]))
                raise ValueError(f"{type(self).__name__}'s {name} must be one of {options}, not {value!r}.")
            is_count = name in _LEAST and not (value is None and name in _OPTIONAL)
            if is_count and not (isinstance(value, Integral) and int(value) >= _LEAST[name]):
                raise ValueError(f"{name} must be a whole number of at least {_LEAST[name]}, not {value!r}.")
        scale, shrinkage = self.initial_scale, getattr(self, "shrinkage", 1)
        if scale != "auto" and not (isinstance(scale, Real) and 0 < float(scale) < 1e15):
            raise ValueError(f"initial_scale must be 'auto' or a number between 0 and 1e15, not {scale!r}.")
        if not (isinstance(shrinkage, Real) and 0 < float(shrinkage) <= 1):
            raise ValueError(f"shrinkage must be above 0 and at most 1, not {shrinkage!r}.")

    def _settle_classes(self, labels: NDArray[Any], given: Any) -> Mask:
        """Per bag, whether it is positive."""
        classes, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
        known = classes.tolist()
        if len(known) < 2:
            raise ValueError(f"Diverse Density needs rows of two classes, but got {len(known)} class.")
        if len(known) > 2:
            check_classification_targets(labels)
            raise ValueError("Only binary classification is supported. g3p.ConceptClassifier takes more.")
        named = [label for label in known if label == given or str(label) == str(given)]
        named += [label for label in known if label_key(label) == label_key(given)]
        if not named and self.positive is not None:  # the data's own is absent if the bags were relabelled
            raise ValueError(f"The positive class {given!r} is not among the labels {known}.")
        usual = positive_class(dict(zip(known, counts, strict=True)))
        self.classes_, self.positive_ = classes, named[0] if named and given is not None else usual
        self._positive_place = known.index(self.positive_)
        return places == self._positive_place

    def _candidates(self, *tasks: DensityTask, random: Any, kept: bool) -> list[Rows]:
        """For each task, the rows to try as a point. A scan that is `kept` must also fit in memory."""
        limit = self.max_candidates or algorithms.candidate_limit(tasks[0], kept=kept)
        drawn = [algorithms.candidate_rows(task, limit, random) for task in tasks]
        self.sampled_ = any(sampled for _, sampled in drawn)
        if self.sampled_:
            logger.info(f"The data is large, so a sample of {limit:,} rows is tried as a concept's centre.")
        return [rows for rows, _ in drawn]

    def _random(self) -> np.random.RandomState:
        """None leaves the caller's global state untouched."""
        return np.random.RandomState() if self.random_state is None else check_random_state(self.random_state)

    def _instances(self, X: Any) -> Instances:
        check_is_fitted(self, "initial_scale_")
        return as_instances(X).like(self._categories, self._names, type(self).__name__)

    def _batched_probability(self, X: Any) -> Doubles:
        """Cases that share a history are expanded a few million rows at a time."""
        batches = X.batches() if hasattr(X, "unshared") else [X]
        return np.concatenate([self._probability(self._instances(batch)) for batch in batches])

    def _labelled(self, probability: Doubles) -> NDArray[Any]:
        return self.classes_[np.where(probability > 0.5, self._positive_place, 1 - self._positive_place)]

    def _presences(self, instances: Instances, points: Doubles, scales: Doubles) -> Iterator[Doubles]:
        """Per concept and bag, the probability that the bag holds it, in double precision."""
        instances.check_memory(0)  # columns are read one at a time
        # A group of concepts shares one reading of the columns.
        size = max(2**21 // int(instances.offsets[-1] + 1), 1)
        occupied, offsets = instances.occupied, np.unique(instances.offsets)
        for start in range(0, len(points), size):
            group = slice(start, start + size)
            distances = np.zeros((len(points[group]), instances.offsets[-1]))
            for place in np.flatnonzero(scales[group].any(axis=0)).tolist():
                values = np.nan_to_num(instances.column(place), nan=self.fill_[place])
                centre, scale = points[group, place, None], scales[group, place, None]
                differ = np.subtract if self._categories[place] is None else np.not_equal
                with np.errstate(over="ignore", invalid="ignore"):
                    distances += (scale * differ(values, centre)) ** 2
            for each in distances:
                held = np.zeros(len(instances))
                held[occupied] = algorithms.presence(each, offsets, noisy_or=self.model == "noisy-or")
                yield held


class SingleConcept(DiverseDensity):
    """Predicts the probability that a bag holds one concept. Once fitted it has:

    point_, scale_: the concept in the data's units. A constant column has scale 0.
    row_: the training row that the point lies on, counted through all bags from 0; or None.
    log_likelihood_: on the training bags, with their weights scaled to a mean of 1.
    initial_scale_, sampled_: the initial scale in effect, and whether the candidates were a sample.
    """

    def _learn(self, space: FeatureSpace, task: DensityTask, spread: Map, progress: Progress) -> None:
        random = self._random()
        starts = task
        if (count := getattr(self, "start_bags", None)) is not None:
            drawn = random.permutation(np.flatnonzero(task.target))[:count]
            starts = task._replace(target=np.isin(np.arange(len(task.target)), drawn))
        (rows,) = self._candidates(starts, random=random, kept=False)
        given = self.initial_scale
        self.initial_scale_ = algorithms.piloted_scale(task, random) if given == "auto" else float(given)
        scale = np.full(len(task.caps), self.initial_scale_)
        found = self._search(Search(task, rows, scale, int(self.max_steps), spread, progress))
        (self.point_,), (self.scale_,) = space.concepts([found])
        self.row_ = None if found.row is None else int(space.numbers[found.row])
        self.log_likelihood_ = -found.loss

    def _probability(self, instances: Instances) -> Doubles:
        return next(self._presences(instances, self.point_[None], self.scale_[None]))

    @abstractmethod
    def _search(self, search: Search) -> Hypothesis: ...


@dataclass(eq=False, repr=False)
class _Scanning(SingleConcept):
    """Finds the point by a scan of the rows. A subclass says how, in `_locate`."""

    scaling: str
    _: KW_ONLY
    max_iterations: int = 10

    _locate: ClassVar[Any]

    def _search(self, search: Search) -> Hypothesis:
        if self.scaling in ("once", "last", "iterative"):
            turns = self.max_iterations if self.scaling == "iterative" else 1
            return algorithms.iterative(search, self._locate, turns)
        scale = search.scale
        if self.scaling != "none":
            best = algorithms.from_every_row(search, algorithms.fit_scale)
            if self.scaling == "only":
                return best
            scale = best.scale
        return algorithms.judged(search.task, self._locate(search, scale))


@dataclass(eq=False, repr=False)
class QuickDD(_Scanning):
    """Foulds & Frank's QuickDD: the concept's point is a row of a positive bag.

    scaling: "none" takes the best row at the initial scale. "once" then fits the scale at that row.
        "iterative" repeats those two steps up to `max_iterations` times. "only" fits a scale at every row.
    """

    scaling: str = "once"

    _scalings = ("none", "once", "iterative", "only")
    _locate = staticmethod(algorithms.best_row)


@dataclass(eq=False, repr=False)
class PWDD(_Scanning):
    """Maron's Pointwise Diverse Density: the point is the mean of each positive bag's best row.

    scaling: "none" keeps the initial scale. "last" fits the scale at that mean. "iterative" repeats those two
        steps up to `max_iterations` times. "first" takes the best of the scales fitted at every row.
    """

    scaling: str = "last"

    _scalings = ("none", "last", "iterative", "first")
    _locate = staticmethod(algorithms.pointwise_mean)


@dataclass(eq=False, repr=False)
class MaxDD(SingleConcept):
    """Maron & Lozano-Pérez's maxDD: the point and the scale are optimised together, from many starts.

    start_bags: start from every row of this many random positive bags; None for all of them.
    """

    start_bags: int | None = None

    def _search(self, search: Search) -> Hypothesis:
        return algorithms.from_every_row(search, algorithms.fit_point_and_scale)


@dataclass(eq=False, repr=False)
class EMDD(SingleConcept):
    """Zhang & Goldman's EM-DD: by turns, take each bag's nearest row and fit the concept to those rows.

    Its model is the most likely cause. Of its starts it keeps the one with the fewest training errors.

    scaling: "joint" optimises the point and the scale. "only" leaves the point on its starting row.
    start_bags: start from every row of this many random positive bags; None for all of them.
    max_iterations: the most turns from one start.
    """

    scaling: str = "joint"
    _: KW_ONLY
    start_bags: int | None = 3
    max_iterations: int = 10
    model: BagModel = field(default="most-likely-cause", init=False)

    _scalings = ("joint", "only")

    def _search(self, search: Search) -> Hypothesis:
        maximise = algorithms.fit_scale if self.scaling == "only" else algorithms.fit_point_and_scale
        return algorithms.em_dd(search, maximise, self.max_iterations)


@dataclass(eq=False, repr=False)
class BoostedDD(DiverseDensity):
    """A sum of concepts, each of which votes for one class. Round 0 is the class prior.

    rounds: the most concepts.
    shrinkage: the share of each concept's half log-odds that is added, above 0 and at most 1.
    early_stop: end before the first round that would raise the exponential loss on the training bags.
    symmetric: seek a concept for either class in each round, and keep the likelier.
    one_sided: let a concept abstain on bags that are far from it, rather than vote against its class.

    Once fitted it has, with one entry for each round:

    points_, scales_, rows_: the concepts in the data's units, and the training rows that they lie on.
    votes_: 1 for a concept of the positive class, −1 for one of the negative.

    and `prior_` (round 0's half log-odds), `accuracy_` (on the training bags, from round 0), `n_bags_`,
    `initial_scale_` and `sampled_`.
    """

    rounds: int = 100
    shrinkage: float = 0.5
    _: KW_ONLY
    initial_scale: float | str = "auto"
    max_steps: int = 30
    early_stop: bool = True
    symmetric: bool = True
    one_sided: bool = True

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """The predictions after round 0, round 1 and so on."""
        return (self._labelled(expit(2 * score)) for score in self._scores(self._instances(X)))

    def _learn(self, space: FeatureSpace, task: DensityTask, spread: Map, progress: Progress) -> None:
        task = task._replace(one_sided=bool(self.one_sided))
        self.n_bags_ = len(task.target)
        self.prior_ = float(logit((task.weights[task.target].sum() + 1) / (self.n_bags_ + 2)) / 2)
        given = self.initial_scale
        self.initial_scale_ = algorithms.local_scale(task) if given == "auto" else float(given)
        votes_for = (1, -1) if self.symmetric else (1,)
        sides = [task._replace(target=task.target == (vote > 0)) for vote in votes_for]
        candidates = self._candidates(*sides, random=self._random(), kept=True)
        weak = partial(WeakLearner, scale=self.initial_scale_, spread=spread)
        learners = list(map(weak, sides, candidates))
        score = np.full(self.n_bags_, self.prior_)
        weights, loss = reweighted(task, score)
        found, votes, accuracy = [], [], [np.mean(task.target == (score > 0))]
        for done in range(1, self.rounds + 1):
            fit = partial(WeakLearner.fit, weights=weights, max_steps=int(self.max_steps))
            rivals = zip(votes_for, spread(fit, learners), strict=True)
            vote, concept = min(rivals, key=lambda rival: rival[1].loss)
            score, before = score + self._added(vote, algorithms.bag_presence(task, concept)), loss
            weights, loss = reweighted(task, score)
            if self.early_stop and done > 1 and loss >= before:
                break
            found.append(concept)
            votes.append(vote)
            accuracy.append(np.mean(task.target == (score > 0)))
            if progress(done, self.rounds):
                break
        self.points_, self.scales_ = space.concepts(found)
        self.rows_ = space.numbers[np.array([each.row for each in found])]
        self.votes_, self.accuracy_ = np.array(votes), np.array(accuracy)

    def _added(self, vote: int, presence: Doubles) -> Doubles:
        return vote * self.shrinkage * half_log_odds(presence, self.n_bags_, one_sided=self.one_sided)

    def _scores(self, instances: Instances) -> Iterator[Doubles]:
        added = map(self._added, self.votes_, self._presences(instances, self.points_, self.scales_))
        return accumulate(added, initial=np.full(len(instances), self.prior_))

    def _probability(self, instances: Instances) -> Doubles:
        return expit(2 * deque(self._scores(instances), maxlen=1)[0])


def _labels(y: Any, n_bags: int) -> NDArray[Any]:
    labels = column_or_1d(y, warn=True)
    if len(labels) != n_bags:
        raise ValueError(f"There are {n_bags} bags but {len(labels)} labels.")
    if pd.isna(labels).any():
        raise ValueError("A bag's label is missing.")
    return labels


def _weights(sample_weight: Any, n_bags: int) -> Doubles:
    weights = np.ones(n_bags) if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_bags,):
        raise ValueError(f"sample_weight needs one number for each of the {n_bags} bags.")
    if not np.isfinite(weights).all() or (weights < 0).any() or not weights.any():
        raise ValueError("sample_weight must be finite and not negative, and not all zero.")
    return weights


@contextmanager
def _threads(n_jobs: int | None) -> Iterator[Map]:
    """A `map` on that many threads. They end with the fit, so a later fork inherits none."""
    if (count := effective_n_jobs(n_jobs)) == 1:
        yield map
        return
    pool = ThreadPoolExecutor(count)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
