"""The typed keywords of `streamfim.mine` and `streamfim.Window`, against the settings that they stand for."""

import streamfim
from streamfim.cli.settings import OPTIONS
from streamfim.config.keywords import MineKeywords, WindowKeywords


def is_accepted_by_mine(name):
    try:
        streamfim.mine([["a"]], **{name: None})
    except streamfim.InputError as error:
        assert f"there is no setting named {name!r}" in str(error)
        return False
    return True


def test_the_keywords_of_mine_are_exactly_the_settings_that_it_accepts():
    assert MineKeywords.__annotations__.keys() == set(filter(is_accepted_by_mine, OPTIONS))


def test_a_window_has_the_keywords_of_mine_but_for_its_size_and_slide():
    assert WindowKeywords.__annotations__.keys() == MineKeywords.__annotations__.keys() - {"window", "slide"}
