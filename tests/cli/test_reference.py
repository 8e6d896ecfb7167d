import pytest

from streamfim.cli.group import streamfim
from streamfim.cli.settings import OPTIONS
from streamfim.plugins import hooks
from tests.support.reference import DOCS, PAGES


@pytest.mark.parametrize("name", PAGES)
def test_the_generated_docs_are_up_to_date(name):
    assert (DOCS / name).read_text("utf-8") == PAGES[name](), "run `make docs`"


def test_every_setting_belongs_to_a_command():
    assert OPTIONS.keys() <= {one.name for command in streamfim.commands.values() for one in command.params}


def test_every_hook_is_documented():
    names = [name for name in vars(hooks) if name.startswith("streamfim_")]
    page = (DOCS / "plugins.md").read_text("utf-8")
    assert names
    assert [name for name in names if f"| `{name}` |" not in page or f"def {name}(" not in page] == []
