"""Small data and learners for studies. They have a module of their own so that workers can import them."""

import time

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin


def planted(n_bags=40, seed=0):
    """Bags of three rows. In every second bag, one row has a high first column."""
    bags = list(np.random.default_rng(seed).normal(size=(n_bags, 3, 3)).round(3))
    for bag in bags[::2]:
        bag[0, 0] += 6
    return bags, np.array(["yes", "no"] * (n_bags // 2))


def planted_table(n_bags=40, seed=0):
    """The same as a table, with a `site` for every four bags and a `part` of the user's own split."""
    bags, y = planted(n_bags, seed)
    table = pd.DataFrame(np.vstack(bags), columns=["a", "b", "c"])
    bag = np.repeat(np.arange(n_bags), 3)
    return table.assign(bag=bag, site=bag // 4, part=bag // 2 % 3, label=y[bag])


def without_times(folds):
    return folds.drop(columns="seconds").reset_index(drop=True)


class Spy(ClassifierMixin, BaseEstimator):
    """Guesses at random, notes what it is given, and fails where the bag `needs` is not a training bag."""

    fits = []  # noqa: RUF012

    def __init__(self, tag=None, needs=None, pause=0.0, positive=None, random_state=None):
        self.tag = tag
        self.needs = needs
        self.pause = pause
        self.positive = positive
        self.random_state = random_state

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        self.ids_, self.weights_ = list(X.ids), sample_weight
        Spy.fits.append(self)
        time.sleep(self.pause)
        if self.needs is not None and self.needs not in self.ids_:
            raise RuntimeError("no such bag")
        return self

    def predict(self, X):
        return np.random.default_rng(self.random_state).choice(self.classes_, len(X))
