"""The contents of files that the store holds, indexed so that finding one costs the same among thousands."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, NamedTuple

from msgspec.structs import replace

from streamfim.formats.state import Cursor, Origin, RejectionStreak
from streamfim.ingest.files.hashed_file import HEAD_BYTES
from streamfim.store.file_list import FileList
from streamfim.store.partition import FILE_PREFIX, Partition, partitions_of, read_cursors
from streamfim.store.stream import Manifest, Stream

_FIRST_ROW = 1
ClueKind = Literal["name", "label", "location", "base name", "stem", "digest", "head", "inode"]


class Clue(NamedTuple):
    """Something by which contents can be looked up."""

    kind: ClueKind
    value: str | int


@dataclass(eq=False)
class Content:
    """One content of a file: its partition, and the cursor that was last seen."""

    partition: Partition
    cursor: Cursor
    clues: set[Clue] = field(default_factory=set)  # under which it is in the index

    @property
    def origin(self) -> Origin:
        """What the manifest says of it."""
        return self.partition.origin

    @property
    def size(self) -> int:
        """How many bytes are known. The cursor has no size until the reading begins."""
        return self.cursor.size or self.origin.size

    @property
    def digest(self) -> str:
        """The digest of those bytes."""
        return self.cursor.digest or self.origin.digest

    @property
    def first_digest(self) -> str:
        """The digest of the file when it was first seen. Version 1 names the partition after it."""
        return self.origin.digest or self.partition.name.removeprefix(FILE_PREFIX)

    @property
    def location(self) -> str:
        """Where it was first seen. Version 1 has only the path as it was given."""
        return self.origin.path or os.path.abspath(self.origin.label)


class KnownFiles:
    """A copy of the stream's list of files, with their cursors. Its methods may raise FencedError and UnavailableError.

    The list is as new as the last `catch_up`. The cursors are only hints until `refresh` has read them again.
    """

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._list: FileList | None = None
        self._contents: dict[str, Content] = {}  # by partition
        self._index: defaultdict[Clue, dict[str, Content]] = defaultdict(dict)

    def reload(self) -> None:
        """Read the whole list and every cursor, and finish what a crash may have left of a drop."""
        self._list = None  # until all of it has been read
        manifest = self._stream.open()
        file_list = FileList(self._stream, manifest)
        file_list.delete_dropped(manifest.dropped)
        if not all(_is_listed(content.partition, manifest) for content in self._contents.values()):
            self._contents.clear()
            self._index.clear()
        self.refresh(list(self._contents.values()))
        unknown = {name: origin for name, origin in manifest.partitions.items() if name not in self._contents}
        partitions = partitions_of(self._stream, manifest.generation, unknown)
        self._enter([partition for partition in partitions if partition.file])
        self._list = file_list

    def catch_up(self) -> None:
        """Take in what other workers have listed or dropped."""
        file_list = self._list
        self._list = None
        additions = file_list.read_additions() if file_list else None
        if additions is None:
            self.reload()
        else:
            self._enter(additions)
            self._list = file_list

    def refresh(self, contents: Sequence[Content]) -> None:
        """Read these contents' cursors again."""
        for content, cursor in zip(contents, read_cursors([content.partition for content in contents]), strict=True):
            if cursor != content.cursor:
                self.note(content, cursor)

    def note(self, content: Content, cursor: Cursor) -> None:
        """Remember a content's cursor, and make the content findable by it."""
        content.cursor = cursor
        self._contents[content.partition.name] = content
        clues = set(_clues_of(content))
        for clue in content.clues - clues:
            self._unindex(content, clue)
        for clue in clues - content.clues:
            self._index[clue][content.partition.name] = content
        content.clues = clues

    def current(self, content: Content) -> Content | None:
        """Return what the list now has for a content that was found earlier, or None if it has gone."""
        listed = self._contents.get(content.partition.name)
        if listed is None or listed.partition.generation != content.partition.generation:
            return None
        return listed if listed.first_digest == content.first_digest else None

    def find(self, kind: ClueKind, value: str | int) -> list[Content]:
        """Return the contents, oldest first, that have such a clue."""
        found = self._index.get(Clue(kind, value), {})
        return sorted(found.values(), key=lambda content: content.origin.turn)

    def newest(self, kind: ClueKind, value: str | int, limit: int) -> list[Content]:
        """Return the last few of what `find` would, newest first, at a cost that does not depend on the others."""
        return list(islice(reversed(self._index.get(Clue(kind, value), {}).values()), limit))

    def add(self, origin: Origin, earlier: Iterable[Content], drop: Sequence[Content]) -> Content:
        """List a new content. In the same step, drop some of the `earlier` ones, and give the others its name."""
        assert self._list
        renamed = {
            content.partition.name: replace(content.origin, file=origin.file)
            for content in earlier
            if content.partition.file != origin.file and content not in drop
        }
        cursor = Cursor(position=_FIRST_ROW, covered=_FIRST_ROW, streak=RejectionStreak(_FIRST_ROW), lag=1)
        partition = self._list.add(origin, cursor, renamed, [content.partition.name for content in drop])
        self._forget([*drop, *(self._contents[name] for name in renamed)])
        self._enter([*partitions_of(self._stream, partition.generation, renamed), partition])
        return self._contents[partition.name]

    def drop(self, contents: Sequence[Content]) -> None:
        """Take contents out of the stream, all in one step."""
        assert self._list
        self._list.drop([content.partition.name for content in contents])
        self._forget(contents)

    def _enter(self, partitions: list[Partition]) -> None:
        partitions.sort(key=lambda partition: partition.origin.turn)
        for partition, cursor in zip(partitions, read_cursors(partitions), strict=True):
            self.note(Content(partition, cursor), cursor)

    def _forget(self, contents: Iterable[Content]) -> None:
        for content in contents:
            del self._contents[content.partition.name]
            for clue in content.clues:
                self._unindex(content, clue)

    def _unindex(self, content: Content, clue: Clue) -> None:
        del self._index[clue][content.partition.name]
        if not self._index[clue]:
            del self._index[clue]


def _is_listed(partition: Partition, manifest: Manifest) -> bool:
    return partition.generation == manifest.generation and partition.origin == manifest.partitions.get(partition.name)


def _clues_of(content: Content) -> list[Clue]:
    cursor = content.cursor
    location = content.location
    clues = [
        Clue("name", content.partition.file),
        Clue("label", content.origin.label),
        Clue("location", location),
        Clue("base name", os.path.basename(location)),
        Clue("stem", os.path.splitext(location)[0]),
        Clue("digest", content.digest),
        Clue("digest", content.first_digest),
        Clue("inode", cursor.inode),
    ]
    if content.size >= HEAD_BYTES:
        clues.append(Clue("head", cursor.head))  # "" in version 1
    return clues
