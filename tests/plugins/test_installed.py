"""Plugins as packages: the example, and the one that the manual builds up."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import streamfim
from tests.cli.calling import call
from tests.support.processes import TEXTBOOK, WorkerProcess, environment, run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def install(package, target):
    """Gives the variables under which the package is found. The tests' own environment is not touched."""
    uv = [Path(sys.executable).with_name("uv"), "pip", "install", "--python", sys.executable]
    succeed(*uv, "--no-deps", "--target", target, package)
    return {"PYTHONPATH": str(target)}


def succeed(*command, env=None):
    done = subprocess.run(command, env=environment(**env or {}), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_example_passes_its_tests_and_runs_in_a_worker(folder):
    package = shutil.copytree(ROOT / "plugins" / "example", folder / "example")
    env = install(package, folder / "site")
    assert "3 passed" in succeed(sys.executable, "-m", "pytest", package / "tests", env=env)

    orders = folder / "orders.log"
    client = streamfim.Client(folder / "streamfim.db")
    orders.write_text("items=x&items=y\n" * 6 + "items=x\n" * 2 + "items=y\n" * 4 + "no form\n")
    flags = ["--decoder", "form", "--algorithm", "bitsets", "--measures", "yule_q", "--every", "200ms", *TEXTBOOK]
    with WorkerProcess(folder, "--source", orders, *flags, env=env) as worker, client:
        worker.until(lambda: client.meta()["baskets"] == 12)
        with orders.open("a") as file:
            file.write("items=z\n" * 8)
        worker.until(lambda: client.meta()["baskets"] == 20)
        assert client.meta()["settings"]["algorithm"] == "bitsets"
        assert worker.stop() == 0
    # The reader has no such plugin.
    assert [(row["count"], row["yule_q"]) for row in call("rules --sort yule_q --output jsonl").rows] == [
        (6, 5 / 7)
    ] * 2
    assert [row["offset"] for row in call("rejected --output jsonl").rows] == [13]


def test_an_installed_plugin_that_fails_to_import_costs_only_itself(folder):
    (folder / "broken-1.dist-info").mkdir()
    (folder / "broken-1.dist-info" / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (folder / "broken-1.dist-info" / "entry_points.txt").write_text("[streamfim]\nbroken = no_such_module\n")
    done = run("mine", "book.csv", env={"PYTHONPATH": str(folder)})
    assert "the plugin no_such_module did not load: ModuleNotFoundError" in done.stderr
    assert done.stdout.endswith("16 rules.\n")


def test_the_manual_from_nothing_to_a_passing_plugin(folder):
    env = {}
    said = ""
    for language, text in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / "plugins.md").read_text("utf-8"), re.S):
        if named := re.match(r"# ([\w.]+).*\n", text):
            with (folder / named[1]).open("a") as file:
                file.write(text[named.end() :])
        elif language == "python":
            succeed(sys.executable, "-c", text)
        else:
            for program, *arguments in map(shlex.split, text.splitlines()):
                if program == "pip":
                    env = install(folder / arguments[-1], folder / "site")
                elif program == "pytest":
                    said += succeed(sys.executable, "-m", "pytest")
                else:
                    said += run(*arguments, env=env).stdout
    assert "2 passed" in said
    assert re.search(r"bread +→ milk .* 0\.500\n", said)
    assert len(re.findall(r" my_plugin$", said, re.M)) == 4
    published = [row for page in folder.glob("out/*/itemsets-0.json") for row in json.loads(page.read_text())]
    assert {"items": ["mug", "tea"], "count": 2, "support": 1} in published
