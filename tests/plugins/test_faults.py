"""`--plugin FILE.py`, functions as measures, and plugins that fail to import, clash or raise."""

from pathlib import Path

import pytest

import streamfim
from streamfim.core.errors import InputError, PluginError
from tests.cli.calling import as_lines, call
from tests.support.processes import TEXTBOOK, WorkerProcess

IMPORTS = "from streamfim.plugins import *\n"
DOUBLE = "Measure('double', lambda n: 2 * n.both)"
CARELESS = """
from streamfim_plugins.json_decoder import build
def careless(fields):
    decode = build(fields)
    def checked(records):
        if any(b"secret" in payload for payload in records.payloads):
            raise KeyError("secret")
        return decode(records)
    return checked
"""


def plugin(name, preamble="", **offers):
    hooks = (f"@hookimpl\ndef streamfim_{kind}():\n    return [{objects}]\n" for kind, objects in offers.items())
    Path(name).write_text(IMPORTS + preamble + "\n" + "".join(hooks))
    return f"--plugin {name}"


def test_a_file_adds_a_measure_by_flag_or_settings_file(folder):
    flag = plugin("mine.py", measures=DOUBLE)
    done = call(f"mine book.csv {flag} --plugin ./mine.py --sort double --output jsonl")
    assert (done.rows[0]["double"], "plugin" in done.stderr) == (8, False)
    (folder / "streamfim.toml").write_text('plugin = ["mine.py"]')
    assert {"kind": "measure", "plugin": "double", "summary": "", "origin": "mine.py"} in call(
        "plugins --output jsonl"
    ).rows


def test_a_function_is_a_measure():
    def misses(n):
        return n.antecedent_only

    baskets = [["a", "b"], ["a", "b"], ["a"]]
    rules = streamfim.mine(baskets, measures=[misses, "jaccard"], sort="misses").rules
    assert [(rule.antecedent, rule.misses, rule.jaccard) for rule in rules] == [(["a"], 1, 2 / 3), (["b"], 0, 2 / 3)]
    with pytest.raises(PluginError, match="the measure measure failed: AttributeError"):
        list(streamfim.mine(baskets, measures=[lambda n: n.support]).rules)
    misses.__name__ = "lift"
    with pytest.raises(InputError, match="'lift' is taken"):
        streamfim.mine(baskets, measures=[misses])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("import no_such_module", "ModuleNotFoundError: No module named 'no_such_module' (line 2)"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("def streamfim_measures(): return []", "no function marked with @hookimpl"),
        ("@hookimpl\ndef streamfim_measure(): return []", "unknown hook 'streamfim_measure'"),
        ("@hookimpl\ndef streamfim_measures(): return 1 / 0", "ZeroDivisionError: division by zero (line 3)"),
        ("@hookimpl\ndef streamfim_measures(): return [len]", "not Measure"),
    ],
)
def test_a_plugin_that_does_not_load_is_named_and_the_others_work(text, cause):
    done = call(f"mine book.csv {plugin('bad.py', text)} {plugin('good.py', measures=DOUBLE)} --measures double")
    assert "the plugin bad.py" in done.stderr
    assert cause in done.stderr
    assert done.lines[0].endswith("lift double")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("lift", "that streamfim_plugins.measures already uses"),
        ("double", "that bad.py already uses"),
        *((field, "that streamfim already uses") for field in ("all", "count", "name", "antecedent", "before_count")),
        ("a,b", "is not one word"),
    ],
)
def test_a_clash_costs_only_that_name(name, cause):
    flag = plugin("bad.py", measures=f"{DOUBLE}, Measure({name!r}, lambda n: -1)")
    done = call(f"mine book.csv {flag} --measures all --output jsonl")
    assert f"part of the plugin bad.py is left out: {'the name of ' * (',' in name)}its measure {name!r}" in done.stderr
    assert cause in done.stderr
    assert (done.rows[0]["lift"], done.rows[0]["double"], -1 in done.rows[0].values()) == (2.25, 4, False)


@pytest.mark.parametrize(
    ("kind", "offer", "flag", "cause"),
    [
        ("measure", "Measure('bad', lambda n: {}[1])", "--measures", "KeyError"),
        ("measure", "Measure('bad', lambda n: [1, 2, 3])", "--measures", "ValueError"),
        ("algorithm", "Algorithm.batch('bad', '', lambda *_: 1 / 0)", "--algorithm", "ZeroDivisionError"),
        ("algorithm", "Algorithm.batch('bad', '', lambda *_: {})", "--algorithm", "not Itemsets"),
        ("algorithm", "Algorithm.batch('bad', '', lambda *_: Itemsets.from_counts({(99,): 2}))", "--algorithm", "item"),
        ("algorithm", "Algorithm.batch('bad', '', eclat, explain=len)", "--explain --algorithm", "TypeError"),
        ("decoder", "Decoder('bad', '', lambda fields: 1 / 0)", "--decoder", "ZeroDivisionError"),
    ],
)
def test_a_plugin_that_raises_is_named(kind, offer, flag, cause):
    loading = plugin("bad.py", "from streamfim_plugins.eclat import eclat", **{f"{kind}s": offer})
    error = call(f"mine book.csv {loading} {flag} bad", status=1).stderr.splitlines()[-1]
    assert error.startswith(f"Error: the {kind} bad failed: ")
    assert cause in error
    assert call(f"mine book.csv {loading}").lines[-1] == "16 rules."


def test_a_decoder_that_raises_costs_only_that_record():
    command = "mine - --decoder careless " + plugin("bad.py", CARELESS, decoders="Decoder('careless', '', careless)")
    done = call(command, input=as_lines([{"items": ["a"]}, {"items": ["secret"]}, {}, {"items": ["b"]}]))
    assert "Left out 1 row, the first at row 2: the decoder careless raised KeyError." in done.stderr
    assert "2 baskets of 2 items." in done.stderr
    assert "secret" not in done.stderr
    assert "no row could be read" in call(command, input="secret\n", status=2).stderr


@pytest.mark.slow
def test_in_a_worker_a_failure_costs_a_refresh_and_never_the_stream(folder):
    preamble = """
from pathlib import Path
from streamfim_plugins.eclat import eclat
def moody(name, work):
    return lambda *arguments: 1 / 0 if Path(name).exists() else work(*arguments)
"""
    flag = plugin(
        "moody.py",
        preamble + CARELESS,
        algorithms="Algorithm.batch('moody', '', moody('algorithm', eclat))",
        measures="Measure('moody', moody('measure', lambda n: n.both))",
        decoders="Decoder('careless', '', careless)",
    )
    flags = f"{flag} --algorithm moody --measures moody --decoder careless --every 200ms".split()
    orders = folder / "orders.jsonl"
    client = streamfim.Client(folder / "streamfim.db")
    orders.write_text(as_lines([{"items": ["a", "b"]}]))
    with WorkerProcess(folder, "--source", orders, *flags, *TEXTBOOK) as worker, client:
        worker.until(lambda: client.meta()["baskets"] == 1)
        for baskets, kind in enumerate(["algorithm", "measure"], 2):
            (folder / kind).touch()
            with orders.open("a") as file:
                file.write(as_lines([{"items": ["secret"]}, {"items": ["a", "b"]}]))
            failure = f"the {kind} moody failed: ZeroDivisionError"
            worker.until(lambda: failure in " ".join(client.status()["warnings"]))  # noqa: B023
            worker.until(lambda: client.status()["events"]["accepted"] == baskets)  # noqa: B023
            assert client.rules()[0].moody == baskets - 1
            (folder / kind).unlink()
            worker.until(lambda: client.rules()[0].moody == baskets)  # noqa: B023
        assert [row.reason for row in client.rejected()] == ["the decoder careless raised KeyError"] * 2
        assert worker.metric("errors_total", kind="plugin") >= 2
        assert worker.stop() == 0
