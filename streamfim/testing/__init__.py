"""For the tests of plugins: a brute-force oracle, and the checks that every plugin must pass."""

from streamfim.testing import oracle
from streamfim.testing.checks import check_algorithm, check_measure

__all__ = ["check_algorithm", "check_measure", "oracle"]
