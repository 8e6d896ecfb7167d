"""Where a miner keeps its shards: in its own process, or with --cluster on Dask's workers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.shards.members import ClusterObserver, one_local
from streamfim.analysis.shards.windows import ShardedWindows
from streamfim.miner.stored_shard import StoredShard
from streamfim.runtime.context import Context
from streamfim.runtime.metrics import Metrics
from streamfim.store.protocol import Lease


def open_windows(
    config: MiningConfig, lease: Lease, context: Context, is_stopping: Callable[[], bool]
) -> ShardedWindows[StoredShard]:
    """Make empty windows for the holder of a lease. No wait for a cluster outlasts `is_stopping`."""
    settings = config.shard_settings(compare=True, retention=context.settings.retention or 0)
    if not config.cluster:
        return ShardedWindows(settings, one_local(StoredShard(settings, context.stream, lease)))
    from streamfim.analysis.shards.dask import DaskMembers  # only now is Dask imported

    store = context.store_settings
    if "://" not in store.store:
        store = replace(store, store=str(Path(store.store).absolute()))
    make_shard = partial(StoredShard.connect, settings, store, lease)
    observer = _MetricsObserver(context.metrics, is_stopping)
    return ShardedWindows(settings, DaskMembers(config.cluster, make_shard, context.settings.takeover / 1000, observer))


class _MetricsObserver(ClusterObserver):
    def __init__(self, metrics: Metrics, is_stopping: Callable[[], bool]) -> None:
        self._metrics = metrics
        self._is_stopping = is_stopping

    def is_stopping(self) -> bool:
        return self._is_stopping()

    def note_shards(self, shards: int) -> None:
        self._metrics("shards").set(shards)

    def note_lost_shard(self) -> None:
        self._metrics("shards_lost_total").inc()

    def note_traffic(self, sent: int, received: int) -> None:
        self._metrics("cluster_bytes_total", "sent").inc(sent)
        self._metrics("cluster_bytes_total", "received").inc(received)
