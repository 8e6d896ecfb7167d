"""Events from files and pipes."""

from streamfim.events.files.catalogue import read_catalogue
from streamfim.events.files.input import Input, open_input

__all__ = ["Input", "open_input", "read_catalogue"]
