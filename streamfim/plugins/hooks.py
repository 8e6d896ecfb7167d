"""The registration hooks. Each is called once, and returns the objects that the plugin offers."""

from collections.abc import Iterable

import pluggy

from streamfim.plugins.kinds import Algorithm, Decoder, Measure, Publisher

hookimpl = pluggy.HookimplMarker("streamfim")
_hookspec = pluggy.HookspecMarker("streamfim")


@_hookspec
def streamfim_algorithms() -> Iterable[Algorithm]:
    """Ways to find itemsets, chosen with `--algorithm`."""
    return ()


@_hookspec
def streamfim_measures() -> Iterable[Measure]:
    """Scores for rules, chosen with `--measures`."""
    return ()


@_hookspec
def streamfim_decoders() -> Iterable[Decoder]:
    """Ways to turn records into events, chosen with `--decoder`."""
    return ()


@_hookspec
def streamfim_publishers() -> Iterable[Publisher]:
    """Further places to send snapshots, chosen by the scheme of a `--publish` address."""
    return ()
