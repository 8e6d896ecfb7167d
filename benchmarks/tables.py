"""Writing measurements as the Markdown tables of docs/performance.md."""

from collections.abc import Iterable, Sequence

from benchmarks.cases import Timing


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Write a Markdown table."""
    rule = ["---"] * len(headings)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, rule, *rows))


def milliseconds(timing: Timing | None) -> str:
    """Write a case's time in milliseconds, with a decimal place if it is under ten."""
    if timing is None:
        return "over the limit"
    decimals = 1 if timing["seconds"] < 0.01 else 0
    return f"{1000 * timing['seconds']:,.{decimals}f}"
