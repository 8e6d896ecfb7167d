"""The `positions` of a snapshot: how far each source has been read, under a key that no other source has."""

from collections import defaultdict
from collections.abc import Mapping

from streamfim.store.partition import Partition

# Every query reads `meta`, which therefore names only so many files, and so many namesakes of one label.
_MAX_POSITIONS = 1_000


def keyed_positions(positions: Mapping[Partition, int]) -> dict[str, int]:
    """Key each position by its partition's label. Of the contents of one file, the newest gives the position.

    Where different sources share a label, it goes to the one with the best claim, or to none if they tie, as pipes
    do. The others have their partition's name after it.
    """
    others = [partition for partition in positions if not partition.file]
    files = sorted((partition for partition in positions if partition.file), key=_claim)
    newest_contents = {(partition.origin.label, partition.file): partition for partition in files[-_MAX_POSITIONS:]}
    by_label = defaultdict(list)
    for partition in (*newest_contents.values(), *others):
        by_label[partition.origin.label].append(partition)

    keyed = {}
    for label, namesakes in by_label.items():
        best, *rest = sorted(namesakes, key=_claim, reverse=True)[:_MAX_POSITIONS]
        if rest and _claim(rest[0]) == _claim(best):
            rest.append(best)
        else:
            keyed[label] = positions[best]
        keyed |= {f"{label} ({partition.name})": positions[partition] for partition in rest}
    return keyed


def _claim(partition: Partition) -> tuple[bool, bool, int]:
    """Rank a partition: a topic that still exists is highest, then the newest file, and a replaced topic lowest."""
    origin = partition.origin
    return not origin.replaced, bool(origin.topic), origin.turn
