import json
import os
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pandas as pd
import psutil
import pytest
from distributed import Client
from threadpoolctl import threadpool_info

from g3p import parallel
from g3p.errors import G3PError
from g3p.evaluation.study import compare
from g3p.parallel import run_all
from tests.evaluation.toys import Spy, planted, without_times

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def most_threads(_):
    return max(pool["num_threads"] for pool in threadpool_info())


@pytest.mark.parametrize(("jobs", "fork"), [(1, False), (2, False), (2, True)])
def test_each_task_has_one_thread(jobs, fork):
    assert dict(run_all(most_threads, "abc", jobs=jobs, fork=fork)) == {0: 1, 1: 1, 2: 1}


def test_closing_runs_no_more():
    started = []
    with closing(run_all(started.append, range(5))) as finished:
        next(finished)
    assert started == [0]


def test_tasks_in_other_processes_begin_before_a_result_is_asked_for(tmp_path):
    files = [tmp_path / name for name in "ab"]
    with closing(run_all(Path.touch, files, jobs=2, fork=True)):
        deadline = time.monotonic() + 60
        while not all(map(Path.exists, files)):
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_call_beside_the_caller_gives_its_result_or_its_error(jobs):
    with parallel.beside(jobs) as start:
        process, failure = start(os.getpid), start(int, "x")
        assert (process() == os.getpid()) == (jobs == 1 or not parallel.CAN_FORK)
        with pytest.raises(ValueError, match="invalid literal"):
            failure()


def test_a_local_cluster_listens_on_loopback_only():
    def listening():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return {each.laddr for one in processes for each in one.net_connections() if each.status == "LISTEN"}

    before = listening()
    with parallel.local_cluster(1):
        assert {each.ip for each in listening() - before} == {"127.0.0.1"}


@pytest.mark.parametrize("fork", [False, True])
def test_a_task_that_kills_its_process_loses_no_other(fork):
    def die_on_two(task):  # local, so that a new worker need not import this module
        return os._exit(1) if task == 2 else -task

    results = dict(run_all(die_on_two, range(5), jobs=2, fork=fork, if_fatal="died"))
    assert results == {0: 0, 1: -1, 2: "died", 3: -3, 4: -4}
    with pytest.raises(G3PError, match="worker process died"):
        list(run_all(die_on_two, [2, 2], jobs=2, fork=fork))


@pytest.fixture
def cluster(tmp_path):
    """The address of a real scheduler on loopback, and the processes of its two workers."""
    processes, contact = [], tmp_path / "scheduler.json"
    environment = os.environ | {
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "DASK_TEMPORARY_DIRECTORY": str(tmp_path),
        "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "2s",  # the wait for data from the killed worker
    }

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", contact, *LOOPBACK]
        processes.append(subprocess.Popen(command, env=environment, cwd=tmp_path))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny")
        address = _address_in(contact)
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def _address_in(contact):
    for _ in range(1200):
        try:
            return json.loads(contact.read_text())["address"]
        except (OSError, ValueError):
            time.sleep(0.1)
    pytest.fail("The scheduler did not start.")


def test_dask_gives_the_local_results_though_a_worker_is_killed_midway(cluster):
    address, workers = cluster
    learners = {"rule": "rule:population=40,generations=3", "forest": "forest:trees=5", "spy": Spy(pause=0.1)}

    def kill_midway(done, planned):
        if done == planned // 3:
            workers[0].kill()

    remote = compare(learners, *planted(), folds=4, repeats=3, scheduler=address, progress=kill_midway).folds
    local = compare(learners, *planted(), folds=4, repeats=3).folds
    assert (workers[0].poll() is None, workers[1].poll() is None) == (False, True)
    assert remote["error"].tolist() == [""] * 36
    pd.testing.assert_frame_equal(without_times(remote), without_times(local), check_exact=True)
    assert dict(run_all(lambda _: os.getpid(), [0], scheduler=address)) == {0: workers[1].pid}
    with pytest.raises(ZeroDivisionError):
        list(run_all(lambda task: 1 / task, [0], scheduler=address))

    with Client(address, set_as_default=False) as client:
        for run in client.run, client.run_on_scheduler:
            run(lambda: sys.modules.update(dict.fromkeys(["g3p", "g3p.parallel"])))  # as if not installed
            with pytest.raises(G3PError, match="cannot import g3p"):
                list(run_all(abs, [1], scheduler=address))


@pytest.mark.parametrize("listening", [False, True], ids=["refuses", "stays silent"])
def test_an_unreachable_scheduler_is_an_error(listening, monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 0.3)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        address = f"tcp://127.0.0.1:{port.getsockname()[1]}"
        with pytest.raises(G3PError, match=f"No Dask scheduler answered at {address}"):
            list(run_all(abs, [1], scheduler=address))


def test_without_dask_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(G3PError, match=r"g3p\[dask\]"):
        list(run_all(abs, [1], scheduler="unused"))
