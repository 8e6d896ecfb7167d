"""Which workers are alive, and which have left jobs behind. A job is mining, or reading one source.

A worker's last heartbeat stays in the store after it has gone, for as long as it is the last word on one of its jobs.
"""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from streamfim.formats.state import Heartbeat, Reading

HANDOVER_MS = 15_000  # an ordinary rebalance is over by then


def alive(heartbeats: Mapping[str, Heartbeat], now: int) -> dict[str, Heartbeat]:
    """Return the heartbeats of the workers that are running, sorted by name."""
    return {name: beat for name, beat in sorted(heartbeats.items()) if _is_alive(beat, now)}


def departed(heartbeats: Mapping[str, Heartbeat], now: int) -> dict[str, Heartbeat]:
    """Return the last heartbeats of the workers that are gone, the latest first, without the jobs that others took.

    Those with no job left are left out.
    """
    gone = {name: beat for name, beat in heartbeats.items() if not _is_alive(beat, now)}
    remaining = {}
    for name, beat in sorted(gone.items(), key=lambda pair: (pair[1].time, pair[0]), reverse=True):
        successors = [other for other in heartbeats.values() if _succeeds(other, beat, now)]
        remaining[name] = _without_jobs_of(successors, beat, now)
    return {name: beat for name, beat in remaining.items() if has_jobs(beat)}


def has_jobs(beat: Heartbeat) -> bool:
    """Tell whether a heartbeat names a job."""
    return bool(beat.reads) or "mine" in beat.roles


def is_finished(beat: Heartbeat) -> bool:
    """Tell whether a worker ended because it had done all that it was asked to."""
    return beat.stop is not None and beat.stop.how == "finished"


def how_it_ended(name: str, beat: Heartbeat) -> str:
    """Say in a sentence what became of a worker that is gone."""
    endings = {
        None: "fell silent: it was killed, is frozen, or cannot reach the store",
        "signal": "was told to stop",
        "error": "stopped on an error",
        "finished": "finished its run",
    }
    return f"The worker {name} on {beat.host} {endings[beat.stop.how if beat.stop else None]}."


def how_to_restart(beat: Heartbeat) -> str:
    """Say how to bring back a worker that is gone."""
    if beat.stop is None:
        return "See whether it ran out of memory, and start it again."
    if beat.stop.message:
        return f"Mend this, and start it again: {beat.stop.message.rstrip('.')}."
    return "Start it again."


def _is_alive(beat: Heartbeat, now: int) -> bool:
    return beat.stop is None and now - beat.time < beat.lasts_ms


def _succeeds(other: Heartbeat, gone: Heartbeat, now: int) -> bool:
    """Tell whether `other` has the later word on the jobs that both have."""
    if other is gone:
        return False
    has_started_since = other.started >= gone.time
    if other.until_end and not gone.until_end:  # a backfill that happened to be running replaces no service
        return has_started_since
    if _is_alive(other, now):
        return has_started_since or now - gone.time > HANDOVER_MS
    return other.time > gone.time


def _without_jobs_of(successors: Iterable[Heartbeat], gone: Heartbeat, now: int) -> Heartbeat:
    """Take away the jobs that successors have. One that is still starting may yet fail in the same way."""
    roles = gone.roles
    taken: list[Reading] = []
    for other in successors:
        has_gone_too = not _is_alive(other, now)
        if "mine" in other.roles and (other.is_miner_ready or has_gone_too):
            roles = [role for role in roles if role != "mine"]
        taken += [reading for reading in other.reads if reading.has_begun or has_gone_too]
    reads = [reading for reading in gone.reads if not any(other.includes(reading.source) for other in taken)]
    return replace(gone, roles=roles, reads=reads)
