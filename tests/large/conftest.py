from contextlib import chdir, nullcontext
from types import SimpleNamespace

import cloudpickle as pickle
import pytest

from g3p import parallel


@pytest.fixture
def in_this_process(monkeypatch):
    """In place of a cluster. Tasks and results are still pickled, and finish in another order."""
    cluster = SimpleNamespace(runs=1, folder=".")

    def run_all(function, tasks, scheduler=None, usual=parallel.run_all, **options):
        return on_cluster(function, tasks) if scheduler else usual(function, tasks, **options)

    def on_cluster(function, tasks):
        for index, task in reversed(list(enumerate(tasks))):
            with chdir(cluster.folder):
                results = [pickle.loads(pickle.dumps(function))(task) for _ in range(cluster.runs)]
            yield index, pickle.loads(pickle.dumps(results[-1]))

    monkeypatch.setattr(parallel, "local_cluster", lambda _: nullcontext("this process"))
    monkeypatch.setattr(parallel, "run_all", run_all)
    return cluster
