"""Finding the stored content that a file is, or begins with.

A content's cursor holds the size and the digest of the bytes that were read. So a copy adds nothing, whatever it is
called, and a file that has grown adds its new rows.
"""

import os
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from streamfim.ingest.files.hashed_file import HEAD_BYTES, FileChangedError, HashedFile
from streamfim.ingest.files.known import Content, KnownFiles
from streamfim.ingest.files.rotation import is_rotation_of, possible_stems

_RECENT = 10  # how many of the latest contents of a log a rotated file is compared with


class Match(NamedTuple):
    """A content that has all of a file's rows, or its first ones."""

    content: Content
    may_extend: bool  # whether the rows that the file has beyond those are rows of this content


def find_match(known: KnownFiles, file: HashedFile, location: str, own: Sequence[Content]) -> Match | None:
    """Match a file with the store. `own` are the contents of its name, oldest first.

    Of several contents that it begins with, it continues the one that was read from this very file, or else the
    newest of its name, or else the longest.
    """
    file.refresh()
    head = file.head()
    similar = [*known.find("head", head), *known.find("head", "")] if head else []
    related = [*known.find("inode", file.stat.inode), *originals_of(known, location), *_namesakes(known, location)]
    candidates = list(dict.fromkeys([*own, *related, *similar]))
    known.refresh(candidates)
    file.refresh()  # after the cursors, since another worker may have seen more of the file
    digests = file.digests(content.size for content in candidates)

    def preference(content: Content) -> tuple[bool, bool, int]:
        return content.cursor.inode == file.stat.inode, bool(own) and content is own[-1], content.size

    beginnings = [content for content in candidates if digests.get(content.size) == content.digest]
    for content in sorted(beginnings, key=preference, reverse=True):
        if content in own or _is_conclusive(content, file, location):
            return Match(content, may_extend=True)

    same_bytes = known.find("digest", file.digest())  # now, or when they were first seen
    same_bytes.sort(key=lambda content: content in own)
    known.refresh(same_bytes[-1:])
    return Match(same_bytes[-1], may_extend=False) if same_bytes else None


def originals_of(known: KnownFiles, location: str) -> list[Content]:
    """Return the latest contents of the logs that a path could be a rotation of."""
    contents = [content for stem in possible_stems(location) for content in known.newest("stem", stem, _RECENT)]
    return [content for content in contents if is_rotation_of(content.location, location)]


def has_left(content: Content) -> bool:
    """Tell whether a content is gone from the path at which it was first seen."""
    with closing(HashedFile(content.location)) as file:
        try:
            file.refresh()
            return not file.begins_with(content.size, content.digest)
        except (OSError, FileChangedError):
            return True


def _namesakes(known: KnownFiles, location: str) -> list[Content]:
    """Return the latest contents with the same last part of their path, whose files are not there any more."""
    contents = known.newest("base name", os.path.basename(location), _RECENT)
    return [content for content in contents if not os.path.exists(content.location)]


def _is_conclusive(content: Content, file: HashedFile, location: str) -> bool:
    """Tell whether a file that begins with a content of another name is that content, and not just like it."""
    if content.size >= HEAD_BYTES:
        return True
    is_rotation = is_rotation_of(content.location, location)
    has_events = content.cursor.accepted > 0  # a header alone shows nothing
    if content.cursor.inode == file.stat.inode:
        return is_rotation or has_events
    is_namesake = os.path.basename(content.location) == os.path.basename(location)
    return (is_rotation or (is_namesake and has_events)) and has_left(content)
