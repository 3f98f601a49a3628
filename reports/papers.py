"""Reproduce the tables of both papers, and write reports/papers.md. Stop it at any time: it resumes."""

from collections.abc import Iterator
from pathlib import Path

from reports import papers_foulds, papers_gaps, papers_zafra
from reports.studies import argument_parser, machine, write_report

PARTS = ("zafra", "foulds")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--run", nargs="*", choices=PARTS, default=PARTS, help="with none, only write the tables"
    )
    parser.add_argument("--minutes", type=float, default=60, help="CPU time for the exhaustive algorithms")
    options = parser.parse_args()
    try:
        if "zafra" in options.run:
            papers_zafra.run(options.data, options.jobs)
        if "foulds" in options.run:
            papers_gaps.run(options.data, options.jobs)
            papers_foulds.run(options.data, options.minutes, options.jobs)
    except KeyboardInterrupt:
        print("Interrupted: the tables will hold the folds that are finished.")
    write_report("papers.md", _page(options.data))


def _page(folder: Path) -> Iterator[str]:
    results = papers_foulds.saved_results(folder)
    yield f"""\
# The two papers, reproduced

Written by `python -m reports.papers --data FOLDER`. Folds are stratified over bags, from seed 0, and are the
same for every learner. [Comparing learners](../docs/comparing.md#the-public-sets) says where the data comes
from. Times are CPU seconds for one fit on one thread ({machine()}). The machine's two cores were
shared with other work, which inflates them somewhat. The published times are Weka's on a 3 GHz Pentium 4, so
compare the ratios within a row, and not our times with theirs."""
    yield "## Zafra & Ventura 2007"
    yield from papers_zafra.sections(folder)
    yield "## Foulds & Frank 2010"
    yield papers_foulds.method(results)
    yield from papers_foulds.tables(results)
    yield from papers_gaps.sections(folder, results)


if __name__ == "__main__":
    main()
