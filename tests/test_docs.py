"""The docs are true: their examples print what they show, their links work, and the README's figures are current."""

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
    """Run a script that must succeed, and return what it prints."""
    env = environment(PATH=f"{Path(STREAMFIM).parent}{os.pathsep}{os.environ['PATH']}")
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def check_console_block(block, folder):
    """Run the lines that start with a prompt, and compare what they print with the other lines."""
    lines = block.splitlines()
    commands = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
    shown = [line for line in lines if not line.startswith("$ ")]
    printed = shell("\n".join(commands), folder)
    assert [line.rstrip() for line in printed.splitlines()] == shown


@pytest.fixture
def localised(broker, redis_server):
    """A function that points an example's addresses at this test's servers."""
    topic_url = broker.url(broker.create_topic())

    def localise(text):
        text = text.replace("kafka://localhost:9092/orders", topic_url)
        return text.replace("redis://localhost:6379", redis_server.url)

    return localise


@pytest.mark.slow
def test_the_readme(tmp_path, broker, redis_server, localised):
    check_console_block(*code_blocks("README.md", "console"), tmp_path)
    start_command, *questions = localised(code_blocks("README.md", "sh")[1]).splitlines()
    flags = start_command.removeprefix("streamfim run ").removesuffix(" &").split()
    source = flags[flags.index("--source") + 1]
    topic = source.rpartition("/")[2]
    broker.send(topic, [{"items": ["milk", "bread"]}] * 3 + [{"items": ["tea"]}])
    with WorkerProcess(tmp_path, *flags) as worker:
        worker.until(lambda: streamfim.Client(redis_server.url).recommend("milk"))
        for question in questions:
            assert "bread" in shell(question.replace("redis-cli", f"redis-cli -p {redis_server.port}"), tmp_path)


@pytest.mark.slow
def test_getting_started_and_then_querying(tmp_path, localised):
    for block in code_blocks("docs/getting-started.md", "console"):
        check_console_block(localised(block), tmp_path)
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


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def only_match(pattern, text):
    [match] = re.findall(pattern, text)
    return match


def benchmark_table(name):
    """Return a generated table of the performance page: by each row's first cell, its cells by their headings."""
    table = only_match(rf"(?s)<!-- {name} -->\n(.*)\n<!-- /{name} -->", text_of("docs/performance.md"))
    headings, _, *rows = [[cell.strip(" *") for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    return {row[0]: dict(zip(headings, row, strict=True)) for row in rows}


def test_the_readmes_figures_are_those_of_the_pages_where_they_stand():
    scratch = benchmark_table("scratch")
    quality = benchmark_table("quality")["Online Retail, 30d"]
    faults = only_match(r"\*\*([\d,]+) faults in", text_of("docs/operations.md"))
    refresh = benchmark_table("refresh")["1,000,000 baskets, 10,000 new"]
    measured = [
        refresh["Ratio"].partition("*")[0],
        scratch.pop("geometric mean")["Times faster"],
        format(float(quality["Hit rate at 10"]), ".0%"),
        format(float(quality["Best sellers' hit rate"]), ".0%"),
        faults,
    ]

    # Every number of the section is compared, so a figure that is added to it must be added above too.
    section = only_match(r"(?s)## Figures\n(.*?)\n## ", text_of("README.md"))
    assert re.findall(r"\d+(?:[.,]\d+)*[×%]?", section) == measured
    assert "seven workloads" in section and len(scratch) == 7
