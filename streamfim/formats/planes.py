"""Columns of numbers as byte planes in one zstd frame, which is how chunks and the tables of snapshots are stored.

    zstd( header length u32 | header JSON | columns )

A column's planes are the first bytes of all its values, then the second bytes, and so on. Numbers are little-endian.
"""

import struct
from collections.abc import Iterable
from typing import TypeVar

import msgspec
import numpy as np
import zstandard
from numpy.typing import DTypeLike

from streamfim.core.rows import Array

Header = TypeVar("Header", bound=msgspec.Struct)
MALFORMED = (ValueError, struct.error, zstandard.ZstdError, msgspec.MsgspecError)  # what reading a bad frame raises
_HEADER_LENGTH = struct.Struct("<I")


def byte_planes(columns: Array | list[Array], dtype: DTypeLike) -> Array:
    """Split one column, or several of one length, into planes. Each row of the result is a plane."""
    values = np.array(columns, dtype, copy=None, order="C", ndmin=2)
    count, length = values.shape
    planes = values.view(np.uint8).reshape(count, length, values.itemsize).transpose(0, 2, 1)
    return np.ascontiguousarray(planes).reshape(count * values.itemsize, length)


def write_frame(header: msgspec.Struct, parts: Iterable[Array | bytes], has_checksum: bool = False) -> bytes:
    """Compress a header and what follows it. Each part ends a block, and so gets an entropy table of its own."""
    encoded_header = msgspec.json.encode(header)
    contents = [memoryview(part) for part in (_HEADER_LENGTH.pack(len(encoded_header)) + encoded_header, *parts)]  # type: ignore[arg-type]
    size = sum(content.nbytes for content in contents)
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=has_checksum).compressobj(size)
    blocks = [
        compressor.compress(content) + compressor.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK) for content in contents
    ]
    return b"".join([*blocks, compressor.flush()])


class FrameReader:
    """Reads a decompressed frame from its start to its end. Its methods raise one of MALFORMED."""

    def __init__(self, plain: bytes) -> None:
        self._rest = memoryview(plain)

    def header(self, header_type: type[Header]) -> Header:
        """Read the header, which comes first."""
        [length] = _HEADER_LENGTH.unpack(self.take(_HEADER_LENGTH.size))
        return msgspec.json.decode(self.take(length), type=header_type)

    def column(self, dtype: DTypeLike, length: int) -> Array:
        """Read the planes of the next column."""
        width = np.dtype(dtype).itemsize
        planes = np.frombuffer(self.take(width * length), np.uint8).reshape(width, length)
        return np.stack(list(planes), axis=1).view(dtype)[:, 0]

    def take(self, size: int) -> memoryview:
        """Read the next bytes as they are."""
        if not 0 <= size <= len(self._rest):
            raise ValueError("the columns do not fit the header")
        taken = self._rest[:size]
        self._rest = self._rest[size:]
        return taken

    def check_end(self) -> None:
        """Raise unless all has been read."""
        if self._rest:
            raise ValueError("the columns do not fit the header")
