"""The chunk: one partition's run of events, stored as an FP-tree with nothing pruned.

    magic "SFIM" | version u16 | checksum u64 | zstd( header length u32 | header JSON | columns | ids )

Numbers are little-endian. The checksum is XXH3-64 of the compressed part. The header lists the item
and segment names, the lengths of the columns, and the optional columns that are there. Each column is
stored byte plane by byte plane. Version 1 has no optional columns, and is otherwise the same.
"""

import struct
from collections.abc import Callable

import msgspec
import numpy as np
import xxhash
import zstandard

from streamfim.core.errors import DamageError, NewerFormatError
from streamfim.core.rows import Array
from streamfim.formats.encoded_events import CANCEL, DELETE, PURCHASE, UNDATED, EncodedEvents, EventMetadata
from streamfim.formats.planes import MALFORMED, FrameReader, byte_planes, write_frame
from streamfim.formats.state import ChunkName
from streamfim.mining.baskets import count_items, ranks_of, sorted_rows
from streamfim.mining.fptree import Tree, build_tree, paths_to

Choice = Callable[[Array, Array], Array | None]  # from all events' ids and offsets, to the places of some; None for all

VERSION = 2
MAX_CHUNK_BYTES = 2**30  # decompressed
_MAGIC = b"SFIM"
_PREFIX = struct.Struct("<4sHQ")
_ID_BYTES = 16
# The columns in their stored order, with their types. A step is the difference from the previous event.
_NODE_COLUMNS = {"link": "<i4", "item": "<i4"}
_EVENT_COLUMNS = {"node_step": "<i4", "offset_step": "<i8", "time_step": "<i8", "segment": "<i4", "kind": "u1"}
_OPTIONAL_COLUMNS = {"version": "<i8", "line": "<u8", "customer": "<u8"}  # by event; left out where all are zero
_KINDS = (PURCHASE, CANCEL, DELETE, CANCEL | UNDATED, DELETE | UNDATED)


class _Header(msgspec.Struct, omit_defaults=True):
    names: list[str]
    segments: list[str]
    nodes: int
    events: int
    optional: list[str] = []

    def columns(self) -> list[tuple[str, np.dtype, int]]:
        """The name, type and length of each stored column, in their order."""
        if not set(self.optional) <= _OPTIONAL_COLUMNS.keys():
            raise ValueError("it has an unknown column")
        by_event = _EVENT_COLUMNS | {name: _OPTIONAL_COLUMNS[name] for name in self.optional}
        columns = [(name, np.dtype(dtype), self.nodes) for name, dtype in _NODE_COLUMNS.items()]
        return columns + [(name, np.dtype(dtype), self.events) for name, dtype in by_event.items()]


def named_chunk(events: EncodedEvents, start: int, end: int) -> dict[ChunkName, bytes]:
    """The events as a chunk, under the name that says that it covers the offsets from `start` up to `end`."""
    times = events.metadata.times
    name = ChunkName(start, end, len(events), int(times.min()), int(times.max()))
    return {name: encode_chunk(events)}


def encode_chunk(events: EncodedEvents) -> bytes:
    """The stored form of some events. It holds only the item and segment names that they use."""
    metadata = events.metadata
    counts = count_items(events.rows, len(events.names))
    used_items = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    used_segments = np.flatnonzero(np.bincount(metadata.segments))
    tree, nodes = build_tree(sorted_rows(events.rows, ranks_of(used_items, len(counts))))
    header = _Header(
        names=list(map(events.names.__getitem__, used_items.tolist())),
        segments=[events.segment_names[segment] for segment in used_segments.tolist()],
        nodes=len(tree.items),
        events=len(events),
    )
    follows_parent = tree.parents == np.arange(header.nodes) - 1  # true of most nodes
    columns = {
        "link": np.where(follows_parent, 0, tree.parents + 1),
        "item": tree.items,
        "node_step": np.diff(nodes, prepend=0),
        "offset_step": np.diff(events.offsets, prepend=0),
        "time_step": np.diff(metadata.times, prepend=0),
        "segment": ranks_of(used_segments, len(events.segment_names))[metadata.segments],
        "kind": metadata.kinds,
        "version": metadata.versions,
        "line": metadata.lines,
        "customer": metadata.customers,
    }
    header.optional = [name for name in _OPTIONAL_COLUMNS if columns[name].any()]
    planes = [plane for name, dtype, _ in header.columns() for plane in byte_planes(columns[name], dtype)]
    body = write_frame(header, [*planes, metadata.ids.astype("<u8").tobytes()])
    return _PREFIX.pack(_MAGIC, VERSION, _checksum(body, VERSION)) + body


def _checksum(body: bytes, version: int) -> int:
    """The seed makes a damaged version number show too."""
    return xxhash.xxh3_64_intdigest(body, seed=version - 1)


def decode_chunk(stored: bytes, choose: Choice | None = None) -> EncodedEvents:
    """The events of a stored chunk, or those that `choose` picks. Only their items are spelt out.

    Raises DamageError, with the reason, unless every index in the chunk is safe for a kernel to follow.
    """
    if len(stored) < _PREFIX.size or not stored.startswith(_MAGIC):
        raise DamageError("it is not a chunk")
    _, version, checksum = _PREFIX.unpack_from(stored)
    if version > VERSION:
        raise NewerFormatError("it", version)
    body = stored[_PREFIX.size :]
    if not version or _checksum(body, version) != checksum:
        raise DamageError("its checksum is wrong")
    try:
        if not 0 < zstandard.frame_content_size(body) <= MAX_CHUNK_BYTES:
            raise ValueError("too large")
        header, columns = _read_columns(zstandard.decompress(body))
        return _events_of(header, columns, choose)
    except MALFORMED as error:
        raise DamageError(f"it is malformed ({error})") from None


def _read_columns(plain: bytes) -> tuple[_Header, dict[str, Array]]:
    frame = FrameReader(plain)
    header = frame.header(_Header)
    if header.nodes < 1:
        raise ValueError("the columns do not fit the header")
    columns = {name: frame.column(dtype, length) for name, dtype, length in header.columns()}
    columns["id"] = np.frombuffer(frame.take(_ID_BYTES * header.events), "<u8").reshape(-1, 2)
    frame.check_end()
    for name, absent_dtype in _OPTIONAL_COLUMNS.items():
        columns.setdefault(name, np.zeros(header.events, absent_dtype))
    return header, columns


def _events_of(header: _Header, columns: dict[str, Array], choose: Choice | None) -> EncodedEvents:
    numbers = np.arange(header.nodes, dtype=np.int32)
    links = columns["link"]
    tree = Tree(np.where(links == 0, numbers - 1, links - 1), columns["item"])
    nodes = np.cumsum(columns["node_step"], dtype=np.int32)
    _check_indexes(tree.parents[1:], numbers[1:])
    _check_indexes(tree.items[1:], len(header.names))
    _check_indexes(nodes, header.nodes)
    _check_indexes(columns["segment"], len(header.segments))
    if not np.isin(columns["kind"], _KINDS).all():
        raise ValueError("an event is of an unknown kind")
    metadata = EventMetadata(
        times=np.cumsum(columns["time_step"]),
        ids=columns["id"],
        segments=columns["segment"],
        kinds=columns["kind"],
        versions=columns["version"],
        lines=columns["line"],
        customers=columns["customer"],
    )
    offsets = np.cumsum(columns["offset_step"])
    if choose and (chosen := choose(metadata.ids, offsets)) is not None:
        nodes = nodes[chosen]
        offsets = offsets[chosen]
        metadata = metadata.take(chosen)
    return EncodedEvents(header.names, header.segments, paths_to(tree, nodes), offsets, metadata)


def _check_indexes(indexes: Array, limit: Array | int) -> None:
    if indexes.min(initial=0) < 0 or (indexes >= limit).any():
        raise ValueError("an index is out of range")
