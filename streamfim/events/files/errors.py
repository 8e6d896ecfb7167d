"""The errors of the file readers, and putting a file's name in front of them."""

from collections.abc import Iterator
from contextlib import contextmanager

from streamfim.core.errors import InputError
from streamfim.core.text import printable


class AmbiguousTableError(InputError):
    """A file leaves open which sheet holds its table, or what separates the cells.

    The advice names a flag. It is kept apart from the problem, so that a caller to whose file that flag does not
    apply can give other advice.
    """

    def __init__(self, problem: str, advice: str) -> None:
        super().__init__(problem, advice)
        self.problem = problem
        self.advice = advice

    def __str__(self) -> str:
        return f"{self.problem}; {self.advice}"


@contextmanager
def naming_file_in_errors(name: str) -> Iterator[None]:
    """Turn an InputError or an OSError within the context into an InputError that starts with the file's name."""
    try:
        yield
    except InputError as error:
        raise InputError(printable(f"{name}: {error}")) from None
    except OSError as error:
        raise InputError(printable(f"{name}: {error.strerror or error}")) from None
