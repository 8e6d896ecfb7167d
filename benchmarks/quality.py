"""How good the recommendations are, by `streamfim evaluate` on Online Retail."""

from benchmarks.tables import table
from benchmarks.workloads import DATA
from tests.support.processes import run

PERIODS = {
    "March to August 2011": ("2011-03-03", "2011-09-01"),
    "September to December": ("2011-09-01", "2012-01-01"),
}
HEADINGS = ["Test days", "Carts", "Hit rate at 10", "Best sellers' hit rate", "Coverage", "Items with partners"]


def report() -> dict[str, str]:
    """Evaluate the partners in each period, beside recommending the best sellers."""
    rows = []
    for title, (start, end) in PERIODS.items():
        evaluation = run("evaluate", DATA / "online_retail.csv.gz", "--from", start, "--to", end, "--output", "jsonl")
        partners, best_sellers = evaluation.rows
        row = [
            title,
            f"{partners['carts']:,}",
            f"**{partners['hit_rate']:.3f}**",
            f"{best_sellers['hit_rate']:.3f}",
            f"{partners['coverage']:.0%}",
            f"{partners['items_with_partners']:.0%}",
        ]
        rows.append(row)
    return {"quality": table(HEADINGS, rows)}
