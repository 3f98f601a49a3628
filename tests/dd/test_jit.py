"""A cached kernel is used again until something that was compiled into it changes."""

import importlib
import os
import subprocess
import sys

import pytest

SHARED = """
from typing import NamedTuple
import numpy as np
from dd import kernel

CODE = 1
IMPORTED = 10
INDIRECT = 100
TABLE = np.array([1000, 0])
UNUSED = 5

class Pair(NamedTuple):
    first: int
    second: int

@kernel(fastmath={"nsz", "contract", "reassoc"})
def helper(number):
    return number + INDIRECT
"""
CALLER = """
from dd import kernel
import jit_shared as shared
from jit_shared import IMPORTED, helper

@kernel()
def total(pair):
    return helper(pair.first) + shared.CODE + IMPORTED + table()

@kernel()
def table():
    return shared.TABLE[0]

def run():
    return total(shared.Pair(first=0, second=7)), len(total.stats.cache_hits)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Write the module that a kernel uses, and give the kernel's result and whether it was cached."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python's own cache goes by size and second
    (tmp_path / "jit_caller.py").write_text(CALLER)

    def forget():
        for name in ("jit_caller", "jit_shared"):
            sys.modules.pop(name, None)

    def installed(text):
        forget()
        (tmp_path / "jit_shared.py").write_text(text)
        importlib.invalidate_caches()
        return importlib.import_module("jit_caller").run()

    yield installed
    forget()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("CODE = 1", "CODE = 2", 1112),
        ("IMPORTED = 10", "IMPORTED = 20", 1121),
        ("INDIRECT = 100", "INDIRECT = 200", 1211),
        ("[1000, 0]", "[2000, 0]", 2111),
        ("number + INDIRECT", "number - INDIRECT", 911),
        ("first: int\n    second: int", "second: int\n    first: int", 1111),
    ],
)
def test_a_change_in_another_module_compiles_the_kernel_again(install, old, new, expected):
    assert install(SHARED) == (1111, 0)
    assert install(SHARED.replace(old, new)) == (expected, 0)


def test_an_unrelated_change_keeps_the_cache_also_for_another_process(install):
    assert install(SHARED) == (1111, 0)
    assert install(SHARED.replace("UNUSED = 5", "UNUSED = 6\n\n# A comment.")) == (1111, 1)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": "random"}
    command = [sys.executable, "-c", "import jit_caller; print(*jit_caller.run())"]
    assert subprocess.check_output(command, env=environment, text=True).split() == ["1111", "1"]


def test_a_cache_that_names_a_class_which_has_gone_is_compiled_again(install, tmp_path):
    assert install(SHARED) == (1111, 0)
    renamed = SHARED.replace("class Pair", "class Couple")
    (tmp_path / "jit_caller.py").write_text(CALLER.replace("Pair", "Couple"))
    assert install(renamed) == (1111, 0)
    assert install(renamed) == (1111, 1)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_compiled_again(install, tmp_path, suffix):
    install(SHARED)
    for file in tmp_path.rglob(f"*.{suffix}"):
        file.write_bytes(file.read_bytes()[:40])
    assert install(SHARED) == (1111, 0)
