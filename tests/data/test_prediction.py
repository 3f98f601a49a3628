"""Reading new data for a fitted model."""

import pytest

from g3p.errors import DataError
from tests.data.tables import excluded, model_of, read_for

TRAINING = "mol;dose;code;spare;smell\na;1,5;1;1;musk\na;-9;2;2;musk\nb;2,5;2;3;non-musk\n"


@pytest.fixture
def model(saved):
    options = {
        "bag": 1,
        "nominal": "code",
        "missing": "-9",
        "delimiter": ";",
        "decimal": ",",
        "encoding": "cp1252",
    }
    return model_of(saved(TRAINING, "training.csv"), ("dose", "code"), **options)


def test_columns_match_by_name_and_take_the_models_types(saved, model):
    bags, y = read_for(model, saved("CODE,extra,Dose,spare,mol\n2,u,0.5,oops,ü\n9,v,-9,1,ü\n"))
    assert bags.to_frame().to_csv(index=False, lineterminator=" ") == "code,dose 2,0.5 9, "
    assert (y, bags.ids.tolist(), bags.column("code").kind) == (None, ["ü"], "level")
    assert excluded(bags)["extra"] == ["u", "v"]


def test_the_training_options_settle_only_what_is_ambiguous(saved, model):
    bags, _ = read_for(model, saved("mol\tdose\tcode\na\t1,250\t1\n"))
    assert bags.values("dose").tolist() == [1.25]


def test_labels_are_spelt_as_the_models_classes(saved, model):
    bags, y = read_for(model, saved("mol,dose,code,smell\na,1,1,NON-MUSK\n"), need_labels=True)
    assert (y.tolist(), bags.positive) == (["non-musk"], "musk")


@pytest.mark.parametrize("labels", [("?", "?"), ("musk", "non-musk"), ("rose", "rose")])
def test_faulty_labels_matter_only_where_they_are_needed(saved, model, labels):
    path = saved("mol,dose,code,smell\na,1,1,{}\na,2,1,{}\n".format(*labels))
    assert read_for(model, path)[1] is None
    with pytest.raises(DataError, match=r"line [23]|No case has a label"):
        read_for(model, path, need_labels=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mol,doses,code\na,1,1\n", "lacks the column 'dose'.*Did you mean 'doses'"),
        ("dose,code\n1,1\n", "no bag column 'mol'.*--bag none"),
        ("mol,dose,code\na,high,1\n", "line 2 .*'dose' holds 'high'"),
        ("mol,dose,code\na,1,1\n", "no label column 'smell'"),
    ],
)
def test_what_is_lacking_is_named(saved, model, text, message):
    with pytest.raises(DataError, match=message):
        read_for(model, saved(text), need_labels="smell" in message)


@pytest.mark.parametrize("text", ["1,7,0.5,9\n", "7,0.5,9\n"])
def test_columns_without_names_keep_their_places_when_the_label_goes(saved, text):
    model = model_of(saved("1,1,2.5,3\n0,2,3.5,4\n", "training.csv"), ("x3",), label=1, bag=2)
    bags, _ = read_for(model, saved(text))
    assert (bags.ids.tolist(), bags.values("x3").tolist()) == (["7"], [0.5])


def test_a_model_of_a_plain_table_judges_each_row(saved):
    model = model_of(saved("x,label\n1,a\n2,b\n", "training.csv"), ("x",))
    assert read_for(model, saved("bag,x\nk,1\nk,2\n"))[0].ids.tolist() == [1, 2]
    assert read_for(model, saved("x\n1.5\n2.5\n"))[0].values("x").tolist() == [1.5, 2.5]


def test_names_that_are_numbers_are_known_from_the_model(saved):
    model = model_of(saved("400,402,label\n1.5,2,a\n2.5,3,b\n", "training.csv"), ("400",))
    assert read_for(model, saved("402,400\n7,0.5\n"))[0].values("400").tolist() == [0.5]
