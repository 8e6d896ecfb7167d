"""The errors of the file readers that a caller needs to tell from other bad input."""

from streamfim.core.errors import InputError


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
