"""Running the searches of one fit: in turn or side by side, with progress and checkpoints."""

import hashlib
import time
from collections.abc import Generator, Mapping
from contextlib import closing

from g3p.errors import ModelError
from g3p.grammar.primitives import Tree
from g3p.grammar.productions import Grammar
from g3p.learners.problem import Problem, go_on
from g3p.parallel import run_all
from g3p.records import Record, encode, replace
from g3p.rules.conditions import Condition
from g3p.rules.functions import Direction
from g3p.rules.predicates import Near
from g3p.rules.special import special_values
from g3p.search.checkpoint import Checkpoint, SavedSearches, State, restore, state_of
from g3p.search.evolution import Evolution, seed_tree
from g3p.search.scoring import Space
from g3p.search.starts import starting_rules
from g3p.settings import SearchSettings

# The other settings that users give only end a search, or follow it.
_OF_BREEDING = ("population", "archive", "crossover", "mutation", "max_depth", "max_size")
_SAME_ON_RESUMING = (*_OF_BREEDING, "size_objective", "min_sensitivity", "min_specificity")
_LEG_SECONDS = 5
_Leg = tuple[int, State, float]  # a restart, its state and its seconds of search so far


class Search(Record):
    """All that a search depends on. It pickles, so that a restart can run elsewhere."""

    problem: Problem
    grammar: Grammar
    settings: SearchSettings
    seeds: tuple[Condition, ...]
    constraints: Mapping[str, Direction]

    def space(self, threads: int = 1) -> Space:
        problem, specials = self.problem, special_values(self.problem.bags, self.problem.special)
        cases = self.grammar, problem.bags, problem.target, self.settings, problem.weights
        return Space(*cases, self._concepts, threads, self.constraints, specials=specials)

    def saved_in(self, checkpoint: Checkpoint) -> tuple["Search", SavedSearches]:
        """The search as the checkpoint goes on with it, and its files."""
        problem, weights = self.problem, self.problem.weights
        identity = {
            "labels": hashlib.sha256(problem.target.tobytes()).hexdigest(),
            "weights": None if weights is None else hashlib.sha256(weights.tobytes()).hexdigest(),
            "seed": problem.seed,
            "seed rules": self.seeds,
            "increasing or decreasing columns": self.constraints or None,
            "special values": problem.special or None,
            **{name: getattr(self.settings, name) for name in _SAME_ON_RESUMING},
        }
        saved = SavedSearches(checkpoint, problem.part or 0, problem.bags, self.grammar, encode(identity))
        if saved.legacy:
            plain = {column.name: () for column in problem.bags.columns}
            problem = replace(problem, bags=problem.bags.unshared(), special=plain)
        return replace(self, problem=problem, grammar=saved.grammar), saved

    def run(
        self, space: Space, restarts: int, saved: SavedSearches | None, jobs: int, scheduler: str | None
    ) -> list[Evolution]:
        """The searches that had begun when all ended, or when `progress` stopped them."""
        states = [saved.load(restart) if saved else None for restart in range(restarts)]
        elsewhere = scheduler is not None or min(jobs, restarts) > 1
        starting = [] if elsewhere or all(states) else starting_rules(space)
        evolutions = [self._begin(space, restart, state, starting) for restart, state in enumerate(states)]
        steps = self._in_legs(space, evolutions, jobs, scheduler) if elsewhere else _in_turn(evolutions)
        with closing(steps):
            for restart in steps:
                evolution, done = evolutions[restart], sum(max(each.generation, 0) for each in evolutions)
                stopped = self.problem.progress(done, restarts * self.settings.generations)
                due = saved and saved.every and evolution.generation % saved.every == 0
                if saved and (stopped or elsewhere or evolution.finished or due):
                    saved.save(restart, state_of(evolution))
                if stopped:
                    break
        return [evolution for evolution in evolutions if evolution.hypervolume]

    def _concepts(self) -> list[Near]:
        from g3p.learners.concepts import ConceptPool  # only a grammar with NEAR needs it

        return ConceptPool(self.problem).for_grammar(self.settings)

    def _in_legs(
        self, space: Space, evolutions: list[Evolution], jobs: int, scheduler: str | None
    ) -> Generator[int, None, None]:
        """Restarts run elsewhere in legs of some seconds, between which they are saved and can be stopped."""
        run_leg = replace(self, problem=replace(self.problem, progress=go_on))._run_leg
        while legs := [(n, state_of(x), x.seconds) for n, x in enumerate(evolutions) if not x.finished]:
            with closing(run_all(run_leg, legs, jobs=jobs, scheduler=scheduler)) as ended:
                for _, (restart, state, seconds) in ended:
                    restore(evolutions[restart], space, state)
                    evolutions[restart].seconds = seconds
                    yield restart

    def _run_leg(self, leg: _Leg) -> _Leg:
        (restart, state, seconds), started = leg, time.monotonic()
        with closing(self.space()) as space:
            starting = [] if state["hypervolume"] else starting_rules(space)
            evolution = self._begin(space, restart, state, starting)
            length = max(_LEG_SECONDS, 4 * (time.monotonic() - started))  # each leg builds its index anew
            evolution.seconds = seconds
            while not evolution.finished and evolution.seconds <= seconds + length:
                evolution.step()
        return restart, state_of(evolution), evolution.seconds

    def _begin(self, space: Space, restart: int, state: State | None, starting: list[Tree]) -> Evolution:
        seeds = [seed_tree(space, seed) for seed in self.seeds] + starting
        evolution = Evolution(space, f"{self.problem.seed}/{restart}", seeds)
        if state:
            restore(evolution, space, state)
        if evolution.generation > self.settings.generations:
            raise ModelError(
                f"The checkpoint is at generation {evolution.generation}, past the "
                f"{self.settings.generations} that were asked for. Ask for at least as many."
            )
        return evolution


def _in_turn(evolutions: list[Evolution]) -> Generator[int, None, None]:
    for restart, evolution in enumerate(evolutions):
        while not evolution.finished:
            evolution.step()
            yield restart
