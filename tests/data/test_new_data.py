"""A model meets data that is spelt another way, or that has changed."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.model_selection import cross_val_predict

import dd
import g3p
from g3p.cli.main import main
from g3p.data.drift import described
from g3p.data.meaning import read_number
from g3p.data.reading import conform
from g3p.errors import DataError, G3PWarning
from tests.generated import quick

pytestmark = pytest.mark.filterwarnings("error::g3p.errors.G3PWarning")


def schema_of(data, categories=(), phrases=(), **options):
    bags = g3p.read(data, **{"label": "none"} | options)[0]
    return [described(column, bags, categories, phrases) for column in bags.columns]


def column(cells):
    return pd.DataFrame({"v": cells})


def seen_as(schema, X):
    cells = conform(X, schema, ["v"]).to_frame()["v"]
    return [None if pd.isna(cell) else cell for cell in cells]


def containers(cells):
    frame = column(cells)
    file = io.StringIO(frame.assign(other=1.5).to_csv(index=False))
    return [frame, frame.to_numpy(), g3p.read(frame, label="none")[0], g3p.read(file, label="none")[0]]


@pytest.mark.parametrize(
    ("trained", "new", "meant"),
    [
        (["True", "False"], ["TRUE", "false"], ["True", "False"]),
        (["True", "False"], [1, 0], ["True", "False"]),
        (["yes", "no"], [True, False], ["yes", "no"]),
        (["t", "f", None], [1.0, None], ["t", None]),
        (["1", "3", None], [3.0, None], ["3", None]),
        (["2.50", "007"], [2.5, 7], ["2.50", "007"]),
        (["North", "new york"], ["NORTH\t", "New York"], ["North", "new york"]),
        (["a b", "é"], ["a\xa0b", "e\u0301"], ["a b", "é"]),
        (["red", None], ["red", "NA"], ["red", None]),
        (["7", "007", "NA", "Co", "CO"], ["007", "7", "NA", "CO"], ["007", "7", "NA", "CO"]),
    ],
)
def test_a_level_is_the_same_however_it_is_spelt(trained, new, meant):
    schema = schema_of(column(trained * 10), nominal="v")
    for X in containers(new)[: 2 if "007" in new else 4]:
        assert seen_as(schema, X) == meant


@pytest.mark.parametrize(
    ("trained", "new"), [("Co", "CO"), ("*c1ccccc1", "*C1CCCCC1"), ("7", "007"), ("t", "y")]
)
def test_another_code_is_another_level(trained, new):
    with pytest.warns(G3PWarning, match="100% of its values are categories that were unseen"):
        assert seen_as(schema_of(column([trained, "other"] * 10), nominal="v"), column([new])) == [new]


def test_a_rare_level_that_gives_way_to_its_like_draws_a_warning():
    schema = schema_of(column(["disk full:"] * 2 + ["fine"] * 50))
    with pytest.warns(G3PWarning, match="1% of its values are 'disk full', and were 'disk full:'"):
        conform(column(["disk full"] + ["fine"] * 99), schema, ["v"])


def test_among_many_levels_those_of_training_stand_for_themselves():
    levels = [*(f"town {number}" for number in range(50)), "TOWN 1", "NA"]
    with pytest.warns(G3PWarning, match="'TOWN 1', 'town 1'"):
        schema = schema_of(column(levels * 3), categories=["town 1", "town 2"])
    assert seen_as(schema, column([*levels, "TOWN 2"])) == [*levels, "town 2"]


@pytest.mark.parametrize("missing", ["-9999", "v=-9999", {"V": [-9999]}])
def test_a_missing_code_is_missing_in_every_container(missing):
    schema = schema_of(column([-9999, 5, 20] * 5), missing=missing)
    for X in [*containers([-9999, 10]), column(["-9999.0", "10"])]:
        assert seen_as(schema, X) == [None, 10]


def test_a_missing_code_may_be_one_columns_own(saved):
    path = saved("plas,a=b,n\n0,0,0\n1,1,n.d.\n")
    bags, _ = g3p.read(path, label="none", missing=["plas=0", "a=b=1", "n=n.d."])
    assert bags.to_frame().isna().to_numpy().tolist() == [[True, False, False], [False, True, True]]
    with pytest.raises(DataError, match=r"no column 'plsa'.*Did you mean 'plas'"):
        g3p.read(path, label="none", missing=["plsa=0", "n.d."])


@pytest.mark.parametrize(
    ("trained", "new", "meant"),
    [
        (["1,5", "2.000,5"], "1,250", 1.25),
        (["1.5", "2,000.5"], "1,250", 1250),
        (["$1", "$20"], "$12", 12),
        ([0, 1], "TRUE", 1),
    ],
)
def test_training_settles_how_a_number_is_written(trained, new, meant):
    schema = schema_of(column(trained))
    assert seen_as(schema, column([new])) == [read_number(new, schema[0].spelling.description)] == [meant]


def test_another_unit_is_an_error_and_fractions_for_percentages_draw_a_warning():
    assert seen_as(schema_of(column([0, 97])), column(["12%"])) == [12]
    with pytest.raises(DataError, match=r"in '€', but in training it was in '[$]'"):
        conform(column(["€12"]), schema_of(column(["$1", "$20"])), ["v"])
    with pytest.warns(G3PWarning, match=r"fractions such as 0\.12"):
        conform(column([0.12]), schema_of(column(["0%", "97%"])), ["v"])


class TestNames:
    CELLS = np.random.default_rng(0).random((60, 3)) + np.array([0, 10, 20])

    @pytest.mark.parametrize(
        ("trained", "new"),
        [
            (pd.DataFrame(CELLS), pd.DataFrame(CELLS)[[2, 1, 0]]),
            (pd.DataFrame(CELLS)[[2, 1, 0]], pd.DataFrame(CELLS)),
            (CELLS, pd.DataFrame(CELLS, columns=["x0", "x1", "x2"])),
            (CELLS, pd.DataFrame(CELLS, columns=["x1", "x2", "x3"])[["x3", "x1", "x2"]]),
        ],
    )
    def test_columns_that_are_numbered_match(self, trained, new):
        schema = schema_of(trained)
        names = [each.name for each in schema]
        assert (conform(new, schema, names).to_frame(names).to_numpy() == np.asarray(trained)).all()


class TestChanges:
    @staticmethod
    def sample(seed, rows):
        random = np.random.default_rng(seed)
        words = np.array([f"{a}{b}{c}" for a in "bdfgklmn" for b in "aeiou" for c in "bdfgklmnprst"])
        return pd.DataFrame(
            {
                "age": random.normal(50, 10, rows),
                "cost": random.lognormal(3, 1, rows),
                "gappy": np.where(random.random(rows) < 0.1, np.nan, random.random(rows)),
                "colour": random.choice(["red", "green", "blue"], rows),
                "town": words[random.zipf(1.5, rows) % len(words)],
                "note": [" ".join(words[random.zipf(1.3, 8) % len(words)]) for _ in range(rows)],
            }
        )

    SCHEMA = schema_of(sample(0, 300))
    NAMES = tuple(each.name for each in SCHEMA)

    @pytest.mark.parametrize("rows", [1, 10, 100, 1000])
    def test_ordinary_samples_draw_no_warning(self, rows):
        for seed in range(1, 11):
            assert len(conform(self.sample(seed, rows), self.SCHEMA, self.NAMES)) == rows

    @pytest.mark.parametrize(
        ("name", "change", "message"),
        [
            ("colour", lambda v: v.mask(v.index < 30, "rot"), "30% of its values .* unseen .* 'rot'"),
            ("town", lambda v: v + "ton", "100% of its values .* unseen or rare"),
            ("age", lambda v: v.mask(v.index >= 95), "5% of its values are blank, as in row 96, .* 0% were"),
            ("gappy", lambda v: v.mask(v.index < 60), "blank"),
            ("age", lambda v: v * 12, "100% of its numbers lie far outside the training range"),
            ("age", lambda v: v / 12, "100% of its numbers lie far outside"),
            ("age", lambda v: v.mask(v.index == 3, -999), "1% of its numbers .* such as -999"),
            ("note", lambda v: v.str.replace("a", "aa"), "of its words were unseen"),
        ],
    )
    def test_a_change_is_named_once(self, name, change, message):
        new = self.sample(1, 100)
        new[name] = change(new[name])
        with pytest.warns(G3PWarning, match=f"'{name}' has changed.*{message}"):
            bags = conform(new, self.SCHEMA, self.NAMES)
        conform(bags, self.SCHEMA, self.NAMES)
        conform(new, self.SCHEMA, set(self.NAMES) - {name})

    @pytest.mark.parametrize(
        ("alarm", "message"),
        [
            ("Request {} received - for a full disk", "other punctuation.*'Request \\d+ received - for"),
            ("Request {} arrived for a full disk", "in 5% of the training bags and is in 0%.*arrived"),
            ("Request {} received for a full disk", None),
            ("Block {} was served to the client", None),
        ],
    )
    def test_a_phrase_that_is_now_written_otherwise(self, alarm, message):
        def log(alarm):
            forms = [alarm, *["Block {} was served to the client"] * 19] * 20
            return column([form.format(number) for number, form in enumerate(forms)])

        schema = schema_of(log("Request {} received for a full disk"), phrases=["received for"])
        if message is None:
            assert len(conform(log(alarm), schema, ["v"])) == 400
        else:
            with pytest.warns(G3PWarning, match=f"looks for 'received for'.*{message}"):
                conform(log(alarm), schema, ["v"])


def test_the_command_reads_as_python_does_and_strict_stops_it(saved, tmp_path):
    training = saved("smoker,label\n" + "True,yes\nFalse,no\n" * 3, "training.csv")
    quick().fit(*g3p.read(training)).save(tmp_path)

    def predict(text, *options):
        return CliRunner().invoke(main, ["predict", str(tmp_path), str(saved(text)), *options])

    assert predict("smoker\nTRUE\nFALSE\n", "--strict").stdout.split()[1:] == ["1,yes", "2,no"]
    assert g3p.load(tmp_path).predict([[1], [0]]).tolist() == ["yes", "no"]
    result = predict("smoker\noui\nnon\n", "--strict")
    assert (result.exit_code, result.stdout, "'smoker' has changed" in result.stderr) == (1, "", True)


def test_nothing_is_learnt_from_nothing():
    with pytest.raises(DataError, match="Every value of every feature is missing"):
        quick("rich").fit([np.full((size, 2), np.nan) for size in (1, 2, 3, 4)], [0, 0, 1, 1])


class TestLabelsFromElsewhere:
    @staticmethod
    def molecules(positive="active", negative="inert"):
        x = np.random.default_rng(0).integers(0, 8, (60, 4)).astype(float)
        x[::2, 0] = 20
        labels = np.repeat([positive, negative] * 30, 4)
        return g3p.read(
            pd.DataFrame({"bag": np.repeat(np.arange(60, 0, -1), 4), "x": x.ravel(), "label": labels})
        )

    @pytest.mark.parametrize("classes", [("active", "inert"), (1, 2)])
    @pytest.mark.parametrize("learner", [quick(population=30, generations=3), dd.QuickDD()])
    def test_the_positive_class_survives_recoding(self, learner, classes):
        bags, y = self.molecules(*classes)
        voting = VotingClassifier([("one", learner)]).fit(bags, y)
        stacking = StackingClassifier([("one", learner)], cv=2).fit(bags, y)
        assert voting.score(bags, y) == stacking.score(bags, y) == 1
        if hasattr(learner, "predict_proba"):
            assert CalibratedClassifierCV(learner, cv=2).fit(bags, y).score(bags, y) == 1
            chances = cross_val_predict(learner, bags, y, cv=2, method="predict_proba")
            assert ((chances[:, 0] > 0.5) == (y == classes[0])).all()

    def test_only_that_recoding_moves_it(self):
        bags, y = self.molecules()
        codes = (y == "inert").astype(int)
        assert (bags.positive_in(codes), bags.positive_in(codes, "inert"), bags.positive_in(codes, 1)) == (
            0,
            1,
            1,
        )
        assert bags.positive_in(1 - codes) == bags.positive_in(y == "inert") == "active"


def test_a_model_of_format_1_knows_what_its_file_shows(tmp_path):
    def model_for(data, **options):
        quick().fit(*g3p.read(pd.DataFrame({"v": data * 5, "label": [1, 0] * 5}), **options)).save(tmp_path)
        document = json.loads((tmp_path / "model.json").read_text()) | {"version": 1}
        document["schema"] = [{"name": "v", "levels": document["schema"][0].get("levels")}]
        test = {"column": "v", "operator": "=" if isinstance(data[0], str) else "<=", "value": data[0]}
        document["rule"]["condition"] = {"type": "comparison", **test}
        kept = ("format", "version", "type", "classes", "schema", "tabular", "origin", "rule")
        document = {key: document[key] for key in kept if key in document}
        (tmp_path / "model.json").write_text(json.dumps(document))
        return g3p.load(tmp_path)

    assert model_for(["True", "False"]).predict(column(["TRUE", "FALSE", 1])).tolist() == [1, 0, 1]
    assert model_for(["3", "1"], nominal="v").predict(column([3.0, 1.0])).tolist() == [1, 0]
    assert model_for([1, 9], missing="-9").predict(column([-9, 1])).tolist() == [0, 1]
    with pytest.warns(G3PWarning, match="none of the model's categories"):
        model_for(["red", "blue"]).predict(column(["rot", "blau"] * 5))


def test_a_saved_model_holds_no_word_or_rare_category_that_it_does_not_use():
    notes = [f"patient Okonkwo{'s' * n} reports {'chest pain' if n % 2 else 'no trouble'}" for n in range(80)]
    X = pd.DataFrame({"note": notes, "town": [f"Zwolle{n // 2}" for n in range(80)]})
    saved = g3p.RuleClassifier(grammar="rich", population=50, generations=3, random_state=0)
    saved = saved.fit(X, np.arange(80) % 2).export("json").lower()
    assert '"seen"' in saved and "okonkwo" not in saved and "zwolle" not in saved
