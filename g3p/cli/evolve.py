"""`g3p evolve`: search for a Pareto front of rules."""

from typing import Any

import click

from g3p.cli.budget_options import is_large
from g3p.cli.model_options import pick_option
from g3p.cli.run_options import RunOptions, run_options

_COUNT: dict[str, Any] = {"type": int, "metavar": "N"}
_SHARE: dict[str, Any] = {"type": float, "metavar": "X"}
_BY_GRAMMAR = "as the grammar says"


def trend_options(command: Any) -> Any:
    """`--increasing` and `--decreasing`, as lists of names or None."""

    def names(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
        return list(given) or None

    for flag, way in (("--decreasing", "against"), ("--increasing", "for")):
        text = f"Numeric columns whose higher values can only speak {way} the positive class: a,b,c."
        command = click.option(flag, metavar="COLUMNS", multiple=True, callback=names, help=text)(command)
    return command


@click.command("evolve")
@click.option(
    "--grammar", metavar="G", default="mi", help="A .lark file, or mi, conjunctive, dnf, rich or alert."
)
@click.option("--population", **_COUNT, default=1000, help="Rules bred in each generation.")
@click.option("--archive", **_COUNT, default=50, help="Best rules kept to breed from.")
@click.option("--generations", **_COUNT, default=100, help="Generations to run.")
@click.option("--crossover", **_SHARE, default=0.95, help="The probability of crossover.")
@click.option("--mutation", **_SHARE, default=0.15, help="The probability of mutation.")
@click.option("--max-depth", **_COUNT, default=15, help="The deepest derivation from the grammar.")
@click.option("--max-size", **_COUNT, show_default=_BY_GRAMMAR, help="The most comparisons in a rule.")
@click.option(
    "--size-objective/--no-size-objective",
    default=None,
    show_default=_BY_GRAMMAR,
    help="Make a small size a third objective.",
)
@click.option(
    "--prune/--no-prune",
    default=None,
    show_default=_BY_GRAMMAR,
    help="Choose a shorter rule unless each test of a longer one earns its place.",
)
@click.option("--patience", **_COUNT, help="Stop when the hypervolume has stalled for N generations.")
@click.option("--time-budget", type=float, metavar="SECONDS", help="Stop each search after this long.")
@click.option(
    "--seed-rule", "seed_rules", metavar="RULE", multiple=True, help="Start from this rule too. Repeatable."
)
@click.option("--min-sensitivity", **_SHARE, help="Search for rules at least this sensitive, from 0 to 1.")
@click.option("--min-specificity", **_SHARE, help="Search for rules at least this specific, from 0 to 1.")
@trend_options
@click.option("--restarts", **_COUNT, default=1, help="Independent searches, whose fronts are merged.")
@pick_option
@click.option(
    "--checkpoint-every",
    type=click.IntRange(min=1),
    metavar="N",
    default=10,
    help="Save the search's state every N generations.",
)
@click.option(
    "--resume", is_flag=True, help="Continue the run in --out. More --generations extend a finished one."
)
@run_options
def command(
    options: RunOptions,
    seed_rules: tuple[str, ...],
    pick: str | None,
    checkpoint_every: int,
    resume: bool,
    **parameters: Any,
) -> None:
    """Mine a Pareto front of rules from DATA, and choose one.

    Without DATA, this runs on the bundled Musk1. Ctrl-C keeps the best so far.
    """
    from g3p.cli.run import learn
    from g3p.learners.rule import RuleClassifier

    # A lone search would gain nothing on a cluster that is there to read large data.
    stays = parameters["restarts"] == 1 and is_large(options.data, options.reading, options.budget)
    parameters["scheduler"] = None if stays else options.budget.scheduler
    search = RuleClassifier(seed_rules=list(seed_rules) or None, **parameters, **options.parameters)
    learn(search, options, "Generations", pick=pick, checkpoint_every=checkpoint_every, resume=resume)
