"""Running the searches of one fit: in turn or side by side, with progress and checkpoints."""

import hashlib
import math
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from g3p.errors import ModelError
from g3p.grammar.primitives import Tree
from g3p.grammar.productions import Grammar
from g3p.learners.near import ConceptPool
from g3p.learners.problem import Problem, Progress, go_on, part_of
from g3p.parallel import run_all
from g3p.records import encode, replace
from g3p.rules.conditions import Condition
from g3p.rules.functions import Direction
from g3p.rules.special import special_values
from g3p.search.checkpoint import Checkpoint, SavedSearches, State, restore, state_of
from g3p.search.evolution import Evolution, seed_tree
from g3p.search.local_search import LocalSearch
from g3p.search.scoring import Space
from g3p.settings import SearchSettings

# The other settings that users give only end a search, or follow it.
_SAME_ON_RESUMING = (
    "population",
    "archive",
    "crossover",
    "mutation",
    "max_depth",
    "max_size",
    "size_objective",
    "min_sensitivity",
    "min_specificity",
)
_LEG_SECONDS = 5


@dataclass(frozen=True)
class _Leg:
    restart: int
    state: Any  # a `State`, or None before the first leg
    seconds: float = 0  # of search so far


@dataclass(frozen=True)
class Search:
    """All that a search depends on. It pickles, so that a restart can run elsewhere."""

    problem: Problem
    grammar: Grammar
    settings: SearchSettings
    seeds: tuple[Condition, ...]
    constraints: Mapping[str, Direction]

    def space(self, threads: int = 1) -> Space:
        problem, settings = self.problem, self.settings

        def concepts() -> Any:
            return ConceptPool(problem).for_grammar(settings)

        return Space(
            self.grammar,
            problem.bags,
            problem.target,
            settings,
            problem.weights,
            concepts,
            threads,
            self.constraints,
            specials=special_values(problem.bags, problem.special),
        )

    def saved_in(self, checkpoint: Checkpoint) -> SavedSearches:
        problem, weights = self.problem, self.problem.weights
        identity = {
            "labels": hashlib.sha256(problem.target.tobytes()).hexdigest(),
            "weights": None if weights is None else hashlib.sha256(weights.tobytes()).hexdigest(),
            "seed": problem.seed,
            "seed rules": encode(self.seeds),
            "increasing or decreasing columns": self.constraints or None,
            "special values": problem.special or None,
            **encode({name: getattr(self.settings, name) for name in _SAME_ON_RESUMING}),
        }
        return SavedSearches(checkpoint, problem.part or 0, problem.bags, self.grammar, identity)

    def in_turn(self, space: Space, restarts: int, saved: SavedSearches | None) -> list[Evolution]:
        states = [saved.load(restart) if saved else None for restart in range(restarts)]
        starting = [] if all(states) else LocalSearch(space).first_generation()
        evolutions = [self._begin(space, restart, state, starting) for restart, state in enumerate(states)]
        for restart, evolution in enumerate(evolutions):
            if self._run(
                evolution, part_of(self.problem.progress, restart, restarts), saved, restart, self._budget
            ):
                break
        return [evolution for evolution in evolutions if evolution.hypervolume]

    def side_by_side(
        self, space: Space, restarts: int, saved: SavedSearches | None, jobs: int, scheduler: str | None
    ) -> list[Evolution]:
        """Restarts run elsewhere in legs of some seconds, between which they are saved and can be stopped."""
        legs = [_Leg(restart, saved.load(restart) if saved else None) for restart in range(restarts)]
        evolutions = [self._begin(space, leg.restart, leg.state, []) for leg in legs]
        run_leg = partial(Search._run_leg, replace(self, problem=replace(self.problem, progress=go_on)))
        planned = restarts * self.settings.generations
        while legs:
            with closing(run_all(run_leg, legs, jobs=jobs, scheduler=scheduler)) as ended:
                legs = []
                for _, leg in ended:
                    restore(evolutions[leg.restart], space, leg.state)
                    if saved:
                        saved.save(leg.restart, leg.state)
                    if not evolutions[leg.restart].finished and leg.seconds < self._budget:
                        legs.append(leg)
                    if self.problem.progress(sum(max(each.generation, 0) for each in evolutions), planned):
                        legs = []
                        break
        return [evolution for evolution in evolutions if evolution.hypervolume]

    @property
    def _budget(self) -> float:
        return math.inf if self.settings.time_budget is None else self.settings.time_budget

    def _run_leg(self, leg: _Leg) -> _Leg:
        started = time.monotonic()
        with closing(self.space()) as space:
            evolution = self._begin(
                space, leg.restart, leg.state, [] if leg.state else LocalSearch(space).first_generation()
            )
            ready = time.monotonic()
            length = max(_LEG_SECONDS, 4 * (ready - started))  # each leg builds its index anew
            self._run(evolution, go_on, None, leg.restart, min(length, self._budget - leg.seconds))
        return _Leg(leg.restart, state_of(evolution), leg.seconds + time.monotonic() - ready)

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

    def _run(
        self,
        evolution: Evolution,
        progress: Progress,
        saved: SavedSearches | None,
        restart: int,
        seconds: float,
    ) -> bool:
        """Whether `progress` stopped it."""
        deadline, stopped, late = time.monotonic() + seconds, False, False
        while not (evolution.finished or stopped or late):
            evolution.step()
            if saved and saved.every and evolution.generation % saved.every == 0:
                saved.save(restart, state_of(evolution))
            stopped = bool(progress(evolution.generation, self.settings.generations))
            late = time.monotonic() >= deadline
        if saved:
            saved.save(restart, state_of(evolution))
        return stopped
