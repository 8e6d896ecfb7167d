"""The limits within which an algorithm works."""

from typing import NamedTuple

ANY_LENGTH = 2**31 - 1


class Budget(NamedTuple):
    max_itemsets: int
    max_length: int = ANY_LENGTH


class OverBudget(Exception):
    """Raised by an algorithm as soon as it knows that there are more than `max_itemsets` itemsets."""
