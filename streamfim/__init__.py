"""Exact association rules, kept fresh over a live stream of shopping baskets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamfim.analysis.api import Window, mine
    from streamfim.core.errors import BudgetError, InputError, StreamfimError
    from streamfim.mining.baskets import Baskets
    from streamfim.query.client import Client

__all__ = ["Baskets", "BudgetError", "Client", "InputError", "StreamfimError", "Window", "mine"]

# Names load on first use, so that a reader never pays for Numba.
_HOMES = {
    "Baskets": "mining.baskets",
    "BudgetError": "core.errors",
    "Client": "query.client",
    "InputError": "core.errors",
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
