"""The other miners, each called in the fastest way that its documentation gives."""

from benchmarks.cases import best_of, digest
from benchmarks.workloads import MIN_COUNTS, Stream, load

TARGETS = {"frequent": "s", "closed": "c", "maximal": "m"}
CONFIDENCE = 0.875  # exact as a float, so that no miner rounds at the threshold


def _baskets(workload):
    if workload != "slid":
        return load(workload), MIN_COUNTS[workload]
    stream = Stream()
    for _ in range(100):
        stream.numbers()
    return stream.baskets(1_000_000), MIN_COUNTS["million"]


def pyfim(workload, algorithm, target="frequent"):
    import fim

    baskets, count = _baskets(workload)
    seconds, found = best_of(lambda: getattr(fim, algorithm)(baskets, target=TARGETS[target], supp=-count))
    return {"seconds": seconds, "answer": digest(found, len(baskets))}


def pyfim_counting(workload, algorithm):
    """Builds no result. Loading is timed as the same call with a threshold that nothing reaches."""
    import fim

    baskets, count = _baskets(workload)
    mine = getattr(fim, algorithm)
    seconds, spectrum = best_of(lambda: mine(baskets, supp=-count, report="#"))
    loading, _ = best_of(lambda: mine(baskets, supp=-len(baskets) - 1, report="#"))
    size = sum(number for (length, its_count), number in spectrum.items() if length > 1 or its_count < len(baskets))
    return {"seconds": seconds, "loading": loading, "itemsets": int(size)}


def pyfim_rules(workload):
    import fim

    baskets, count = _baskets(workload)
    options = {"supp": -count, "conf": 100 * CONFIDENCE, "zmin": 2, "mode": "o", "report": "a"}
    seconds, found = best_of(lambda: fim.arules(baskets, **options))
    return {"seconds": seconds, "answer": digest((((*body, head, head), count) for head, body, count in found), 0)}


def _frame_answer(frame, baskets):
    counts = (frame["support"] * len(baskets)).round().astype(int).tolist()
    return digest(zip(frame["itemsets"].tolist(), counts, strict=True), len(baskets))


def rusket(workload):
    import rusket

    baskets, count = _baskets(workload)
    support = (count - 0.5) / len(baskets)  # at the threshold itself, rounding loses itemsets

    def work():
        return rusket.fpgrowth(rusket.from_transactions(baskets), min_support=support, use_colnames=True)

    seconds, frame = best_of(work)
    return {"seconds": seconds, "answer": _frame_answer(frame, baskets)}


def mlxtend(workload):
    import pandas
    from mlxtend.frequent_patterns import fpgrowth
    from mlxtend.preprocessing import TransactionEncoder

    baskets, count = _baskets(workload)

    def work():
        encoder = TransactionEncoder().fit(baskets)
        frame = pandas.DataFrame(encoder.transform(baskets), columns=encoder.columns_)
        return fpgrowth(frame, min_support=(count - 0.5) / len(baskets), use_colnames=True)

    seconds, frame = best_of(work)
    return {"seconds": seconds, "answer": _frame_answer(frame, baskets)}
