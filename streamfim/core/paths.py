"""The name by which a stream knows a source on the disk, wherever the command that names it is run."""

import os
from pathlib import Path


def source_location(source: str) -> str:
    """Return the absolute path of a file, a folder or a pattern, with the bytes that are not UTF-8 escaped.

    A link to a file is a name of its own, but a link to a folder is not.
    """
    path = Path(source)
    location = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    return os.fsencode(location).decode(errors="backslashreplace")
