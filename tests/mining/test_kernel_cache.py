"""Cache files that a power cut has damaged."""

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
