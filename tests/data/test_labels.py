import numpy as np
import pandas as pd
import pytest

import g3p
from g3p.data.labels import is_numeric, positive_class
from g3p.data.reading import read
from g3p.errors import DataError, G3PWarning
from tests.data.tables import excluded
from tests.generated import quick


def frame(labels, bags=None):
    return pd.DataFrame({"bag": list(bags or range(len(labels))), "x": 0.5, "label": labels})


@pytest.mark.parametrize(
    ("y", "given", "positive"),
    [
        ([1, 1, 0], None, 1),
        ([True, True, False], None, True),
        (["+1", "+1", "-1"], None, "+1"),
        (["Fail", "Fail", "pass"], None, "Fail"),
        (["musk", "musk", "Non-Musk"], None, "musk"),
        (["a", "b", "b"], None, "a"),
        (["b", "a"], None, "b"),
        ([1, 0], "0", 0),
        (["yes", "no"], "NO", "no"),
    ],
)
def test_the_positive_class(y, given, positive):
    found = positive_class(y, given)
    assert (found, type(found)) == (positive, type(positive))


def test_one_class_has_no_positive():
    assert read(frame(["a", "a"]))[0].positive is None
    with pytest.raises(DataError, match="one class"):
        positive_class(["a", "a"])


def test_no_fold_flips_the_positive_class():
    bags, _ = read(frame(list("aabbb")))
    assert bags[[0, 1, 2]].positive == "a"


@pytest.mark.parametrize(
    ("labels", "y"),
    [
        (["1", "0"], [1, 0]),
        ([1.0, 0.0], [1, 0]),
        (["1.0", "0.0"], ["1.0", "0.0"]),
        (["01", "1"], ["01", "1"]),
        (["1", "1.0", "1", "0"], [1, 1, 1, 0]),
        (["MUSK", "musk", "musk", "other"], ["musk", "musk", "musk", "other"]),
        ([True, False], [True, False]),
        (["EU", "NA"], ["EU", "NA"]),
        (list("abc"), list("abc")),
    ],
)
def test_labels_keep_their_spelling(labels, y):
    assert repr(read(frame(labels))[1].tolist()) == repr(y)


def test_rows_that_disagree_name_their_bag():
    data = frame(["no", "no", "no", "yes"], "aabb")
    with pytest.raises(DataError, match=r"row 4: the rows of bag 'b' disagree.*--bag-label any"):
        read(data)
    assert read(data, bag_label="any")[1].tolist() == ["no", "yes"]
    assert read(data, bag_label="any", positive="no")[1].tolist() == ["no", "no"]


def test_one_row_of_a_bag_may_carry_the_label():
    assert read(frame([1, None, None, 0], "aabb"))[1].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("labels", "options", "kept"),
    [
        (["yes", "no", "NA", None], {}, ["yes", "no"]),
        (["mild", "None", "N/A", "severe"], {}, ["mild", "None", "severe"]),
        (["1.5", "-200", "2.5", "-200.0"], {"missing": "-200", "numeric": "label"}, [1.5, 2.5]),
        (["EU", "NA", "AS", "?"], {"missing": "NA"}, ["EU", "AS"]),
        (["EU", "NA", "AS", "?"], {"nominal": "label"}, ["EU", "NA", "AS"]),
    ],
)
def test_cases_without_a_label_are_left_out_with_a_count(labels, options, kept, caplog):
    caplog.set_level("INFO", "g3p")
    bags, y = read(frame(labels), **options)
    assert (y.tolist(), len(bags)) == (kept, len(kept))
    assert f"Left out {4 - len(kept)} case" in caplog.text


def test_na_among_codes_is_ambiguous():
    with pytest.raises(DataError, match=r"row 2: .*--missing NA .*--nominal"):
        read(frame(["EU", "NA", "AS"]))


@pytest.mark.parametrize("labels", [np.arange(300) % 100, np.arange(60) % 12 / 8, np.arange(9)])
def test_a_measurement_is_read_as_numbers(labels):
    bags, y = read(frame(labels))
    assert (is_numeric(y), y.tolist(), bags.positive) == (True, labels.tolist(), None)
    classes = read(frame(labels), nominal="label")[1]
    assert (is_numeric(classes), len(set(classes))) == (False, len(set(labels)))


def test_a_label_that_could_be_either_is_classes_unless_told():
    data = frame([1, 2, 3, 4, 5] * 4)
    assert not is_numeric(read(data)[1])
    assert is_numeric(read(data, numeric="label")[1])
    assert is_numeric(read(data[["bag", "x"]], labels=data[["bag", "label"]], numeric="label")[1])


def test_a_numeric_label_is_read_like_any_number(saved):
    text = "bag;x;label\na;1;1.200,5\na;2;\nb;1;7\n"
    assert read(saved(text), numeric="label")[1].tolist() == [1200.5, 7]
    with pytest.raises(DataError, match=r"line 5 .*bag 'b' disagree.*'7', '8'"):
        read(saved(text + "b;3;8\n"), numeric="label")
    with pytest.raises(DataError, match="row 31: column 'label' holds 'unknown'"):
        read(frame([*map(str, range(30)), "unknown"]))


@pytest.mark.filterwarnings("error::g3p.errors.G3PWarning")
def test_a_numeric_label_in_another_unit_draws_a_warning():
    y = np.random.default_rng(0).normal(size=40)
    read(frame(y).assign(guess=y + np.arange(40) % 2).drop(columns="bag"))
    with pytest.warns(G3PWarning, match="'ki' alone gives away"):
        read(frame(y).assign(ki=10**-y).drop(columns="bag"))


class TestACut:
    NUMBERS = np.arange(40) / 4
    DATA = pd.DataFrame({"x": np.arange(40) // 4, "label": NUMBERS})

    @pytest.mark.parametrize(
        ("cut", "classes", "count"),
        [(">=8", ("<8", ">=8"), 8), (" > 8.0", ("<=8", ">8"), 7), ("≤0.5", (">0.5", "<=0.5"), 3)],
    )
    def test_it_makes_two_classes(self, cut, classes, count):
        bags, y = read(self.DATA, bag="none", positive=cut)
        assert (set(y), bags.positive, (y == classes[1]).sum()) == (set(classes), classes[1], count)

    def test_it_may_be_the_name_of_a_class(self):
        assert read(frame(["<=50", ">50", ">50"]), positive=">50")[1].tolist() == ["<=50", ">50", ">50"]

    def test_a_model_remembers_it(self, tmp_path):
        bags, y = read(self.DATA, bag="none")
        quick(positive=">=8").fit(bags, y).save(tmp_path)
        model = g3p.load(tmp_path)
        assert model.predict(bags[[0, 39]]).tolist() == ["<8", ">=8"]
        assert model.score(bags, y) == g3p.score(model, bags, y).accuracy == 1
        assert g3p.score(model.rule_, bags, y).accuracy == 1
        assert read(self.DATA[30:34], like=model)[1].tolist() == ["<8", "<8", ">=8", ">=8"]

    @pytest.mark.parametrize("scale", [1, 4])
    def test_a_classifier_without_one_names_both_ways_on(self, scale):
        bags, y = read(self.DATA.assign(label=self.NUMBERS * scale), bag="none")
        with pytest.raises(DataError, match=r"g3p scorecard.*--positive '>="):
            quick().fit(bags, y)


def test_a_positive_class_needs_two_classes():
    with pytest.raises(DataError, match="needs two classes"):
        read(frame(list("abc")), positive="a")


class TestSeparateLabels:
    ROWS = pd.DataFrame({"molecule": ["007", "7", "007"], "x": [1, 2, 3], "z": [4, 5, 6]})

    def test_they_are_matched_by_bag_id(self, saved):
        bags, y = read(self.ROWS, bag="molecule", labels=saved("smell;Molecule\nno;7\nyes;007\n"))
        assert (y.tolist(), bags.shape, bags.positive) == (["yes", "no"], (2, 2), "yes")

    @pytest.mark.parametrize("labels", [{"7": 0, "007": 1}, pd.Series([0, 1], ["7", "007"]), [1, 0]])
    def test_they_may_be_in_memory(self, labels):
        assert read(self.ROWS, bag="molecule", labels=labels)[1].tolist() == [1, 0]

    def test_a_label_in_the_data_is_not_learnt_from(self):
        bags, _ = read(self.ROWS.assign(label=[1, 0, 1]), bag="molecule", labels=[1, 0])
        assert list(excluded(bags)) == ["label"]

    def test_a_bag_without_rows_draws_a_warning(self):
        with pytest.warns(G3PWarning, match="bag '8'"):
            read(self.ROWS, bag="molecule", labels={"7": 0, "007": 1, "8": 1})

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ("bag,label\n8,a\n", "no label for bag .*'007'"),
            ("bag,label\n7,a\n007,b\n7,b\n", "line 4 .*disagree"),
        ],
    )
    def test_each_bag_needs_one(self, saved, text, message):
        with pytest.raises(DataError, match=message):
            read(self.ROWS, bag="molecule", labels=saved(text))

    def test_a_table_needs_a_bag_column_to_be_matched_by(self, saved):
        with pytest.raises(DataError, match="--bag"):
            read(self.ROWS, labels=saved("id,label\n1,a\n2,b\n3,a\n"))
