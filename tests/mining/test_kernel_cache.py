"""Loading kernels from their cache files, also from those that a power cut has damaged."""

import subprocess
import sys
from pathlib import Path

import pytest

from streamfim.mining import jit


def double(number):
    return 2 * number


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: bytes(len(data))],
    ids=["empty", "cut short", "zeros"],
)
def test_a_damaged_kernel_is_compiled_and_cached_again(tmp_path, monkeypatch, pattern, damage):
    monkeypatch.setattr(jit, "_cache_root", lambda: tmp_path)
    first = jit.kernel(double)
    first(1)
    (file,) = Path(first.stats.cache_path).glob(pattern)
    assert file.is_relative_to(tmp_path)
    file.write_bytes(damage(file.read_bytes()))

    for expected_hits in (0, 1):
        restarted = jit.kernel(double)
        assert restarted(21) == 42
        assert restarted.stats.cache_hits.total() == expected_hits


def test_cached_kernels_run_without_importing_numbas_compiler_library():
    script = """
import sys, streamfim
print(streamfim.mine([["tea", "jam"]] * 2, min_count=2).rules[0].lift, "numba.np.linalg" in sys.modules)
"""
    _, restarted = (subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2))
    assert restarted == "1.0 False\n"
