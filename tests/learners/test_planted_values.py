"""Rules about recency, distinct counts and ratios, found from raw files."""

import pytest

import g3p
from reports.planted import VALUE_RULES, shopping
from tests.generated import quick


def read(folder, rule, households, seed):
    trips, cases = shopping(households, seed)
    options = {"bag": "id", "time": "time", "as_of": "as_of"}
    bags, _ = g3p.read(trips, bag_table=cases, label="none", **options)
    trips.to_csv(folder / "trips.csv", index=False)
    cases.assign(label=g3p.parse_rule(rule).condition.holds(bags) * 1).to_csv(
        folder / "cases.csv", index=False
    )
    return g3p.read(folder / "trips.csv", bag_table=folder / "cases.csv", **options)


@pytest.mark.parametrize(("rule", "words"), VALUE_RULES.items(), ids=list(VALUE_RULES))
def test_rich_finds_the_value(tmp_path, rule, words):
    model = quick("rich", population=200, generations=10).fit(*read(tmp_path, rule, 250, 0))
    assert words in str(model.rule_)
    assert model.score(*read(tmp_path, rule, 300, 1)) > 0.97
