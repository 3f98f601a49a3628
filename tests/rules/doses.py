"""A table small enough to explain and score by eye. The rows of its bags are scattered."""

import io

import pandas as pd

from g3p.data.reading import read
from g3p.models.model import RuleModel
from g3p.rules.parsing import parse_rule

CSV = """bag,time,dose,arm,label
007,t1,9,7,ill
b,t2,1,7,well
007,t3,2,7,ill
b,t4,4.5,7,well
007,t5,6,7,ill
b,t6,,7,well
=c,=t7,8,1,ill
d,t8,7,7,well
"""
RULE = "IF SOME row HAS dose > 5 AND arm = 7 THEN ill ELSE well"


def doses():
    frame = pd.read_csv(io.StringIO(CSV), dtype={"bag": str})
    return read(frame, nominal=["arm"], ignore=["time"], positive="ill")


def model_of(text):
    return RuleModel(classes=("well", "ill"), rule=parse_rule(text))
