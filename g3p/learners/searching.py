"""Running the searches of one fit: in turn or side by side, with progress and checkpoints."""

import hashlib
import logging
import math
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from g3p.errors import ModelError
from g3p.grammar.loading import former_edition
from g3p.grammar.productions import Grammar
from g3p.learners.problem import Problem, Progress, go_on, part_of
from g3p.learners.spaces import space_for
from g3p.parallel import run_all
from g3p.records import encode, replace
from g3p.rules.conditions import Condition
from g3p.rules.node import Trend
from g3p.search.checkpoint import Checkpoint, SavedSearches, State, restore, state_of
from g3p.search.evolution import Evolution
from g3p.search.seeds import seed_tree
from g3p.search.settings import Settings
from g3p.search.space import Space

logger = logging.getLogger(__name__)

_FREE_TO_CHANGE = ("generations", "time_budget", "patience", "prune")  # they only end a search, or follow it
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
    settings: Settings
    seeds: tuple[Condition, ...]
    trends: Mapping[str, Trend]

    def space(self, threads: int = 1) -> Space:
        return space_for(self.grammar, self.problem, self.settings.max_size, threads, self.trends)

    def saved_in(self, checkpoint: Checkpoint | None) -> SavedSearches | None:
        return None if checkpoint is None else self._saved(checkpoint)

    def as_begun(self, checkpoint: Checkpoint | None) -> "Search":
        """Itself, or the same in an earlier edition of its grammar, if only that one has a checkpoint."""
        if not (checkpoint and checkpoint.resume and (former := former_edition(self.grammar))):
            return self
        older = replace(self, grammar=former)
        if self._saved(checkpoint).can_resume() or not older._saved(checkpoint).can_resume():
            return self
        logger.info(f"The search goes on with the earlier {self.grammar.source.name} that it began with.")
        return older

    def in_turn(self, space: Space, restarts: int, saved: SavedSearches | None) -> list[Evolution]:
        evolutions = [
            self._begin(space, restart, saved.load(restart) if saved else None) for restart in range(restarts)
        ]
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
        evolutions = [self._begin(space, leg.restart, leg.state) for leg in legs]
        run_leg = partial(Search._run_leg, replace(self, problem=replace(self.problem, progress=go_on)))
        planned = restarts * self.settings.generations
        while legs:
            with closing(run_all(run_leg, legs, jobs=jobs, scheduler=scheduler)) as ended:
                legs = []
                for _, leg in ended:
                    restore(evolutions[leg.restart], space.language, leg.state)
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

    def _saved(self, checkpoint: Checkpoint) -> SavedSearches:
        return SavedSearches(checkpoint, self.problem.part or 0, self._identity())

    def _run_leg(self, leg: _Leg) -> _Leg:
        started = time.monotonic()
        with closing(self.space()) as space:
            evolution = self._begin(space, leg.restart, leg.state)
            ready = time.monotonic()
            length = max(_LEG_SECONDS, 4 * (ready - started))  # each leg builds its index anew
            self._run(evolution, go_on, None, leg.restart, min(length, self._budget - leg.seconds))
        return _Leg(leg.restart, state_of(evolution), leg.seconds + time.monotonic() - ready)

    def _begin(self, space: Space, restart: int, state: State | None) -> Evolution:
        seeds = [seed_tree(space, self.settings, seed) for seed in self.seeds]
        evolution = Evolution(space, self.settings, f"{self.problem.seed}/{restart}", seeds)
        if state:
            restore(evolution, space.language, state)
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

    def _identity(self) -> dict[str, Any]:
        problem = self.problem
        settings = {
            name: value for name, value in asdict(self.settings).items() if name not in _FREE_TO_CHANGE
        }
        return {
            "data": problem.bags.fingerprint(),
            "labels": hashlib.sha256(problem.target.tobytes()).hexdigest(),
            "weights": None
            if problem.weights is None
            else hashlib.sha256(problem.weights.tobytes()).hexdigest(),
            "grammar": hashlib.sha256(self.grammar.source.text.encode()).hexdigest(),
            "seed": problem.seed,
            "seed rules": encode(self.seeds),
            "increasing or decreasing columns": self.trends or None,
            **encode(settings),
        }
