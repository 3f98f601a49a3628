"""Print the CPU seconds of a default card's fit to a file, with whichever g3p is on the path."""

import sys
import time
from statistics import median

import g3p

SEEDS = 3


def seconds(path: str, seed: int) -> float:
    bags, y = g3p.read(path)
    began = time.process_time()
    g3p.ScorecardClassifier(random_state=seed).fit(bags, y)
    return time.process_time() - began


if __name__ == "__main__":
    seconds(sys.argv[1], SEEDS)  # loads the kernels
    print(median(seconds(sys.argv[1], seed) for seed in range(SEEDS)))
