"""What only a real process shows: signals, pipes, a terminal, imports and the compiler."""

import os
import pty
import re
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.processes import STREAMFIM, environment, run

pytestmark = pytest.mark.slow

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@contextmanager
def started(*arguments, env=None, **streams):
    with subprocess.Popen([STREAMFIM, *arguments], env=environment(**env or {}), **PIPES | streams) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(stream, text):
    """Read up to the first line that holds `text`, and return the lines before it."""
    earlier_lines = []
    for line in stream:
        if text in line:
            return earlier_lines
        earlier_lines.append(line)
    pytest.fail(f"no line holds {text!r}: {earlier_lines}")


def test_a_closed_pipe_ends_quietly(folder):
    (folder / "wide.csv").write_text("a,b,c,d,e,f,g,h,i\n" * 2)
    with started("mine", "wide.csv", "--output", "jsonl") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read().splitlines()[-1].startswith(b"Settings")
        assert process.wait() == 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_is_a_failure():
    with Path("/dev/full").open("wb") as full, started("mine", "book.csv", stdout=full) as process:
        assert process.stderr.read().splitlines()[-1] == b"Error: No space left on device."
        assert process.wait() == 1


def test_ctrl_c_while_reading():
    with started("mine", "-") as process:
        process.stdin.write(b"a,b\na,c\n")
        process.stdin.flush()
        read_until(process.stderr, b"read with")
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read(), process.stdout.read()) == (1, b"Interrupted.\n", b"")


def test_the_first_mine_says_that_it_is_compiling_and_can_be_interrupted(folder):
    with started("mine", "book.csv", env={"NUMBA_CACHE_DIR": str(folder / "cache")}) as process:
        read_until(process.stderr, b"Compiling")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 1
        assert process.stderr.read().splitlines()[-1] == b"Interrupted."


def test_a_later_mine_compiles_nothing_and_imports_no_server_or_frame_library():
    run("mine", "book.csv")
    said = run("mine", "book.csv", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = set(re.findall(r"\| +(\w+)", said))
    assert "numba" in imported
    assert imported.isdisjoint({"pandas", "polars", "pyarrow", "kafka", "redis", "fastapi", "uvicorn", "plotly"})
    assert "Compiling" not in said


def test_a_terminal_gets_a_progress_bar_and_an_ascii_locale_gets_utf_8(folder):
    (folder / "cafe.csv").write_text("thé,面包\n" * 2, "utf-8")
    reading_end, writing_end = pty.openpty()
    env = {"TERM": "xterm", "LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    with started("mine", "cafe.csv", "--output", "csv", env=env, stderr=writing_end) as process:
        os.close(writing_end)
        drawn = b""
        with os.fdopen(reading_end, "rb", buffering=0) as terminal, suppress(OSError):
            while piece := terminal.read(4096):
                drawn += piece
        assert process.stdout.read().decode().splitlines()[1].startswith("thé,面包,2,")
        assert process.wait() == 0
    assert b"100%" in drawn


def test_the_demo_shows_the_planted_rules_and_the_drift_and_after_ctrl_c_leaves_nothing(folder):
    (folder / "temporary").mkdir()
    flags = ["--seconds", "0", "--stay", "--listen", "127.0.0.1:0"]
    with started("demo", *flags, env={"TMPDIR": str(folder / "temporary")}) as process:
        said = read_until(process.stderr, b"The dashboard stays at http://127.0.0.1:")
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (0, b"")
        winter, summer = process.stdout.read().decode().split("Summer begins.")
    assert [line for line in said if not line.startswith((b"Loading", b"Compiling"))] == []  # the worker's log is quiet
    assert re.search(r"gin +→ tonic water", winter)
    assert "charcoal" not in winter
    assert re.search(r"new +burgers → charcoal", summer)
    assert "would suggest: pasta sauce" in summer
    assert sorted(path.name for path in folder.rglob("*")) == ["book.csv", "temporary"]
