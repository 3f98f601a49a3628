import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from g3p.errors import G3PError
from g3p.evaluation.comparison import Comparison
from tests.evaluation.test_t_test import DIFFERENCES

ODD = r"=[bold]$x^$|a_b<i>"


def study(data="set", **learners):
    """Ten folds on which each learner's accuracy is the base's plus its differences."""
    base = np.linspace(0.5, 0.9, 10)
    common = {"repeat": 1, "fold": range(1, 11), "train_bags": 90, "test_bags": 10}
    tables = [
        pd.DataFrame(
            {"data": data, "learner": name, **common, "accuracy": base + gain, "auc": np.nan}
            | {"size": 4 + 100 * np.asarray(gain), "seconds": 0.25, "error": ""}
        )
        for name, gain in ({"base": 0} | learners).items()
    ]
    return Comparison(pd.concat(tables, ignore_index=True))


STUDY = study(better=DIFFERENCES, worse=np.negative(DIFFERENCES), level=np.subtract(DIFFERENCES, 0.01))


def test_verdicts_follow_the_corrected_test_on_paired_folds():
    shuffled = Comparison(pd.concat([STUDY.folds[:10], STUDY.folds[10:].sample(frac=1, random_state=0)]))
    summary = shuffled.summary().set_index("learner").loc[["base", "better", "worse", "level"]]
    assert summary["verdict"].fillna("").tolist() == ["", "win", "loss", "tie"]
    assert summary.loc["better", ["accuracy", "accuracy_t"]].tolist() == pytest.approx(
        [0.73, 2.5288], abs=1e-4
    )


def test_a_smaller_size_is_the_win():
    assert STUDY.summary("size")["verdict"][1:].tolist() == ["loss", "win", "tie"]


def test_the_tables_agree():
    both = Comparison.concat([STUDY, study("other", better=0)])
    assert "| set | better | 73.0 ± 13.3 ▲ | – | 7.0 ± 2.6 ▲ | 0.250 ± 0.000 |" in both.to_markdown()
    assert r"set & better & 73.0 \ensuremath{\pm} 13.3 \ensuremath{\uparrow} & " in both.to_latex()
    assert "better 73.0 ± 13.3 ▲ – 7.0 ± 2.6 ▲" in " ".join(both.to_text().split())
    assert "better, wins/ties/losses: 1/1/0" in both.to_text()


def test_a_narrow_terminal_gets_blocks_of_columns():
    lines = study(better=DIFFERENCES).to_text(width=50).splitlines()
    table = lines[: lines.index("Mean ± deviation over 10 test folds; rates are percentages.")]
    assert max(map(len, table)) <= 50 and sum("better" in line for line in table) == 2


def test_names_stay_text_in_every_file(tmp_path):
    odd = study(ODD, **{ODD: DIFFERENCES})
    odd.save(tmp_path)
    assert odd.to_text().count(ODD) == 3
    assert pd.read_csv(tmp_path / "folds.csv")["learner"].iloc[-1] == f"'{ODD}"
    assert r"\[bold\]\$x^\$\|a_b&lt;i&gt;" in (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert "$x^$" not in (tmp_path / "summary.tex").read_text(encoding="utf-8")
    assert (tmp_path / "comparison.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "comparison.pdf").read_bytes().startswith(b"%PDF")


def test_plot_draws_each_mean_on_the_callers_axes():
    ax = Figure().add_subplot()
    assert STUDY.plot(ax=ax) is ax
    means = [bars.lines[0] for bars in ax.containers]
    assert [mean.get_xdata()[0] for mean in means] == pytest.approx([70, 73, 67, 72])
    assert [mean.get_marker() for mean in means] == ["o", "^", "v", "o"]


def test_refusals():
    with pytest.raises(G3PError, match="Did you mean 'accuracy'"):
        STUDY.summary("acuracy")
    with pytest.raises(G3PError, match="twice on one data set"):
        Comparison.concat([STUDY, STUDY])
