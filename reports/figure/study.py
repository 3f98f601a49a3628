"""Draw the README's figure: a default search on the bundled Musk1."""

from pathlib import Path

from matplotlib.figure import Figure

from g3p.data.bags import Examples
from g3p.data.reading import musk1
from g3p.evaluation.cross_validation import FoldFits
from g3p.learners.estimators import RuleClassifier
from g3p.report import plot_front, plot_size, save_figure
from g3p.report.figures import house_style
from reports.harness import Study

NAMES = ("musk1",)
SEED = 0  # the command's default, so that `g3p evolve` gives this very front


def run(study: Study) -> None:
    bags, y = musk1()
    search = RuleClassifier(random_state=SEED).fit(bags, y)
    folds = FoldFits(search, Examples(bags, y), seed=SEED).wait(search.model_)
    assert folds is not None
    model, _ = folds.assess(search.model_)
    with house_style():
        figure = Figure(figsize=(9.6, 3.9), layout="constrained")
        left, right = figure.subplots(1, 2)
        plot_front(model, ax=left).set_title("The Pareto front on Musk1", loc="left")
        plot_size(model, ax=right).set_title("Balanced accuracy by size", loc="left")
        save_figure(figure, Path(__file__).with_name("musk1_front.png"))
