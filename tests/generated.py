"""Seeded data and grammars for the tests of the search."""

import numpy as np
import pandas as pd

import g3p
from g3p.data.bags import Bags, Store, one_table
from g3p.data.columns import Column
from g3p.grammar.notation import Source
from g3p.grammar.productions import compile_grammar, load_grammar
from g3p.rules.predicates import CategoricalTerm, Near, NumericTerm
from g3p.search.scoring import Space
from g3p.settings import SearchSettings

CONCEPT = Near(
    (NumericTerm("a", 0.5, 0.3), NumericTerm("b", 0.4, 0.5), CategoricalTerm("colour", "red", 0.4))
)


def mixed_bags(seed, sizes=None, tabular=False):
    """Two uniform columns, one of whole numbers and one of categories; the last two have missing values."""
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 9, 120) if sizes is None else np.asarray(sizes)
    rows = sizes.sum()
    cells = {
        "a": random.random(rows),
        "b": random.random(rows),
        "n": np.where(random.random(rows) < 0.15, np.nan, random.integers(0, 6, rows)),
        "colour": random.integers(-1, 4, rows).astype(np.int32),
    }
    columns = (Column("a"), Column("b"), Column("n"), Column("colour", ("red", "green", "blue", "grey")))
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    return Bags(Store(columns, cells, one_table(offsets), np.arange(len(sizes)), tabular=tabular))


def planted(text, seed=0, noise=0.0, **shape):
    """Bags, and labels that follow a rule but for a share of flips."""
    bags = mixed_bags(seed, **shape)
    flipped = np.random.default_rng(seed + 1).random(len(bags)) < noise
    return bags, (g3p.parse_rule(text).condition.holds(bags) ^ flipped).astype(int)


def noisy(seed=0):
    return planted("SOME row HAS a > 0.6 AND b <= 0.4", seed, noise=0.15)


def table(**columns):
    return g3p.read(pd.DataFrame(columns), bag="none")


def grammar_of(text):
    return compile_grammar(Source("my.lark", text))


def space_of(grammar, bags=None, weights=None, threads=1, constraints=None, target=None, **settings):
    """`grammar` is a shipped name or a text. By default every other case is positive."""
    bags = mixed_bags(0) if bags is None else bags
    loaded = grammar_of(grammar) if ":" in grammar else load_grammar(grammar)
    concepts = [CONCEPT] if set(CONCEPT.columns) <= {column.name for column in bags.columns} else []
    target = np.arange(len(bags)) % 2 == 0 if target is None else target
    return Space(
        loaded, bags, target, SearchSettings(**settings), weights, lambda: concepts, threads, constraints
    )


def quick(grammar="mi", **settings):
    return g3p.RuleClassifier(grammar, **{"population": 150, "generations": 15, "random_state": 0} | settings)
