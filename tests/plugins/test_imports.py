"""The built-in plugins import only what the plugin guide promises to every author."""

import ast
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import streamfim.plugins

ROOT = Path(__file__).parents[2]
BUILT_INS = sorted((ROOT / "plugins" / "streamfim_plugins").rglob("*.py"))


def documented_names():
    """The full names in the guide's two tables: that of streamfim.plugins, and that of the kernel modules."""
    guide = (ROOT / "docs" / "plugins.md").read_text("utf-8")
    section = guide.split("\n## What you can import\n")[1].split("\n## ")[0]
    names = set()
    for row in re.findall(r"^\| (`.*) \|$", section, re.M):
        cells = row.split(" | ")
        if cells[0].startswith("`streamfim."):
            module = cells[0].strip("`")
            listed = cells[-1]
        else:
            module = "streamfim.plugins"
            listed = cells[0]
        names |= {f"{module}.{name}" for name in re.findall(r"`(\w+)`", listed)}
    return names


def imported_names(source):
    """The full names of all that the source imports from streamfim, inside its functions too."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return {name for name in names if name.split(".")[0] == "streamfim"}


@pytest.mark.parametrize("path", BUILT_INS, ids=lambda path: path.name)
def test_a_built_in_imports_only_what_the_guide_lists(path):
    assert imported_names(path.read_text("utf-8")) - documented_names() == set()


@pytest.mark.parametrize(
    ("source", "undocumented"),
    [
        ("from streamfim.core.rows import Rows", "streamfim.core.rows.Rows"),
        ("from streamfim.mining.jit import kernel, log", "streamfim.mining.jit.log"),
        ("from streamfim.plugins import registry", "streamfim.plugins.registry"),
        ("def later():\n    import streamfim.store", "streamfim.store"),
    ],
)
def test_an_undocumented_import_is_noticed(source, undocumented):
    assert imported_names(source) - documented_names() == {undocumented}


def test_the_guide_lists_every_export_and_each_listed_name_exists():
    documented = documented_names()
    assert {f"streamfim.plugins.{name}" for name in streamfim.plugins.__all__} <= documented
    for full_name in documented:
        module, _, name = full_name.rpartition(".")
        assert hasattr(import_module(module), name), full_name


def test_importing_the_plugin_interface_loads_neither_numba_nor_kafka():
    program = "import sys, streamfim.plugins; print(sorted({'kafka', 'numba'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
