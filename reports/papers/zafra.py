"""Our rows of Zafra & Ventura's Tables 2 and 3, and what lies between their Musk figure and ours."""

from reports.harness import Study
from reports.sets import Cell, percent

REPEATS = 5

_TABLES = {
    "Table 2: Musk": ("musk1", "musk2"),
    "Table 3: Mutagenesis": ("mutagenesis_easy", "mutagenesis_hard"),
}
_ACCURACIES = {
    "Training": "train_accuracy",
    "Held out": "accuracy",
    "Best on test (unusable)": "best_on_test",
}


def run(study: Study) -> None:
    for heading, sets in _TABLES.items():
        for data in sets:
            folds = Cell(study, data, "rule", "rule", REPEATS).run()
            study.fill(heading, "MOG3P-MI, ours", {data: percent(folds["accuracy"])})
            study.fill(heading, "Rule size, ours", {data: f"{folds['size'].mean():.1f}"})
            study.fill("The Musk 93", data, {name: percent(folds[x]) for name, x in _ACCURACIES.items()})
