"""Noticing that the store has come back from a restart or a fail-over without some of its events.

Only the miner's memory can tell: an emptied store looks like a new one, and an old copy like a quiet stream. What is
missing is written to the manifest, so that later miners know it too.
"""

import logging
from collections.abc import Mapping

from streamfim.formats.loss import Loss
from streamfim.store.partition import Partition, PartitionState, partitions_of
from streamfim.store.stream import Manifest, Stream

log = logging.getLogger(__name__)

_States = Mapping[Partition, PartitionState]


class LossWatch:
    """Remembers what the store held, and compares it with what the store holds once its server is another.

    A reset, or a file that is taken out of the stream, happens while the server stays the same, and is no loss.
    """

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._run_id = ""
        self._states: _States = {}
        self._losses: Mapping[str, Loss] = {}

    def remember(self, manifest: Manifest, states: _States) -> None:
        """Take note of what the miner has just read."""
        self._states = dict(states)
        self._losses = manifest.losses

    def forget(self) -> None:
        """Drop what is remembered, when this worker does not mine and so cannot keep it up to date."""
        self._states = {}
        self._losses = {}

    def check(self) -> None:
        """Record in the manifest whatever the store has lost. Raises FencedError, UnavailableError and DamageError."""
        run_id = self._stream.store.run_id()
        if run_id != self._run_id and (self._states or self._losses):
            self._record_losses()
        self._run_id = run_id

    def _record_losses(self) -> None:
        manifest = self._stream.open()
        partitions = partitions_of(self._stream, manifest.generation, manifest.partitions)
        states = {partition: partition.state() for partition in partitions}
        positions = {_id_of(partition): state.cursor.position for partition, state in states.items()}
        losses = dict(self._losses)
        for partition, state in self._states.items():
            # The next file to be listed takes the name of a lost one, so only a file's source can tell.
            is_whole = not partition.file and positions.get(_id_of(partition), -1) >= state.cursor.position
            if not is_whole and any(chunk.events for chunk in state.chunks):
                losses[f"{_id_of(partition)}:{state.cursor.position}"] = _loss_of(partition, state)
        losses = outstanding(losses, states)
        if losses:
            self._stream.write_losses(manifest.generation, losses)
            log.warning("The store has come back without some of its events. `streamfim status` says which.")


def outstanding(losses: Mapping[str, Loss], states: _States) -> dict[str, Loss]:
    """Return the losses that no partition has made good by reading the same source again."""
    if not losses:
        return {}
    reached: dict[str, int] = {}
    for partition, state in states.items():
        for source in _sources_of(partition, state):
            reached[source] = max(reached.get(source, 0), state.cursor.position)
    return {name: loss for name, loss in losses.items() if reached.get(loss.source, -1) < loss.position}


def _id_of(partition: Partition) -> str:
    return f"{partition.generation}:{partition.name}"


def _loss_of(partition: Partition, state: PartitionState) -> Loss:
    return Loss(
        label=partition.origin.label,
        newest=max(chunk.newest for chunk in state.chunks if chunk.events),
        source=next(iter(_sources_of(partition, state)), ""),
        # Once a Kafka partition is listed again, its own cursor tells of a backlog and of what Kafka has dropped.
        position=0 if partition.origin.topic else state.cursor.position,
    )


def _sources_of(partition: Partition, state: PartitionState) -> list[str]:
    """What a partition's source is known by, the surest mark first. A pipe has none."""
    if partition.origin.topic:
        return [partition.name]
    return [mark for mark in (state.cursor.head, partition.file) if mark]
