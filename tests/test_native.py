"""These tests check the cache of compiled kernels, and the optional bounds checks."""

import dis
import os
import subprocess
import sys

import pytest

from gramdsl.native.fingerprint import iterate_name_loads

SCRIPT = """
import sys
import numpy as np
from gramdsl.api import Array, Struct, entry
class Table(Struct):
    items: Array[float]
    @entry
    def get_scaled_item(self, index: int, factor: float) -> float:
        return self.items[index] * factor
print(Table(items=np.array([1.0, 2.0])).get_scaled_item(int(sys.argv[1]), 1.25), "numba" in sys.modules)
"""


@pytest.fixture
def run_script(tmp_path):
    """Return a function that runs `SCRIPT` in a new process with its own kernel cache."""

    def run(index=1, cache=tmp_path / "cache"):
        environment = os.environ | {"GRAMDSL_CACHE": str(cache)}
        return subprocess.run(
            [sys.executable, "-c", SCRIPT, str(index)], capture_output=True, text=True, env=environment
        )

    return run


def test_kernel_is_recompiled_only_if_its_cache_file_is_corrupt(run_script, tmp_path):
    assert [run_script().stdout, run_script().stdout] == ["2.5 True\n", "2.5 False\n"]
    (cache_file,) = (tmp_path / "cache").glob("*/*")
    cache_file.write_bytes(cache_file.read_bytes()[:-9])
    assert [run_script().stdout, run_script().stdout] == ["2.5 True\n", "2.5 False\n"]


def test_kernel_runs_when_the_cache_is_not_writable(run_script, tmp_path):
    (tmp_path / "file").touch()
    assert run_script(cache=tmp_path / "file" / "cache").stdout == "2.5 True\n"


def test_index_out_of_bounds_aborts_the_process(run_script):
    assert run_script(2).returncode < 0
    assert run_script(-1).returncode < 0


def test_name_loads_match_the_disassembler_with_extended_arguments():
    calls = "\n".join(f"    module{index}.function{index}(constant{index}.field)" for index in range(300))
    namespace = {}
    exec(f"def function():\n{calls}", namespace)
    code = namespace["function"].__code__

    instructions = dis.get_instructions(code)
    expected = [(item.opcode, item.argval) for item in instructions if item.opcode in dis.hasname]
    assert list(iterate_name_loads(code)) == expected
