"""A --plugin file with which the harness freezes or kills a worker at the worst moment.

A file named after a point, in the worker's folder, holds a signal. The first worker to pass that point renames the
file to `tripped-PID` and sends itself the signal. Each snapshot also gets a field that says who published it.
The decoder has an outage for as long as the file `decoder-outage` is in that folder.
"""

import os
import signal
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from streamfim.events.documents.reader import DocumentReader
from streamfim.plugins import DecoderUnavailableError, hookimpl
from streamfim.store.partition import Partition
from streamfim.store.stream import Stream

_commit = Partition.commit
_rewrite = Partition.rewrite
_publish = Stream.publish
_decode = DocumentReader.read


def _passing(point, note=""):
    """If a signal waits at this point, claim it, leave the note for the harness, and raise the signal."""
    with suppress(FileNotFoundError):
        claimed = Path(point).rename(f"claimed-{os.getpid()}")
        signal_number = signal.Signals[claimed.read_text()]
        claimed.write_text(note)
        claimed.rename(f"tripped-{os.getpid()}")
        signal.raise_signal(signal_number)


def commit(self, old, new, put={}, drop=()):  # noqa: B006
    if put:
        _passing("before-commit", f"{self.name} {new.position}")
    done = _commit(self, old, new, put, drop)
    if put:
        _passing("after-commit")
    return done


def rewrite(self, *arguments):
    _passing("before-compaction")
    return _rewrite(self, *arguments)


def publish(self, kind, snapshots, lease):
    if kind == "rules":
        _passing("before-publish")
    author = {"author": f"{os.getpid()} {lease.token}".encode()}
    signed = [replace(snapshot, fields={**snapshot.fields, **author}) for snapshot in snapshots]
    _publish(self, kind, signed, lease)


def decode(self, records):
    if Path("decoder-outage").exists():
        raise DecoderUnavailableError("the schema registry is out of reach")
    return _decode(self, records)


Partition.commit = commit
Partition.rewrite = rewrite
Stream.publish = publish
DocumentReader.read = decode


@hookimpl
def streamfim_measures():
    """Register nothing. A --plugin file must have a hook."""
    return []
