"""The reference pages keep up with the code."""

import pytest

from streamfim.cli.group import streamfim
from streamfim.cli.settings import OPTIONS
from streamfim.plugins import hooks
from tools.reference_docs.pages import DOCS, PAGES


@pytest.mark.parametrize("name", PAGES)
def test_the_generated_docs_are_up_to_date(name):
    assert (DOCS / name).read_text("utf-8") == PAGES[name](), "run `make docs`"


def test_every_setting_belongs_to_a_command():
    taken = {parameter.name for command in streamfim.commands.values() for parameter in command.params}
    assert OPTIONS.keys() <= taken


def test_every_hook_is_documented():
    names = [name for name in vars(hooks) if name.startswith("streamfim_")]
    page = (DOCS / "plugins.md").read_text("utf-8")
    assert names
    assert [name for name in names if f"| `{name}` |" not in page or f"def {name}(" not in page] == []
