"""The examples of the README and the guides run, and print what the pages show."""

import doctest
import os
import re
import subprocess
from pathlib import Path

import pytest

import streamfim
from tests.support.pages import ROOT, code_blocks
from tests.support.processes import STREAMFIM, WorkerProcess, environment, run

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def shell(script, folder):
    env = environment(PATH=f"{Path(STREAMFIM).parent}{os.pathsep}{os.environ['PATH']}")
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def play(block, folder):
    lines = block.splitlines()
    printed = shell("\n".join(line[2:] for line in lines if line.startswith("$ ")), folder)
    assert [line.rstrip() for line in printed.splitlines()] == [line for line in lines if not line.startswith("$ ")]


@pytest.fixture
def localised(broker, redis_server):
    topic = broker.url(broker.create_topic())
    return lambda text: text.replace("kafka://localhost:9092/orders", topic).replace(
        "redis://localhost:6379", redis_server.url
    )


def test_the_readme(tmp_path, broker, redis_server, localised):
    play(*code_blocks("README.md", "console"), tmp_path)
    start, *questions = localised(code_blocks("README.md", "sh")[1]).splitlines()
    broker.send(start.split()[3].rpartition("/")[2], [{"items": ["milk", "bread"]}] * 3 + [{"items": ["tea"]}])
    with WorkerProcess(tmp_path, *start.split()[2:-1]) as worker:
        worker.until(lambda: streamfim.Client(redis_server.url).recommend("milk"))
        for question in questions:
            assert "bread" in shell(question.replace("redis-cli", f"redis-cli -p {redis_server.port}"), tmp_path)


def test_getting_started_and_then_querying(tmp_path, localised):
    for block in code_blocks("docs/getting-started.md", "console"):
        play(localised(block), tmp_path)
    names = {"streamfim": streamfim}
    exec(localised(*code_blocks("docs/querying.md", "python")), names)
    assert names["client"].item_counts(1) == {"milk": 40}
    (tmp_path / "streamfim.toml").write_text(localised(*code_blocks("docs/getting-started.md", "toml")))
    run("run", "--until-end", cwd=tmp_path)
    assert names["client"].meta()["windows"] == ["30d", "1d"]


@pytest.mark.parametrize("page", ["README.md", "docs/querying.md"])
def test_python_sessions(page):
    session = doctest.DocTestParser().get_doctest("\n".join(code_blocks(page, "pycon")), {}, page, page, 0)
    failed, attempted = doctest.DocTestRunner().run(session)
    assert attempted and not failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
