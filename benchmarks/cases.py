"""Running one case in a process of its own, timing it, and checking its answer against those of other miners.

A case is a function whose arguments and result can be written as JSON.
"""

import gc
import importlib
import json
import resource
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypedDict, TypeVar

PEER_MEMORY_BYTES = 16 * 2**30
Result = TypeVar("Result")


class Answer(TypedDict):
    """A short summary of the itemsets or rules that a miner found, by which miners are compared."""

    rows: int
    checksum: int


class Timing(TypedDict):
    """How long a case took."""

    seconds: float


class Measurement(Timing):
    """How long a miner took, and what it found."""

    answer: Answer


class BestRun(NamedTuple):
    """The shortest time of several runs, and the result of the last."""

    seconds: float
    result: Any


def run_isolated(case: Callable[..., Result], *arguments: object, seconds: int = 900) -> Result | None:
    """Run a case in a new process, and return its result, or None if it ran out of time or memory.

    Any other failure stops the benchmark.
    """
    call = json.dumps([case.__module__, case.__name__, arguments])
    result = _run_process(call, seconds)
    print(case.__name__, *arguments, result, file=sys.stderr, flush=True)
    return result


def _run_process(call: str, seconds: int) -> Any:
    try:
        process = subprocess.run([sys.executable, "-m", __spec__.name, call], capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return None
    if process.returncode == 0:
        return json.loads(process.stdout.splitlines()[-1])
    was_killed = process.returncode < 0
    if was_killed or b"MemoryError" in process.stderr:
        return None
    sys.exit(f"{call} failed:\n{process.stderr.decode()}")


def _run_here(call: str) -> None:
    """Do the new process's half of `run_isolated`: run the case, and print its result as the last line."""
    module, name, arguments = json.loads(call)
    if module.endswith("peers"):
        resource.setrlimit(resource.RLIMIT_DATA, (PEER_MEMORY_BYTES, PEER_MEMORY_BYTES))
    case = getattr(importlib.import_module(module), name)
    print(json.dumps(case(*arguments)))


def best_of(work: Callable[[], object], runs: int = 5, enough_seconds: float = 6) -> BestRun:
    """Time some work up to `runs` times, and fewer if it is slow.

    The cycle collector is off meanwhile, which helps the peers most.
    """
    times: list[float] = []
    result = None
    for _ in range(runs):
        result = None  # so that freeing the last result is not timed
        gc.collect()
        gc.disable()
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
        gc.enable()
        if min(times) >= enough_seconds or sum(times[1:]) >= enough_seconds:
            break
    return BestRun(min(times), result)


def fastest(timings: Iterable[Timing | None]) -> Any:
    """Return the fastest of the cases that finished."""
    finished = [timing for timing in timings if timing]
    return min(finished, key=lambda timing: timing["seconds"])


@cache
def _item_hash(item: str) -> int:
    return zlib.crc32(item.encode()) ** 3


def summarise(rows: Iterable[tuple[Sequence[str], int]], baskets: int) -> Answer:
    """Summarise pairs of items and their count, so that the order of the pairs and of the items makes no difference.

    A single item that is in all the `baskets` is left out, because pyfim leaves it out.
    """
    hashes = []
    for items, count in rows:
        if len(items) > 1 or count < baskets:
            items_hash = sum(map(_item_hash, items))
            hashes.append(hash((items_hash, count)))
    return Answer(rows=len(hashes), checksum=sum(hashes) % 2**50)


def require_agreement(what: str, measurements: Mapping[str, Measurement | None]) -> None:
    """Stop the benchmark unless all the miners that finished gave the same answer."""
    answers = {name: measurement["answer"] for name, measurement in measurements.items() if measurement}
    if len({json.dumps(answer) for answer in answers.values()}) != 1:
        sys.exit(f"{what}: the results differ, so no time is reported: {answers}")


if __name__ == "__main__":
    _run_here(sys.argv[1])
