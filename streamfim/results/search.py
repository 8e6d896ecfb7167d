"""What someone types to find items: words, and phrases in quotes."""

import re
from collections.abc import Callable, Iterable

_TERM = re.compile(r'["“”]([^"“”]*)(?:["“”]|$)|(\S+)')  # a quote may be open, while it is being typed


def terms_of(typed: str) -> tuple[list[str], list[str]]:
    """The phrases and the other words, in small letters. A quote within a word, as in 12", is a part of it."""
    terms = _TERM.findall(typed.casefold())
    return [" ".join(phrase.split()) for phrase, _ in terms if phrase.strip()], [word for _, word in terms if word]


def name_tests(typed: str, names: Iterable[str]) -> list[Callable[[str], bool]]:
    """Tests, of which each must hold for some item of a row.

    The words are looked for in one name if any of `names` has them all, and otherwise each by itself.
    """
    phrases, words = terms_of(typed)
    groups = [[word] for word in words]
    if len(words) > 1 and any(map(_containing(words), names)):
        groups = [words]
    return [_containing(terms) for terms in [*([phrase] for phrase in phrases), *groups]]


def _containing(terms: list[str]) -> Callable[[str], bool]:
    def contains(name: str) -> bool:
        text = " ".join(name.casefold().split())
        return all(term in text for term in terms)

    return contains
