"""Small models of every kind, built by hand, with data that suits them."""

import numpy as np

from g3p.data.bags import Bags, Store, one_table
from g3p.data.columns import Column
from g3p.metrics.counts import Counts
from g3p.metrics.tallies import HeldOut
from g3p.models.base import Origin
from g3p.models.card_model import ScorecardModel, Training
from g3p.models.concept_model import Boosting, Concept, ConceptModel, NumericAxis
from g3p.models.model import Candidate, OneVsRestModel, RuleModel
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.conditions import And, Or, Quantified, Rule
from g3p.rules.predicates import Between, CategoricalTerm, Compare, In, IsMissing, Near, NumericTerm
from g3p.rules.values import Aggregate, Field

PLAIN = ("heat", "load", "shift", "night", "ok", "fail")
AWKWARD = ("$x^$ <b>", "</script>größe 温度", "_[red]it's", "<img src=x>", "_$ok$", '$\\fail"<i>$')


class Example:
    """Bags that are positive when a row is hot and loaded, but for some noise."""

    def __init__(self, names=PLAIN, n_bags=80, seed=0):
        self.heat, self.load, self.shift, self.category, *classes = names
        self.classes = tuple(classes)
        rng = np.random.default_rng(seed)
        offsets = np.concatenate([[0], rng.integers(1, 8, n_bags).cumsum()])
        n = offsets[-1]
        values = {
            self.heat: rng.normal(60, 15, n).round(1),
            self.load: np.where(rng.random(n) < 0.05, np.nan, rng.random(n)),
            self.shift: rng.integers(-1, 2, n).astype(np.int32),
        }
        columns = (Column(self.heat), Column(self.load), Column(self.shift, ("day", self.category)))
        self.bags = Bags(Store(columns, values, one_table(offsets), np.arange(n_bags)))
        self.schema = (*columns[:2], Column(self.shift, ()))
        self.hot, self.loaded = Compare(Field(self.heat), ">", 68.0), Compare(Field(self.load), ">", 0.4)
        self.planted = Quantified("some", And((self.hot, self.loaded)))
        self.target = self.planted.holds(self.bags) ^ (rng.random(n_bags) < 0.1)
        self.y = np.array(self.classes)[self.target.astype(int)]

    def rule(self):
        cuts = (100.0, 85.0, 78.0, 68.0, 55.0, 30.0)
        conditions = [Quantified("some", And((replace(self.hot, constant=cut), self.loaded))) for cut in cuts]
        front = tuple(self._candidate(condition) for condition in conditions)
        return RuleModel(
            **self._shared(),
            rule=front[3].rule,
            front=front,
            shorter=(self._candidate(Quantified("some", self.hot)),),
            hypervolume=(0.7, 0.8, 0.85, 0.85),
            cloud=((0.2, 0.6), (0.5, 0.5), (0.7, 0.4)),
        )

    def concept(self):
        return ConceptModel(**self._shared(), concepts=(self._concept(80, True),))

    def boosted(self, rounds=3):
        concepts = tuple(self._concept(80 - 30 * (i % 2) + i / 10, i % 2 == 0) for i in range(rounds))
        boosting = Boosting(0.0, len(self.bags), True, tuple(np.linspace(0.5, 0.9, rounds + 1).tolist()))
        return ConceptModel(**self._shared(), concepts=concepts, boosting=boosting)

    def scorecard(self):
        every_leaf = {
            self.planted: 5,
            Quantified("every", Compare(Field(self.heat), "<=", 60.0)): -3,
            Quantified(
                "count", Or((Between(Field(self.load), 0.2, 0.5), IsMissing(Field(self.load)))), 2
            ): -1,
            Quantified("no", In(Field(self.shift), (self.category,))): -1,
            Quantified("percent", Compare(Field(self.shift), "!=", self.category), 50): 1,
            And(
                (
                    Compare(Aggregate("mean", Field(self.heat)), ">", 62.0),
                    Compare(Aggregate("count"), ">=", 3.0),
                )
            ): 2,
            Quantified("some", self._near(80)): 2,
        }
        items = []
        for condition, points in every_leaf.items():
            items.append(Variable.rule(condition, points))
        return ScorecardModel(
            **self._shared(),
            variables=Training(self.bags, self.y == self.classes[1]).described(items),
            intercept=-1.2,
            slope=0.5,
        )

    def three_classes(self, kind):
        """A model with one member of the kind for each class, and labels for it."""
        classes = (*self.classes, "unsure")
        members = tuple(getattr(self._renamed((f"non-{label}", label)), kind)() for label in classes)
        y = np.where(np.arange(len(self.y)) % 5 == 0, "unsure", self.y)
        default = classes[0] if kind == "rule" else None
        return OneVsRestModel(classes=classes, schema=self.schema, members=members, default=default), y

    def _renamed(self, classes):
        return Example((self.heat, self.load, self.shift, self.category, *classes), len(self.y))

    def _shared(self):
        estimate = HeldOut(5, 0.75, 0.75, ((32, 8), (12, 28)))
        origin = Origin("Example", {"grammar": self.heat}, 7, {"bag": "bag"}, {"g3p": "1.0"}, estimate)
        return {"classes": self.classes, "schema": self.schema, "origin": origin}

    def _candidate(self, condition, positive=True):
        rule = Rule(condition, self.classes[positive], self.classes[not positive])
        return Candidate(rule, Counts.of(condition.holds(self.bags), self.target == positive))

    def _near(self, heat):
        terms = (NumericTerm(self.heat, heat, 14.0), NumericTerm(self.load, 0.7, 0.4))
        return Near((*terms, CategoricalTerm(self.shift, self.category, 0.1)))

    def _concept(self, heat, positive):
        axes = (NumericAxis(self.heat, heat, 0.08, 60), NumericAxis(self.load, 0.7, 2.5, 0.5))
        summary = self._candidate(Quantified("some", self._near(float(heat))), positive)
        return Concept(axes, positive, 0.5, summary.rule, summary.counts, 0.9, self.category, 11)
