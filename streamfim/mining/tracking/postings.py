"""All the baskets of a window, in blocks: new baskets make a new block, and a block goes when its baskets have."""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.tracking.block import BLOCK_BASKETS, BasketBlock, build_block, find_holders, take_out


class Holders(NamedTuple):
    """Baskets, each with the number of an itemset that it holds. A basket is listed once for each such itemset."""

    baskets: Rows
    itemsets: Array


class _Run(NamedTuple):
    """Neighbouring blocks that are to become one."""

    blocks: list[BasketBlock]
    alive: int


class PostingIndex:
    """Finds the baskets that hold an itemset without reading the others."""

    def __init__(self) -> None:
        self.blocks: list[BasketBlock] = []  # the oldest first
        self._alive: list[int] = []  # by block

    def add(self, block: BasketBlock) -> None:
        """Take in the baskets of a new block."""
        self.blocks.append(block)
        self._alive.append(len(block.digests))

    def remove(self, gone: BasketBlock) -> None:
        """Take out one basket equal to each of these, the oldest that there is. Raises ValueError if there is none."""
        wanted = np.arange(len(gone.digests))
        for number, block in enumerate(self.blocks):
            missing = take_out(block, gone, wanted)
            self._alive[number] -= len(wanted) - len(missing)
            wanted = missing
            if not len(wanted):
                return
        raise ValueError("a basket has left the window that was never in it")

    def tidy(self) -> None:
        """Merge neighbours of similar size, so that a basket is copied only a few times, and free the dead baskets."""
        runs: list[_Run] = []
        for block, alive in zip(self.blocks, self._alive, strict=True):
            run = _Run([block], alive)
            while runs and runs[-1].alive <= min(2 * run.alive, BLOCK_BASKETS - run.alive):
                earlier = runs.pop()
                run = _Run(earlier.blocks + run.blocks, earlier.alive + run.alive)
            if alive:
                runs.append(run)
        self.blocks = [_as_one_block(run) for run in runs]
        self._alive = [run.alive for run in runs]

    def count(self, itemsets: Rows) -> Array:
        """Count the baskets that hold each itemset."""
        counts = np.zeros(itemsets.size, np.int64)
        for _, matches in find_holders(self.blocks, itemsets):
            np.add.at(counts, matches.itemsets, 1)
        return counts

    def holders(self, itemsets: Rows, most_items: int) -> Holders | None:
        """Copy out the baskets that hold each itemset. Returns None if they have over `most_items` items together."""
        baskets = []
        numbers = [np.zeros(0, np.int64)]
        for block, matches in find_holders(self.blocks, itemsets):
            baskets.append(block.rows.take(matches.baskets))
            most_items -= int(baskets[-1].lengths.sum())
            if most_items < 0:
                return None
            numbers.append(matches.itemsets.copy())
        return Holders(Rows.join(baskets), np.concatenate(numbers))


def _as_one_block(run: _Run) -> BasketBlock:
    first, *others = run.blocks
    if not others and 2 * run.alive > len(first.digests):
        return first
    rows = Rows.join(block.rows for block in run.blocks)
    return build_block(rows.take(np.concatenate([block.is_alive for block in run.blocks])))
