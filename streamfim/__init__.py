"""Exact association rules, kept fresh over a live stream of shopping baskets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamfim.analysis.api import Window, mine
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
    "mine",
]

# Names load on first use, so that a reader never pays for Numba.
_HOMES = {
    "Baskets": "mining.baskets",
    "BudgetError": "core.errors",
    "Change": "results.row_types",
    "Client": "query.client",
    "InputError": "core.errors",
    "Itemset": "results.row_types",
    "Recommendation": "results.row_types",
    "Result": "analysis.result",
    "Rule": "results.row_types",
    "StreamfimError": "core.errors",
    "Window": "analysis.api",
    "mine": "analysis.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamfim' has no attribute {name!r}")
    return getattr(import_module(f"streamfim.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
