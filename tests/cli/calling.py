"""Calling the command line inside the test's process, which is a second faster than starting a new one."""

import io
import json
import os
import shlex
from types import SimpleNamespace

import pytest

from streamfim.cli.main import execute

ALL_ELECTRONICS = "I1,I2,I5\nI2,I4\nI2,I3\nI1,I2,I4\nI1,I3\nI2,I3\nI1,I3\nI1,I2,I3,I5\nI1,I2,I3\n"


class _Terminal(io.BytesIO):
    def isatty(self):
        return True


def call(command, *more, status=0, input="", env=None, columns=None):
    """Run a command, check its exit status, and return what it wrote.

    `command` is split as a shell would split it. With `columns`, standard output is a terminal of that width.
    """
    arguments = [*shlex.split(command), *map(str, more)]
    buffers = {
        "stdin": io.BytesIO(input.encode()),
        "stdout": _Terminal() if columns else io.BytesIO(),
        "stderr": io.BytesIO(),
    }
    streams = {name: io.TextIOWrapper(buffer, "utf-8", write_through=True) for name, buffer in buffers.items()}
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("STREAMFIM_")]:
            patch.delenv(name)
        for name, value in {"COLUMNS": str(columns or 80), "TERM": "dumb", **(env or {})}.items():
            patch.setenv(name, value)
        for name, stream in streams.items():
            patch.setattr(f"sys.{name}", stream)
        exit_status = execute(arguments)
    done = SimpleNamespace(bytes=buffers["stdout"].getvalue(), stderr=buffers["stderr"].getvalue().decode())
    assert exit_status == status, done.stderr
    assert "STREAMFIM_DEBUG" not in done.stderr, done.stderr  # a failure that nobody foresaw
    done.stdout = done.bytes.decode(errors="replace")
    done.lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    if "jsonl" in arguments:
        done.rows = [json.loads(line) for line in done.stdout.split("\n") if line]
    return done


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)
