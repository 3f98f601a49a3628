"""Running the searches of one fit: in turn or side by side, with progress and checkpoints."""

import hashlib
import time
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from g3p.errors import ModelError
from g3p.grammar.productions import Grammar
from g3p.learners.problem import Problem, Progress, part_of
from g3p.learners.spaces import space_for
from g3p.parallel import run_all
from g3p.rules.storage_codec import encode
from g3p.rules.tree import Condition
from g3p.search.checkpoint import Checkpoint, SavedSearches, State, restore, state_of
from g3p.search.evolution import Evolution
from g3p.search.seeds import seed_tree
from g3p.search.settings import Settings
from g3p.search.space import Space

_FREE_TO_CHANGE = ("generations", "time_budget", "patience", "prune")  # they only end a search, or follow it


@dataclass(frozen=True)
class Search:
    """All that a search depends on. It pickles, so that a restart can run elsewhere."""

    problem: Problem
    grammar: Grammar
    settings: Settings
    seeds: tuple[Condition, ...]

    def space(self, threads: int = 1) -> Space:
        return space_for(self.grammar, self.problem, self.settings.max_size, threads)

    def saved_in(self, checkpoint: Checkpoint | None) -> SavedSearches | None:
        return (
            None
            if checkpoint is None
            else SavedSearches(checkpoint, self.problem.part or 0, self._identity())
        )

    def in_turn(self, space: Space, restarts: int, saved: SavedSearches | None) -> list[Evolution]:
        evolutions = [
            self._begin(space, restart, saved and saved.load(restart)) for restart in range(restarts)
        ]
        for restart, evolution in enumerate(evolutions):
            if self._run(evolution, part_of(self.problem.progress, restart, restarts), saved, restart):
                break
        return [evolution for evolution in evolutions if evolution.hypervolume]

    def side_by_side(
        self, space: Space, restarts: int, saved: SavedSearches | None, jobs: int, scheduler: str | None
    ) -> list[Evolution]:
        """Progress, a request to stop and the checkpoint are heeded as each restart ends."""
        tasks = [(restart, saved and saved.load(restart)) for restart in range(restarts)]
        evolutions = [self._begin(space, *task) for task in tasks]
        elsewhere = replace(self, problem=replace(self.problem, progress=_go_on))
        with closing(
            run_all(partial(Search._finished, elsewhere), tasks, jobs=jobs, scheduler=scheduler)
        ) as ends:
            for done, (restart, state) in enumerate(ends, 1):
                restore(evolutions[restart], space.language, state)
                if saved:
                    saved.save(restart, state)
                if self.problem.progress(done, restarts):
                    break
        return [evolution for evolution in evolutions if evolution.hypervolume]

    def _finished(self, task: tuple[int, State | None]) -> State:
        evolution = self._begin(self.space(), *task)
        self._run(evolution, _go_on, None, task[0])
        return state_of(evolution)

    def _begin(self, space: Space, restart: int, state: State | None) -> Evolution:
        seeds = [seed_tree(space, self.settings, seed) for seed in self.seeds]
        evolution = Evolution(space, self.settings, f"{self.problem.seed}/{restart}", seeds)
        if state:
            restore(evolution, space.language, state)
        if evolution.generation > self.settings.generations:
            raise ModelError(
                f"The checkpoint is at generation {evolution.generation}, past the {self.settings.generations} "
                "that were asked for. Ask for at least as many."
            )
        return evolution

    def _run(
        self, evolution: Evolution, progress: Progress, saved: SavedSearches | None, restart: int
    ) -> bool:
        """Whether `progress` stopped it."""
        budget, started = self.settings.time_budget, time.monotonic()
        stopped = late = False
        while not (evolution.finished or stopped or late):
            evolution.step()
            if saved and saved.every and evolution.generation % saved.every == 0:
                saved.save(restart, state_of(evolution))
            stopped = bool(progress(evolution.generation, self.settings.generations))
            late = budget is not None and time.monotonic() - started >= budget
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
            **encode(settings),
        }


def _go_on(done: int, planned: int) -> bool:
    return False
