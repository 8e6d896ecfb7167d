"""Runs the parts that are named, or all, and writes their tables into docs/performance.md."""

import importlib
import re
import sys
from pathlib import Path

PARTS = ("refresh", "window", "choice", "scratch", "calls", "ingest", "service", "serving", "shards", "quality")
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def replace_table(name: str, table: str) -> None:
    """Put a table into the page, between the two comments that bear its name."""
    opening = f"<!-- {name} -->"
    closing = f"<!-- /{name} -->"
    before, after = re.split(f"(?s){opening}.*{closing}", PAGE.read_text())
    PAGE.write_text(f"{before}{opening}\n{table}\n{closing}{after}")


def main(parts: list[str]) -> None:
    """Run the parts in turn. Each one's tables are written as soon as it ends."""
    for part in parts:
        if part not in PARTS:
            sys.exit(f"there is no part {part}; there are {', '.join(PARTS)}")
    for part in parts or PARTS:
        tables = importlib.import_module(f"benchmarks.{part}").report()
        for name, table in tables.items():
            print(f"\n{name}\n\n{table}", flush=True)
            replace_table(name, table)


if __name__ == "__main__":
    main(sys.argv[1:])
