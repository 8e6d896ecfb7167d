"""The other miners, each called in the fastest way that its documentation gives."""

from importlib import import_module
from typing import Any, NamedTuple

from benchmarks.cases import Answer, Measurement, Timing, best_of, summarise
from benchmarks.workloads import MIN_COUNTS, SLIDE, BasketGenerator, load

CONFIDENCE = 0.875  # exact as a float, so that no miner rounds at the threshold
LAST_WINDOW = "last window"  # the workload that the benchmark of a refresh ends with
_PYFIM_TARGETS = {"frequent": "s", "closed": "c", "maximal": "m"}


class Counting(Timing):
    """How long pyfim took to count the itemsets without building them, and how much of that was loading."""

    loading_seconds: float
    itemsets: int


class GeneratedWindow(NamedTuple):
    """The last `baskets` of the first `end` that a generator makes, and a threshold."""

    items: int
    seed: int
    end: int
    baskets: int
    min_count: int

    def load(self) -> list[list[str]]:
        """Generate the window again."""
        generator = BasketGenerator(self.items, self.seed)
        slides_before, skipped = divmod(self.end - self.baskets, SLIDE)
        for _ in range(slides_before):
            generator.numbered_slide()
        return generator.baskets(self.baskets + 2 * SLIDE)[skipped : skipped + self.baskets]


def _baskets_and_min_count(workload: str) -> tuple[list[list[str]], int]:
    if workload != LAST_WINDOW:
        return load(workload), MIN_COUNTS[workload]
    window = GeneratedWindow(items=20_000, seed=0, end=2 * 10**6, baskets=10**6, min_count=MIN_COUNTS["million"])
    return window.load(), window.min_count


def pyfim(workload: str, algorithm: str, target: str = "frequent") -> Measurement:
    """Time one of pyfim's algorithms on the frequent, closed or maximal itemsets."""
    import fim

    baskets, min_count = _baskets_and_min_count(workload)
    mine = getattr(fim, algorithm)
    # pyfim takes a negative support as a count.
    seconds, itemsets = best_of(lambda: mine(baskets, target=_PYFIM_TARGETS[target], supp=-min_count))
    return Measurement(seconds=seconds, answer=summarise(itemsets, len(baskets)))


def pyfim_counting(workload: str, algorithm: str) -> Counting:
    """Time pyfim when it builds no result. Loading is timed as the same call with a threshold that nothing reaches."""
    return _count_with_pyfim(algorithm, *_baskets_and_min_count(workload))


def pyfim_recounting(window: GeneratedWindow, algorithm: str) -> Counting:
    """Time pyfim when it only counts the itemsets that the service's defaults ask for, and is told the threshold."""
    window = GeneratedWindow(*window)  # it arrives as a JSON array
    return _count_with_pyfim(algorithm, window.load(), window.min_count, zmax=3)


def _count_with_pyfim(algorithm: str, baskets: list[list[str]], min_count: int, **options: int) -> Counting:
    import fim

    mine = getattr(fim, algorithm)
    seconds, spectrum = best_of(lambda: mine(baskets, supp=-min_count, report="#", **options))
    loading = best_of(lambda: mine(baskets, supp=-len(baskets) - 1, report="#"))
    # The spectrum has the number of itemsets of each length and count. The filter is that of `summarise`.
    itemsets = sum(number for (length, count), number in spectrum.items() if length > 1 or count < len(baskets))
    return Counting(seconds=seconds, loading_seconds=loading.seconds, itemsets=int(itemsets))


def pyfim_rules(workload: str) -> Measurement:
    """Time pyfim on the rules with one consequent."""
    import fim

    baskets, min_count = _baskets_and_min_count(workload)
    options = {"supp": -min_count, "conf": 100 * CONFIDENCE, "zmin": 2, "mode": "o", "report": "a"}
    seconds, rules = best_of(lambda: fim.arules(baskets, **options))
    # The consequent is given twice, which tells the rules of one itemset apart.
    rows = (((*antecedent, consequent, consequent), count) for consequent, antecedent, count in rules)
    return Measurement(seconds=seconds, answer=summarise(rows, baskets=0))


def rusket(workload: str) -> Measurement:
    """Time rusket's FP-Growth, with its encoding of the baskets."""
    baskets, min_count = _baskets_and_min_count(workload)
    import_module("rusket")  # before the clock starts
    seconds, frame = best_of(lambda: rusket_frame(baskets, min_count))
    return Measurement(seconds=seconds, answer=_summarise_frame(frame, len(baskets)))


def rusket_frame(baskets: list[list[str]], min_count: int) -> Any:
    """Find the frequent itemsets with rusket."""
    import rusket

    support = _support_for(min_count, len(baskets))
    return rusket.fpgrowth(rusket.from_transactions(baskets), min_support=support, use_colnames=True)


def mlxtend(workload: str) -> Measurement:
    """Time mlxtend's FP-Growth, with its encoding of the baskets."""
    import pandas
    from mlxtend.frequent_patterns import fpgrowth
    from mlxtend.preprocessing import TransactionEncoder

    baskets, min_count = _baskets_and_min_count(workload)
    support = _support_for(min_count, len(baskets))

    def work() -> Any:
        encoder = TransactionEncoder().fit(baskets)
        one_hot = pandas.DataFrame(encoder.transform(baskets), columns=encoder.columns_)
        return fpgrowth(one_hot, min_support=support, use_colnames=True)

    seconds, frame = best_of(work)
    return Measurement(seconds=seconds, answer=_summarise_frame(frame, len(baskets)))


def _support_for(min_count: int, baskets: int) -> float:
    """Return a support just below the count, because at the count itself rounding loses itemsets."""
    return (min_count - 0.5) / baskets


def _summarise_frame(frame: Any, baskets: int) -> Answer:
    counts = (frame["support"] * baskets).round().astype(int).tolist()
    return summarise(zip(frame["itemsets"].tolist(), counts, strict=True), baskets)
