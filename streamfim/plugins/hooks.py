"""The registration hooks. Each is called once, and returns the objects that the plugin offers."""

from collections.abc import Iterable

import pluggy

from streamfim.plugins.kinds import Algorithm, Decoder, Measure, Publisher

hookimpl = pluggy.HookimplMarker("streamfim")
_hookspec = pluggy.HookspecMarker("streamfim")


@_hookspec
def streamfim_algorithms() -> Iterable[Algorithm]:
    """Return ways to find itemsets, chosen with `--algorithm`."""
    return ()


@_hookspec
def streamfim_measures() -> Iterable[Measure]:
    """Return scores for rules, chosen with `--measures`."""
    return ()


@_hookspec
def streamfim_decoders() -> Iterable[Decoder]:
    """Return ways to turn records into events, chosen with `--decoder`."""
    return ()


@_hookspec
def streamfim_publishers() -> Iterable[Publisher]:
    """Return further places to send snapshots, chosen by the scheme of a `--publish` address."""
    return ()
