import time

from numba.core.compiler_lock import global_compiler_lock

from g3p.evaluation.cross_validation import cpu_seconds


def test_time_spent_compiling_is_left_out(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "process_time", lambda: now[0])
    monkeypatch.setattr("numba.core.event.timer", lambda: now[0])

    def work():
        now[0] += 1
        with global_compiler_lock:
            now[0] += 10
            with global_compiler_lock:
                now[0] += 100
        now[0] += 2

    assert cpu_seconds(work) == 3
