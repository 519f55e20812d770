import os
import subprocess
import sys
from typing import Any, NamedTuple

import numba
import numpy as np
import pytest
from numba.core.errors import NumbaError

from robotd.learn.jit import kernel

CALLEE = "from robotd.learn.jit import inner\n@inner\ndef number():\n    return {}\n"
CALLER = """
from robotd.learn.jit import kernel
from kernels.callee import number

@kernel
def answer():
    return number()

print(answer(), "cached" if answer.stats.cache_hits else "compiled")
"""


@pytest.fixture
def start(tmp_path):
    """Start a process that calls a kernel, whose callee is in another file."""
    package = tmp_path / "kernels"
    package.mkdir()
    (package / "__init__.py").write_text("")
    (package / "caller.py").write_text(CALLER)
    (package / "callee.py").write_text(CALLEE.format(1))

    def start(cache=tmp_path / "cache"):
        command = [sys.executable, "-B", "-c", "import kernels.caller"]
        env = os.environ | {"ROBOTD_CACHE_DIR": str(cache)}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).strip()

    return start


def test_the_cache_is_used_until_a_callee_in_another_file_changes(start, tmp_path):
    assert [start(), start()] == ["1 compiled", "1 cached"]
    (tmp_path / "kernels" / "callee.py").write_text(CALLEE.format(2))
    assert start() == "2 compiled"


def test_truncated_cache_files_cost_one_compile(start, tmp_path):
    start()
    for pattern in ("*.nbc", "*.nbi"):
        (file,) = (tmp_path / "cache").rglob(pattern)
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
        assert start() == "1 compiled"
    assert start() == "1 cached"


def test_kernels_run_with_nowhere_to_cache_them(start, tmp_path):
    # Not even root can make a folder inside a file.
    assert start(cache=tmp_path / "kernels" / "caller.py" / "cache") == "1 compiled"


def test_kernels_count_no_references_and_cannot_allocate():
    @kernel
    def first(rows):
        row = rows[0]
        return row[0] if len(row) else 0.0

    @kernel
    def allocate():
        return np.zeros(3)[0]

    first._cache.disable()
    assert first(np.ones((2, 2))) == 1
    assert "NRT_" not in first.inspect_llvm(first.signatures[0])
    with pytest.raises(NumbaError, match=r"NRT|returning of array"):
        allocate()


def test_a_kernel_is_compiled_again_when_a_callee_in_another_package_changes(start, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "__init__.py").write_text(CALLEE.format(1))
    (tmp_path / "kernels" / "caller.py").write_text(CALLER.replace("kernels.callee", "other"))
    assert [start(), start()] == ["1 compiled", "1 cached"]
    (tmp_path / "other" / "__init__.py").write_text(CALLEE.format(2))
    assert start() == "2 compiled"


def test_a_kernel_that_another_calls_is_cached_for_its_next_caller(start, tmp_path):
    (tmp_path / "kernels" / "callee.py").write_text(CALLEE.format(1).replace("inner", "kernel"))
    caller = CALLER.replace("answer.stats", "number._inner.stats")
    (tmp_path / "kernels" / "caller.py").write_text(caller)
    assert start() == "1 compiled"
    for file in (tmp_path / "cache").rglob("*.answer-*"):
        file.unlink()
    assert start() == "1 cached"


class Fields(NamedTuple):
    flag: bool
    small: Any
    rows: Any
    pair: tuple[float, int]
    records: Any
    part: Any


class RobotdFields(Fields):
    __module__ = "robotd.learn.example"


def test_a_large_state_is_passed_as_one_pointer_and_reads_as_any_tuple():
    def read(state, out):
        _, small, rows, pair, _, part = state
        out[0], out[1], out[2] = state.flag, small[1], rows[1, 0] + len(rows)
        out[3], out[4], out[5] = pair[0] * pair[1], part.rows[0, 2], state[-1].part
        part.records[0]["count"] += part.flag

    def nested(kind):
        small, rows = np.array([3, 4], np.int8), np.arange(6.0).reshape(2, 3)
        part = kind(True, small, -rows, (0.0, 0), np.zeros(1, [("count", int)]), np.float32(9))
        return kind(False, small, rows[:, ::2], (1.5, 4), np.zeros(0), part)

    compiled = kernel(read)
    compiled._cache.disable()
    for kind, by_pointer in ((RobotdFields, True), (Fields, False)):
        compiled(state := nested(kind), out := np.zeros(6))
        assert (out.tolist(), state.part.records["count"]) == ([0, 4, 5, 6, -2, 9], 1)
        model = compiled.targetctx.data_model_manager[numba.typeof(state)]
        assert model.get_value_type().is_pointer == by_pointer
