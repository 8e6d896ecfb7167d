"""Telling the status which files, folders and patterns a worker follows, and which of them are gone."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from streamfim.core.paths import source_location
from streamfim.formats.state import SourceKind
from streamfim.runtime.readings import Readings


class FollowedSources:
    """The sources of the component that reads files, each known by its absolute path."""

    def __init__(self, sources: Sequence[str], component: str, readings: Readings) -> None:
        self._component = component
        self._readings = readings
        self._needed: dict[str, str] = {}  # by source: the path that must exist
        for source in sources:
            kind = _kind_of(source)
            location = source_location(source)
            self._needed[location] = _folder_of_pattern(source) if kind == "pattern" else source
            readings.add(component, kind, location)

    def report_missing(self) -> None:
        """Look for each source. A pattern that no file fits is not gone for as long as its folder is there."""
        missing = [location for location, path in self._needed.items() if not os.access(path, os.R_OK)]
        self._readings.note_missing(self._component, missing)


def _kind_of(source: str) -> SourceKind:
    if os.path.isdir(source):
        return "folder"
    return "file" if os.path.lexists(source) else "pattern"


def _folder_of_pattern(pattern: str) -> str:
    return next(folder for folder in map(str, Path(pattern).parents) if glob.escape(folder) == folder)
