"""Reproduce the tables of both papers."""

from reports.harness import Study
from reports.papers import foulds, gaps, zafra

NAMES = ("rule", *foulds.ALGORITHMS, "unguarded", "draws")


def run(study: Study) -> None:
    if "rule" in study.chosen:
        zafra.run(study)
    foulds.run(study)
    if "unguarded" in study.chosen:
        gaps.without_the_guard(study)
    if "draws" in study.chosen:
        gaps.on_other_draws(study)
