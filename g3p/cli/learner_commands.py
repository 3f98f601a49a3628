"""The commands that fit a model: `evolve`, `dd`, `scorecard` and `refit`."""

import logging
import warnings
from functools import partial
from typing import Any

import click

from g3p.cli.data_options import load_for_model
from g3p.cli.shared_options import RunOptions, is_large, open_model, pick_option, run_options, scale_option
from g3p.errors import ModelError
from g3p.records import replace

_COUNT: dict[str, Any] = {"type": int, "metavar": "N"}
_SHARE: dict[str, Any] = {"type": float, "metavar": "X"}
_BY_GRAMMAR = "as the grammar says"


def _monotonic_options(command: Any) -> Any:
    """`--increasing` and `--decreasing`, as lists of names or None."""

    def names(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
        return list(given) or None

    for flag, way in (("--decreasing", "less"), ("--increasing", "more")):
        text = f"Monotonic constraint: higher values of these columns (a,b,c) make positive {way} likely."
        command = click.option(flag, metavar="COLUMNS", multiple=True, callback=names, help=text)(command)
    return command


def _by_name(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    """Texts such as `age: 40, 60`, as lists by name. Where an option allows it, a bare list stays one."""
    parts = (each.rpartition(":") for each in given)
    found = {name.strip(): numbers.replace(",", " ").split() for name, _, numbers in parts}
    if "" in found and (option.name == "edges" or len(given) > 1):
        raise click.BadParameter("Put a name before the numbers, as in 'age: 40, 60'.")
    return found.get("", found or None)


_special_option = click.option(
    "--special",
    metavar="'[COLUMN:] A, B'",
    multiple=True,
    callback=_by_name,
    help="Codes that are not quantities, in one column or in all. By default they are recognised.",
)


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
    help="Choose a shorter rule unless each condition of a longer one pays for its complexity.",
)
@click.option("--patience", **_COUNT, help="Stop when the hypervolume has stalled for N generations.")
@click.option("--time-budget", type=float, metavar="SECONDS", help="Stop each search after this long.")
@click.option(
    "--seed-rule", "seed_rules", metavar="RULE", multiple=True, help="Start from this rule too. Repeatable."
)
@click.option("--min-sensitivity", **_SHARE, help="Search for rules at least this sensitive, from 0 to 1.")
@click.option("--min-specificity", **_SHARE, help="Search for rules at least this specific, from 0 to 1.")
@_monotonic_options
@_special_option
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
def evolve(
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


@click.command("dd")
@click.option(
    "--method",
    type=click.Choice(["quickdd", "maxdd", "emdd", "pwdd"]),
    default="quickdd",
    help="The algorithm.",
)
@click.option(
    "--scaling",
    metavar="S",
    help="How the scales are fitted; the first is the default. quickdd: once, none, iterative, only. "
    "pwdd: last, none, iterative, first. emdd: joint, only.",
)
@click.option(
    "--rounds", type=int, metavar="N", help="Boost QuickDD for N rounds, instead of fitting one concept."
)
@click.option(
    "--shrinkage", type=float, metavar="X", show_default="0.5", help="The weight of each boosting round."
)
@click.option(
    "--initial-scale",
    metavar="X|auto",
    show_default="auto",
    help="The scale that the optimiser starts from; auto chooses it from the training data.",
)
@click.option(
    "--min-max", is_flag=True, help="Scale each column by its whole range, outliers too, as the papers do."
)
@click.option(
    "--max-terms", type=int, metavar="N", default=16, help="The most terms in a concept's short rule."
)
@click.option(
    "--as-rule", is_flag=True, help="Save and assess the short NEAR rule instead of the full concept."
)
@click.option("--concept-table", "table", metavar="NAME", help="With --schema, the one table to learn from.")
@_special_option
@run_options
def dd(options: RunOptions, **parameters: Any) -> None:
    """Learn a Diverse Density concept from DATA, or boost many.

    Without DATA, this runs on the bundled Musk1. Ctrl-C keeps the best so far.
    """
    from g3p.cli.run import learn
    from g3p.learners.concept import concept_learner

    steps = "Concept" if parameters["rounds"] is None else "Rounds"
    learn(concept_learner(**parameters, **options.parameters), options, steps)


@click.command("scorecard")
@click.option("--max-variables", type=int, metavar="N", help="The most variables on the card.")
@click.option(
    "--max-size",
    type=int,
    metavar="N",
    help="The most comparisons on the card, for each class: 32, unless another limit is given.",
)
@click.option(
    "--max-rules", type=int, metavar="N", help="The most rules: each true-or-false variable, and each cut."
)
@click.option("--grammar", metavar="G", default="rich", help="A .lark file, or the name of a shipped one.")
@_monotonic_options
@click.option(
    "--keep", metavar="RULE", multiple=True, help="A rule or a value that the card must have. Repeatable."
)
@click.option(
    "--edges",
    metavar="'VALUE: A, B'",
    multiple=True,
    callback=_by_name,
    help="A value that the card must have, with the edges of its bands. Repeatable.",
)
@_special_option
@pick_option
@scale_option
@run_options
def scorecard(
    options: RunOptions, pick: str | None, scale: tuple[float, ...], keep: tuple[str, ...], **parameters: Any
) -> None:
    """Learn a scorecard of a few variables in bands from DATA, for classes or for a number.

    Without DATA, this runs on the bundled Musk1. Ctrl-C keeps the best so far.
    """
    from g3p.cli.run import learn
    from g3p.learners.scorecard import ScorecardClassifier
    from g3p.models.front import scaled

    parameters["keep"] = list(keep) or None
    classifier = ScorecardClassifier(**parameters, **options.parameters)
    adjust = (lambda card, _: scaled(card, *scale)) if scale else None
    learn(classifier, options, "Cards", pick=pick, for_task=partial(_card_learner, classifier), adjust=adjust)


def _card_learner(classifier: Any, task: Any) -> Any:
    """The estimator for the data's task, with the classifier's settings."""
    from g3p.learners.scorecard import ScorecardRegressor

    if task.classes:
        return classifier
    settings = classifier.get_params()
    if settings.pop("class_weight") is not None:
        raise click.UsageError(f"--class-weight needs classes, and the data has {task.NAME}. See --positive.")
    del settings["positive"]
    return ScorecardRegressor(**settings)


@click.command("refit", short_help="Fit new points and probabilities to the bands of a card.")
@click.argument("card")
@_monotonic_options
@pick_option
@run_options
def refit(options: RunOptions, card: str, pick: str | None, **monotonic: Any) -> None:
    """Keep the bands of CARD as they are written, and fit their points and the probabilities to DATA.

    CARD is a card's text, which may have been edited, or a scorecard's run. DATA is read as the card's own
    data was, and its monotonic constraints, class weights and cut-off are kept. There is a
    held-out estimate only if --cv is given, since DATA may have chosen the bands.
    """
    from g3p.cli.run import learn
    from g3p.learners.scorecard import ScorecardClassifier
    from g3p.models.card_model import CardModel, ScorecardModel
    from g3p.models.model import members_of

    if (data := options.data) is None:
        raise click.UsageError("Missing argument 'DATA'.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This card has been edited")
        model = open_model(card, None)
    cards = members_of(model)
    if not isinstance(cards[0], CardModel):
        raise ModelError(f"{card} is not a scorecard, so it has no points to fit.")
    keep = [
        (each.classes[1] if cards[1:] else None, variable) for each in cards for variable in each.variables
    ]
    given = {name: value for name, value in (monotonic | options.parameters).items() if value is not None}
    if getattr(model, "weighted", False) and "class_weight" not in model.origin.respected | given:
        logging.getLogger(__name__).info(
            "The card does not record its class weights, so they are 'balanced'."
        )
        given["class_weight"] = "balanced"
    positive = model.classes[1] if len(model.classes) == 2 else None
    classifier = ScorecardClassifier(
        keep=keep, only_keep=True, positive=positive, **model.origin.respected | given
    )
    learn(
        classifier,
        _with_honest_estimate(replace(options, question=options.question or model.origin.question)),
        "Points",
        pick=pick,
        for_task=partial(_card_learner, classifier),
        load=lambda: load_for_model(data, model, options.reading, need_labels=True, whole=True),
        adjust=partial(_deciding_like, model) if isinstance(model, ScorecardModel) else None,
    )


def _deciding_like(before: Any, card: Any, bags: Any) -> Any:
    """The refitted card with the old one's scale, and its cut-off if that was moved.

    The points may have changed, so the new cut-off is the one that changes the fewest decisions.
    """
    card = replace(card, scale=None if card.weighted else before.scale)
    if before.moved_cutoff is None:
        return card
    totals, flagged = card.totals(bags), before.decide(bags)
    choices = [before.cutoff, *sorted({*totals.tolist()}), int(totals.max()) + 1]
    return card.cut_at(min(choices, key=lambda total: ((totals >= total) != flagged).sum()))


def _with_honest_estimate(options: RunOptions) -> RunOptions:
    if options.cv is None:
        return replace(options, cv=0)
    if options.cv:
        message = "The folds refit only the points. If this data chose the bands, the estimate is optimistic."
        logging.getLogger(__name__).info(message)
    return options
