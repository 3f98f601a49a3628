"""Fit each learner alone, in two threads at once, after a fork and under spawn, and print the models."""

import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import dd
import g3p


def fit_all(path):
    bags, y = g3p.read(path)
    shared = {"random_state": 0, "n_jobs": 2}
    learners = [
        g3p.RuleClassifier(population=60, generations=10, **shared),
        g3p.ConceptClassifier(dd.BoostedDD(rounds=3), **shared),
        g3p.ScorecardClassifier(max_rules=1, grammar="conjunctive", **shared),
    ]
    return [learner.fit(bags, y).export("text") for learner in learners]


if __name__ == "__main__":
    data = sys.argv[1]
    with ThreadPoolExecutor(2) as threads:  # first, so that they also race to import and load the kernels
        found = {"threads": [text for texts in threads.map(fit_all, [data] * 2) for text in texts]}
    found["alone"] = fit_all(data)
    for method in ("fork", "spawn"):
        with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            found[method] = pool.submit(fit_all, data).result()
    print(json.dumps(found))
