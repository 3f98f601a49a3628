"""Tables 2 and 3 of Zafra & Ventura, and what lies between their Musk figure and ours."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from reports.papers_published import MUSK, MUTAGENESIS, RULE_SIZE
from reports.studies import FOLDS, NOT_RUN, Cell, percent, table

REPEATS = 5

_MUSKS = ("musk1", "musk2")
_MUTAGENESES = ("mutagenesis_easy", "mutagenesis_hard")
_OURS = "MOG3P-MI"


def run(folder: Path, jobs: int) -> None:
    for cell in _cells(folder):
        print(f"{cell.data}: {cell.run(jobs=jobs).folds['accuracy'].mean():.1%}", flush=True)


def sections(folder: Path) -> Iterator[str]:
    results = {cell.data: cell.saved() for cell in _cells(folder)}
    yield f"""\
`g3p evolve` with `mi.lark` and the paper's settings, which are its defaults, over {REPEATS}×{FOLDS} folds.
Accuracy is in percent, as mean ± deviation over the folds; size is the mean number of comparisons. The rows
of the other algorithms are the paper's, which itself quotes them."""
    yield "### Table 2: Musk"
    yield _accuracies(results, _MUSKS, MUSK)
    yield "### Table 3: Mutagenesis"
    yield _accuracies(results, _MUTAGENESES, MUTAGENESIS)
    yield "### The Musk 93"
    yield _three_accuracies(results)
    yield """\
Only the held-out column says how a rule does on new bags. The last column takes, in each fold, whichever kept
rule does best on the test bags themselves. No user can do that: it is an upper bound on any way of choosing a
rule from the search, and is **unusable as an estimate**. The paper does not say how it chose one rule from
its front, so we cannot tell what its figures measure; on Musk and on mutagenesis_easy they lie nearer to our
training accuracy than to our held-out one. [accuracy.md](accuracy.md) shows what `rich.lark` gains.

Our `mutagenesis_hard` has atoms and bonds only. The paper's also has features of the whole molecule, which it
says are highly correlated with the activity, so those two figures are not for the same task."""


def _cells(folder: Path) -> list[Cell]:
    return [Cell(folder, data, "rule", "rule", REPEATS) for data in (*_MUSKS, *_MUTAGENESES)]


def _accuracies(
    results: dict[str, pd.DataFrame], sets: tuple[str, str], published: dict[str, tuple[int, int]]
) -> str:
    rows = [[f"{_OURS}, ours", *(_figure(results[data], "accuracy") for data in sets)]]
    rows += [[f"{name}, published", *map(str, figures)] for name, figures in published.items()]
    rows += [
        ["Rule size, ours", *(_figure(results[data], "size") for data in sets)],
        ["Rule size, published", *(str(RULE_SIZE.get(data, "not given")) for data in sets)],
    ]
    return table(["", *sets], rows)


def _three_accuracies(results: dict[str, pd.DataFrame]) -> str:
    published = dict(zip((*_MUSKS, *_MUTAGENESES), (*MUSK[_OURS], *MUTAGENESIS[_OURS]), strict=True))
    measures = ("train_accuracy", "accuracy", "best_on_test")
    return table(
        ["", "Published", "Training", "Held out", "Best on test (unusable)"],
        (
            [data, str(published[data]), *(_figure(folds, x) for x in measures)]
            for data, folds in results.items()
        ),
    )


def _figure(folds: pd.DataFrame, measure: str) -> str:
    if len(folds) < FOLDS:
        return NOT_RUN
    text = f"{folds[measure].mean():.1f}" if measure == "size" else percent(folds[measure])
    return text if len(folds) == FOLDS * REPEATS else f"{text} n={len(folds)}"
