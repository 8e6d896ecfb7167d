"""Running one case in a process of its own, under a limit of time and memory."""

import gc
import importlib
import json
import resource
import subprocess
import sys
import time
import zlib
from functools import cache

MEMORY_BYTES = 16 * 2**30


def isolated(function, *arguments, seconds=900):
    """What the function returns, or None if it ran out of time or memory."""
    call = json.dumps([function.__module__, function.__name__, arguments])
    try:
        done = subprocess.run([sys.executable, "-m", __spec__.name, call], capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        done = None
    if done and done.returncode > 0 and b"MemoryError" not in done.stderr:
        sys.exit(f"{call} failed:\n{done.stderr.decode()}")
    result = json.loads(done.stdout.splitlines()[-1]) if done and done.returncode == 0 else None
    print(function.__name__, *arguments, result, file=sys.stderr, flush=True)
    return result


def best_of(work, runs=5, enough_seconds=6):
    """The shortest time and the last result. The cycle collector is off, which spares the peers most."""
    times = []
    result = None
    while len(times) < runs and sum(times[1:]) < enough_seconds and min(times, default=0) < enough_seconds:
        result = None
        gc.collect()
        gc.disable()
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
        gc.enable()
    return min(times), result


@cache
def _key(item):
    return zlib.crc32(item.encode()) ** 3


def digest(rows, baskets):
    """The same for the same (items, count) in any order. pyfim omits an item that is in every basket."""
    kept = [(sum(map(_key, items)), count) for items, count in rows if len(items) > 1 or count < baskets]
    return [len(kept), sum(map(hash, kept)) % 2**50]


def agreed(what, results):
    """Stops the benchmark unless all that finished gave the same answer."""
    answers = {name: result["answer"] for name, result in results.items() if result}
    if len({json.dumps(answer) for answer in answers.values()}) != 1:
        sys.exit(f"{what}: the results differ, so no time is reported: {answers}")


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def milliseconds(result):
    return f"{1000 * result['seconds']:,.{int(result['seconds'] < 0.01)}f}" if result else "over the limit"


if __name__ == "__main__":
    module, name, arguments = json.loads(sys.argv[1])
    if module.endswith("peers"):
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    print(json.dumps(getattr(importlib.import_module(module), name)(*arguments)))
