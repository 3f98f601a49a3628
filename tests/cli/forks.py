"""A command in a process of its own. It is forked, which spares it seconds of importing and loading."""

import multiprocessing
import os
import signal
import sys
import time
import warnings
from contextlib import contextmanager

from g3p.cli.main import main

PATIENCE = 300  # seconds; enough to compile every kernel on a busy machine


class Command:
    """It has its own process group, and draws its progress as on a terminal."""

    def __init__(self, arguments, prepare):
        pipes = [os.pipe(), os.pipe()]
        self.process = multiprocessing.get_context("fork").Process(
            target=_run, args=(list(map(str, arguments)), pipes, prepare)
        )
        self.process.start()
        for _, writing in pipes:
            os.close(writing)
        self.stdout, self.stderr = (os.fdopen(reading, "rb") for reading, _ in pipes)

    def signal(self, number):
        """Signal the whole group, as a terminal does."""
        os.killpg(self.process.pid, number)

    def wait_for_text(self, text):
        seen = b""
        while text.encode() not in seen:
            more = self.stderr.read1()
            assert more, seen.decode()
            seen += more

    def wait_for_files(self, folder, pattern, count=1):
        deadline = time.monotonic() + PATIENCE
        while len(list(folder.glob(pattern))) < count:
            assert self.process.is_alive() and time.monotonic() < deadline
            time.sleep(0.02)

    def finish(self, status):
        """What it printed, and its notices."""
        notices, printed = self.stderr.read().decode(), self.stdout.read().decode()
        self.process.join(PATIENCE)
        assert self.process.exitcode == status and "Traceback" not in notices, notices
        return " ".join(printed.split()), notices

    def stop(self, number):
        self.signal(number)
        return self.finish(128 + number)


@contextmanager
def running(*arguments, prepare=lambda: None):
    command = Command(arguments, prepare)
    with command.stdout, command.stderr:
        try:
            yield command
        finally:
            if command.process.is_alive():
                command.signal(signal.SIGKILL)
            command.process.join()


def _run(arguments, pipes, prepare):
    os.setsid()
    os.environ.update(FORCE_COLOR="1", TERM="xterm", NO_COLOR="1")
    for number, (reading, writing) in enumerate(pipes, 1):
        os.close(reading)
        os.dup2(writing, number)
    sys.stdout, sys.stderr = (os.fdopen(number, "w", 1, "utf-8") for number in (1, 2))
    warnings.simplefilter("ignore", DeprecationWarning)  # as outside pytest
    prepare()
    main(arguments, prog_name="g3p")
