import numpy as np
import pytest

from g3p.explaining.evidence import finder
from g3p.records import replace
from g3p.rules.functions import AGGREGATORS
from g3p.rules.parsing import parse_rule
from g3p.rules.predicates import Compare
from g3p.rules.values import Aggregate, Field
from tests.rules.dated import by_hand, conditions_and_cases


def places(finding):
    return tuple(place for each in finding.rows for place in each.places)


@pytest.mark.parametrize(
    ("text", "note", "rows", "failed"),
    [
        ("age > 60", "age = 70", (), ""),
        ("age > 60 AND age > 80", "age = 70", (), "age > 80"),
        ("AT MOST 2 rows IN THE LAST 10", "3 rows in the last 10, and only 2 may", (1, 2, 3), None),
        ("SOME row IN THE LAST 2 HAS x > 0", "0 rows in the last 2", (), None),
        ("SOME row IN THE LAST 10 HAS x < 1.5", "0 of 3 rows in the last 10 match", (3,), "x < 1.5"),
        ("AT LEAST 3 rows WITHIN 4", "4 rows, at most 3 of them within 4", (0, 1, 2), ""),
        ("SOME row HAS x < 2 FOLLOWED BY x > 4", "1 of 4 rows matches", (0, 2), ""),
        (
            "SOME row HAS x > 4 FOLLOWED WITHIN 1 BY x > 1",
            "0 of 4 rows match",
            (2,),
            "FOLLOWED WITHIN 1 BY x > 1",
        ),
        ("SUM OF x (WHERE x > 1) > 5", "SUM OF x (WHERE x > 1) is 7", (2, 3), ""),
        ("LAST OF x > 5", "LAST OF x is 2", (3,), None),
        ("CHANGE OF x > 0", "CHANGE OF x is 1", (0, 3), ""),
        ("MIN OF x > 0", "MIN OF x is 1", (0,), ""),
        ("MAX OF x > 9", "MAX OF x is 5", (2,), None),
        ("FIRST OF x (IN THE LAST 10) > 0", "FIRST OF x (IN THE LAST 10) is 5", (2,), ""),
        ("MEAN OF x > 0", "MEAN OF x is 2.666666667", (0, 2, 3), ""),
        ("MAX OF x (WHERE x > 9) > 0", "MAX OF x (WHERE x > 9) is missing", (), None),
        ("TIME SINCE LAST row (WHERE x > 4) > 9", "TIME SINCE LAST row (WHERE x > 4) is 10", (2,), ""),
        ("FIRST row IS MISSING", "FIRST row is 1", (0,), None),
        ("age / MAX OF x > 20", "age / MAX OF x is 14 (age = 70, MAX OF x is 5)", (2,), None),
        ("age / 7 > 5", "age / 7 is 10 (age = 70)", (), ""),
        ("SOME row HAS age / x > 100", "0 of 4 rows match", (0,), "age / x > 100"),
    ],
)
def test_what_is_found(text, note, rows, failed):
    (found,) = finder(parse_rule(text).condition, by_hand(15), {})(0)
    assert (found.note, places(found), found.failed) == (note, rows, text if failed is None else failed)


def test_every_verdict_has_findings_that_go_its_way_and_name_only_the_case_s_rows():
    for conditions, bags in conditions_and_cases(25, ids=8):
        bags = bags.unshared()
        for condition in conditions:
            find = finder(condition, bags, {})
            for bag, holds in enumerate(condition.holds(bags)):
                found = find(bag)
                assert {not each.failed for each in found} == {holds}
                assert {bags.owners[row] for each in found for row in places(each)} <= {bag}


def test_a_new_aggregate_is_explained_through_its_record(monkeypatch):
    def compute(groups):
        return groups.reduce(np.maximum) - groups.reduce(np.minimum)

    record = replace(AGGREGATORS["std"], words="RANGE OF", compute=compute)
    condition = Compare(Aggregate("range", Field("x")), ">", 3)
    for sources, rows in [(None, (0, 2, 3)), (lambda values: [values.argmax(), values.argmin()], (0, 2))]:
        monkeypatch.setitem(AGGREGATORS, "range", replace(record, sources=sources))
        (found,) = finder(condition, by_hand(15), {})(0)
        assert (found.note, places(found)) == ("RANGE OF x is 4", rows)
