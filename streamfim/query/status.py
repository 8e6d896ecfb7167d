"""How a stream is doing, gathered from its records."""

from contextlib import suppress

from streamfim.core.errors import NoSnapshotError
from streamfim.core.times import format_duration, format_instant, now_ms
from streamfim.formats.meta import decode_meta
from streamfim.formats.snapshot import META, View
from streamfim.formats.state import Cursor, Origin
from streamfim.results.listing import Record
from streamfim.store.partition import partitions_of
from streamfim.store.stream import FencedError, Manifest, Stream


def cursors_of(stream: Stream) -> tuple[Manifest, list[tuple[Origin, Cursor]]]:
    while manifest := stream.manifest():
        with suppress(FencedError):
            partitions = partitions_of(stream, manifest.generation, manifest.partitions)
            return manifest, [(partition.origin, partition.cursor()) for partition in partitions]
    raise NoSnapshotError(f"there is no stream {stream.name!r} in {stream.store.address}; start `streamfim run`")


def status_of(stream: Stream) -> Record:
    manifest, cursors = cursors_of(stream)
    stored = stream.store.get(stream.keys.view("rules", View()), [META])[0]
    meta = decode_meta(stored) if stored else None
    report = stream.report()
    now = now_ms()
    workers = {name: beat for name, beat in stream.workers().items() if now - beat.time < beat.lasts_ms}
    warnings = [*(report.warnings if report else ()), *(meta["incomplete"] if meta else ())]
    warnings += [f"{name}: {problem}" for name, beat in workers.items() for problem in beat.problems]
    warnings += [warning for origin, cursor in cursors for warning in _losses(origin, cursor)]
    return {
        "stream": stream.name,
        "store": stream.store.address,
        "time": format_instant(now),
        "retention": format_duration(manifest.retention) if manifest.retention else None,
        "checked": format_instant(report.checked) if report else None,
        "lag": sum(cursor.lag for origin, cursor in cursors if not origin.replaced),
        "events": {
            outcome: sum(getattr(cursor, outcome) for _, cursor in cursors)
            for outcome in ("accepted", "skipped", "rejected")
        },
        "snapshot": meta,
        "partitions": [
            {"partition": origin.label}
            | {name: getattr(cursor, name) for name in ("position", "lag", "accepted", "skipped", "rejected")}
            | {"gaps": [{"wanted": gap.wanted, "resumed": gap.resumed} for gap in cursor.gaps]}
            for origin, cursor in cursors
        ],
        "workers": [
            {"worker": name, "host": beat.host, "roles": beat.roles, "started": format_instant(beat.started)}
            for name, beat in sorted(workers.items())
        ],
        "warnings": warnings,
    }


def _losses(origin: Origin, cursor: Cursor) -> list[str]:
    losses = [
        f"{origin.label} has a gap: Kafka no longer had offset {gap.wanted}, and reading went on at "
        f"{gap.resumed} on {format_instant(gap.time)}."
        for gap in cursor.gaps
    ]
    if origin.replaced:
        losses.append(
            f"{origin.label} has a gap: its topic was re-created, and offsets from {cursor.position} are lost."
        )
    if cursor.streak.rejected >= 20 and not cursor.streak.passed:
        losses.append(
            f"{origin.label}: the last {cursor.streak.rejected:,} events were rejected; see `streamfim rejected`."
        )
    return losses
