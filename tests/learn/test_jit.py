import os
import subprocess
import sys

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
