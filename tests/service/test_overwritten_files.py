"""A file that was read while a program was overwriting it leaves no trace of the mixture."""

import pytest

from tests.service.exports import holds, order_lines
from tests.service.running import to_end

pytestmark = pytest.mark.slow
OLD = [["tea", "mug", "jam"]] * 20
NEW = [["coffee", "cup"]] * 40


def load(path, content):
    with path.open("r+b") as file:
        file.write(content.encode())
    return to_end(path.with_name("store.db"), path, max_length=1)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "orders.csv").touch()
    return tmp_path / "orders.csv"


@pytest.mark.parametrize("pauses", [[100], [124], [130], [100, 205]])
def test_the_mixture_goes_when_the_program_goes_on(path, pauses):
    load(path, order_lines(OLD, first=100))
    new = order_lines(NEW, first=200)
    for written in pauses:
        load(path, new[:written])
    assert holds(load(path, new), OLD + NEW)


def test_a_correction_of_the_same_size_is_no_mixture(path):
    corrected = [*OLD[:9], ["pot", "mug", "jam"], *OLD[10:]]
    load(path, order_lines(OLD, first=100))
    load(path, order_lines(corrected, first=100))
    without_that_order = order_lines(OLD[:9], first=100) + order_lines(NEW, first=200).split("\n", 1)[1]
    assert holds(load(path, without_that_order), corrected + NEW)
