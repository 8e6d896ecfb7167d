"""Runs the parts that are named, or all, and writes their tables into docs/performance.md."""

import importlib
import re
import sys
from pathlib import Path

PARTS = ("scratch", "refresh", "choice", "service", "serving", "quality")
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"there is no part {unknown.pop()}; there are {', '.join(PARTS)}")
for part in sys.argv[1:] or PARTS:
    for name, table in importlib.import_module(f"benchmarks.{part}").report().items():
        print(f"\n{name}\n\n{table}", flush=True)
        before, _, after = re.split(f"(?s)(<!-- {name} -->.*<!-- /{name} -->)", PAGE.read_text())
        PAGE.write_text(f"{before}<!-- {name} -->\n{table}\n<!-- /{name} -->{after}")
