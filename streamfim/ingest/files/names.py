"""Deciding which stored contents were those of a file's name.

A name is an absolute path. But an export may be loaded from another machine, or from a folder that has been moved. So
a file also takes over a name with the same last part, if that name's own file is out of sight and the paths agree.
"""

import os
from collections import Counter
from collections.abc import Iterable

from streamfim.ingest.files.known import Content, KnownFiles
from streamfim.ingest.files.watcher import FollowedFile

_NAMESAKES = 10  # how many of the latest files with the same last part are considered


class FileNames:
    """Finds the contents of the names of some files, which are loaded side by side and so never share a name."""

    def __init__(self, known: KnownFiles, files: Iterable[FollowedFile]) -> None:
        self._known = known
        self._locations = {file.location for file in files}
        self._files_by_tail = Counter(tail for location in self._locations for tail in _tails(location))

    def contents_of(self, file: FollowedFile) -> list[Content]:
        """Return the contents that the file's name has had, oldest first, as far as the paths tell."""
        found = self._known.find("location", file.location)
        names = {content.partition.file for content in found}
        elsewhere = [content for content in self._with_agreeing_path(file) if self._is_out_of_sight(content)]
        names |= {content.partition.file for content in elsewhere if not content.origin.path}  # from version 1
        other_names = {content.partition.file for content in elsewhere}
        if not names and len(other_names) == 1:
            names = other_names
        contents = [content for name in sorted(names) for content in self._known.find("name", name)]
        return sorted(contents, key=lambda content: content.origin.turn)

    def namesakes(self, file: FollowedFile) -> list[Content]:
        """Return the newest contents of other names that the file may be a later content of, if its rows say so."""
        return [
            content
            for content in self._with_same_base_name(file)
            if self._is_free(content) and (content.origin.label == file.label or not os.path.exists(content.location))
        ]

    def _with_agreeing_path(self, file: FollowedFile) -> list[Content]:
        """Return the contents whose path ends with the file's as it was given, or the other way round."""
        own_tails = [tail for tail in _tails(file.location) if self._files_by_tail[tail] <= 1]
        agreeing = [content for tail in own_tails for content in self._known.newest("label", tail, _NAMESAKES)]
        if file.label in own_tails:
            agreeing += [other for other in self._with_same_base_name(file) if file.label in _tails(other.location)]
        return agreeing

    def _with_same_base_name(self, file: FollowedFile) -> list[Content]:
        return self._known.newest("base name", os.path.basename(file.location), _NAMESAKES)

    def _is_out_of_sight(self, content: Content) -> bool:
        """Tell whether a content's folder is not on this machine. Version 1 does not say which folder it was."""
        place = os.path.dirname(content.location) if content.origin.path else content.location
        return self._is_free(content) and not os.path.exists(place)

    def _is_free(self, content: Content) -> bool:
        """Tell whether this is its name's newest content, and none of the files at hand has that name."""
        [newest] = self._known.newest("name", content.partition.file, 1)
        return content.origin.turn >= newest.origin.turn and content.location not in self._locations


def _tails(location: str) -> list[str]:
    """Return the relative paths that an absolute one ends with."""
    parts = location.split(os.sep)[1:]
    return [os.sep.join(parts[start:]) for start in range(len(parts))]
