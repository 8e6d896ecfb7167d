"""Mining from scratch."""

import sys
from statistics import geometric_mean

from benchmarks import peers
from benchmarks.cases import agreed, best_of, digest, isolated, milliseconds, table
from benchmarks.workloads import DENSE, MIN_COUNTS, load

PEER_SECONDS = 60
ALGORITHMS = ("apriori", "fpgrowth", "eclat")


def answer_of(itemsets, baskets):
    columns = itemsets.columns()
    return digest(zip(columns["items"], columns["count"], strict=True), baskets)


def ours(workload, algorithm="auto", find="frequent", how="lists"):
    import streamfim

    lists = load(workload)
    settings = {"algorithm": algorithm, "min_count": MIN_COUNTS[workload], "find": find}
    baskets = streamfim.Baskets(lists) if how == "encoded" else lists

    def work():
        itemsets = streamfim.mine(baskets, **settings).itemsets
        return itemsets, itemsets.columns() if how == "objects" else None

    work()  # loads the kernels
    seconds, (itemsets, _) = best_of(work)
    return {"seconds": seconds, "answer": answer_of(itemsets, len(lists))}


def our_rules(workload):
    import streamfim

    lists = load(workload)
    settings = {"min_count": MIN_COUNTS[workload], "min_confidence": peers.CONFIDENCE, "max_consequent": 1}
    streamfim.mine(lists, **settings).rules  # noqa: B018
    seconds, rules = best_of(lambda: streamfim.mine(lists, **settings).rules)
    rows = (
        ((*body, *head, *head), count)
        for batch in rules.batches()
        for body, head, count in zip(batch["antecedent"], batch["consequent"], batch["count"], strict=True)
    )
    return {"seconds": seconds, "answer": digest(rows, 0)}


def fastest(results):
    return min(filter(None, results), key=lambda result: result["seconds"])


def _peer(function, *arguments):
    return isolated(function, *arguments, seconds=PEER_SECONDS)


def _ratio(peer, own):
    return f"{peer['seconds'] / own['seconds']:.1f}×" if peer else "peer over the limit"


def _measure(workload):
    own = {name: isolated(ours, workload, name) for name in ("auto", *ALGORITHMS)}
    own |= {how: isolated(ours, workload, "auto", "frequent", how) for how in ("encoded", "objects")}
    pyfim = {name: _peer(peers.pyfim, workload, name) for name in ALGORITHMS}
    others = {"pyfim": fastest(pyfim.values())} | {
        one.__name__: _peer(one, workload) for one in (peers.rusket, peers.mlxtend)
    }
    agreed(workload, own | others | {f"pyfim {name}": result for name, result in pyfim.items()})
    for kind in ("closed", "maximal"):
        own[kind] = isolated(ours, workload, "auto", kind)
        rivals = {name: _peer(peers.pyfim, workload, name, kind) for name in ("fpgrowth", "eclat")}
        agreed(f"{workload}, {kind}", {"streamfim": own[kind]} | rivals)
        pyfim[kind] = fastest(rivals.values())
    own["rules"] = isolated(our_rules, workload)
    pyfim["rules"] = _peer(peers.pyfim_rules, workload)
    agreed(f"{workload}, rules", {"streamfim": own["rules"], "pyfim": pyfim["rules"]})
    return own, pyfim, others


def _alone(workload, own):
    counting = fastest(_peer(peers.pyfim_counting, workload, name) for name in ("fpgrowth", "eclat"))
    if counting["itemsets"] != own["answer"][0]:
        sys.exit(f"{workload}: pyfim counted {counting['itemsets']} itemsets, and streamfim {own['answer'][0]}")
    peer = {"seconds": counting["seconds"] - counting["loading"]}
    return [workload, milliseconds(own), milliseconds(peer), _ratio(peer, own)]


def report():
    whole = []
    alone = []
    each = []
    ratios = []
    for workload, count in MIN_COUNTS.items():
        own, pyfim, others = _measure(workload)
        best = fastest(others.values())
        ratios.append(best["seconds"] / own["auto"]["seconds"])
        times = map(milliseconds, (own["auto"], *others.values()))
        sizes = (f"{count:,}", f"{own['auto']['answer'][0]:,}")
        whole.append([workload, *sizes, *times, f"**{ratios[-1]:.1f}×**", _ratio(best, own["objects"])])
        each.append([workload, *(_ratio(result, own[name]) for name, result in pyfim.items())])
        if workload not in DENSE:
            alone.append(_alone(workload, own["encoded"]))
    headings = ["Workload", "Count", "Itemsets", "streamfim", "pyfim", "rusket", "mlxtend", "Ratio", "As objects"]
    mean = ["geometric mean", *[""] * 6, f"**{geometric_mean(ratios):.1f}×**", ""]
    return {
        "scratch": table(headings, [*whole, mean]),
        "alone": table(["Workload", "streamfim", "pyfim, less its loading", "Ratio"], alone),
        "algorithms": table(["Workload", "Apriori", "FP-Growth", "Eclat", "closed", "maximal", "rules"], each),
    }
