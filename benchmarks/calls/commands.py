"""The commands that read a file, each as a whole process, beside a script of pandas and pyfim where there is one."""

import csv
import io
import re
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from benchmarks.calls import peer_script
from benchmarks.calls.checksums import summarise_table
from benchmarks.cases import Answer, Measurement, Timing, best_of, require_agreement
from benchmarks.tables import milliseconds, table
from benchmarks.workloads import DATA, untuned_generator
from tests.support.processes import STREAMFIM, environment

OUTPUTS = ("table", "jsonl", "csv", "parquet")
MIN_CONFIDENCE = "0.25"
ONLINE_RETAIL = DATA / "online_retail.csv.gz"
_SMALL_SHOP_DAYS = 50


class _File(NamedTuple):
    path: Path
    layout: str
    min_count: str


FILES = {
    "Groceries": _File(DATA / "groceries.csv", "baskets", "10"),
    "Online Retail": _File(ONLINE_RETAIL, "lines", "70"),
}


def report() -> str:
    """Measure `mine` with each output, and then `changes` and `evaluate`, which no peer has."""
    rows = [_compare_mining(name, output) for name in FILES for output in OUTPUTS]
    with tempfile.TemporaryDirectory() as folder:
        dated_files = {"small shop": _write_small_shop(Path(folder, "orders.csv")), "Online Retail": ONLINE_RETAIL}
        for command in ("changes", "evaluate"):
            for name, path in dated_files.items():
                timing, _ = _time_process(STREAMFIM, command, path)
                rows.append([f"`{command}`", name, "", milliseconds(timing), "", ""])
    return table(["Command", "File", "Rules", "streamfim", "pandas with pyfim", "Times faster"], rows)


def _compare_mining(name: str, output: str) -> list[str]:
    path, layout, min_count = FILES[name]
    flags = ["--min-count", min_count, "--min-confidence", MIN_CONFIDENCE, "--max-consequent", "1", "--output", output]
    own = _measure(output, STREAMFIM, "mine", path, *flags)
    peer = _measure(output, sys.executable, peer_script.__file__, path, layout, min_count, MIN_CONFIDENCE, output)
    require_agreement(f"{name} as {output}", {"streamfim": own, "pyfim": peer})
    speedup = f"**{peer['seconds'] / own['seconds']:.1f}×**"
    rules = f"{own['answer']['rows']:,}"
    return [f"`mine --output {output}`", name, rules, milliseconds(own), milliseconds(peer), speedup]


def _measure(output: str, *command: object) -> Measurement:
    timing, written = _time_process(*command)
    return Measurement(seconds=timing["seconds"], answer=_summarise(output, written))


def _time_process(*command: object) -> tuple[Timing, bytes]:
    """Time a command that writes to a file, and return what it wrote. The best time leaves out any compiling."""
    with tempfile.TemporaryFile() as file:

        def run() -> None:
            file.seek(0)
            file.truncate()
            done = subprocess.run(list(map(str, command)), stdout=file, stderr=subprocess.PIPE, env=environment())
            if done.returncode:
                sys.exit(f"{command} failed:\n{done.stderr.decode()}")

        seconds = min(best_of(run, runs=1).seconds for _ in range(2))
        file.seek(0)
        return Timing(seconds=seconds), file.read()


def _summarise(output: str, written: bytes) -> Answer:
    """A table shows only its first rows, and so only the number of rules is compared."""
    if output == "table":
        (total,) = re.findall(r"of ([\d,]+) rules", written.decode())
        return Answer(rows=int(total.replace(",", "")), checksum=0)
    if output == "jsonl":
        return summarise_table(pyarrow.json.read_json(io.BytesIO(written)))
    if output == "parquet":
        return summarise_table(pyarrow.parquet.read_table(io.BytesIO(written)))
    as_text = pyarrow.csv.ConvertOptions(column_types={"antecedent": "string", "consequent": "string"})
    rules = pyarrow.csv.read_csv(io.BytesIO(written), convert_options=as_text)
    antecedents = pc.split_pattern(rules["antecedent"], ", ")
    return summarise_table(rules.drop_columns("antecedent").append_column("antecedent", antecedents))


def _write_small_shop(path: Path) -> Path:
    """Write one generated slide as order lines, spread evenly over some weeks."""
    baskets = untuned_generator().slide()
    start = datetime(2024, 1, 1, tzinfo=UTC)
    step = timedelta(days=_SMALL_SHOP_DAYS) / len(baskets)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["order_id", "time", "sku"])
        for number, basket in enumerate(baskets):
            writer.writerows((number, (start + number * step).isoformat(), item) for item in basket)
    return path
