"""Calling a third party's code, so that a failure names the plugin."""

from collections.abc import Iterator
from contextlib import contextmanager

from streamfim.core.errors import InputError, PluginError


@contextmanager
def naming_failures(plugin: str) -> Iterator[None]:
    """Turn an exception in the block into a PluginError that starts with `plugin`. An InputError passes as it is."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise PluginError(f"{plugin} failed: {type(error).__name__}: {error}") from error
