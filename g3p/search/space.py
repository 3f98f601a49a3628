"""A grammar on one set of training bags: the rules that may be made, and the means to score them."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.grammar.derivation import Deriver
from g3p.grammar.primitives import Language, Tree
from g3p.grammar.productions import Grammar
from g3p.grammar.values import ConceptSource, Values
from g3p.rules.node import Trend
from g3p.search.index import Index, cuts_within_budget
from g3p.search.kernel import Floats
from g3p.search.scoring import Scorer
from g3p.search.scouting import scout


class Space:
    def __init__(
        self,
        grammar: Grammar,
        bags: Bags,
        target: NDArray[np.bool_],
        weights: Floats | None = None,
        concepts: ConceptSource = tuple,
        threads: int = 1,
        trends: Mapping[str, Trend] | None = None,
    ) -> None:
        """`concepts` is called only if the grammar has NEAR. `trends` are those that rules should keep."""
        self.target, self.weights = target, weights
        self.values = Values(bags, target, cuts_within_budget(bags, grammar), concepts)
        self.index = Index(bags, self.values, target, trends or {})
        self.language = Language(grammar, self.values, self.index.encode)
        self.scorer = Scorer(self.index, target, weights, threads)

    def close(self) -> None:
        """Free the index now. Cycles would keep it until a collection, by when the next fold has its own."""
        self.index.close()

    @cached_property
    def deriver(self) -> Deriver:
        return Deriver(self.language)

    @cached_property
    def scouted(self) -> list[Tree]:
        """The best of the shortest rules about order and bursts, if the grammar and the data allow any."""
        return scout(self.language, self.values, self.scorer, self.deriver)
