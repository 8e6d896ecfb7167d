"""How good the recommendations are, by `streamfim evaluate` on Online Retail."""

from benchmarks.cases import table
from benchmarks.workloads import DATA
from tests.support.processes import run

PERIODS = {"March to August 2011": ("2011-03-03", "2011-09-01"), "September to December": ("2011-09-01", "2012-01-01")}


def report():
    rows = []
    for title, (first, last) in PERIODS.items():
        own, baseline = run(
            "evaluate", DATA / "online_retail.csv.gz", "--from", first, "--to", last, "--output", "jsonl"
        ).rows
        shares = (f"{own[name]:.0%}" for name in ("coverage", "items_with_partners"))
        rows.append([title, f"{own['carts']:,}", f"**{own['hit_rate']:.3f}**", f"{baseline['hit_rate']:.3f}", *shares])
    headings = ["Test days", "Carts", "Hit rate at 10", "Best sellers", "Coverage", "Items with partners"]
    return {"quality": table(headings, rows)}
