"""The limits within which an algorithm works."""

from typing import NamedTuple

ANY_LENGTH = 2**31 - 1  # the `max_length` that sets no limit


class Budget(NamedTuple):
    """The limits of one search: how many itemsets it may find, and how many items each may hold."""

    max_itemsets: int
    max_length: int = ANY_LENGTH


class OverBudget(Exception):
    """The signal that a search cannot keep to its budget.

    An algorithm raises it as soon as it knows that there are more than `max_itemsets` itemsets.
    """
