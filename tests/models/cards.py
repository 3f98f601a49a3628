"""Small fronts of cards on one made-up table."""

import numpy as np
import pandas as pd

from g3p.data.reading import read
from g3p.models.base import Origin
from g3p.models.card_model import Card, NumericCard, NumericCardModel, ScorecardModel, Training
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.parsing import parse_rule

CLASSES = ("well", "ill")
_rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"dose": _rng.integers(0, 10, 200), "age": _rng.integers(20, 80, 200), "arm": _rng.choice([*"abc"], 200)}
)
COST = (FRAME.dose * 0.3 + (FRAME.age > 60) - (FRAME.arm == "b") + _rng.normal(0, 0.6, 200)).to_numpy()
ILL = COST > 1.8
LABELS = np.where(ILL, "ill", "well")
BAGS, _ = read(FRAME.assign(label=LABELS))
RULES = ["dose >= 5", "age > 60", "arm = b", "dose >= 8 AND age > 30"]
SHARED = {
    "schema": tuple(column.bare() for column in BAGS.columns),
    "tabular": True,
    "origin": Origin(reading={"bag": None, "label": "label"}),
}


def lines_of(points):
    return [Variable.rule(parse_rule(text).condition, worth) for text, worth in points.items()]


def card_of(points, intercept=0.0, slope=1.0):
    return ScorecardModel(
        classes=CLASSES, variables=tuple(lines_of(points)), intercept=intercept, slope=slope
    )


def scorecard(weights=None):
    training, lines = Training(BAGS, ILL, weights), lines_of(dict(zip(RULES, [3, 2, -2, 1], strict=True)))
    front = [Card.of(lines[:count], -2.1, 0.9, training) for count in (1, 3, 4)]
    return replace(ScorecardModel.of(CLASSES, front, 2, weighted=False), **SHARED)


def numeric_card():
    training, lines = Training(BAGS, COST), lines_of(dict(zip(RULES, [1.3, 1.0, -1.0, 0.6], strict=True)))
    front = [NumericCard.of(lines[:count], 0.6, training) for count in (1, 3, 4)]
    return replace(NumericCardModel.of(front, 2), **SHARED)
