"""Random rules, models and data, made of the names and numbers that are most likely to go wrong."""

import random

import numpy as np
import pandas as pd

from g3p.data.bags import Bags, Store, one_table
from g3p.data.columns import Column, Spelling
from g3p.metrics.counts import Counts
from g3p.models.base import Origin
from g3p.models.card_model import ScorecardModel
from g3p.models.concept_model import Boosting, Concept, ConceptModel, NominalAxis, NumericAxis
from g3p.models.model import Candidate, OneVsRestModel, RuleModel
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.conditions import And, Or, Quantified, Rule, join
from g3p.rules.functions import AGGREGATORS, FUNCTIONS
from g3p.rules.predicates import Between, CategoricalTerm, Compare, Contains, In, IsMissing, Near, NumericTerm
from g3p.rules.values import Aggregate, Call, Constant, Field

ODD = [
    *[
        "and",
        "2nd dose",
        "a<b",
        "it's",
        "größe",
        "$x^$",
        "</script>",
        'say "hi"',
        "back\\slash",
        "a|b",
        "`tick`",
    ],
    *[
        "=1+1",
        "@home",
        "two\nlines",
        "a\rb",
        "# no",
        "-- x",
        "{0}",
        "50%",
        "[red]",
        "\x1b[31m",
        "字",
        "😀",
        "α",
    ],
    *[
        "SOME",
        "count",
        "rows",
        "no",
        "near",
        "THEN",
        "order",
        "x.y",
        "non-musk",
        "a;b",
        "ſum",
        "'''",
        "*b*",
        "_u_",
    ],
]
LEVELS = [*ODD, "7", "007", "7.0", "-1", "1e3", "NA", "Co", "CO"]
NUMBERS = [
    0.0,
    1.0,
    -94.0,
    0.1,
    0.3,
    1.00001,
    1.00002,
    2.5,
    0.1 + 0.2,
    1 / 3,
    1e-200,
    1e200,
    -1e-7,
    123456789.125,
]
LABELS = [("non-musk", "musk"), (0, 1), (-1, 1), (False, True), (0.5, 1.5), ("0", "1"), ("False", "True")]
KINDS = ["rule", "concept", "boosted", "scorecard", "rules-vs-rest", "scorecards-vs-rest", "boosted-vs-rest"]
BAG_COLUMN = "bag's id"


class Awkward:
    """One seeded set of columns, with rules, models and bags over them."""

    def __init__(self, seed, tabular=False):
        self.random = rng = random.Random(seed)
        self.tabular = tabular
        first, second, third, fourth, self.summed = rng.sample(ODD, 5)
        self.numeric = [first, second]
        self.categories = {third: rng.sample(LEVELS, 4), fourth: rng.sample(LEVELS, 2)}

    def bags(self, count=30):
        rng = self.random
        sizes = [1 if self.tabular else rng.choice([1, 1, 2, 3, 4, 10]) for _ in range(count)]
        rows = sum(sizes)
        cells = {name: np.array(rng.choices([*NUMBERS, np.nan, np.nan], k=rows)) for name in self.numeric}
        # Quarters add up exactly, in whatever order a database takes them.
        cells[self.summed] = np.array(rng.choices([-1.5, 0, 0.25, 1, 2.5, np.nan], k=rows))
        columns = [Column(name) for name in cells]
        for name, levels in self.categories.items():
            cells[name] = np.array(rng.choices(range(-1, len(levels) + 1), k=rows), np.int32)
            columns.append(Column(name, (*levels, "unseen")))
        return Bags(
            Store(
                tuple(columns),
                cells,
                one_table(np.cumsum([0, *sizes])),
                np.arange(count) + 1,
                tabular=self.tabular,
            )
        )

    def test(self):
        rng = self.random
        number, (nominal, levels) = rng.choice(self.numeric), rng.choice(list(self.categories.items()))
        inequality = Compare(Field(number), rng.choice(["<=", "<", ">", ">="]), rng.choice(NUMBERS))
        return rng.choice(
            [
                inequality,
                inequality,
                Compare(Field(number), rng.choice(["=", "!="]), rng.choice(NUMBERS)),
                Compare(Field(nominal), rng.choice(["=", "!="]), rng.choice(levels)),
                Between(Field(number), *sorted(rng.sample(NUMBERS, 2))),
                In(Field(nominal), tuple(rng.sample(levels, rng.randint(1, 2)))),
                IsMissing(Field(rng.choice([number, nominal]))),
                Contains(Field(nominal), rng.choice([str.upper, str.lower])(rng.choice(levels)[-2:])),
                self.near(),
                self.compared(self.call(lambda: Field(self.summed))),
            ]
        )

    def call(self, operand):
        name, function = self.random.choice(
            [each for each in FUNCTIONS.items() if "date" not in each[1].takes]
        )
        others = [Constant(self.random.choice([-2, 0, 0.5, 3])), operand()]
        return Call(name, (operand(), *self.random.choices(others, k=len(function.takes) - 1)))

    def aggregate(self):
        """Any that needs neither a time nor an order of the rows."""
        rng = self.random
        function, record = rng.choice(
            [(name, each) for name, each in AGGREGATORS.items() if each.takes != "times" and not each.ordered]
        )
        names = [self.summed, *self.categories] if record.takes == "any" else [self.summed]
        value = None if record.takes == "rows" else Field(rng.choice(names))
        return Aggregate(function, value, self.test() if rng.random() < 0.3 else None)

    def compared(self, value):
        rng = self.random
        most = 0.5 if isinstance(value, Aggregate) and value.record.percent else 2
        return Compare(value, rng.choice(["<=", "<", ">", ">="]), rng.choice([0, 0.25, 1, most]))

    def near(self):
        rng = self.random
        terms = [
            NumericTerm(name, rng.choice(NUMBERS), rng.choice([0.1, 1, 1.5, 95])) for name in self.numeric
        ]
        terms += [
            CategoricalTerm(n, rng.choice(ls), rng.choice([0.1, 0.9, 1, 2]))
            for n, ls in self.categories.items()
        ]
        return Near(tuple(rng.sample(terms, rng.randint(1, 3))))

    def clause(self):
        rng = self.random
        kind = rng.choice(["some", "every", "no", "count", "percent", "aggregate", "aggregate"])
        if kind == "aggregate":
            return self.compared(self.aggregate() if rng.random() < 0.8 else self.call(self.aggregate))
        amount = {"count": rng.randint(1, 3), "percent": rng.choice([10, 30, 33.3, 50, 100])}.get(kind)
        return Quantified(kind, self.joined(self.test, 2), amount)

    def joined(self, leaf, depth):
        rng = self.random
        if depth == 0 or rng.random() < 0.35:
            return leaf()
        return join(rng.choice([And, Or]), [self.joined(leaf, depth - 1) for _ in range(rng.randint(2, 3))])

    def rule(self, classes=(None, None)):
        bare = self.tabular or self.random.random() < 0.1
        return Rule(self.joined(self.test if bare else self.clause, 2), classes[1], classes[0])

    def banded(self):
        """Ranges with special values, or groups of categories. Missing values may have their own band."""
        rng = self.random
        if self.tabular and rng.random() < 0.4:
            name, levels = rng.choice(list(self.categories.items()))
            subject, edges, listed = (
                Field(name),
                (),
                tuple(zip(levels[-3:], (1, 1, 2)[-len(levels) :], strict=True)),
            )
        else:
            plain = self.tabular and rng.random() < 0.7
            operand = (lambda: Field(self.summed)) if self.tabular else self.aggregate
            subject = self.call(operand) if self.tabular or rng.random() < 0.3 else operand()
            subject = Field(rng.choice(self.numeric)) if plain else subject
            edges = tuple(sorted(rng.sample(NUMBERS if plain else [0.0, 0.25, 0.5, 1.0], 2)))
            listed = tuple((each, 3) for each in rng.sample([-1.5, 1.0, 0.75], rng.randint(0, 2)))
        bands = 3 + any(band == 3 for _, band in listed)
        missing = 0 if Variable(subject, ()).is_count else rng.randint(0, bands)
        points = tuple(rng.sample(range(-4, 5), max(bands, missing + 1)))
        return Variable(subject, points, edges, listed, missing)

    def counts(self):
        return Counts(*self.random.choices(range(1, 40), k=4))

    def concept(self, classes, positive):
        rng = self.random
        axes = [
            NumericAxis(
                name, rng.choice([0, 0.3, 1]), rng.choice([0, 1e-3, 0.4, 1, 30]), rng.choice([0.2, 1])
            )
            for name in [*self.numeric, self.summed]
        ]
        for name, levels in self.categories.items():
            costs = tuple((level, rng.choice([0, 0.3 * rng.random()])) for level in levels[1:])
            axes.append(NominalAxis(name, costs, rng.random(), rng.random()))
        summary = Rule(Quantified("some", self.near()), classes[positive], classes[not positive])
        kept = tuple(rng.sample(axes, rng.randint(1, len(axes))))
        return Concept(kept, positive, rng.choice([0.5, 1]), summary, self.counts(), 0.9, rng.choice(ODD), 4)

    def model(self, kind, classes=None):
        rng = self.random
        classes = classes or rng.choice([*LABELS, *(tuple(rng.sample(ODD, 2)) for _ in LABELS)])
        schema = [Column(name) for name in [*self.numeric, self.summed]]
        schema += [
            Column(name, (), spelling=Spelling(categories=tuple(ls))) for name, ls in self.categories.items()
        ]
        origin = Origin(reading={"bag": None if self.tabular else BAG_COLUMN})
        shared = {"classes": classes, "schema": tuple(schema), "tabular": self.tabular, "origin": origin}
        combine = rng.choice(["noisy-or", "most-likely-cause"])
        if kind == "rule":
            front = tuple(Candidate(self.rule(classes), self.counts()) for _ in range(3))
            return RuleModel(
                rule=front[1].rule, front=front, hypervolume=(0.5, 0.75), cloud=((0, 1),), **shared
            )
        if kind == "concept":
            return ConceptModel(concepts=(self.concept(classes, True),), combine=combine, **shared)
        if kind == "boosted":
            concepts = tuple(self.concept(classes, place % 2 == 0) for place in range(rng.randint(2, 5)))
            boosting = Boosting(rng.uniform(-0.2, 0.2), 40, rng.random() < 0.5, (0.5, 0.8))
            return ConceptModel(concepts=concepts, combine=combine, boosting=boosting, **shared)
        if kind == "scorecard":
            items = tuple(
                replace(
                    Variable.rule(self.rule(classes).condition, sign * rng.randint(1, 5)),
                    cases=(9, 4),
                    rates=(0.5, 0.25),
                )
                for sign in (1, -1)
            ) + tuple(self.banded() for _ in range(4))
            return ScorecardModel(
                variables=items, intercept=rng.uniform(-1, 1), slope=rng.uniform(0.2, 1), **shared
            )
        labels = tuple(rng.choice([[3, 1, 2], rng.sample(ODD, 3)]))
        member = kind.removesuffix("-vs-rest").removesuffix("s")
        members = tuple(self.model(member, (f"non-{label}", label)) for label in labels)
        default = rng.choice(labels) if member == "rule" else None
        return OneVsRestModel(members=members, default=default, **shared | {"classes": labels})


def cases(kind, count):
    """Models of one kind with bags to try them on. Every fourth is for a plain table."""
    for seed in range(count):
        awkward = Awkward(f"{kind} {seed}", tabular=seed % 4 == 3)
        yield awkward.model(kind), awkward.bags()


def records(bags):
    """The rows as dicts, with their bag's id and None for a missing cell."""
    frame = bags.to_frame().astype(object)
    frame[BAG_COLUMN] = pd.Series(np.repeat(bags.ids, bags.sizes).tolist(), dtype=object)
    return frame.where(frame.notna(), None).to_dict("records")


def nested(levels):
    """The text of a rule with this many levels of AND and OR, each of which matters for some x."""
    text = "x > 0"
    for level in range(1, levels + 1):
        text = f"x > -{level} AND ({text})" if level % 2 else f"x < -{level} OR ({text})"
    return text
