"""Exact association rules, kept fresh over a live stream of shopping baskets."""

from typing import TYPE_CHECKING

from streamfim.core.lazy import lazy_exports

if TYPE_CHECKING:
    from streamfim.analysis.api import Window, changes, evaluate, mine
    from streamfim.analysis.result import Result
    from streamfim.core.errors import BudgetError, InputError, StreamfimError
    from streamfim.mining.baskets import Baskets
    from streamfim.query.client import Client
    from streamfim.results.row_types import Change, Itemset, Recommendation, Rule

__all__ = [
    "Baskets",
    "BudgetError",
    "Change",
    "Client",
    "InputError",
    "Itemset",
    "Recommendation",
    "Result",
    "Rule",
    "StreamfimError",
    "Window",
    "changes",
    "evaluate",
    "mine",
]

# Names load on first use, so that a reader never pays for Numba.
_LAZY_MODULES = {
    "Baskets": "streamfim.mining.baskets",
    "BudgetError": "streamfim.core.errors",
    "Change": "streamfim.results.row_types",
    "Client": "streamfim.query.client",
    "InputError": "streamfim.core.errors",
    "Itemset": "streamfim.results.row_types",
    "Recommendation": "streamfim.results.row_types",
    "Result": "streamfim.analysis.result",
    "Rule": "streamfim.results.row_types",
    "StreamfimError": "streamfim.core.errors",
    "Window": "streamfim.analysis.api",
    "changes": "streamfim.analysis.api",
    "evaluate": "streamfim.analysis.api",
    "mine": "streamfim.analysis.api",
}
__getattr__ = lazy_exports(__name__, _LAZY_MODULES)


def __dir__() -> list[str]:
    return __all__
