"""The chunk: one partition's run of events as an FP-tree, and its stored form.

    magic "SFIM" | version u16 | checksum u64 | zstd( header length u32 | header JSON | columns | ids )

Numbers are little-endian. The checksum is XXH3-64 of the compressed part. The header lists the item
and segment names and the lengths of the columns. Each column is stored byte plane by byte plane.
"""

import struct
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash
import zstandard

from streamfim.core.errors import DamageError
from streamfim.core.rows import Array

VERSION = 1
MAX_CHUNK_BYTES = 2**30  # decompressed
_MAGIC = b"SFIM"
_PREFIX = struct.Struct("<4sHQ")
_NODE_COLUMNS = ("<i4", "<i4")
_EVENT_COLUMNS = ("<i4", "<i8", "<i8", "<i4", "u1")


class Tree(NamedTuple):
    """Node 0 is the root, and a parent comes before its children."""

    parents: Array  # int32
    items: Array  # int32


class Stamps(NamedTuple):
    """What is kept of each event besides its items."""

    times: Array  # int64 Unix milliseconds
    ids: Array  # uint64 [event, 2]: the id's XXH3-128, or zeros for none
    segments: Array  # int32 index into the segment names, where "" is none
    cancels: Array  # bool

    def take(self, which: Array | slice) -> "Stamps":
        return Stamps(*(column[which] for column in self))


@dataclass(frozen=True)
class Chunk:
    names: list[str]
    segment_names: list[str]
    tree: Tree
    nodes: Array  # int32, by event: where its path ends
    offsets: Array  # int64, by event
    stamps: Stamps


class _Header(msgspec.Struct):
    names: list[str]
    segments: list[str]
    nodes: int
    events: int


def hash_ids(ids: list[str]) -> Array:
    digest, none = xxhash.xxh3_128_digest, bytes(16)
    hashes = bytearray().join([digest(text.encode()) if text else none for text in ids])
    return np.frombuffer(hashes, "<u8").reshape(-1, 2)


def encode_chunk(chunk: Chunk) -> bytes:
    tree, stamps = chunk.tree, chunk.stamps
    header = msgspec.json.encode(_Header(chunk.names, chunk.segment_names, len(tree.items), len(chunk.nodes)))
    follows = tree.parents == np.arange(len(tree.parents)) - 1
    columns = (
        np.where(follows, 0, tree.parents + 1),  # most nodes are the child of the one before
        tree.items,
        np.diff(chunk.nodes, prepend=0),
        np.diff(chunk.offsets, prepend=0),
        np.diff(stamps.times, prepend=0),
        stamps.segments,
        stamps.cancels,
    )
    parts = [struct.pack("<I", len(header)) + header]
    for column, kind in zip(columns, _NODE_COLUMNS + _EVENT_COLUMNS, strict=True):
        planes = np.ascontiguousarray(column, kind).view(np.uint8).reshape(-1, np.dtype(kind).itemsize).T
        parts += [plane.tobytes() for plane in planes]
    parts.append(stamps.ids.astype("<u8").tobytes())
    compressor = zstandard.ZstdCompressor(level=1).compressobj(sum(map(len, parts)))
    # A block for each plane gives each its own entropy table.
    blocks = [compressor.compress(part) + compressor.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK) for part in parts]
    body = b"".join([*blocks, compressor.flush()])
    return _PREFIX.pack(_MAGIC, VERSION, xxhash.xxh3_64_intdigest(body)) + body


def decode_chunk(stored: bytes) -> Chunk:
    """Raises DamageError, with the reason, unless every index in the chunk is safe for a kernel to follow."""
    if len(stored) < _PREFIX.size or not stored.startswith(_MAGIC):
        raise DamageError("it is not a chunk")
    _, version, checksum = _PREFIX.unpack_from(stored)
    if version != VERSION:
        raise DamageError(f"it has format version {version}, and this streamfim reads {VERSION}; upgrade streamfim")
    body = stored[_PREFIX.size :]
    if xxhash.xxh3_64_intdigest(body) != checksum:
        raise DamageError("its checksum is wrong")
    try:
        if not 0 < zstandard.frame_content_size(body) <= MAX_CHUNK_BYTES:
            raise ValueError("too large")
        return _parse(zstandard.decompress(body))
    except (ValueError, struct.error, zstandard.ZstdError, msgspec.MsgspecError) as error:
        raise DamageError(f"it is malformed ({error})") from None


def _parse(plain: bytes) -> Chunk:
    position = 4 + struct.unpack_from("<I", plain)[0]
    header = msgspec.json.decode(plain[4:position], type=_Header)
    shapes = [(np.dtype(kind), header.nodes) for kind in _NODE_COLUMNS]
    shapes += [(np.dtype(kind), header.events) for kind in _EVENT_COLUMNS]
    size = sum(kind.itemsize * length for kind, length in shapes) + 16 * header.events
    if header.nodes < 1 or header.events < 0 or position + size != len(plain):
        raise ValueError("the columns do not fit the header")
    columns = []
    for kind, length in shapes:
        planes = np.frombuffer(plain, np.uint8, kind.itemsize * length, position)
        columns.append(np.stack(list(planes.reshape(kind.itemsize, length)), axis=1).view(kind)[:, 0])
        position += len(planes)
    links, items, node_steps, offset_steps, time_steps, segments, cancels = columns
    ids = np.frombuffer(plain, "<u8", offset=position).reshape(-1, 2)
    numbers = np.arange(header.nodes, dtype=np.int32)
    parents, nodes = np.where(links == 0, numbers - 1, links - 1), np.cumsum(node_steps, dtype=np.int32)
    for indexes, limit in (
        (parents[1:], numbers[1:]),
        (items[1:], len(header.names)),
        (nodes, header.nodes),
        (segments, len(header.segments)),
    ):
        if ((indexes < 0) | (indexes >= limit)).any():
            raise ValueError("an index is out of range")
    stamps = Stamps(np.cumsum(time_steps), ids, segments, cancels != 0)
    return Chunk(header.names, header.segments, Tree(parents, items), nodes, np.cumsum(offset_steps), stamps)
