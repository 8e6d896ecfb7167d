"""A shop with what makes a dashboard hard: long names, a thin segment, a ban, and a product that stops selling."""

import csv
import random

from tests.web.shop import DAY_MS, START, append

LANTERNS = {f"L{number}": f"VINTAGE HANGING GLASS {colour} LANTERN WITH A BRASS HANDLE" for number, colour in
            enumerate(["RED", "ROSE", "RUBY", "RUST"])}  # fmt: skip
HEARTS = {f"H{number}": f"HEART DECORATION {number}" for number in range(20)}
NAMES = {
    "POT": "TEAPOT ROSES",
    "CUP": "ROSES TEACUP",
    "JR": "JUMBO BAG RED SPOT",
    "JP": "JUMBO BAG PINK",
    "JB": "JUMBO BAG BLUE",
    "LR": "LUNCH BOX RED",
    "ADV": "ADVENT CALENDAR",
    "CAN": "ADVENT CANDLE",
    "CIG": "CIGARS",
    "MAT": "MATCHES",
    "TOP": "WHITE HANGING HEART HOLDER",
    **LANTERNS,
    **HEARTS,
    **{
        f"{side}{number}": f"{name} {number}"
        for side, name in {"S": "SALT", "P": "PEPPER"}.items()
        for number in range(15)
    },
}
HABITS = [
    (["POT", "CUP"], 60),
    (["POT"], 20),
    (["CUP"], 110),
    (["JR", "JP"], 70),
    (["JB", "LR"], 64),
    (["CIG", "MAT"], 50),
    (["L0", "L1"], 44),
    (["L2", "L3"], 46),
    (["TOP"], 300),
    *(([f"S{number}", f"P{number}"], 20 + 2 * number) for number in range(15)),
    *(([f"S{number}"], 2 + 4 * number) for number in range(15)),
    *(([item], 10) for item in HEARTS),
]


def write_gift_shop(folder):
    """The flags with which a worker reads it."""
    draw = random.Random(0)
    events = []

    def sell(items, count, days, segments=("France", "Spain")):
        for number in range(count):
            time = START + days[number % len(days)] * DAY_MS + draw.randrange(DAY_MS - 1)
            order = {"id": len(events) + 1, "customer": f"c{len(events)}", "segment": draw.choice(segments)}
            events.append({**order, "time": time, "items": items})

    for items, count in HABITS:
        sell(items, count, days=[0, 1, 2, 3])
    sell(["ADV", "CAN"], 150, days=[0, 1, 2], segments=["France"])
    for items in (["H0", "H1"], ["H0", "H2"], ["H0"], ["H1", "H2"], ["H0", "H3"], ["H3"], ["H0", "H1"]):
        sell(items, 2, days=[3], segments=["Germany"])
    events.append({"id": "empty", "time": START, "items": []})
    events.append({"id": "last", "time": START + 4 * DAY_MS - 1, "items": ["TOP"], "segment": "Malta"})
    append(folder / "orders.jsonl", events)
    with (folder / "catalogue.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("sku", "name", "price"), *((*row, 2.5) for row in NAMES.items())])
    files = ["--source", folder / "orders.jsonl", "--catalogue", folder / "catalogue.csv"]
    return [*files, "--window", "1d", "--window", "4d", "--algorithm", "eclat", "--never-recommend", "CIGARS"]
