"""Each phrase about a rule is held to the rule's counts."""

import random
import re

import pytest

from streamfim.results.explanation import in_words

# By phrase, what it claims of the two sides' baskets, and of the share of each that holds the other.
CLAIMS = {
    "about as popular": lambda counts, shares: max(counts) <= 1.25 * min(counts),
    "each is mostly bought with the other": lambda counts, shares: min(shares) > 0.5,
    "each is mostly bought without the other": lambda counts, shares: max(shares) < 0.5,
    "about half the time": lambda counts, shares: all(0.4 <= share <= 0.6 for share in shares),
    "but only": lambda counts, shares: max(shares) > 1.25 * min(shares),
}
RATIO = re.compile(r"(\w+) is in ([\d.]+) times as many baskets as (\w+)")
SHARES = re.compile(r"([\d.]+)% of the baskets with (\w+) hold (\w+),\D+([\d.]+)%")


def test_every_phrase_and_figure_is_true_of_the_counts():
    draw = random.Random(0)
    said = set()
    for _ in range(5_000):
        both = draw.randint(1, 200)
        counts = {side: both + draw.randint(0, draw.choice([3, 200, 2_000])) for side in ("tea", "mug")}
        shares = {side: both / count for side, count in counts.items()}
        rule = {"antecedent": ["tea"], "consequent": ["mug"], "count": both, "baskets": 10_000}
        text = in_words(rule | {"antecedent_count": counts["tea"], "consequent_count": counts["mug"]})[1]
        for phrase in filter(text.__contains__, CLAIMS):
            said.add(phrase)
            assert CLAIMS[phrase](counts.values(), shares.values()), text
        for common, ratio, rare in RATIO.findall(text):
            said.add("ratio")
            assert float(ratio) == pytest.approx(counts[common] / counts[rare], rel=0.01)
        for one, side, other_side, other in SHARES.findall(text):
            said.add("shares")
            assert [float(one), float(other)] == pytest.approx([100 * shares[side], 100 * shares[other_side]], rel=0.01)
    assert said == {*CLAIMS, "ratio", "shares"}
