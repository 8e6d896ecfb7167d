"""Pauses of the cycle collector, in the orders in which several threads can begin and end them."""

import gc
from contextlib import ExitStack

import pytest

from streamfim.core.garbage import collector_paused


@pytest.fixture(autouse=True)
def collector_on():
    gc.enable()
    yield
    gc.enable()


def begun_pause():
    pause = ExitStack()
    pause.enter_context(collector_paused())
    return pause


def test_a_pause_that_ends_while_another_begins_leaves_the_collector_on(monkeypatch):
    first = begun_pause()
    is_enabled = gc.isenabled

    def read_flag_and_switch_threads():
        flag = is_enabled()
        first.close()
        return flag

    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", read_flag_and_switch_threads)
        second = begun_pause()
    second.close()
    assert gc.isenabled()


def test_a_chain_of_overlapping_pauses_lets_the_collector_run():
    earlier = begun_pause()
    flags = []
    for _ in range(4):
        later = begun_pause()
        earlier.close()
        flags.append(gc.isenabled())
        earlier = later
    earlier.close()
    assert flags == [True, False, True, False]
    assert gc.isenabled()


def test_a_collector_that_the_program_turned_off_stays_off():
    gc.disable()
    begun_pause().close()
    assert not gc.isenabled()
